"""What a user asked to see beside the figures: costs, bands, undecided rows and subgroups."""

import math
import re
from collections.abc import Mapping

from ginigrove.cli.output.figures import interval
from ginigrove.cli.output.terminal import aligned, fits, shortened, width, wrapped
from ginigrove.evaluation.results import Estimate, Performance, Subgroups
from ginigrove.report import decision_words
from ginigrove.report.words import amount, metric_name, number, span
from ginigrove.runtime.text import cell_len, counted, quote

_MOST_LEVELS, _SOME_LEVELS, _MOST_GAPS = 24, 10, 5
_NAME_CELLS = 16


def cost_lines(evaluations: Mapping[str, Performance]) -> list[str]:
    """What each named decision costs, beside flagging none and flagging all."""
    totals = {name: e.total_cost for name, e in evaluations.items() if e.total_cost}
    if not totals:
        return []
    first = next(iter(totals.values()))
    costs = [(shortened(name, 20), total.decision) for name, total in totals.items()]
    costs += [("Flag no row", first.flag_none), ("Flag all", first.flag_all)]
    rows = [[name, amount(cost.value), span(cost)] for name, cost in costs]
    return ["Cost of the mistakes on these rows", *aligned([["", "Total", "95% interval"], *rows])]


def outcome_blocks(e: Performance) -> list[list[str]]:
    blocks = []
    if e.review is not None:
        rows = [["", "Rows", "Share", "95% interval", "Positive rate", "95% interval"]]
        for band in e.review.bands:
            figures = *_with_interval(band.share), *_with_interval(band.positive_rate)
            rows.append([band.band, f"{band.rows:,}", *figures])
        title, lines = (
            "Bands" + " (shares and rates are weighted)" * bool(e.weighted),
            aligned(rows),
        )
        blocks.append([title, *(lines if fits(*lines) else aligned([r[::2] for r in rows]))])
    if (a := e.abstention) is not None:
        title = f"It leaves {counted(a.undecided, 'row')} undecided. Other figures count them too."
        rows = [["Share kept", *_with_interval(a.kept)]]
        rows += [["Accuracy if kept", *_with_interval(a.accuracy)]]
        blocks.append([*wrapped(title), *aligned([["", "Value", "95% interval"], *rows])])
    return blocks


def subgroup_blocks(e: Performance) -> list[list[str]]:
    return [_subgroup_lines(column, subgroups) for column, subgroups in (e.by or {}).items()]


def _subgroup_lines(column: str, subgroups: Subgroups) -> list[str]:
    keys = [key for key in decision_words.level_metrics(subgroups) if key != "positive_rate"]
    levels, gaps = list(subgroups.levels), decision_words.gap_cells(subgroups)
    title = f"By {quote(column)}, with 95% intervals; * is a gap beyond chance"
    if len(levels) > _MOST_LEVELS:
        title += f". Of {len(levels):,} levels, those with gaps and the largest (--json has all)"
        levels = decision_words.leading_levels(subgroups, _SOME_LEVELS)
    names = [shortened(own.level, width() - 2) for own in levels]
    are_long = any(cell_len(name) > _NAME_CELLS for name in names)
    rows = [["", *map(metric_name, keys)]]
    for name, own in zip(names, levels, strict=True):
        values = ["*" * ((own.level, key) in gaps) + number(own.metrics[key].value) for key in keys]
        rows.append(["" if are_long else name, *values])
        rows.append([f"  {counted(own.rows, 'row')}", *(_brief(own.metrics[key]) for key in keys)])
    while not fits(*(lines := aligned(rows))) and len(rows[0]) > 2:
        rows = [row[:-1] for row in rows]
    table = lines[:1]
    for name, values_line, bounds_line in zip(names, lines[1::2], lines[2::2], strict=True):
        table += [f"  {name}"] * are_long + [values_line, bounds_line]
    notes = decision_words.gap_sentences(subgroups, _MOST_GAPS)
    if metric_name("calibration") in rows[0]:
        notes.append("Calibration is the outcome less the probability: above 0, it is too low.")
    return [*wrapped(title), *table, *(line for n in notes for line in wrapped(n, "  ", "    "))]


def _with_interval(estimate: Estimate) -> tuple[str, str]:
    return number(estimate.value), "" if math.isnan(estimate.value) else interval(estimate)


def _brief(estimate: Estimate) -> str:
    """An interval with no leading zeros, so that five fit a line."""
    if math.isnan(estimate.value):
        return ""
    text = interval(estimate) if estimate.low < 0 else interval(estimate).replace(" to ", "-")
    return re.sub(r"\b0\.", ".", text)
