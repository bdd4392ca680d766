"""Deciding what each column of a training table means."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.runtime.threads import map_in_threads
from ginigrove.tables.columns import dates, numbers
from ginigrove.tables.columns.date_spellings import resemble_dates
from ginigrove.tables.columns.drift import PROFILE_ROWS, profile_of
from ginigrove.tables.columns.identifiers import (
    FREE_TEXT,
    NEARLY_UNIQUE,
    NOTES,
    SERIALS,
    why_numbers_are_identifier,
    why_text_is_identifier,
)
from ginigrove.tables.columns.levels import (
    free_text,
    measured,
    merge_spellings,
    respelled,
    spelling_notices,
)
from ginigrove.tables.columns.numbered_dates import are_numbered_days, resemble_numbered_days
from ginigrove.tables.columns.parsed import Parsed, Spellings
from ginigrove.tables.columns.schema import REVISION, Column, Schema
from ginigrove.tables.table import Table
from ginigrove.tables.text import are_markers, as_text, is_opaque

_PROBE_ROWS = 200
_FIGURE_START = r"^\W*(?:[A-Z]{1,3}\W*)?\d|\d\w*\W+\d{2}|[A-Za-z][-/. ]?\d{4}|^\w{3,9}[- ']\d\d?$"
_CODE = r"^\s*(?:[A-Za-z]{1,3}-?[0-9][0-9.]*|[0-9]+(?:[A-Z]|[xX*]+))\s*$"
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_Typed = tuple[Column, pl.Series | None]
Kinds = Mapping[str, str | None]
_NO_KINDS: Kinds = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class TypedTable:
    schema: Schema
    features: pl.DataFrame
    """The columns, as Float64, Int64, Enum or, for free text, String, with null for missing."""
    notices: list[Notice]


def infer_schema(table: Table, exclude: Iterable[str] = (), kinds: Kinds = _NO_KINDS) -> TypedTable:
    """Type every column but those in `exclude`. Both arguments spell names as the table does.

    A column in `kinds` is never taken for an id. It has that kind, unless an option gives another.
    """
    if not table.rows:
        raise InputError(f"There are no rows in {table.source}. Check that it was saved in full.")
    excluded = set(exclude)
    names = [
        name
        for name in table.frame.columns
        if name not in excluded and table.parents.get(name) not in excluded
    ]
    typer = _ColumnTyper(table, names, kinds)
    # The fields stand for their objects, whose text would otherwise be taken for an identifier.
    names = [name for name in names if name not in typer.nested]
    threads = pl.thread_pool_size() if table.rows > PROFILE_ROWS else 1
    typed = map_in_threads(typer.type_column, names, threads)
    used = {column.name: values for column, values in typed if values is not None}
    if not used and (serials := sorted(typer.serials)):
        # With nothing else to go by, consecutive numbers are more likely a lesson's measurements.
        again = replace(table, options=replace(table.options, keep=tuple(serials)))
        kept = infer_schema(again, excluded, kinds)
        message = f"Used {quote_some(serials)}, which may only number the rows, for want of others."
        return replace(kept, notices=[*kept.notices, Notice(Code.IDENTIFIER, message, serials[0])])
    if not used:
        advice = f"{quote_some(names)} would be ignored; --keep COLUMN uses one anyway, "
        advice += "and --text COLUMN uses its words."
        raise InputError(
            f"No column of {table.source} is left to predict from. "
            + (advice if names else "Give a table with more columns, or check --separator.")
        )
    sample = pl.DataFrame(used)
    if table.rows > PROFILE_ROWS:
        sample = sample[np.sort(np.random.default_rng(0).integers(table.rows, size=PROFILE_ROWS))]
    columns = tuple(
        replace(column, profile=profile_of(measured(sample[column.name])), revision=REVISION)
        if column.name in used
        else column
        for column, _ in typed
    )
    schema = Schema(columns, table.options.missing)
    order: dict[str | None, int] = {name: index for index, name in enumerate(names)}
    notices = sorted(typer.notices, key=lambda notice: order.get(notice.column, -1))
    return TypedTable(schema, dates.feature_frame(schema, list(used.values())), notices)


class _ColumnTyper:
    def __init__(self, table: Table, names: list[str], kinds: Kinds) -> None:
        finder = table.finder()
        self._categories, self._numbers, self._kept, self._texts = (
            {finder.find(name, f"--{option}") for name in getattr(table.options, option)}
            for option in ("category", "number", "keep", "text")
        )
        if both := sorted(self._categories & self._numbers):
            raise InputError(f"{quote_some(both)} is under both --category and --number. Choose.")
        if both := sorted(self._texts & (self._categories | self._numbers)):
            raise InputError(f"{quote_some(both)} is under --text and another kind. Choose.")
        self._kept |= self._categories | self._numbers
        self.nested = set(table.parents.values()) - self._kept - self._texts
        declared = self._categories | self._numbers | self._texts
        self._kinds = {name: kind for name, kind in kinds.items() if name not in declared}
        self._numbers |= {name for name, kind in self._kinds.items() if kind == "number"}
        self._kept |= kinds.keys()
        for name in self._numbers.intersection(table.value_labels):
            table = table.with_codes(name)
        self.notices, self.serials = finder.notices, list[str]()
        self._table = table.narrowed(names)
        self._plain = numbers.plain_numbers(self._table)

    def type_column(self, name: str) -> _Typed:
        column, values = self._typed(cells := self._table.frame[name])
        kind = self._kinds.get(name)
        if kind in ("number", "date") and column.kind != kind and not is_opaque(cells.dtype):
            texts = as_text(cells.drop_nulls())
            if len(filled := texts.filter(~are_markers(texts))):
                raise InputError(
                    f"{quote(name)} held {kind}s for the old model, and now holds values such as "
                    f"{quote(filled[0])}. Correct it, or give it to --category, --number or --drop."
                )
        return column, values

    def _typed(self, cells: pl.Series) -> _Typed:
        name = cells.name
        if is_opaque(cells.dtype):
            return self._ignore(name, Code.UNUSABLE_COLUMN, "holds lists, records or bytes")
        if name in self._texts:
            texts = free_text(cells)
            if not texts.count():
                return self._ignore(name, Code.UNUSABLE_COLUMN, "has no values")
            return Column(name, "text"), texts
        if name not in self._kept and _STORED_INDEX.fullmatch(name):
            return self._ignore(name, Code.IDENTIFIER, "is the index of a saved frame")
        if name in self._categories or self._kinds.get(name) == "category":
            return self._category(cells)
        if name in self._plain:
            return self._number(cells, self._plain[name], None)
        may_be_other = name not in self._numbers
        if may_be_other and cells.dtype in (pl.Categorical, pl.Enum, pl.Boolean):
            return self._category(cells)
        if may_be_other and cells.dtype in (pl.Date, pl.Datetime):
            return self._date(name)
        unit = "s" if cells.dtype == pl.Duration else None
        if cells.dtype == pl.String:
            probe = _probe(cells)
            if may_be_other:
                are_words = _are_words(probe)
                if not are_words and dates.looks_like_dates(probe, self._table.options.date_order):
                    return self._date(name)
                self._warn_of_unread_dates(probe)
                if are_words:
                    return self._category(cells)
            unit = numbers.shared_unit(probe)
            tried = numbers.parse_numbers(replace(self._table, frame=probe.to_frame()), name, unit)
            if may_be_other and len(tried.unread) > 3 * tried.values.count():
                return self._category(cells)
        parsed = numbers.parse_numbers(self._table, name, unit)
        if may_be_other and not _are_numbers(parsed):
            return self._category(cells)
        return self._number(cells, parsed, unit)

    def _number(self, cells: pl.Series, parsed: Parsed, unit: str | None) -> _Typed:
        name, values, plain = cells.name, parsed.values, cells.name in self._plain
        if not values.count():
            return self._ignore(name, Code.UNUSABLE_COLUMN, "has no values")
        if not plain:
            numbers.refuse_infinity(self._table, values)
        if plain and name not in self._numbers and are_numbered_days(name, values):
            return self._date(name)
        if name not in self._numbers and _are_whole(values):
            may_be_codes = cells.dtype == pl.String or (cells.dtype.is_integer() and not plain)
            if may_be_codes and _are_codes(as_text(cells), values, plain):
                return self._category(cells)
            if name not in self._kept and (why := why_numbers_are_identifier(name, values)):
                if why in SERIALS:
                    self.serials.append(name)
                return self._ignore(name, Code.IDENTIFIER, why)
            if resemble_numbered_days(values):
                message = (
                    f"{quote(name)} was read as numbers, but could be dates such as 20240131, or "
                    "a spreadsheet's 45322. If so, put the word 'date' in its name."
                )
                self.notices.append(Notice(Code.ASSUMED_FORMAT, message, name))
        parsed.refuse_doubt("number")
        self._warn_of_missing(name, parsed, "a number")
        self._warn_of_limits(name, parsed.limits)
        convention = parsed.convention or self._table.decimal
        # Types, or points between commas, do not show how the owner writes decimals elsewhere.
        if cells.dtype != pl.String or (self._table.separator, convention) == (",", "."):
            convention = None
        large = values.dtype == pl.Int64
        return Column(name, "number", large=large, unit=unit, convention=convention), values

    def _date(self, name: str) -> _Typed:
        parsed = dates.parse_dates(self._table, name)
        if not parsed.values.count():
            return self._ignore(name, Code.UNUSABLE_COLUMN, "has no values")
        parsed.refuse_doubt("date")
        self._warn_of_missing(name, parsed, "a date")
        if parsed.warning:
            self.notices.append(Notice(Code.ASSUMED_FORMAT, parsed.warning, name))
        return dates.date_column(name, parsed), parsed.values

    def _category(self, cells: pl.Series) -> _Typed:
        name = cells.name
        coded = Spellings(cells)
        counts = {text: count for text, count in coded.counted().items() if text.strip()}
        if name not in self._kept and (why := why_text_is_identifier(name, counts, len(cells))):
            return self._ignore(name, Code.IDENTIFIER, why)
        mapping = merge_spellings(counts, verbatim=name in self._categories)
        if not mapping:
            return self._ignore(name, Code.UNUSABLE_COLUMN, "has no values")
        self.notices.extend(spelling_notices(name, respelled(mapping), merged=True))
        levels = tuple(sorted(set(mapping.values())))
        return Column(name, "category", levels), coded.mapped(mapping, pl.Enum(levels))

    def _ignore(self, name: str, code: Code, why: str) -> _Typed:
        advice = f" To use it, give --keep {quote(name)}." if code == Code.IDENTIFIER else ""
        if why == FREE_TEXT:
            advice = f" To use its words, give --text {quote(name)}."
        elif why in (NEARLY_UNIQUE, NOTES):
            advice += f" If it is free text, give --text {quote(name)}."
        self.notices.append(Notice(code, f"Left out {quote(name)}, which {why}.{advice}", name))
        return Column(name, "ignored"), None

    def _warn_of_unread_dates(self, probe: pl.Series) -> None:
        if 2 * probe.str.contains("[0-9]").sum() <= len(probe):
            return
        if 2 * len(like := resemble_dates(probe)) > len(probe):
            message = (
                f"{quote(probe.name)} seems to hold dates, such as {quote(like[0])}, but was not "
                "read as dates. Write them all as in 2024-01-31 or 2024-01-31 18:30."
            )
            self.notices.append(Notice(Code.ASSUMED_FORMAT, message, probe.name))

    def _warn_of_limits(self, name: str, limits: pl.Series) -> None:
        if len(limits):
            message = (
                f"{quote(name)} has {counted(len(limits), 'cell')} with a limit "
                f"({quote_some(limits.unique(maintain_order=True), 3)}), read as a number at or "
                "just beyond it."
            )
            self.notices.append(Notice(Code.ASSUMED_FORMAT, message, name, len(limits)))

    def _warn_of_missing(self, name: str, parsed: Parsed, expected: str) -> None:
        gaps, held = parsed.marked, "only spaces"
        if self._table.format == "workbook":
            # The workbook reader gives an error such as #DIV/0! as an empty cell.
            gaps = parsed.values.null_count() - len(parsed.unread)
            held = "nothing, an error such as #DIV/0!"
        if gaps:
            message = (
                f"{quote(name)} has {counted(gaps, 'cell')} with {held} or a marker such as NA, "
                "read as missing."
            )
            self.notices.append(Notice(Code.MISSING_VALUE, message, name, gaps))
        if len(parsed.unread):
            message = (
                f"{quote(name)} has {counted(len(parsed.unread), 'cell')} without {expected} "
                f"({quote_some(parsed.unread.unique(maintain_order=True), 3)}), read as missing. "
                f"If the column is a category, give --category {quote(name)}."
            )
            self.notices.append(Notice(Code.UNPARSED_VALUE, message, name, len(parsed.unread)))


def _probe(cells: pl.Series) -> pl.Series:
    """Return a few filled cells from all along the column."""
    for step in (max(len(cells) // _PROBE_ROWS, 1), 1):
        probe = cells.gather_every(step).drop_nulls()
        probe = probe.filter(~are_markers(probe))
        if len(probe) >= 20 or step == 1:
            break
    return probe.gather_every(max(len(probe) // _PROBE_ROWS, 1))


def _are_words(probe: pl.Series) -> bool:
    """Whether too few cells begin like a number or a date for the column to be either."""
    return 4 * probe.str.contains(_FIGURE_START).sum() < len(probe)


def _are_numbers(parsed: Parsed) -> bool:
    """Whether a column holds numbers, so that its other cells are slips and not levels."""
    unread, read = len(parsed.unread), parsed.values.count()
    if read and len(parsed.limits) == read:
        return False  # Bands such as <30 and >30.
    if not unread:
        return True
    words, distinct = parsed.unread.unique(), parsed.values.drop_nulls().n_unique()
    if words.str.contains(_CODE).sum() >= 3:
        return False  # A code list such as 250.1, V57, E878, 902xx.
    if unread == 1:
        return read > 1
    if distinct <= 10:
        return unread <= read / 100  # Otherwise a scale such as 0, 1, 2, 3+.
    return unread <= read / 5 or (len(words) <= 3 and unread <= 3 * read)


def _are_whole(values: pl.Series) -> bool:
    if values.dtype == pl.Int64:
        return True
    first = values.head(_PROBE_ROWS).to_numpy()
    return not (first - np.floor(first) > 0).any() and bool((values == values.floor()).all())


def _are_codes(texts: pl.Series, values: pl.Series, plain: bool) -> bool:
    """Whether whole numbers have leading zeros, or more digits than any quantity."""
    too_large = not plain and values.dtype == pl.Float64
    if too_large and texts.str.contains(r"^\s*\d{19,}\s*$").any():
        return True
    # Only text that sorts before "1" can start with a zero or a space.
    suspects = (texts < "1") & (values > 0)
    return suspects.any() and texts.filter(suspects).str.contains(r"^\s*0\d+\s*$").any()
