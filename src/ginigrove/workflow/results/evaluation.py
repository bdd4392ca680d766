"""Results that also say how their table was read and what their rows are, and can be shown."""

from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Any

from ginigrove.evaluation.results import PairedComparison, Performance
from ginigrove.runtime.files import PathLike
from ginigrove.workflow.results.report_data import ReportData

if TYPE_CHECKING:
    from ginigrove.report.content import Content

_NO_ROWS = ReportData()


class Reportable:
    """Plotly and Jinja2 are imported only when one of these methods is called."""

    def report(self, path: PathLike) -> None:
        """Write the report as one HTML file that needs no network, in full or not at all."""
        from ginigrove.workflow.results.reporting import write_report

        write_report(self._content(), path)

    def figures(self) -> dict[str, Any]:
        """The report's figures by name, each a `plotly.graph_objects.Figure`."""
        from ginigrove.report.charts import plotly_figures

        return plotly_figures(self._content())

    def _repr_html_(self) -> str:
        from ginigrove.report.page import notebook_display

        return notebook_display(self._content(drawn=False))

    def _content(self, *, drawn: bool = True) -> "Content":
        """Without `drawn` it leaves out what only the figures need, which is what takes time."""
        from ginigrove.workflow.results.reporting import result_content

        assert isinstance(self, Evaluation | Comparison)
        return result_content(self, drawn=drawn)


@dataclass(frozen=True)
class ForestFacts:
    trees: int
    min_samples_leaf: int
    max_features: int
    max_ordered_levels: int | None
    tuned: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation(Performance, Reportable):
    """How a model decides on some rows. `matrix` has the true classes in rows, as in `labels`."""

    columns: dict[str, str] = field(default_factory=dict)
    importance: tuple[dict[str, float | int | str | bool | None], ...] = ()
    basis: str | None = None
    reading: str | None = None
    training_rows: int | None = None
    forest: ForestFacts | None = None
    # Not a field, so that it stays out of `to_dict` and the model file; `replace` still keeps it.
    if TYPE_CHECKING:
        _backing: ReportData = _NO_ROWS
    else:
        _backing: InitVar[ReportData] = _NO_ROWS

        def __post_init__(self, _backing):
            object.__setattr__(self, "_backing", _backing)


@dataclass(frozen=True)
class Comparison(PairedComparison, Reportable):
    """Several models on the same rows. `metric` is the figure that the goal cares about."""

    evaluations: dict[str, Evaluation]  # type: ignore[assignment]


def described(evaluation: Performance, **changes: Any) -> Evaluation:
    return Evaluation(**vars(evaluation) | changes)
