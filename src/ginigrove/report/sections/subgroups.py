"""One decision's figures in each level of a column, and the gaps between the levels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ginigrove.evaluation.results import Gap, Level, Subgroups
from ginigrove.report.blocks import Block, Cell, Charts, Note, Rank, Row, Section, Table, name
from ginigrove.report.content import Content
from ginigrove.report.metrics import figure, measure, metric
from ginigrove.report.sections.decision import own_threshold
from ginigrove.report.words import face_value, p_value, percent
from ginigrove.runtime.text import quote_some
from ginigrove.tables.columns.rare import FEWEST_ROWS, RARE_LEVELS

_MOST_LEVELS, _SOME_LEVELS, _MOST_GAPS, _SOME_PROXIES = 24, 10, 5, 5
_CHIEF = ["flagged", "precision", "recall", "accuracy"]
_FAIRNESS = ["flag_ratio", "roc_auc"]
_FURTHER = ["specificity", "positive_rate", "calibration"]


def subgroup_sections(content: Content) -> Iterator[Section]:
    for place, (model, column, subgroups) in enumerate(content.subgroups, 1):
        title = f"The figures{model.whose} by {name(column)}{face_value(model.evaluation)}"
        rank = Rank.ASKED if model is content.entries[0] else Rank.FOLDED
        proxies = (getattr(model.evaluation, "proxies", None) or {}).get(column)
        blocks = _levels(
            subgroups, f"by_{place}_*", _proxies(column, proxies, subgroups) if proxies else ()
        )
        yield Section(f"by_{place}", title, blocks, rank, own_threshold(model))


def _levels(subgroups: Subgroups, charts: str, proxies: Iterable[Block]) -> Iterator[Block | None]:
    yield _table(subgroups, _CHIEF)
    yield from _gap_sentences(subgroups)
    if subgroups.reference is not None:
        yield _table(subgroups, _FAIRNESS)
        largest = name(subgroups.reference)
        yield f"The flag ratio is the share flagged, over that of the largest level, {largest}."
    if any(own.level == RARE_LEVELS for own in subgroups.levels):
        yield Note(
            f"The levels with fewer than {FEWEST_ROWS} rows could point to a person, so they share "
            "the last line."
        )
    yield from proxies
    further: list[Block | None] = [Charts([charts]), _table(subgroups, _FURTHER)]
    if any("calibration" in own.metrics for own in subgroups.levels):
        meaning = "Calibration is the outcome less the probability, in points."
        further.append(Note(f"{meaning} Above 0, the probability is too low."))
    yield Section("", "More figures of these levels", further, Rank.FOLDED)


def _proxies(column: str, proxies: Any, subgroups: Subgroups) -> Iterator[Block]:
    learns = "learns" if proxies.is_used else "does not learn"
    opening = f"The model {learns} from {name(column)}."
    if not proxies.columns:
        yield f"{opening} No other column of the model stands in for it alone."
    else:
        listed = [f"{name(own)} ({strength:.2f})" for own, strength in proxies.columns.items()]
        yield (
            f"{opening} These columns stand in for it, from 0 for not at all to 1 for wholly "
            f"(Cramér's V): {quote_some(listed, _SOME_PROXIES, str)}."
        )
    if (refits := proxies.refits) is None:
        if proxies.columns and subgroups.reference is not None:
            yield "To see how a model decides without each, train with --proxies 3."
        return
    rows: list[Row] = []
    for own in refits.models:
        names = [each for each in own.without if each != column] or own.without
        without = name(names[0]) if len(names) == 1 else "all of these" if names else "nothing"
        rates = (Cell(percent(rate.value)) for rate in (own.flagged, own.reference_flagged))
        figures = figure(own.flag_ratio, "flag_ratio"), figure(own.figure, refits.metric)
        rows.append((without, *rates, *figures))
    goal = f"under the goal {refits.goal}" if refits.goal else "at its first threshold"
    too = f" Every refit also leaves out {name(column)}." if proxies.is_used else ""
    yield f"Trained again without each, {goal}, it flags these shares of two levels.{too}"
    levels = name(refits.level), name(refits.reference)
    yield Table("refits", ["Without", *levels, "Flag ratio", metric(refits.metric).name], rows)


def _table(subgroups: Subgroups, wanted: list[str]) -> Table | None:
    levels, gaps = subgroups.levels, gap_cells(subgroups)
    keys = [key for key in wanted if any(key in own.metrics for own in levels)]
    if not keys:
        return None

    def cell(own: Level, key: str) -> Cell:
        plain = figure(own.metrics[key], key)
        if key == "flag_ratio" and own.level == subgroups.reference:
            return Cell(plain.text)
        is_gap = (own.level, key) in gaps
        return plain._replace(text=f"*{plain.text}", key="gap") if is_gap else plain

    rows: list[Row] = [
        (name(own.level), f"{own.rows:,}", *(cell(own, key) for key in keys)) for own in levels
    ]
    leading = None
    if len(levels) > _MOST_LEVELS:
        leading = list(map(levels.index, leading_levels(subgroups, _SOME_LEVELS)))
    return Table("", ["Level", "Rows", *(metric(key).name for key in keys)], rows, leading)


def leading_levels(subgroups: Subgroups, most: int) -> list[Level]:
    """Choose `most` levels, first those with gaps and then the largest, in their own order."""
    named = {each.level for each in subgroups.gaps}
    first = sorted(subgroups.levels, key=lambda own: (own.level not in named, -own.rows))[:most]
    return [own for own in subgroups.levels if own in first]


def gap_cells(subgroups: Subgroups) -> set[tuple[str, str]]:
    """Return the level and the metric of each gap."""
    return {(each.level, each.metric) for each in subgroups.gaps}


def _gap_sentences(subgroups: Subgroups) -> Iterator[str]:
    if not subgroups.gaps:
        yield "No gap is beyond chance, though a level with few rows can hide one."
        return
    yield "A star marks a gap that is beyond chance, allowing for how many were checked."
    # A level that stands out leaves the rest, so each gap is with the levels not named before it.
    named, sentences = defaultdict[str, list[str]](list), []
    for found in subgroups.gaps:
        earlier = named[found.metric]
        left = [own.level for own in subgroups.levels if own.level not in (*earlier, found.level)]
        if len(left) == 1:
            sentences.append(_gap_sentence(found, name(left[0])))
        elif left:
            without = f" without {quote_some(earlier, 3, name)}" if earlier else ""
            sentences.append(_gap_sentence(found, f"the rest{without}"))
        earlier.append(found.level)
    yield from sentences[:_MOST_GAPS]
    if len(sentences) > _MOST_GAPS:
        yield f"And {len(sentences) - _MOST_GAPS:,} more."


def _gap_sentence(found: Gap, others: str) -> str:
    side, known = "higher" if found.value > found.rest else "lower", metric(found.metric)
    subject = f"{known.meaning}, in points," if found.metric == "calibration" else known.name
    values = " against ".join(measure(own, found.metric) for own in (found.value, found.rest))
    where = f"for {name(found.level)} than for {others}"
    return f"{subject} is {side} {where}: {values} ({p_value(found.p_value)})."
