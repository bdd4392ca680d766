"""What an `Evaluation` records of a recalibration, of a choice of columns, and of proxies."""

from dataclasses import dataclass

from ginigrove.evaluation.results import Estimate


@dataclass(frozen=True)
class Recalibration:
    """How `decide` last changed a model's probabilities."""

    method: str
    rows: int
    before: dict[str, Estimate]
    """The Brier score, and any calibration intercept and slope, that those rows gave before."""
    mean_before: float | None
    mean_after: float | None
    """The mean probability of the positive class on those rows, if there is such a class."""


@dataclass(frozen=True)
class SelectionStep:
    columns: int
    added: tuple[str, ...]
    """The columns that this step has, and that the next smaller one lacks."""
    metrics: dict[str, Estimate]
    """A quick forest's ROC AUC and the goal's figure, with the columns chosen inside the folds."""


@dataclass(frozen=True)
class Selection:
    """How --max-columns chose the model's columns."""

    kept: dict[str, float]
    """The columns, strongest first, each with the share of the folds that chose it too."""
    goal: str
    steps: tuple[SelectionStep, ...]
    """They run from the fewest columns to all."""

    @property
    def left_out(self) -> list[str]:
        return [name for step in self.steps for name in step.added if name not in self.kept]


@dataclass(frozen=True)
class Refit:
    """The figures of a model that was trained without some columns."""

    without: tuple[str, ...]
    flagged: Estimate
    reference_flagged: Estimate
    flag_ratio: Estimate
    figure: Estimate


@dataclass(frozen=True)
class Refits:
    """How often each model flags one `level` and the `reference`, and its goal's `metric`."""

    level: str
    reference: str
    goal: str | None
    metric: str
    models: tuple[Refit, ...]
    """The first is the model as it was trained."""


@dataclass(frozen=True)
class Proxies:
    """What a model can know of one --by column."""

    is_used: bool
    """Whether the model learns from the column itself."""
    columns: dict[str, float]
    """The model's other columns that stand in for it, strongest first, with their Cramér's V."""
    refits: Refits | None = None
