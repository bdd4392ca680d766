"""Results as data. Undefined values are NaN here and null in `to_dict`."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from ginigrove.evaluation.goals import DEFAULT_GOAL, SYNONYMS, Goal, parse_goal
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
        """Make an estimate from NumPy scalars, with the interval stretched to hold the value."""
        low, high = float(min(bounds[0], value)), float(max(bounds[1], value))
        face = value if face_value is None else face_value
        return cls(float(value), low, high, float(face), method)

    def scaled(self, factor: float, shift: float = 0.0) -> "Estimate":
        """The same figure in other units. `factor` is above 0."""
        numbers = self.value, self.low, self.high, self.face_value
        value, low, high, face = (factor * number + shift for number in numbers)
        return Estimate(value, low, high, face, self.method, self.reason)


class Metrics(dict[str, Estimate]):
    """Figures by name, which `[]` also finds by a synonym such as "sensitivity"."""

    def __missing__(self, name: str) -> Estimate:
        if SYNONYMS.get(name) not in self:
            raise KeyError(name)
        return self[SYNONYMS[name]]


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


@dataclass(frozen=True)
class WeightedCounts:
    """Sums of the weights as given, laid out as the counts of rows are in a `Performance`."""

    total: float
    effective_rows: float
    """The number of equal rows that would be as precise (Kish)."""
    classes: dict[str, float]
    matrix: tuple[tuple[float, ...], ...]
    confusion: ConfusionMatrix | None


@dataclass(frozen=True)
class TotalCost:
    """What the mistakes on these rows cost: by the decision, with no row flagged, and with all."""

    decision: Estimate
    flag_none: Estimate
    flag_all: Estimate


@dataclass(frozen=True)
class Decile:
    """A tenth of the rows; the first has the highest scores. Tied rows are shared in proportion."""

    decile: int
    lowest_score: float
    positive_rate: Estimate
    lift: Estimate
    """The decile's positive rate, divided by that of all rows."""
    gain: Estimate
    """The share of all positives that this decile and those above it hold."""
    cumulative_lift: Estimate


@dataclass(frozen=True)
class Band:
    band: str
    rows: int
    share: Estimate
    positive_rate: Estimate


@dataclass(frozen=True)
class Review:
    """The second cut: a row that is not flagged is for review if it scores `threshold` or more."""

    goal: str | None
    threshold: float
    floor: FloorCheck | None
    bands: tuple[Band, ...]
    """The three bands: flag, review and clear."""


@dataclass(frozen=True)
class Abstention:
    """The cut for --abstain. A row is undecided if its class's probability is below `threshold`."""

    goal: str | None
    threshold: float
    floor: FloorCheck | None
    undecided: int
    kept: Estimate
    accuracy: Estimate
    """The accuracy among the rows that are kept."""


@dataclass(frozen=True)
class Level:
    """The figures of one subgroup or period. `positives` is None with no positive class."""

    level: str
    rows: int
    positives: int | None
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class Gap:
    """A level's figure that differs by more than chance from that of the other levels, `rest`."""

    level: str
    metric: str
    value: float
    rest: float
    p_value: float
    """The p-value, adjusted for every level, measure and column that was tested."""


@dataclass(frozen=True)
class Subgroups:
    levels: tuple[Level, ...]
    gaps: tuple[Gap, ...]
    """The gaps between levels, with the surest first."""
    reference: str | None = None
    """The level with the most rows or weight, whose share flagged divides each `flag_ratio`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Performance:
    """The counts and figures of a model on some rows, which the public `Evaluation` extends.

    `matrix` has the true classes in rows and the predicted ones in columns, both as in `labels`.
    It, `rows`, `classes` and `confusion` count rows. Under weights, figures come from `weighted`.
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
    # An older pickle lacks these and finds them on the class, so none may have a default factory.
    weighted: WeightedCounts | None = None
    total_cost: TotalCost | None = None
    deciles: tuple[Decile, ...] = ()
    review: Review | None = None
    abstention: Abstention | None = None
    by: dict[str, Subgroups] | None = None
    base_rate: float | None = None
    """Under a `prevalence`, the share of positives that the probabilities were calibrated to."""
    class_weights: dict[str, float] | None = None
    """What each class's probability is multiplied by, for balanced accuracy beyond two classes."""
    time: str | None = None
    """The column of dates that a budget by the day, week or month goes by."""
    periods: int | None = None
    """The number of periods of these rows, if each had a budget of its own."""

    @property
    def parsed_goal(self) -> Goal:
        """The goal as an object. It is the default one if there is no goal."""
        return parse_goal(self.goal or DEFAULT_GOAL)

    @property
    def goal_metric(self) -> str:
        """The key of the figure that the goal tries to improve."""
        own = self.parsed_goal.optimises
        return own if own in self.metrics else "f1"

    def chosen_on(self, chosen: "Performance") -> Self:
        """Return these figures with the goal, floors and stability of the `chosen` figures."""
        review, abstention = self.review, self.abstention
        if review and chosen.review:
            review = replace(review, floor=chosen.review.floor)
        if abstention and chosen.abstention:
            abstention = replace(abstention, floor=chosen.abstention.floor)
        result = replace(self, goal=chosen.goal, floor=chosen.floor, stability=chosen.stability)
        return replace(result, review=review, abstention=abstention)

    def __eq__(self, other: object) -> bool:
        """Compare all fields. Two undefined values are equal here, though NaN is not."""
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
        return replace(evaluation, metrics=Metrics(evaluation.metrics))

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
        return cells == (
            positive_last if self.labels[1:] == (self.positive,) else positive_last[::-1]
        )


@dataclass(frozen=True)
class Difference:
    """Model `first` less model `second` in one metric. `better` is None if the interval holds 0."""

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
class McNemar:
    """McNemar's test of whether two models' decisions are right equally often."""

    first: str
    second: str
    only_first_right: int
    only_second_right: int
    p_value: float
    method: str
    """It is "exact" (binomial), or "score" where the rows are not equal and independent."""


@dataclass(frozen=True)
class PairedComparison:
    """Several models on the same rows. `metric` is the figure that the goal cares about."""

    metric: str
    evaluations: dict[str, Performance]
    differences: tuple[Difference, ...]
    mcnemar: tuple[McNemar, ...] = field(default=(), kw_only=True)
    priced_by: str | None = field(default=None, kw_only=True)
    """The costs at which every model's mistakes are priced, whatever its own goal."""

    def to_dict(self) -> dict[str, Any]:
        return to_json(self)


def stored_label(label: Any) -> Label:
    """A label as JSON can hold it: dates and the like become text."""
    finite = isinstance(label, float) and math.isfinite(label)
    return label if finite or isinstance(label, str | int) else str(label)
