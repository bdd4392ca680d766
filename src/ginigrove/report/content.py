"""What a report shows, as plain data."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ginigrove.evaluation.results import PairedComparison, Performance, Subgroups
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array
from ginigrove.report.blocks import name
from ginigrove.report.privacy import term_without, without_rare_levels
from ginigrove.report.words import in_calendar_order
from ginigrove.runtime.errors import Notice

UNSAVED = "model.grove"
"""The name that a printed command gives to a model with no file yet."""


class ThresholdCounts(NamedTuple):
    """Thresholds, ascending, and the exact counts or sums of weights at each."""

    thresholds: Array
    counts: Counts
    chosen: int | None
    """The index of the threshold that decides, if one does."""
    above: Array
    """Any threshold above this value, and at most `up_to`, flags the same rows."""
    up_to: Array


class ScoreHistogram(NamedTuple):
    """The rows, or their weight, of each class whose scores lie between successive edges."""

    edges: Array
    positives: Array
    negatives: Array
    outliers: float
    """The rows beyond the outer edges, which are counted in the outer bins."""


class CalibrationCurve(NamedTuple):
    """Each bin's mean probability, its share of positives with an interval, and its rows."""

    predicted: Array
    observed: Array
    low: Array
    high: Array
    rows: Array


class RiskCounts(NamedTuple):
    """The counts for a decision curve, when rows are flagged from each probability up."""

    risks: Array
    counts: Counts


class ScoreSummary(NamedTuple):
    """What the charts need of one model's scores. A field that does not apply is None."""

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

    column: str | None = None
    """The column that the scores were read from, if they are the user's own."""

    @property
    def score(self) -> str:
        """What the threshold cuts, as a sentence names it. It is empty for predicted labels."""
        return name(self.column) if self.column else self.score_name

    @property
    def whose(self) -> str:
        """The ending " of NAME" for a title, which is empty for a lone model."""
        return f" of {name(self.name)}" if self.name else ""


@dataclass(frozen=True, eq=False)
class Content:
    entries: tuple[ModelResult, ...]
    """The report opens with the first of these models."""
    basis: str
    """What the rows behind the figures are, in words."""
    warnings: tuple[Notice, ...]
    """The warnings in full. A page gives them through `without_cells`."""
    comparison: PairedComparison | None = None
    verdict: tuple[str, ...] = ()
    """The sentences on how the models stand, the chief one first."""
    winner: str | None = None
    training: str | None = None
    """The command that trains the winner."""
    saved: str | None = None
    """The file that holds the model, as a word of a command."""
    importance: tuple[dict[str, Any], ...] = ()
    """A model has a record for each column, the most important first."""
    diagnostics: dict[str, Any] | None = None
    """A model's `Diagnostics`, as JSON."""
    tree: dict[str, Any] | None = None
    """The `TreeView` of a forest's first tree, as JSON."""
    positive_column: int | None = None
    """The positive class's place among the tree's classes."""
    inputs: tuple[Path, ...] = ()
    """The files that the result came from, which the report must not replace."""
    provenance: dict[str, Any] | None = None
    """A model's `Provenance`, as JSON."""
    rare_levels: Mapping[str, Container[str]] | None = None
    """The levels of each of a model's columns that could point to a person."""
    shows_equation: bool = False
    """Whether the summary has the logistic learner's equation."""
    names_rare_levels: bool = False
    """Whether the reader is the table's owner, who may see every level."""

    @property
    def evaluation(self) -> Performance:
        return self.entries[0].evaluation

    @property
    def subgroups(self) -> list[tuple[ModelResult, str, Subgroups]]:
        """List each model and `by` column, with the figures of the levels that may be shown."""
        found = []
        for model in self.entries:
            for column, whole in (model.evaluation.by or {}).items():
                shown = whole if self.names_rare_levels else without_rare_levels(whole)
                levels = in_calendar_order(shown.levels, lambda own: own.level)
                found.append((model, column, replace(shown, levels=tuple(levels))))
        return found

    @property
    def equation(self) -> Any:
        """A model's `Equation` with the levels that may be shown, or None if it has none."""
        whole = getattr(self.evaluation, "equation", None)
        if whole is None or self.rare_levels is None:
            return None
        if self.names_rare_levels:
            return whole
        terms = (term_without(term, self.rare_levels[term.column]) for term in whole.terms)
        return replace(whole, terms=tuple(terms))

    @property
    def scored(self) -> list[ModelResult]:
        """The models that have curves."""
        return [model for model in self.entries if model.scores.by_threshold is not None]

    @property
    def thresholded(self) -> list[ModelResult]:
        """The models that have a slider."""
        return [model for model in self.scored if model.evaluation.threshold is not None]
