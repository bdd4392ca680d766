"""Reading records with plain values into a batch, in microseconds and without Polars.

Only values that have one meaning are read here. Any other leaves the records to the table's
`Encoder`, which is the definition: the tests hold the two to the same bits.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.matrix import Matrix
from ginigrove.learners.member import Inputs
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import LevelMatcher, label_text
from ginigrove.tables.columns.encoder import rejection_notice
from ginigrove.tables.columns.levels import respelled, spelling_notices
from ginigrove.tables.columns.schema import Column, text_cell
from ginigrove.tables.io.frames import is_unclear, plain_value
from ginigrove.tables.io.records import Record
from ginigrove.tables.text import SURE_MARKERS, is_marker
from ginigrove.workflow.predict.batches import Batch
from ginigrove.workflow.predict.keys import complete_record, is_column
from ginigrove.workflow.predict.predictor import Predictor

# From here on records are read as a table, which is as quick by then and also warns of drift.
MANY_RECORDS = 1_000
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d{1,3})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"\d,\d")
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_DAYS_A_MICROSECOND = 1 / 86_400_000_000  # Polars multiplies by this, which rounds otherwise.
_LARGEST = 1e15  # Beyond it, whole numbers need more care than float64 gives.


class _NotPlainError(Exception):
    """A value needs the table's code."""


class RecordReader:
    """Reads records for one model. It keeps nothing of a call, so threads can share it."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, schema = predictor, predictor.schema
        self._markers = {marker.strip() for marker in schema.missing}
        self._marked_numbers = set(schema.missing_numbers)
        self._by_name = {column.name: column for column in schema.used}
        self._matchers = {c.name: LevelMatcher(c.levels) for c in schema.used if c.levels}
        self._codes = {c.name: {v: float(n) for n, v in enumerate(c.levels)} for c in schema.used}
        # For each column, the texts that need no reading, and whether numbers need none.
        self._columns = [
            (
                column.name,
                {v: code for v, code in self._codes[column.name].items() if self._cell(v)},
                column.kind == "number" and not column.large and not self._marked_numbers,
                column,
            )
            for column in schema.used
        ]

    def read(
        self,
        records: Sequence[Record],
        notices: list[Notice],
        place: Callable[[int], str] = lambda row: f"record {row + 1}",
    ) -> Batch | None:
        """Read the records into a batch, or return None if some value is not plain.

        `place` names a record in a message.
        """
        predictor, whole, rows = self._predictor, [], []
        if predictor.rule.time is not None:
            return None
        texts: dict[int, list[str | None]] = defaultdict(list)
        unknown: dict[str, list[str]] = defaultdict(list)
        try:
            for number, given in enumerate(records):
                record = complete_record(given, predictor, partial(place, number), notices)
                whole.append(record)
                row: list[float] = []
                for name, codes, takes_numbers, column in self._columns:
                    kind = type(value := record[name])
                    if kind is str and value in codes:
                        row.append(codes[value])
                    elif takes_numbers and (kind is float or kind is int) and abs(value) < _LARGEST:
                        row.append(value)
                    elif column.kind == "number":
                        row.append(self._number(self._cell(value), column, given))
                    elif column.kind == "category":
                        row.append(self._level(_text(self._cell(value)), name, unknown))
                    elif column.kind == "date":
                        row += _date_parts(self._cell(value), column)
                    else:
                        text = text_cell(_text(self._cell(value))) or ""
                        is_given = text.lower() not in SURE_MARKERS
                        texts[len(row)].append(text if is_given else None)
                        row.append(len(text) if is_given else math.nan)
                rows.append(row)
            costs = {
                name: np.array(
                    [self._cost(key, *pair) for pair in zip(whole, records, strict=True)]
                )
                for name, key in predictor.cost_columns.items()
            }
        except _NotPlainError:
            return None
        for name, found in unknown.items():
            notices += self._level_notices(name, found)
        matrix = Matrix(np.array(rows, np.float64), predictor.blend.encoding.level_counts)
        return Batch(Inputs(matrix, texts), costs, partial(_written, whole))

    def _cell(self, value: Any) -> Any:
        """Convert a value to a bool, a number or text, or to None if it marks a missing value."""
        if is_column(value):
            raise _NotPlainError
        value = value if type(value) is str and value.isascii() else plain_value(value)
        if not self._markers or type(value) is bool:
            return value
        if type(value) is not str:
            return None if value in self._marked_numbers else value
        spellings = {value.strip(), re.sub(r"[.,]0+$", "", value.strip())}
        return value if self._markers.isdisjoint(spellings) else None

    def _number(self, value: Any, column: Column, record: Record) -> float:
        if type(value) is str:
            if not _NUMBER.fullmatch(value := value.strip(" ")):
                return _missing(value)
            others = (other for other in record.values() if isinstance(other, str))
            if is_unclear(value) and (
                column.convention == "," or any(map(_DECIMAL_COMMA.search, others))
            ):
                raise _NotPlainError
            value = float(value)
        if type(value) in (float, int, bool) and abs(value) < _LARGEST and not column.large:
            return float(value)
        return _missing(value)

    def _cost(self, name: str, record: Record, given: Record) -> float:
        column = self._by_name.get(name) or Column(name, "number")
        cost = self._number(self._cell(record[name]), column, given)
        if not cost >= 0:
            raise _NotPlainError
        return cost

    def _level(self, text: str | None, name: str, unknown: dict[str, list[str]]) -> float:
        codes = self._codes[name]
        if text is None:
            return math.nan
        if text in codes:
            return codes[text]
        unknown[name].append(text)
        return codes.get(self._matchers[name].match(text) or "", math.nan)

    def _level_notices(self, name: str, texts: list[str]) -> list[Notice]:
        matches = {text: self._matchers[name].match(text) for text in texts}
        unseen = [text for text in texts if matches[text] is None and not is_marker(text)]
        notices = spelling_notices(name, respelled({t: m for t, m in matches.items() if m}))
        if unseen:
            notices.append(
                rejection_notice(self._by_name[name], len(unseen), dict.fromkeys(unseen))
            )
        return notices


def _missing(value: Any) -> float:
    if value is None or (type(value) is str and value.isascii() and is_marker(value)):
        return math.nan
    raise _NotPlainError


def _text(value: Any) -> str | None:
    """A plain value as `as_text` writes it."""
    if value is None or type(value) is str:
        return value
    if type(value) is not float:
        return label_text(value.total_seconds() if isinstance(value, timedelta) else value)
    if 1e-5 <= abs(value) < 1e-4:
        return np.format_float_positional(value)
    return repr(value).removesuffix(".0").replace("e-0", "e-")


def _date_parts(value: Any, column: Column) -> list[float]:
    if type(value) is not str or not _ISO_DATE.fullmatch(value):
        return [_missing(value)] * len(column.parts)
    try:
        moment = datetime.fromisoformat(value)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise _NotPlainError from None
    days = (moment - _EPOCH) // _MICROSECOND * _DAYS_A_MICROSECOND
    parts = {"date": days, "month": moment.month, "day": moment.day, "hour": moment.hour}
    parts["weekday"] = moment.isoweekday()
    return [parts[part] for part in column.parts]


def _written(records: Sequence[Record], name: str, rows: NDArray[np.intp]) -> list[str | None]:
    return [_text(plain_value(records[row][name])) for row in rows.tolist()]
