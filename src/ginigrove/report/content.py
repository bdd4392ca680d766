"""What a report shows, as plain data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ginigrove.evaluation.results import PairedComparison, Performance
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array
from ginigrove.runtime.errors import Notice


class Stops(NamedTuple):
    """The thresholds that the slider offers, ascending, each with its exact counts."""

    thresholds: Array
    counts: Counts
    chosen: int
    """The place of the evaluation's own threshold."""


class Spread(NamedTuple):
    """The rows of each class whose scores lie between successive edges."""

    edges: Array
    positives: Array
    negatives: Array


class Reliability(NamedTuple):
    """Rows in bands of probability: the mean promised, and the share that came true."""

    promised: Array
    observed: Array
    low: Array
    high: Array
    rows: Array


@dataclass(frozen=True, eq=False)
class ScoreSummary:
    """One model's scores, summarised. Only a positive class has `stops` and a `spread`."""

    stops: Stops | None = None
    spread: Spread | None = None
    reliability: Reliability | None = None


class Command(NamedTuple):
    """A command that `--threshold T` completes, and a sentence that introduces it."""

    purpose: str
    words: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ModelResult:
    """A model in the report."""

    name: str
    evaluation: Performance
    scored: ScoreSummary = field(default_factory=ScoreSummary)
    score_name: str = "probability"
    commands: tuple[Command, ...] = ()
    description: str = ""


Entry = ModelResult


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

    @property
    def evaluation(self) -> Performance:
        return self.entries[0].evaluation
