"""Applying a stored schema to later rows, and keeping count of what did not fit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import LevelMatcher
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.columns.dates import feature_frame, parse_dates
from ginigrove.tables.columns.drift import count_in_bins, drift_notices
from ginigrove.tables.columns.levels import free_text, measured, respelled, spelling_notices
from ginigrove.tables.columns.numbers import parse_numbers, plain_numbers, refuse_infinity
from ginigrove.tables.columns.parsed import REMEDIES, Parsed, Spellings
from ginigrove.tables.columns.schema import Column, Schema
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text, is_marker

_EXAMPLES = 3
_SPELLINGS_REMEMBERED = 1_000


@dataclass
class _ColumnLog:
    """What one column has shown so far, in bounded space."""

    rejected: int = 0
    examples: dict[str, None] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    bins: Any = 0
    """The counts in the bins of the column's profile."""
    used: str | None = None
    """The decimal mark or date order that its cells were read with."""
    shown: str | None = None
    """The decimal mark or date order that the file has proved, if any."""
    assumed: Notice | None = None

    def reject(self, texts: pl.Series) -> None:
        self.rejected += len(texts)
        if len(texts) and len(self.examples) < _EXAMPLES:
            self.examples.update(dict.fromkeys(texts.unique(maintain_order=True).head(_EXAMPLES)))


class Encoder:
    """Turns the batches of one table into features. Use a new one for each table."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._names: list[str] = []
        self._name_notices: list[Notice] = []
        self._logs: dict[str, _ColumnLog] = defaultdict(_ColumnLog)
        self._matchers = {c.name: LevelMatcher(c.levels) for c in schema.used if c.levels}

    def encode(self, table: Table) -> pl.DataFrame:
        self._names = self._names or self._find_columns(table)
        pairs = list(zip(self._schema.used, self._names, strict=True))
        for column, name in pairs:
            if labels := table.value_labels.get(name):
                # Which values a file happens to hold must not decide between labels and codes.
                knows_labels = not set(column.levels).isdisjoint(labels.values())
                table = table.with_codes(name)
                table = table.with_labels(name) if knows_labels else table
        table = table.narrowed(self._names, self._schema.missing)
        floats = [name for column, name in pairs if self._may_be_plain(table, name, column)]
        plain = plain_numbers(replace(table, frame=table.frame[:, floats]))
        typed = []
        for column, name in pairs:
            values = plain[name].values if name in plain else self._convert(table, name, column)
            typed.append(values)
            if column.profile:
                self._logs[column.name].bins += count_in_bins(column.profile.cuts, measured(values))
        return feature_frame(self._schema, typed)

    def notices(self) -> list[Notice]:
        """The warnings for all the rows encoded so far."""
        notices = list(self._name_notices)
        for column in self._schema.used:
            log = self._logs[column.name]
            notices += spelling_notices(column.name, log.spellings)
            if log.assumed:
                notices.append(log.assumed)
            if log.rejected:
                notices.append(rejection_notice(column, log.rejected, log.examples))
            if column.profile and np.any(log.bins):
                # Rejected cells have their own warning, and are not also reported as missing.
                bins = np.append(log.bins[:-1], log.bins[-1] - log.rejected)
                notices += drift_notices(column.name, column.profile, bins, column.kind == "number")
        return notices

    def _find_columns(self, table: Table) -> list[str]:
        finder, required = table.finder(), self._schema.required
        found = [finder.get(name) for name in required]
        # A column serves once, and first for the name that it matches exactly.
        uses = Counter(found)
        absent = [
            name
            for name, match in zip(required, found, strict=True)
            if match is None or (match != name and (uses[match] > 1 or match in self._schema.kinds))
        ]
        if absent:
            raise InputError(
                f"The model needs {counted(len(absent), 'column')} that {table.source} lacks: "
                f"{quote_some(absent, 10)}. Add or rename what is missing. "
                + finder.suggestion(absent[0])
            )
        self._name_notices = finder.notices
        if len(finder.notices) > _EXAMPLES:
            others = len(finder.notices) - 1
            message = f"{finder.notices[0].message} Matched {others:,} more names the same way."
            self._name_notices = [Notice(Code.MATCHED_COLUMN, message, count=others + 1)]
        return [name for name in found if name is not None]

    def _convert(self, table: Table, name: str, column: Column) -> pl.Series:
        log = self._logs[column.name]
        if column.kind == "category":
            return self._category(as_text(table.frame[name]), column, log)
        if column.kind == "text":
            return free_text(table.frame[name])
        if column.kind == "date":
            usual = replace(column, convention=log.shown or column.convention)
            parsed = parse_dates(table, name, usual)
        else:
            table = replace(table, decimal=log.shown or table.decimal)
            parsed = parse_numbers(table, name, column.unit, column)
            refuse_infinity(table, parsed.values)
        _settle_convention(parsed, column, log, table)
        log.reject(parsed.unread)
        return parsed.values

    def _may_be_plain(self, table: Table, name: str, column: Column) -> bool:
        """Whether `plain_numbers`, which knows no model or earlier batch, may read the column."""
        if column.kind != "number" or column.large:
            return False
        if table.decimal or table.separator == "," or table.frame[name].dtype != pl.String:
            return self._logs[column.name].shown in (None, table.decimal or ".")
        return not table.frame[name].str.contains(".", literal=True).any()

    def _category(self, texts: pl.Series, column: Column, log: _ColumnLog) -> pl.Series:
        values = texts.cast(pl.Enum(column.levels), strict=False)
        if values.null_count() == texts.null_count():
            return values
        matcher, coded = self._matchers[column.name], Spellings(texts)
        matches = {text: matcher.match(text) for text in coded.distinct}
        mapping = {text: level for text, level in matches.items() if level is not None}
        unseen = [text for text, level in matches.items() if level is None and not is_marker(text)]
        log.reject(texts.filter(texts.is_in(unseen)))
        if len(log.spellings) < _SPELLINGS_REMEMBERED:
            log.spellings |= respelled(mapping)
        return coded.mapped(mapping, values.dtype)


def merged_notices(encoders: Sequence[Encoder]) -> list[Notice]:
    """The warnings for a table whose parts had an encoder each, with drift judged on the whole."""
    if not encoders:
        return []
    merged = Encoder(encoders[0]._schema)
    for encoder in encoders:
        merged._name_notices = merged._name_notices or encoder._name_notices
        for name, own in encoder._logs.items():
            log = merged._logs[name]
            log.rejected += own.rejected
            log.examples |= own.examples
            log.spellings |= own.spellings
            log.assumed = log.assumed or own.assumed
            log.bins += own.bins
    return merged.notices()


def _settle_convention(parsed: Parsed, column: Column, log: _ColumnLog, table: Table) -> None:
    """Keep one decimal mark or date order for a whole file: an earlier batch's, or training's."""
    warning = parsed.warning
    if parsed.doubt and parsed.convention != log.shown:
        if parsed.convention != column.convention:
            parsed.refuse_doubt(column.kind)
        warning = warning or (
            f"{parsed.doubt} It was read as in training ({quote(parsed.convention)}). "
            f"Otherwise give {REMEDIES[column.kind]}."
        )
    log.used = log.used or parsed.convention
    if parsed.convention not in (None, log.used):
        raise InputError(
            f"The {column.kind}s of {quote(column.name)} from {table.place(0)} on are written "
            f"otherwise than was taken for those before. Give {REMEDIES[column.kind]}."
        )
    if not parsed.doubt:
        log.shown = parsed.convention or log.shown
    if warning and not log.assumed:
        log.assumed = Notice(Code.ASSUMED_FORMAT, warning, column.name)


def rejection_notice(column: Column, count: int, examples: Iterable[str]) -> Notice:
    code, fault = Code.UNPARSED_VALUE, f"without a {column.kind}"
    if column.kind == "category":
        code, fault = Code.UNSEEN_CATEGORY, "with a value not seen in training"
    message = (
        f"{quote(column.name)} has {counted(count, 'cell')} {fault}, such as "
        f"{quote_some(list(examples)[:_EXAMPLES])}, treated as missing."
    )
    return Notice(code, message, column.name, count)
