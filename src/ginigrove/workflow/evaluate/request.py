"""The arguments of `evaluate`, as one record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ginigrove.evaluation.goals import Budget, Cost
from ginigrove.evaluation.settings import COMMON, THRESHOLD, check_threshold
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.options import Option
from ginigrove.runtime.text import quote
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import JobOptions

KINDS: tuple[Literal["scores", "low_scores", "predicted"], ...] = (
    "scores",
    "low_scores",
    "predicted",
)
_OF_ROWS = (
    "target",
    "classes",
    "threshold",
    "group",
    "weight",
    "count",
    "time",
    "costs",
    "by",
    "review",
    "abstain",
)


def _output(metavar: str, help: str, flag: str | None = None) -> Any:
    return Option(metavar, help, COMMON, flag=flag, is_repeatable=True).field()


@dataclass(frozen=True, kw_only=True, eq=False)
class EvaluationRequest(JobOptions):
    """The keywords of `evaluate`. `data` is the true classes, or the table that holds them."""

    data: Any
    scores: Any = _output("COL", "Scores to evaluate, or to compare.", "--score")
    low_scores: Any = _output("COL", "Scores whose low end is the one to flag.", "--low-score")
    predicted: Any = _output("COL", "Predicted labels to evaluate, or to compare.")
    model: Any = _output("MODEL", "A saved model to evaluate, or to compare.")
    counts: Any = Option(
        "COUNTS", "In place of DATA, as in tp=26,fp=14,fn=15,tn=58.", COMMON
    ).field()
    threshold: Any = THRESHOLD.field()
    classes: Sequence[Any] | None = None
    costs: Any = None

    @property
    def is_table(self) -> bool:
        return self.model is not None or self.target is not None

    @property
    def keeps_rules(self) -> bool:
        """Whether each model is judged by its own decision."""
        return self.goal is None and self.threshold is None

    @property
    def models(self) -> dict[str, Any]:
        """The models by name. In a list, a file is named by its path and any other by its place."""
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
        return input_paths(self.data, *(getattr(m, "path", m) for m in self.models.values()))

    def check(self) -> None:
        """Refuse what is wrong whatever the rows hold."""
        scores = self.scores if self.low_scores is None else self.low_scores
        given = [each is not None for each in (scores, self.predicted, self.model, self.counts)]
        if sum(given) != 1 or not (self.models or self.model is None):
            raise InputError(
                "Give exactly one of --score (scores= in Python), --predicted, --model, --counts."
            )
        goal = self.goal
        check_threshold(None if isinstance(goal, Cost) else goal, self.threshold)  # Costs price it.
        columns = goal and goal.columns
        if isinstance(goal, Budget) and scores is None and self.model is None:
            raise InputError(f"The goal {goal} ranks the rows, so it needs --score or --model.")
        if self.time is not None and self.model is None and not (goal and goal.period):
            raise InputError(
                "--time is for a budget such as top:100/month. For the figures of each month, "
                "give that column to --by."
            )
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
        if has_row_costs:
            unusable.append("a cost by row")
        if self.reading != ReadOptions():
            unusable.append("the options for reading")
        if unusable:
            raise InputError(f"--counts takes the place of rows, so leave out {unusable[0]}.")

    def _check_table(self) -> None:
        self.check_names()
        if self.costs is not None:
            raise InputError("costs= is for arrays. In a table, the goal names the columns.")

    def _check_arrays(self) -> None:
        data = self.data
        has_table = isinstance(data, str | os.PathLike) or len(getattr(data, "columns", ())) > 1
        others = (self.scores, self.low_scores, self.predicted, self.weight, self.by, self.time)
        if has_table or any(isinstance(each, str) for each in others):
            raise InputError("Name the column of true classes with --target (target= in Python).")
        if self.count is not None:
            raise InputError("count= names a column of a table. For arrays, repeat the rows.")
