"""The arguments of `evaluate`, as one record."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, check_decision, check_name


@dataclass(frozen=True, kw_only=True, eq=False)
class EvaluationRequest:
    """`truth` may be a table, whose columns other fields name. Once it is read, all are arrays."""

    truth: Any
    target: str | None = None
    scores: Any = None
    predicted: Any = None
    model: Any = None
    classes: Sequence[Any] | None = None
    positive: Any = None
    goal: str | None = None
    threshold: float | None = None
    group: Any = None
    seed: int = 0
    confidence: float | None = DEFAULT_CONFIDENCE
    prevalence: float | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    # What reading the table found.
    read_as: str | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def is_table(self) -> bool:
        return self.model is not None or self.target is not None

    @property
    def has_classifier(self) -> bool:
        """Whether `model` is scikit-learn's kind, and not ours."""
        return hasattr(self.model, "fit")

    def check(self) -> None:
        if sum(given is not None for given in (self.scores, self.predicted, self.model)) != 1:
            raise InputError(
                "Give exactly one of --score (scores= in Python), --predicted and --model."
            )
        check_decision(self.goal, self.threshold, self.confidence, self.prevalence)
        for flag, name in {"--target": self.target, "--group": self.group}.items():
            if self.is_table and name is not None:
                check_name(name, flag)
        truth, outputs = self.truth, (self.scores, self.predicted)
        has_table = isinstance(truth, str | os.PathLike) or len(getattr(truth, "columns", ())) > 1
        if not self.is_table and (has_table or any(isinstance(each, str) for each in outputs)):
            raise InputError("Name the column of true classes with --target (target= in Python).")

    def settings(self) -> dict[str, Any]:
        """The keywords that `evaluate_arrays` and `compare_arrays` share."""
        names = ("classes", "positive", "goal", "threshold", "seed", "confidence", "prevalence")
        return {name: getattr(self, name) for name in (*names, "target")} | {"groups": self.group}
