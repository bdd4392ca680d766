"""Prediction, partition by partition."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ginigrove.cluster.connection import Cluster, connected
from ginigrove.cluster.partitions import Partition, Parts, find_parts
from ginigrove.forest.fit.fitted import Forest
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, input_paths, output_path
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.io.frames import frame_like, pandas_frame
from ginigrove.tables.io.writing import check_format, with_added, write_rows
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.explain.reasons import added_columns
from ginigrove.workflow.model.model import Model, state_of
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.batches import small_batches
from ginigrove.workflow.predict.predictor import Predictor


@dataclass(frozen=True)
class Request:
    model: Model | ModelState | PathLike
    data: Any
    client: Any
    reading: ReadOptions
    reasons: int | None
    prefix: str


@dataclass
class _Account:
    """What one partition had in it."""

    encoder: Encoder
    notices: list[Notice]
    rows: int = 0


def for_workers(predictor: Predictor) -> Predictor:
    """With one thread, since Dask runs a task on each of a worker's."""
    parameters = replace(predictor.forest.parameters, n_jobs=1)
    forest = Forest(predictor.forest.predictor, predictor.forest.encoding, parameters)
    return replace(predictor, forest=forest, cache={})


def predict_frame(request: Request) -> tuple[Any, list[Notice]]:
    with _prepared(request) as (cluster, parts, predictor):
        if not cluster.is_borrowed:
            raise InputError("These workers stop after the call. Give a Dask client, or an output.")
        import dask.dataframe

        work = partial(_predict_frame, reasons=request.reasons, prefix=request.prefix)
        done = parts.map(cluster, work, predictor)
        frames, accounts = (cluster.client.map(_item, done, index=i, pure=False) for i in (0, 1))
        _, notices = _settle(cluster, parts, accounts)
        sample = cluster.client.submit(lambda frame: frame.iloc[:0], frames[0]).result()
        return dask.dataframe.from_delayed(frames, meta=sample, verify_meta=False), notices


def write_predictions(request: Request, output: PathLike | None) -> tuple[int, list[Notice]]:
    """None is standard output. Returns the number of rows, and the warnings."""
    path = None if output is None else Path(output).expanduser().absolute()
    if path is not None:
        _check_output(path, input_paths(request.data, request.model))
    with _draft_folder(path) as draft, _prepared(request) as (cluster, parts, predictor):
        work = partial(_write_part, folder=draft, reasons=request.reasons, prefix=request.prefix)
        rows, notices = _settle(cluster, parts, parts.map(cluster, work, predictor))
        files = sorted(draft.glob("*.parquet"))
        if path is not None and not path.suffix:
            draft.rename(path)
        else:
            scans = [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in files]
            write_rows(pl.concat(scans, how="vertical_relaxed").collect_batches(), path)
    return rows, notices


@contextmanager
def _prepared(request: Request) -> Iterator[tuple[Cluster, Parts, Any]]:
    predictor = for_workers(state_of(request.model).predictor)
    parts = find_parts(request.data, request.reading, predictor.schema.required)
    with connected(request.client) as cluster:
        yield cluster, parts.matched(cluster), cluster.share(predictor)


def _check_output(path: Path, inputs: tuple[Path, ...]) -> None:
    if any(path.resolve().is_relative_to(each.resolve()) for each in inputs if each.is_dir()):
        raise InputError(f"The output {path} is inside the input folder. Name one outside it.")
    if not path.suffix and path.exists():
        raise InputError(f"The output folder {path} exists. Remove it, or name another.")
    check_format(path)
    output_path(path, inputs)


@contextmanager
def _draft_folder(output: Path | None) -> Iterator[Path]:
    parent = Path(tempfile.gettempdir()) if output is None else output.parent
    draft = parent / f".ginigrove-{secrets.token_hex(8)}"
    draft.mkdir(0o700 if output is None else 0o777)
    try:
        yield draft
    finally:
        # Renamed first, so that a task that is still running can add nothing to it.
        if draft.exists():
            shutil.rmtree(draft.rename(draft.with_suffix(".tmp")), ignore_errors=True)


def _settle(cluster: Cluster, parts: Parts, futures: list[Any]) -> tuple[int, list[Notice]]:
    accounts = list(cluster.results(futures, "Predicting partitions"))
    if not (rows := sum(account.rows for account in accounts)):
        raise InputError(f"There are no rows in {parts.name}. Check that it was saved in full.")
    notices = [*parts.notices, *(notice for account in accounts for notice in account.notices)]
    return rows, notices + merged_notices([account.encoder for account in accounts])


def _item(pair: Any, index: int) -> Any:
    return pair[index]


def _predictions(
    partition: Partition, predictor: Predictor, reasons: int | None, prefix: str, account: _Account
) -> Iterator[tuple[Table, pl.DataFrame]]:
    for batch in partition.batches():
        account.notices += batch.notices
        account.rows += batch.rows
        features = account.encoder.encode(batch)
        for rows, own in small_batches(predictor, batch, features, reasons is not None):
            yield rows, added_columns(predictor, rows, own, reasons, prefix)
        if not batch.rows:  # the forest takes no empty table, yet the columns are needed
            own = features.clear(1)
            rows = replace(batch, frame=batch.frame.clear(1))
            yield batch, added_columns(predictor, rows, own, reasons, prefix).clear()


def _predict_frame(
    partition: Partition, predictor: Predictor, reasons: int | None, prefix: str
) -> tuple[Any, _Account]:
    account = _Account(Encoder(predictor.schema), [])
    added = pl.concat(a for _, a in _predictions(partition, predictor, reasons, prefix, account))
    source = partition.source
    return pandas_frame(added) if isinstance(source, str) else frame_like(added, source), account


def _write_part(
    partition: Partition, predictor: Predictor, folder: Path, reasons: int | None, prefix: str
) -> _Account:
    if not folder.is_dir():
        raise InputError(f"A worker cannot see {folder.parent}. Name an output that all can reach.")
    account = _Account(Encoder(predictor.schema), [])
    batches = _predictions(partition, predictor, reasons, prefix, account)
    name = f"part-{partition.number:06}.parquet"
    write_rows((with_added(rows, added) for rows, added in batches), folder / name)
    return account
