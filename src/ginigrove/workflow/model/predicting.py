"""The columns that `predict` adds: for a frame, for records, or streamed to a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.evaluation.rule import BANDS
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.checks.overlap import predicted_again
from ginigrove.tables.forking import is_polars_usable
from ginigrove.tables.io.frames import frame_like, is_one_record, is_pandas_frame, series_of_objects
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.io.records import are_records
from ginigrove.tables.io.writing import (
    is_json_lines,
    lines_with_added,
    with_added,
    write_lines,
    write_rows,
)
from ginigrove.tables.names import unused_name
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.explain.reasons import change_reasons, reason_columns
from ginigrove.workflow.inputs.options import column_names
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.monitor.counts import check_flagged
from ginigrove.workflow.predict.arriving import arriving_batches
from ginigrove.workflow.predict.batches import Batch, BatchEncoder
from ginigrove.workflow.predict.budgets import within_budget
from ginigrove.workflow.predict.keys import as_records
from ginigrove.workflow.predict.predictor import Prediction, Predictor
from ginigrove.workflow.predict.previous import check_comparable, with_previous
from ginigrove.workflow.predict.records import MANY_RECORDS, RecordReader

# These come unasked, so a table that already has such a column is not refused for it.
_UNASKED = ("confidence", "runner_up", "restated_probability")


@dataclass(slots=True)
class Request:
    """What the user asks of `predict`."""

    reasons: int | None = None
    reasons_for: str = "score"
    prefix: str = ""
    against: Predictor | None = None
    what_if: Any = ()
    """One column's name, or several."""

    def __post_init__(self) -> None:
        if type(self.what_if) is not tuple:
            self.what_if = column_names(self.what_if, "--what-if")
        count = self.reasons
        if count is not None and (
            type(count) is bool or not isinstance(count, Integral) or count < 1
        ):
            raise InputError(f"--reasons is {count!r}. Give a whole number of 1 or more.")
        if self.reasons_for not in ("score", "prediction"):
            raise InputError(
                f"--reasons-for cannot be {self.reasons_for!r}. Choose 'score' or 'prediction'."
            )
        if count is None and self.reasons_for != "score":
            raise InputError("--reasons-for needs a number of reasons, as in --reasons 4.")

    @property
    def is_slow(self) -> bool:
        """Whether a row takes milliseconds, rather than microseconds."""
        return self.reasons is not None or bool(self.what_if)

    def needed(self, predictor: Predictor) -> list[str]:
        """Return the columns to read, and refuse a request that does not suit the model."""
        if self.against is None:
            return list(predictor.needed)
        check_comparable(predictor, self.against)
        return list(predictor.needed | self.against.needed)


@dataclass(slots=True)
class RowCounts:
    """The numbers of rows that `predict` has decided so far."""

    rows: int = 0
    flagged: int = 0
    undecided: int = 0
    flagged_and_undecided: int = 0
    seen: int = 0
    """The rows that equal a training row. The quick path for records does not look for them."""
    changes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Under --against, the rows whose decision changed, by their old and their new outcome."""

    def __add__(self, other: "RowCounts") -> "RowCounts":
        names = [each.name for each in fields(self)]
        return RowCounts(*(getattr(self, name) + getattr(other, name) for name in names))


class _Coded(NamedTuple):
    labels: Sequence[Any]
    codes: NDArray[Any]

    def tolist(self) -> list[Any]:
        return [self.labels[code] for code in self.codes.tolist()]


def predict_rows(
    model: ModelState,
    reader: RecordReader,
    data: Any,
    request: Request,
    reading: dict[str, Any],
    notices: list[Notice],
) -> Any:
    """Predict `data`, and return only the new columns, as the kind of thing that `data` is."""
    is_one, tally = is_one_record(data), RowCounts()
    records = [data] if is_one and type(data) is dict else as_records(data)
    if is_one or are_records(records):
        if not records:
            return []
        is_quick = not reading and (len(records) < MANY_RECORDS or not is_polars_usable())
        if is_quick and request.against is None and (batch := reader.read(records, notices)):
            refuse_lone_record(model.predictor, len(records))
            added = _added_records(model.predictor, batch, request, tally)
            notices += tally_notices(model, tally)
            return added[0] if is_one else added
    elif is_pandas_frame(data) and len(data) and not is_polars_usable():
        # A worker that multiprocessing forked can still read the frame's rows as records.
        rows = zip(*(cells.array for _, cells in data.items()), strict=True)
        records = [dict(zip(data.columns, row, strict=True)) for row in rows]
        added = predict_rows(model, reader, records, request, reading, notices)
        return type(data)(added, index=data.index)
    batches = _ready_batches(
        model, data, ReadOptions.from_keywords(reading), request, tally, notices
    )
    frames = [added_frame(model.predictor, batch, request, tally) for _, batch in batches]
    return frame_like(pl.concat(frames), data)


def predict_probabilities(
    model: ModelState, data: Any, reading: ReadOptions, notices: list[Notice]
) -> NDArray[np.float64]:
    """The calibrated probabilities, as rows by classes."""
    predictor, trained = model.predictor, model.held_out.digests
    encoder = BatchEncoder(predictor, notices, False, trained)
    reading = predictor.schema.reading(reading)
    parts = [
        predictor.class_probabilities(predictor.inputs(features))
        for table in read_batches(as_records(data), reading, list(predictor.needed))
        for _, features in encoder.encode(table)
    ]
    encoder.finish()
    notices += predicted_again(trained, encoder.seen, sum(map(len, parts)))
    return np.concatenate(parts)


def added_frame(
    predictor: Predictor, batch: Batch, request: Request, tally: RowCounts
) -> pl.DataFrame:
    """Decide on a batch, count its rows in `tally`, and return their new columns as a frame."""
    columns = []
    for name, values in _added(predictor, batch, request, tally).items():
        if isinstance(values, _Coded):
            columns.append(series_of_objects(name, values.labels).gather(values.codes))
        elif np.ma.isMaskedArray(values):
            columns.append(
                pl.Series(name, np.ma.getdata(values)).set(
                    pl.Series(np.ma.getmaskarray(values)), None
                )
            )
        elif values.dtype == object:
            columns.append(pl.Series(name, values.tolist(), pl.String))
        else:
            columns.append(pl.Series(name, values))
    return pl.DataFrame([column.alias(request.prefix + column.name) for column in columns])


def _added_records(
    predictor: Predictor, batch: Batch, request: Request, tally: RowCounts
) -> list[dict[str, Any]]:
    """Do as `added_frame` does, but return a dict of plain Python values for each row."""
    added = _added(predictor, batch, request, tally)
    names = [request.prefix + name for name in added] if request.prefix else added
    rows = zip(*[values.tolist() for values in added.values()], strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _ready_batches(
    model: ModelState,
    source: Any,
    reading: ReadOptions,
    request: Request,
    tally: RowCounts,
    notices: list[Notice],
    as_they_arrive: bool = False,
    is_served: bool = False,
) -> Iterator[tuple[Table, Batch]]:
    """Yield the batches to decide. `notices` is complete once `tally` has counted the last.

    `is_served` says that the sender of a line may be waiting for its answer.
    """
    predictor = model.predictor
    hints = request.needed(predictor)
    reading = predictor.schema.reading(reading)
    tables = read_batches(as_records(source), reading, hints, as_they_arrive=as_they_arrive)
    encoder = BatchEncoder(predictor, notices, request.is_slow, model.held_out.digests)
    batches = _unless_lone(predictor, arriving_batches(tables, encoder), is_served)
    if request.against is not None:
        batches = _unless_lone(request.against, batches, is_served)
        batches = with_previous(request.against, batches, notices)
    yield from within_budget(predictor, batches, notices)
    tally.seen = encoder.seen
    notices += tally_notices(model, tally)


def _unless_lone(
    predictor: Predictor, batches: Iterable[tuple[Table, Batch]], is_served: bool
) -> Iterator[tuple[Table, Batch]]:
    """Pass the batches on, but refuse a lone row under a budget, before there is any output."""
    rows = 0
    for table, batch in batches:
        rows += table.rows
        # Under a budget, the sender of a lone line would wait for its answer for ever.
        if is_served and table.format == "JSON Lines":
            refuse_lone_record(predictor, rows)
        yield table, batch
    refuse_lone_record(predictor, rows)


def refuse_lone_record(predictor: Predictor, rows: int) -> None:
    """Refuse a single row under `top:N`, where it would be flagged however safe it is."""
    if rows == 1 and (budget := predictor.rule.budget) is not None:
        raise InputError(
            f"The model flags the best {budget:,} of the rows that it is given, so it cannot "
            "decide on a lone record. Give all the rows at once, in a file or a frame. To serve "
            "one record at a time, set a threshold with `ginigrove decide` (model.decide in "
            "Python), as in --goal top:5%."
        )


def write_predictions(
    model: ModelState,
    source: Any,
    output: PathLike | None,
    request: Request,
    reading: ReadOptions,
    warn: Callable[[list[Notice]], None],
) -> tuple[RowCounts, list[Notice]]:
    """Stream the rows, with their new columns, to `output` or else to standard output.

    A pipe of JSON Lines may never end, so its warnings about keys go to `warn` as they arise.
    The others are returned.
    """
    predictor, tally, notices = model.predictor, RowCounts(), list[Notice]()
    by_line = output is None or is_json_lines(output)
    is_served = output is None and source == "-"
    batches = _ready_batches(model, source, reading, request, tally, notices, by_line, is_served)
    batches = chain([first := next(batches)], batches)
    if not by_line or first[0].records is None:
        pairs = ((table, added_frame(predictor, batch, request, tally)) for table, batch in batches)
        write_rows((with_new_names(*pair, notices) for pair in pairs), output)
        return tally, notices
    told = 0

    def lines() -> Iterator[bytes]:
        nonlocal told
        for table, batch in batches:
            warn(notices[told:])
            told = len(notices)
            yield lines_with_added(table, _added_records(predictor, batch, request, tally))

    write_lines(lines(), output)
    return tally, notices[told:]


def with_new_names(table: Table, added: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
    """Join the rows and their new columns. On a clash of names, an unasked column is numbered."""
    taken = set(table.frame.columns)
    for name in [name for name in added.columns if name.endswith(_UNASKED) and name in taken]:
        added = added.rename({name: (numbered := unused_name(name, taken))})
        message = f"There is already a column {quote(name)}, so the new one is {quote(numbered)}."
        notices.append(Notice(Code.RENAMED_COLUMN, message, numbered))
    return with_added(table, added)


def tally_notices(model: ModelState, tally: RowCounts) -> list[Notice]:
    """Warn if the rows are training rows, or if the number flagged is not what is expected."""
    budget, rows = model.predictor.rule.budget, tally.rows
    seen = predicted_again(model.held_out.digests, tally.seen, rows) if tally.seen else []
    if budget is not None and rows <= budget:
        message = (
            f"The model flags the best {budget:,} rows of what it is given, and was given only "
            f"{counted(rows, 'row')}. Give all the rows at once, or decide on a threshold."
        )
        return [*seen, Notice(Code.WITHIN_BUDGET, message, count=rows)]
    if seen and tally.seen > rows / 2:
        return seen  # Training rows score more sharply than new ones, and that is no shift.
    return seen + check_flagged(model.evaluation, rows, tally.flagged)[1]


def _added(
    predictor: Predictor, batch: Batch, request: Request, tally: RowCounts
) -> dict[str, _Coded | NDArray[Any]]:
    classes = predictor.classes
    found = predictor.predict(batch.inputs, batch.cost_columns, batch.chosen)
    codes, probability, by_class, decisions = found
    flagged, undecided = decisions.predicted, decisions.undecided
    added: dict[str, Any] = {"prediction": _Coded(classes, codes), "probability": probability}
    if by_class is not None:
        for label, values in zip(classes, by_class.T, strict=True):
            added[f"probability_{label_text(label)}"] = values
    if request.reasons is not None:
        only_toward = request.reasons_for == "prediction"
        added |= reason_columns(predictor, batch, codes, request.reasons, only_toward)
    added["restated_probability"] = decisions.restated
    added["expected_saving"] = decisions.expected_saving
    if decisions.band is not None:
        added["band"] = _Coded(BANDS, decisions.band)
    if by_class is not None:
        own = np.arange(len(classes)) == codes[:, None]
        added["confidence"] = by_class[own]
        added["runner_up"] = _Coded(classes, np.where(own, -1, by_class).argmax(axis=1))
    if undecided is not None:
        if probability is not None:  # Then the decision is the positive class against the rest.
            added["confidence"] = predictor.rule.confidence(probability, flagged)
            tally.flagged_and_undecided += int(np.count_nonzero(flagged & undecided))
        added["prediction"] = _labelled(classes, found.outcomes)
        added["undecided"] = undecided
        tally.undecided += int(np.count_nonzero(undecided))
    if request.against is not None:
        added |= _against(predictor, batch, found, request, tally)
    if request.what_if:
        from ginigrove.workflow.explain.what_if import what_if, what_if_columns

        for column in what_if_columns(predictor, request.what_if):
            added[f"what_if_{column.name}"] = what_if(predictor, batch, found, column)
    tally.rows += len(codes)
    if probability is not None:
        tally.flagged += int(np.count_nonzero(flagged))
    return {name: values for name, values in added.items() if values is not None}


def _against(
    predictor: Predictor, batch: Batch, now: Prediction, request: Request, tally: RowCounts
) -> dict[str, Any]:
    """Return the columns that set the decisions `now` beside those of the earlier model."""
    old, previous = request.against, batch.previous
    assert old is not None and previous is not None
    before = old.predict(previous.inputs, previous.cost_columns, previous.chosen)
    changed, probability = before.outcomes != now.outcomes, before.probability
    tally.changes.update(
        zip(*(own.outcomes[changed].tolist() for own in (before, now)), strict=True)
    )
    if probability is None:
        probability = np.asarray(before.by_class)[np.arange(len(changed)), before.codes]
    added = {
        "previous_prediction": _labelled(old.classes, before.outcomes),
        "previous_probability": probability,
        "changed": changed,
    }
    if request.reasons is None:
        return added
    return added | change_reasons(predictor, old, batch, now, changed, request.reasons)


def _labelled(classes: Sequence[Any], outcomes: NDArray[Any]) -> _Coded:
    return _Coded((*classes, None), outcomes % (len(classes) + 1))
