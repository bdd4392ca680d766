"""What a report shows, as plain data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ginigrove.evaluation.results import PairedComparison, Performance, Subgroups
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array
from ginigrove.runtime.errors import Notice


class ThresholdCounts(NamedTuple):
    """Thresholds, ascending, and the exact counts or sums of weights at each."""

    thresholds: Array
    counts: Counts
    chosen: int | None
    """The index of the one that decides, if one does."""
    above: Array
    """Any threshold above this, and at most `up_to`, flags the same rows."""
    up_to: Array


class ScoreHistogram(NamedTuple):
    """The rows, or their weight, of each class whose scores lie between successive edges."""

    edges: Array
    positives: Array
    negatives: Array
    outliers: float
    """What lies beyond the outer edges, and is counted in the outer bins."""


class CalibrationCurve(NamedTuple):
    """By bin: the mean probability, the share of positives with its interval, and the rows."""

    predicted: Array
    observed: Array
    low: Array
    high: Array
    rows: Array


class RiskCounts(NamedTuple):
    """For a decision curve: the counts when rows are flagged from each probability up."""

    risks: Array
    counts: Counts


class ScoreSummary(NamedTuple):
    """One model's scores. The first two need a positive class, and the others probabilities."""

    by_threshold: ThresholdCounts | None = None
    histogram: ScoreHistogram | None = None
    calibration: CalibrationCurve | None = None
    by_risk: RiskCounts | None = None


class Command(NamedTuple):
    """A command that `--threshold T` completes, and a sentence that introduces it."""

    purpose: str
    words: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ModelResult:
    """One model's part of a report."""

    name: str
    evaluation: Performance
    scores: ScoreSummary
    score_name: str
    commands: tuple[Command, ...]
    description: str = ""
    low: bool = False
    """Whether it is the low scores that are flagged."""


@dataclass(frozen=True, eq=False)
class Content:
    entries: tuple[ModelResult, ...]
    """The report opens with the first."""
    basis: str
    """What the rows behind the figures are, in words."""
    reading: str | None
    warnings: tuple[Notice, ...]
    comparison: PairedComparison | None = None
    verdict: str = ""
    importance: tuple[dict[str, Any], ...] = ()
    """For a forest, a record for each column, the most important first."""
    diagnostics: dict[str, Any] | None = None
    """For a forest, its `Diagnostics` as JSON."""
    tree: dict[str, Any] | None = None
    """For a forest, a `TreeView` as JSON."""
    positive_column: int | None = None
    """The positive class's place among the tree's classes."""
    inputs: tuple[Path, ...] = ()
    """The files that it came from, which the report must not replace."""
    provenance: dict[str, Any] | None = None
    """For a model, its `Provenance` as JSON."""

    @property
    def evaluation(self) -> Performance:
        return self.entries[0].evaluation

    @property
    def subgroups(self) -> list[tuple[str, str, Subgroups]]:
        """For each model and each `by` column: their names, and the levels' figures."""
        return [(m.name, *by) for m in self.entries for by in (m.evaluation.by or {}).items()]

    @property
    def scored(self) -> list[ModelResult]:
        """The models that have curves."""
        return [model for model in self.entries if model.scores.by_threshold is not None]

    @property
    def thresholded(self) -> list[ModelResult]:
        """The models that have a slider."""
        return [model for model in self.scored if model.evaluation.threshold is not None]
