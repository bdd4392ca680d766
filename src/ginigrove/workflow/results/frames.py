"""A result's figures as one long table, for a frame or CSV."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ginigrove.evaluation.results import Estimate, PairedComparison, Performance

if TYPE_CHECKING:
    import polars as pl

OVERALL, DIFFERENCE = "overall", "difference"


class Figure(NamedTuple):
    """One row of the table. An undefined value is None, as are the ends of an exact count."""

    model: str
    section: str
    level: str | None
    metric: str
    value: float | None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def figure_frame(result: Performance | PairedComparison) -> "pl.DataFrame":
    import polars as pl

    schema = dict(zip(Figure._fields, 4 * [pl.String] + 4 * [pl.Float64], strict=True))
    frame = pl.DataFrame(list(figures_of(result)), schema, orient="row")
    return frame.drop("model", "p_value") if isinstance(result, Performance) else frame


def figures_of(result: Performance | PairedComparison) -> Iterator[Figure]:
    evaluations = {"": result} if isinstance(result, Performance) else result.evaluations
    for model, evaluation in evaluations.items():
        for section, level, named in _sections(evaluation):
            for metric, figure in named.items():
                if isinstance(figure, Estimate):
                    numbers = _defined(figure.value, figure.low, figure.high)
                    yield Figure(model, section, level, metric, *numbers)
                elif isinstance(figure, int | float) and metric != section:
                    yield Figure(model, section, level, metric, figure)
    if isinstance(result, PairedComparison):
        for d in result.differences:
            numbers = _defined(d.value, d.low, d.high, d.p_value)
            yield Figure(f"{d.first} - {d.second}", DIFFERENCE, None, d.metric, *numbers)
        for test in result.mcnemar:
            pair, lead = f"{test.first} - {test.second}", test.only_first_right
            lead -= test.only_second_right
            yield Figure(pair, DIFFERENCE, None, "rows_right", lead, p_value=test.p_value)


def _sections(e: Performance) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Yield each section's levels, with their figures by name. Only numbers are used."""
    counts = vars(e.confusion) if e.confusion else {}
    yield OVERALL, None, e.metrics | {"threshold": e.threshold, "rows": e.rows} | counts
    if cost := e.total_cost:
        others = {"cost_flagging_none": cost.flag_none, "cost_flagging_all": cost.flag_all}
        yield OVERALL, None, {"total_cost": cost.decision} | others
    if left := e.abstention:
        kept = {"kept": left.kept, "accuracy_of_kept": left.accuracy, "undecided": left.undecided}
        yield OVERALL, None, kept | {"abstain_threshold": left.threshold}
    if e.review:
        yield OVERALL, None, {"review_threshold": e.review.threshold}
        yield from (("band", band.band, vars(band)) for band in e.review.bands)
    yield from (("class", str(c.label), vars(c) | {"label": None}) for c in e.per_class)
    for column, subgroups in (e.by or {}).items():
        yield from ((f"by {column}", s.level, vars(s) | s.metrics) for s in subgroups.levels)
    yield from (("decile", str(tenth.decile), vars(tenth)) for tenth in e.deciles)


def _defined(*numbers: float | None) -> list[float | None]:
    return [number if number is not None and math.isfinite(number) else None for number in numbers]
