"""The arguments of `evaluate`, as one record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ginigrove.evaluation.goals import Budget, Cost, parse_abstain, parse_goal, parse_review
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import quote
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import (
    DEFAULT_CONFIDENCE,
    check_decision,
    check_name,
    column_names,
)

_OF_ROWS = ("target", "classes", "threshold", "group", "weight", "costs", "by", "review", "abstain")


@dataclass(frozen=True, kw_only=True, eq=False)
class EvaluationRequest:
    """`data` is the true classes, or a table whose columns other fields name."""

    data: Any
    target: str | None = None
    scores: Any = None
    low_scores: Any = None
    predicted: Any = None
    model: Any = None
    counts: Any = None
    classes: Sequence[Any] | None = None
    positive: Any = None
    goal: str | None = None
    threshold: float | None = None
    review: str | None = None
    abstain: str | None = None
    group: Any = None
    weight: Any = None
    costs: Any = None
    by: Any = None
    seed: int = 0
    confidence: float | None = DEFAULT_CONFIDENCE
    prevalence: float | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def is_table(self) -> bool:
        return self.model is not None or self.target is not None

    @property
    def keeps_rules(self) -> bool:
        """Whether each model is judged by its own decision."""
        return self.goal is None and self.threshold is None

    @property
    def models(self) -> dict[str, Any]:
        """By name. In a list, a file is named by its path and any other model by its place."""
        if not isinstance(self.model, Mapping | list | tuple):
            return {} if self.model is None else {"": self.model}
        if isinstance(self.model, Mapping):
            return {str(name): model for name, model in self.model.items()}
        names = [
            os.fspath(model) if isinstance(model, str | os.PathLike) else f"model {place}"
            for place, model in enumerate(self.model, 1)
        ]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"--model gives {quote(twice[0])} twice. Give different models.")
        return dict(zip(names, self.model, strict=True))

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The files that a report must not replace."""
        return input_paths(self.data, *self.models.values())

    def check(self) -> None:
        """Refuse what is wrong whatever the rows hold."""
        scores = self.scores if self.low_scores is None else self.low_scores
        given = [each is not None for each in (scores, self.predicted, self.model, self.counts)]
        if sum(given) != 1 or not (self.models or self.model is None):
            raise InputError(
                "Give exactly one of --score (scores= in Python), --predicted, --model, --counts."
            )
        goal = None if self.goal is None else parse_goal(self.goal)
        choosing = None if isinstance(goal, Cost) else self.goal  # Costs may price a threshold.
        check_decision(choosing, self.threshold, self.confidence, self.prevalence)
        if self.review is not None:
            parse_review(self.review)
        if self.abstain is not None:
            parse_abstain(self.abstain)
        columns = goal and goal.columns
        if isinstance(goal, Budget) and scores is None and self.model is None:
            raise InputError(f"The goal {goal} ranks the rows, so it needs --score or --model.")
        if self.low_scores is not None and (columns or self.abstain is not None):
            raise InputError(
                "Costs by row and --abstain need the probability of the positive class, which a "
                "--low-score is not. Give that probability with --score."
            )
        if self.counts is not None:
            self._check_counts(bool(columns))
        elif self.data is None:
            raise InputError("Give DATA: a table or, in Python, the true classes.")
        elif self.is_table:
            self._check_table()
        else:
            self._check_arrays()

    def _check_counts(self, has_row_costs: bool) -> None:
        given = {"DATA": self.data} | {f"--{name}": getattr(self, name) for name in _OF_ROWS}
        unusable = [flag for flag, value in given.items() if value is not None]
        unusable += ["a cost by row"] * has_row_costs
        unusable += ["the options for reading"] * (self.options != ReadOptions())
        if unusable:
            raise InputError(f"--counts takes the place of rows, so leave out {unusable[0]}.")

    def _check_table(self) -> None:
        for role in ("target", "group", "weight"):
            if (name := getattr(self, role)) is not None:
                check_name(name, f"--{role}")
        column_names(self.by, "--by")
        if self.costs is not None:
            raise InputError("costs= is for arrays. In a table, the goal names the columns.")

    def _check_arrays(self) -> None:
        data = self.data
        has_table = isinstance(data, str | os.PathLike) or len(getattr(data, "columns", ())) > 1
        others = (self.scores, self.low_scores, self.predicted, self.weight, self.by)
        if has_table or any(isinstance(each, str) for each in others):
            raise InputError("Name the column of true classes with --target (target= in Python).")
