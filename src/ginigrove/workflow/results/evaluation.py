"""The results that a user gets, `Evaluation` and `Comparison`, and what their report shows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ginigrove.evaluation.results import PairedComparison, Performance
from ginigrove.report.content import Command, Content, ModelResult
from ginigrove.report.words import leaders, verdict
from ginigrove.runtime.errors import Notice
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.results.report_data import ReportData, summarise
from ginigrove.workflow.results.reporting import Reportable

_NO_ROWS = ReportData()


@dataclass(frozen=True)
class ForestFacts:
    trees: int
    min_samples_leaf: int
    max_features: int
    max_ordered_levels: int | None
    tuned: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation(Performance, Reportable):
    """How well a model decides, with 95% intervals. `evaluate` and `Model.evaluation` give one.

    Every key of the command line's JSON is an attribute, and `to_dict()` returns that JSON.

    Attributes
    ----------
    metrics : dict
        Such as "f1", "recall" and "roc_auc". Each has a `value`, and `low` and `high` ends.
    threshold : float or None
        A row is flagged as the `positive` class when its score is at least this.
    confusion : ginigrove.metrics.ConfusionMatrix or None
    matrix : tuple of tuples
        Counts, with the true classes in rows and the predicted in columns, both as in `labels`.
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

    # Not a field, so that it stays out of `to_dict` and the model file; `replace` still keeps it.
    if TYPE_CHECKING:
        _data: ReportData = _NO_ROWS
    else:
        _data: InitVar[ReportData] = _NO_ROWS

        def __post_init__(self, _data):
            object.__setattr__(self, "_data", _data)

    def _content(self, *, drawn: bool = True) -> Content:
        return result_content(self, drawn=drawn)


@dataclass(frozen=True)
class Comparison(PairedComparison, Reportable):
    """Rival models on the same rows: `evaluations` by name, and their paired `differences`."""

    evaluations: dict[str, Evaluation]  # type: ignore[assignment]

    def _content(self, *, drawn: bool = True) -> Content:
        return result_content(self, drawn=drawn)


def as_evaluation(performance: Performance, data: ReportData, **facts: Any) -> Evaluation:
    """`performance` with the rows for its report, and with `facts` for other fields."""
    facts = vars(performance) | facts | {"_data": data}
    return Evaluation(**facts)


def report_data(evaluation: Evaluation) -> ReportData:
    return evaluation._data


def warnings_of(
    result: Evaluation | Comparison, spell: Callable[[str], str] = repr
) -> list[Notice]:
    """Each warning once. One that not all models share says whose it is."""
    if isinstance(result, Evaluation):
        return list(result.warnings)
    common = set.intersection(*(set(e.warnings) for e in result.evaluations.values()))
    notices = (
        notice if notice in common else replace(notice, message=f"{spell(name)}: {notice.message}")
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
    """`commands` are by the name of a model, which is empty for a lone evaluation.

    Without `drawn`, it leaves out what only the figures need, which is what takes time.
    """
    compared = result if isinstance(result, Comparison) else None
    evaluations = {"": result} if isinstance(result, Evaluation) else result.evaluations
    entries = [
        ModelResult(
            name,
            evaluation,
            summarise(evaluation._data.rows if drawn else None, evaluation.threshold),
            evaluation._data.score_name,
            tuple((commands or {}).get(name, ())),
        )
        for name, evaluation in evaluations.items()
    ]
    if compared is not None:
        best = max(leaders(compared) or evaluations, key=lambda name: _merit(compared, name))
        entries.sort(key=lambda entry: entry.name != best)
    first = evaluations[entries[0].name]
    return Content(
        tuple(entries),
        first.basis or f"{first.rows:,} rows",
        first.reading,
        tuple(thinned(warnings_of(result))),
        compared,
        "" if compared is None else verdict(compared),
        importance=first.importance,
        inputs=first._data.inputs,
    )


def _merit(comparison: Comparison, name: str) -> float:
    value = comparison.evaluations[name].metrics[comparison.metric].value
    return -math.inf if math.isnan(value) else -value if comparison.metric == "cost" else value
