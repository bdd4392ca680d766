"""Results as data. Undefined values are NaN here and null in `to_dict`."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.records import from_json, malformed, to_json
from ginigrove.runtime.spelling import Label

SOURCES = ("oob", "cv", "test")
# JSON holds null for NaN, which msgspec does not read as a float; `Estimate` turns it back.
if TYPE_CHECKING:
    MaybeNaN = float
else:
    MaybeNaN = float | None


@dataclass(frozen=True)
class Estimate:
    """A figure to expect on new rows, with its 95% interval.

    `face_value` is the figure on the evaluated rows, as the matrix gives it. It differs from
    `value` only where the threshold was chosen on those rows. `reason` says why `value` is NaN.
    """

    value: MaybeNaN
    low: MaybeNaN
    high: MaybeNaN
    face_value: MaybeNaN
    method: str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        for name in ("value", "low", "high", "face_value"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, math.nan)

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        return cls(math.nan, math.nan, math.nan, math.nan, reason=reason)

    @classmethod
    def within(
        cls, value: Any, bounds: tuple[Any, Any], method: str, face_value: Any = None
    ) -> "Estimate":
        """From NumPy scalars, with the interval stretched if need be to hold the value."""
        low, high = float(min(bounds[0], value)), float(max(bounds[1], value))
        face = value if face_value is None else face_value
        return cls(float(value), low, high, float(face), method)


@dataclass(frozen=True)
class FloorCheck:
    """Whether the rows support a floor and, if not, the nearest that they do."""

    metric: str
    floor: float
    confidence: float | None
    supported: bool
    nearest: float | None


@dataclass(frozen=True)
class Stability:
    """The range of the thresholds that 95% of resamples choose, and the shares those flag."""

    low: float
    high: float
    fewest_flagged: float
    most_flagged: float


@dataclass(frozen=True)
class ClassFigures:
    label: Label
    rows: int
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True, kw_only=True, eq=False)
class Performance:
    """The counts and figures of a model on some rows, which the public `Evaluation` extends.

    `matrix` has the true classes in rows and the predicted ones in columns, both as in `labels`.
    """

    rows: int
    target: str | None
    positive: Label | None
    classes: dict[str, int]
    goal: str | None
    source: str
    labels: tuple[Label, ...]
    matrix: tuple[tuple[int, ...], ...]
    threshold: float | None
    confusion: ConfusionMatrix | None
    metrics: dict[str, Estimate]
    corrected: bool = False
    stability: Stability | None = None
    floor: FloorCheck | None = None
    prevalence: float | None = None
    groups: int | None = None
    averaged: dict[str, tuple[Label, ...]] = field(default_factory=dict)
    per_class: tuple[ClassFigures, ...] = ()
    warnings: tuple[Notice, ...] = ()

    def __eq__(self, other: object) -> bool:
        """Two undefined values are equal here, though NaN is not equal to itself."""
        return isinstance(other, Performance) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return to_json(self)

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The inverse of `to_dict`. Anything else raises `InputError`."""
        evaluation: Self = from_json(cls, data, "evaluation")
        for name, sound in evaluation._invariants().items():
            if not sound:
                raise malformed(f"evaluation.{name}", "does not fit the rest")
        return evaluation

    def _invariants(self) -> dict[str, bool]:
        cells, size = [count for row in self.matrix for count in row], len(self.labels)
        square = size > 0 and [len(row) for row in self.matrix] == [size] * size
        return {
            "source": self.source in SOURCES,
            "matrix": square and min(cells) >= 0 and sum(cells) == self.rows,
            "classes": sum(self.classes.values()) == self.rows,
            "positive": self.positive is None or (size == 2 and self.positive in self.labels),
            "confusion": self._confusion_fits(cells),
            "metrics": {"f1", "precision", "recall", "accuracy"} <= self.metrics.keys(),
        }

    def _confusion_fits(self, cells: list[int]) -> bool:
        if self.confusion is None or self.positive is None:
            return self.confusion is None and self.positive is None
        c = self.confusion
        positive_last = [c.tn, c.fp, c.fn, c.tp]
        return cells == positive_last[:: 1 if self.labels[1:] == (self.positive,) else -1]


@dataclass(frozen=True)
class Difference:
    """`first` less `second` in one metric. `better` is None when the interval includes 0."""

    first: str
    second: str
    metric: str
    value: float
    low: float
    high: float
    better: str | None
    z: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class PairedComparison:
    """Several models on the same rows. `metric` is the figure that the goal cares about."""

    metric: str
    evaluations: dict[str, Performance]
    differences: tuple[Difference, ...]

    def to_dict(self) -> dict[str, Any]:
        return to_json(self)


def stored_label(label: Any) -> Label:
    """A label as JSON can hold it: dates and the like become text."""
    finite = isinstance(label, float) and math.isfinite(label)
    return label if finite or isinstance(label, str | int) else str(label)
