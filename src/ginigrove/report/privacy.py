"""A result's warnings and subgroups as they may be shared, in a report or a model file."""

from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

from ginigrove.evaluation.results import Estimate, Level, Subgroups
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.rare import FEWEST_ROWS, RARE_LEVEL, RARE_LEVELS, rare_subgroups

# The warnings that quote cells of the table, by code, each with a message that quotes none.
_WITHOUT_CELLS = {
    Code.ASSUMED_ENCODING: "The table is not UTF-8, and its encoding was guessed. If its text was "
    "misread, give --encoding.",
    Code.ASSUMED_FORMAT: "The dates or numbers of {column} can be read in more than one way, and "
    "one way was assumed. Check how they are written.",
    Code.MATCHED_SPELLING: "In {column}, read {spellings} as another that differs only in form.",
    Code.SKIPPED_ROWS: "Skipped {rows} of titles, headers, totals or notes.",
    Code.UNPARSED_VALUE: "{column} has {cells} that could not be read, treated as missing.",
    Code.UNSEEN_CATEGORY: "{column} has {cells} with a value not seen in training, treated as "
    "missing.",
}


def without_cells(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """The same warnings, with no cell of the table as an example."""
    return tuple(dict.fromkeys(map(_without_cells, notices)))


def _without_cells(notice: Notice) -> Notice:
    template = _WITHOUT_CELLS.get(notice.code)
    # A warning that only counts further ones of its kind has no column and no count to fill in.
    if template is None or ("{" in template and notice.column is None and notice.count is None):
        return notice
    counts = {f"{noun}s": counted(notice.count or 0, noun) for noun in ("cell", "row", "spelling")}
    # A heading that says which table is meant comes before any quoted text, and is kept.
    heading, colon, _ = notice.message.partition("'")[0].rpartition(": ")
    message = template.format(column=quote(notice.column), **counts)
    return replace(notice, message=heading + colon + message)


def without_rare_levels(subgroups: Subgroups) -> Subgroups:
    """The subgroups with one last line for all the rare levels, which has only their counts."""
    rare = rare_subgroups({each.level: each.rows for each in subgroups.levels})
    if not (hidden := [each for each in subgroups.levels if each.level in rare]):
        return subgroups
    positives = None if hidden[0].positives is None else sum(each.positives or 0 for each in hidden)
    withheld = Estimate.undefined(f"a level with fewer than {FEWEST_ROWS} rows is not shown")
    figures = dict.fromkeys(hidden[0].metrics, withheld)
    pooled = Level(RARE_LEVELS, sum(each.rows for each in hidden), positives, figures)
    return Subgroups(
        (*(each for each in subgroups.levels if each.level not in rare), pooled),
        tuple(replace(g, level=RARE_LEVEL) if g.level in rare else g for g in subgroups.gaps),
        RARE_LEVEL if subgroups.reference in rare else subgroups.reference,
    )


def term_without(term: Any, rare: Container[str]) -> Any:
    """Return a term of the equation without the `rare` levels, and without ratios against one."""
    is_kept = [label not in rare for label in term.labels]
    return replace(
        term,
        values=tuple(compress(term.values, is_kept)),
        labels=tuple(compress(term.labels, is_kept)),
        log_odds=tuple(tuple(compress(own, is_kept)) for own in term.log_odds),
        odds_ratios=tuple(
            r for r in term.odds_ratios if r.value not in rare and r.against not in rare
        ),
    )


def shown_periods(periods: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The periods of one `by` column of `monitor`, as JSON, without the rare ones."""
    rare = rare_subgroups({period["level"]: period["rows"] for period in periods})
    return [period for period in periods if period["level"] not in rare]
