"""Prediction, partition by partition."""

import secrets
import shutil
import tempfile
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.partitions import Partition, PartitionedTable, open_table
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import (
    PathLike,
    atomic_output,
    cleanup_on_termination,
    input_paths,
    output_path,
    user_path,
)
from ginigrove.tables.checks.overlap import Digests
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.io.frames import frame_like, pandas_frame
from ginigrove.tables.io.writing import check_format, write_rows
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.predicting import (
    Request,
    RowCounts,
    added_frame,
    refuse_lone_record,
    tally_notices,
    with_new_names,
)
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.batches import (
    Batch,
    BatchEncoder,
    refuse_no_rows,
    table_batch,
)
from ginigrove.workflow.predict.budgets import (
    Candidates,
    find_candidates,
    spend_budget,
    with_chosen,
)
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.predict.previous import previous_batch, previous_notices


def predict_frame(
    model: Any, data: Any, client: Any, reading: ReadOptions, request: Request
) -> tuple[Any, list[Notice]]:
    """The new columns as a Dask DataFrame, and the warnings."""
    state = state_of(model)
    reading = state.predictor.schema.reading(reading)
    with open_table(data, reading, request.needed(state.predictor), client) as table:
        if not table.cluster.is_borrowed:
            raise InputError("These workers stop after the call. Give a Dask client, or an output.")
        import dask.dataframe

        frames, _, notices = _predict(table, state, request, None)
        sample = table.cluster.client.submit(lambda frame: frame.iloc[:0], frames[0]).result()
        return dask.dataframe.from_delayed(frames, meta=sample, verify_meta=False), notices


def write_predictions(
    model: Any,
    data: Any,
    client: Any,
    reading: ReadOptions,
    request: Request,
    output: PathLike | None,
) -> tuple[RowCounts, list[Notice]]:
    """Write the predictions to `output` or standard output. Return the row counts and warnings."""
    path = None if output is None else user_path(output).absolute()
    if path is not None:
        _check_output(path, input_paths(data, model))
    state = state_of(model)
    hints = request.needed(state.predictor)
    reading = state.predictor.schema.reading(reading)
    with _draft_folder(path) as draft, open_table(data, reading, hints, client) as table:
        filled, tally, notices = _predict(table, state, request, draft)
        files = [_part_path(draft, partition) for partition in table.partitions]
        _type_empty_columns(table.cluster, files, filled)
        if path is not None and not path.suffix:
            draft.rename(path)
        else:
            scans = [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in files]
            write_rows(pl.concat(scans, how="vertical_relaxed").collect_batches(), path)
    return tally, notices


def _check_output(path: Path, inputs: tuple[Path, ...]) -> None:
    if any(path.resolve().is_relative_to(each.resolve()) for each in inputs if each.is_dir()):
        raise InputError(f"The output {path} is inside the input folder. Name one outside it.")
    if not path.suffix and path.exists():
        raise InputError(f"The output folder {path} exists. Remove it, or name another.")
    check_format(path)
    output_path(path, inputs, "a table")


@contextmanager
def _draft_folder(output: Path | None) -> Iterator[Path]:
    parent = Path(tempfile.gettempdir()) if output is None else output.parent
    draft = parent / f".ginigrove-{secrets.token_hex(8)}"
    with cleanup_on_termination():
        try:
            draft.mkdir(0o777 if output and not output.suffix else 0o700)
            yield draft
        finally:
            # Renamed first, so that a task that is still running can add nothing to it.
            if draft.exists():
                shutil.rmtree(draft.rename(draft.with_suffix(".tmp")), ignore_errors=True)


def _type_empty_columns(cluster: Cluster, files: list[Path], filled: list[Any]) -> None:
    """Give a column with no value in some file the type that it has in the first file with one.

    `filled` has a future for each file: the types of its columns that have values.
    """
    types = dict(ChainMap(*cluster.results(filled)))
    list(cluster.results(cluster.client.map(_retype, files, filled, types=cluster.share(types))))


def _retype(file: Path, filled: dict[str, Any], types: dict[str, Any]) -> None:
    scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    written = scan.collect_schema()
    if wrong := [name for name in types if name not in filled and written[name] != types[name]]:
        with atomic_output(file) as draft:
            nulls = (pl.lit(None, types[name]).alias(name) for name in wrong)
            scan.with_columns(nulls).sink_parquet(draft)


def _predict(
    table: PartitionedTable, model: ModelState, request: Request, folder: Path | None
) -> tuple[list[Any], RowCounts, list[Notice]]:
    """Predict every partition. Return a future of each result, the row counts and the warnings."""
    cluster, budget = table.cluster, model.predictor.rule.budget
    if (old := request.against) is not None:
        if old.rule.budget is not None:
            raise InputError(
                f"The model of --against has the budget {old.rule.goal}, which a cluster spends "
                "for only one model. Leave out --cluster."
            )
        request = replace(request, against=old.for_workers())
    keywords = {"predictor": model.predictor.for_workers(), "request": request}
    budgets: list[list[Any]] = [[]] * len(table.partitions)
    of_budget: list[Notice] = []
    if budget is not None:
        found = list(table.gather("Ranking rows", _candidates, **keywords))
        spent = iter(spend_budget(model.predictor.rule, list(chain(*found)), of_budget))
        budgets = [list(islice(spent, len(own))) for own in found]
    trained = model.held_out.digests
    done = table.map(_predict_partition, budgets, folder=folder, trained=trained, **keywords)
    logs = cluster.results(cluster.items(done, 1), "Predicting partitions")
    tallies, notices, encoders, of_previous = zip(*logs, strict=True)
    tally = sum(tallies, RowCounts())
    refuse_no_rows(tally.rows, table.name)
    refuse_lone_record(model.predictor, tally.rows)
    merged = [*table.notices, *chain(*notices), *merged_notices(encoders), *of_budget]
    merged += previous_notices(merged_notices([*chain(*of_previous)]), merged)
    return cluster.items(done, 0), tally, [*merged, *tally_notices(model, tally)]


def _batches(partition: Partition, encoder: BatchEncoder) -> Iterator[tuple[Table, Batch]]:
    """Yield the partition's rows with their batches, in the same parts each time.

    A table of no rows comes with a batch of one row, whose result is to be dropped.
    """
    predictor = encoder.predictor
    for table in partition.batches():
        for rows, features in encoder.encode(table):
            yield rows, table_batch(predictor, rows, features)
        if not table.rows:
            yield table, _blank_batch(encoder, table)


def _blank_batch(encoder: BatchEncoder, table: Table) -> Batch:
    """Make a batch of one row, since the forest takes no empty table and the columns are needed."""
    costs = dict.fromkeys(encoder.predictor.cost_columns, np.zeros(1))
    inputs = encoder.predictor.inputs(encoder.columns.encode(table).clear(1))
    return Batch(inputs, costs, lambda _, some: [None] * len(some))


def _candidates(partition: Partition, predictor: Predictor, request: Request) -> list[Candidates]:
    batches = _batches(partition, BatchEncoder(predictor, [], request.is_slow))
    return find_candidates(predictor, (batch for rows, batch in batches if rows.rows))


def _predict_partition(
    partition: Partition,
    budgets: Sequence[Any],
    predictor: Predictor,
    request: Request,
    folder: Path | None,
    trained: Digests,
) -> tuple[Any, tuple[RowCounts, list[Notice], Encoder, list[Encoder]]]:
    """Predict one partition. Return its result, and its row counts, warnings and encoders.

    The result is the new columns or, if the rows go to `folder`, the types of those with values.
    Under a budget, `budgets` has the places of the rows that it takes in each batch.
    """
    notices, tally = list[Notice](), RowCounts()
    encoder = BatchEncoder(predictor, notices, request.is_slow, trained)
    filled: dict[str, pl.DataType] = {}
    spent = iter(budgets)
    old = request.against and BatchEncoder(request.against, [], False)

    def predictions() -> Iterator[tuple[Table, pl.DataFrame]]:
        for rows, batch in _batches(partition, encoder):
            filled.update({cells.name: cells.dtype for cells in rows.frame if cells.count()})
            if budgets and rows.rows:
                batch = with_chosen(batch, next(spent))
            if old:
                batch = batch._replace(
                    previous=(previous_batch if rows.rows else _blank_batch)(old, rows)
                )
            added = added_frame(predictor, batch, request, tally if rows.rows else RowCounts())
            yield rows, added.head(rows.rows)

    result, source = filled, partition.source
    if folder is None:
        added = pl.concat(added for _, added in predictions())
        result = pandas_frame(added) if isinstance(source, str) else frame_like(added, source)
    elif folder.is_dir():
        frames = (with_new_names(*pair, notices) for pair in predictions())
        write_rows(frames, _part_path(folder, partition))
    else:
        raise InputError(f"A worker cannot see {folder.parent}. Name an output that all can reach.")
    return result, (
        replace(tally, seen=encoder.seen),
        notices,
        encoder.columns,
        [old.columns] if old else [],
    )


def _part_path(folder: Path, partition: Partition) -> Path:
    return folder / f"part-{partition.number:06}.parquet"
