"""The results that a user gets, `Evaluation` and `Comparison`, and their report."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ginigrove.evaluation.results import PairedComparison, Performance, stored_label
from ginigrove.learners.blend import LearnerFacts
from ginigrove.metrics.inputs import Array, as_scores
from ginigrove.metrics.labels import encode, label_list
from ginigrove.report.content import UNSAVED, Command, Content, ModelResult, ScoreSummary
from ginigrove.report.sections.comparison import leaders, verdict
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike, report_path, write_files
from ginigrove.workflow.results.anonymous import rounded_amounts, shuffled_order
from ginigrove.workflow.results.equation import Equation
from ginigrove.workflow.results.facts import Proxies, Recalibration, Selection
from ginigrove.workflow.results.frames import figure_frame
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.results.score_summary import summarise

if TYPE_CHECKING:
    import polars as pl


class LabelledScores(NamedTuple):
    truth: Array
    """Whether each row is positive or, with no positive class, its column of `scores`."""
    scores: Array
    calibrate: Callable[[Array], Array] | None = None
    repeats: Array | None = None
    weights: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows in shuffled order, with their rare weights rounded."""
        weights = None if self.weights is None else rounded_amounts(self.weights)
        order, _ = shuffled_order([self.truth, self.scores, self.repeats, weights])
        repeats, weights = (None if own is None else own[order] for own in (self.repeats, weights))
        fields = self.truth[order], self.scores[order], self.calibrate, repeats, weights
        return LabelledScores, fields


@dataclass(frozen=True, eq=False)
class ReportData:
    """The scored rows behind an evaluation, which are summarised only when a report is drawn."""

    rows: LabelledScores | None = None
    score_name: str = "probability"
    """What the scores are called. It is empty for predicted labels."""
    inputs: tuple[Path, ...] = ()
    """The files that the rows came from, which a report must not replace."""
    can_decide: bool = False
    """Whether the scores are those that a model's own threshold cuts."""
    column: str | None = None
    """The column of a table that the scores were read from."""


_NO_ROWS = ReportData()


class Reportable:
    """The report of a result. What draws it is imported only when a method is called."""

    def report(self, path: PathLike) -> None:
        """Write the report to `path`, in full or not at all: one HTML file, with no network."""
        write_report(self._content(), path)

    def figures(self) -> dict[str, Any]:
        """The report's figures by name, each a `plotly.graph_objects.Figure`."""
        from ginigrove.report.charts import plotly_figures

        return plotly_figures(self._content())

    def to_frame(self) -> "pl.DataFrame":
        """The figures as a Polars frame, one a row, with their 95% intervals.

        The columns are `section`, `level`, `metric`, `value`, `low` and `high`. The section is
        "overall", or else `level` names a class, band, decile or subgroup. A comparison adds
        `model` and `p_value`, and the section "difference".

        Examples
        --------
        >>> import ginigrove
        >>> frame = ginigrove.evaluate(counts="tp=26,fp=14,fn=15,tn=58").to_frame()
        >>> frame.filter(metric="precision")["value"].item()
        0.65
        """
        assert isinstance(self, Evaluation | Comparison)
        return figure_frame(self)

    def _repr_html_(self) -> str:
        from ginigrove.report.page import notebook_display

        return notebook_display(self._content(drawn=False))

    def _content(self, *, drawn: bool = True) -> Content:
        assert isinstance(self, Evaluation | Comparison)
        return result_content(self, drawn=drawn)


@dataclass(frozen=True)
class ForestFacts:
    trees: int
    min_samples_leaf: int
    max_features: int
    max_ordered_levels: int | None
    tuned: bool
    params: dict[str, Any] | None = None
    """The settings that the user fixed."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Performance, Reportable):
    """How well a model decides, with 95% intervals. `evaluate` and `Model.evaluation` give one.

    Every key of the command line's JSON is an attribute, and `to_dict()` returns that JSON.

    Attributes
    ----------
    metrics : dict
        Such as "f1", "recall" and "roc_auc". Each has a `value`, and `low` and `high` ends.
    threshold : float or None
        A row is flagged as the `positive` class when its score is at least this or, if
        `flags_low`, at most this. None under costs by row and under a budget such as "top:200".
    confusion : ginigrove.metrics.ConfusionMatrix or None
    matrix : tuple of tuples
        Counts, with the true classes in rows and the predicted in columns, both as in `labels`.
    by : dict or None
        For each column of `by=`, the figures of its `levels` and the `gaps` beyond chance.
    proxies : dict or None
        For each column of `by=`, whether a model learns from it, and the columns that stand in.
    selection : Selection or None
        Under `max_columns=`, the columns `kept`, and the figures at each of the `steps`.
    equation : Equation or None
        The logistic learner's `intercepts`, `terms` and `calibration`.
    basis : str
        Which rows the figures come from, in words.
    warnings : tuple
        Each has a stable `code`, and a `message`.

    Examples
    --------
    >>> import ginigrove
    >>> result = ginigrove.evaluate([0, 0, 1, 1], predicted=[0, 1, 1, 1])
    >>> result.matrix, result.metrics["f1"].value
    (((1, 1), (0, 2)), 0.8)
    """

    columns: dict[str, str] = field(default_factory=dict)
    importance: tuple[dict[str, float | int | str | bool | None], ...] = ()
    basis: str | None = None
    reading: str | None = None
    training_rows: int | None = None
    forest: ForestFacts | None = None
    learner: LearnerFacts | None = None
    constraints: dict[str, str] | None = None
    flags_low: bool = False
    recalibration: Recalibration | None = None
    selection: Selection | None = None
    proxies: dict[str, Proxies] | None = None
    equation: Equation | None = None

    # Not a field, so that it stays out of `to_dict` and the model file; `replace` still keeps it.
    if TYPE_CHECKING:
        _data: ReportData = _NO_ROWS
    else:
        _data: InitVar[ReportData] = _NO_ROWS

        def __post_init__(self, _data):
            object.__setattr__(self, "_data", _data)

    def __repr__(self) -> str:
        shown: dict[str, Any] = {"rows": self.rows, "positive": self.positive}
        shown["threshold"] = self.threshold
        for name in ("recall", "precision", "f1"):
            if name in self.metrics:
                shown[name] = round(self.metrics[name].value, 3)
        shown["warnings"] = list(dict.fromkeys(notice.code for notice in self.warnings)) or None
        fields = (f"{key}={value!r}" for key, value in shown.items() if value is not None)
        return f"Evaluation({', '.join(fields)})"


@dataclass(frozen=True, repr=False)
class Comparison(PairedComparison, Reportable):
    """Rival models on the same rows: `evaluations` by name, and their paired `differences`."""

    evaluations: dict[str, Evaluation]  # type: ignore[assignment]

    def __repr__(self) -> str:
        lines = [f"  {name!r}: {own!r},\n" for name, own in self.evaluations.items()]
        return f"{type(self).__name__}(metric={self.metric!r}, evaluations={{\n{''.join(lines)}}})"


def as_evaluation(performance: Performance, data: ReportData, **facts: Any) -> Evaluation:
    """Make an `Evaluation` from `performance`, its report's `data` and any further fields."""
    facts["_data"] = data
    return Evaluation(**vars(performance) | facts)


def with_score_column(evaluation: Evaluation, column: str) -> Evaluation:
    """Return the evaluation, with the column that its report names as the score."""
    return as_evaluation(evaluation, replace(evaluation._data, column=column))


def report_data(evaluation: Evaluation) -> ReportData:
    return evaluation._data


def warnings_of(
    result: Evaluation | Comparison, spell: Callable[[str], str] = repr
) -> list[Notice]:
    """Return each warning once. A warning that not all models share says whose it is."""
    if isinstance(result, Evaluation):
        return list(result.warnings)
    common = set.intersection(*(set(e.warnings) for e in result.evaluations.values()))
    notices = (
        notice if notice in common else notice.headed(f"{spell(name)}: ")
        for name, evaluation in result.evaluations.items()
        for notice in evaluation.warnings
    )
    return list(dict.fromkeys(notices))


def result_content(
    result: Evaluation | Comparison,
    commands: Mapping[str, Sequence[Command]] | None = None,
    *,
    drawn: bool = True,
) -> Content:
    """Return what a result shows. `commands` are by a model's name, which is empty for a lone one.

    Without `drawn`, it leaves out what only the charts need, which is what takes time.
    """
    compared = result if isinstance(result, Comparison) else None
    evaluations = {"": result} if isinstance(result, Evaluation) else result.evaluations
    entries = [
        ModelResult(
            name,
            evaluation,
            _summarise(evaluation) if drawn else ScoreSummary(),
            evaluation._data.score_name,
            tuple((commands or {}).get(name, ())),
            low=evaluation.flags_low,
            column=_score_column(name, evaluation._data),
        )
        for name, evaluation in evaluations.items()
    ]
    ahead = [] if compared is None else leaders(compared)
    if compared is not None:
        best = max(ahead or evaluations, key=lambda name: _merit(compared, name))
        entries.sort(key=lambda entry: entry.name != best)
    first = evaluations[entries[0].name]
    return Content(
        tuple(entries),
        first.basis or f"{first.rows:,} rows",
        tuple(thinned(warnings_of(result))),
        compared,
        () if compared is None else (verdict(compared),),
        winner=ahead[0] if len(ahead) == 1 else None,
        importance=first.importance,
        inputs=first._data.inputs,
    )


def _score_column(name: str, data: ReportData) -> str | None:
    """Return the name that a report gives to a model's score column, or None if it has none."""
    return data.column or (name if name and data.score_name == "score" else None)


def _merit(comparison: Comparison, name: str) -> float:
    value = comparison.evaluations[name].metrics[comparison.metric].value
    return -math.inf if math.isnan(value) else -value if comparison.metric == "cost" else value


def write_report(content: Content, path: PathLike) -> None:
    write_files({report_path(path, content.inputs): report_bytes(content)})


def report_bytes(content: Content) -> bytes:
    from ginigrove.report.page import page

    return page(content).encode()


def decide_command(saved: Path | None) -> Command:
    path = saved or Path(UNSAVED)
    decided = path.with_name(f"{path.name.removesuffix('.grove')}-decided.grove")
    purpose = "To save a model that uses this threshold, run:"
    if saved is None:
        purpose = f"Once the model is saved as {UNSAVED}, this makes one that uses this threshold:"
    return Command(purpose, ("decide", path_word(path), "-o", path_word(decided)))


def path_word(path: Path) -> str:
    """Write a path for a command, where a leading dash would be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") and str(path) != "-" else str(path)


def labelled_scores(
    evaluation: Performance,
    truth: Any,
    scores: Any,
    classes: Sequence[Any] | None,
    weights: Array | None = None,
) -> LabelledScores | None:
    """Copy the rows that gave `evaluation`, since the caller may change them later."""
    coded = encode(truth)
    values = as_scores(scores, len(coded.codes))
    labels = list(map(stored_label, coded.labels))
    columns = labels if classes is None else list(map(stored_label, label_list(classes, "classes")))
    if evaluation.positive is None:
        places = np.array([columns.index(label) if label in columns else -1 for label in labels])
        return LabelledScores(places[coded.codes], values.copy(), weights=weights)
    if values.ndim == 2:
        if evaluation.positive not in columns:
            return None
        values = values[:, columns.index(evaluation.positive)]
    is_positive = np.array([label == evaluation.positive for label in labels])
    return LabelledScores(is_positive[coded.codes], values.copy(), weights=weights)


def _summarise(evaluation: Evaluation) -> ScoreSummary:
    if (rows := evaluation._data.rows) is None:
        return ScoreSummary()
    scores = rows.scores if rows.calibrate is None else rows.calibrate(rows.scores)
    low = evaluation.flags_low
    return summarise(evaluation, rows.truth, scores, rows.repeats, rows.weights, low=low)
