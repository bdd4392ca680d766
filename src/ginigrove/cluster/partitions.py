"""A table in parts, each of which a worker reads in batches."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ginigrove.cluster.connection import Cluster
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, printable, quote_some
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_SUFFIXES = (".parquet", ".pq", ".part", ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_BATCH_BYTES, _HEAD_BYTES = 4 << 20, 1 << 16
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Partition:
    number: int
    name: str
    reading: ReadOptions
    hints: Sequence[str]
    constants: dict[str, str]
    """Columns that the names of its folders give, as in `year=2024`."""
    like: tuple[str, list[str]] | None = None
    """The name and the columns of the first partition."""
    source: Any = None
    """A path or a frame, filled in on the worker."""

    def batches(self, batch_bytes: int = _BATCH_BYTES) -> Iterator[Table]:
        for batch in read_batches(self.source, self.reading, self.hints, batch_bytes):
            constants = {
                name: pl.lit(None if value == _HIVE_NULL else value, pl.String)
                for name, value in self.constants.items()
                if name not in batch.frame.columns
            }
            batch = replace(batch, frame=batch.frame.with_columns(**constants), source=self.name)
            yield batch if self.like is None else _aligned(batch, *self.like)


@dataclass(frozen=True)
class Parts:
    name: str
    partitions: list[Partition]
    sources: list[Any]
    """Paths, or Dask's delayed frames."""
    notices: tuple[Notice, ...] = ()

    def map(
        self, cluster: Cluster, work: Callable[..., Any], *shared: Any, each: Sequence[Any] = ()
    ) -> list[Any]:
        """Futures of `work(partition, *shared)`, with the partition's item of `each` last."""
        from dask.delayed import delayed

        tasks = []
        for partition, source in zip(self.partitions, self.sources, strict=True):
            # In a partial, since Dask would search plain arguments for its own objects.
            task = partial(_work_on, work, partition, each[partition.number :][:1])
            tasks.append(delayed(task, name="partition", pure=False)(source, *shared))
        return cluster.client.compute(tasks)

    def matched(self, cluster: Cluster) -> "Parts":
        """With the first partition's columns in all. Files that differ are refused at once."""
        if not isinstance(self.sources[0], str):
            return self
        heads = list(cluster.results(self.map(cluster, _head), "Opening files"))
        like = heads[0].source, heads[0].frame.columns
        for head in heads:
            _aligned(head, *like)
        return replace(self, partitions=[replace(each, like=like) for each in self.partitions])


def find_parts(data: Any, reading: ReadOptions, hints: Sequence[str]) -> Parts:
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        frames = data.to_delayed()
        named = [Partition(n, f"partition {n}", reading, hints, {}) for n in range(len(frames))]
        return Parts("the frame", named, frames)
    if not isinstance(data, str | os.PathLike) or data == "-":
        raise InputError(
            "Workers read a Dask DataFrame, a folder or a file. Save the table, or make it one "
            "with dask.dataframe.from_pandas."
        )
    path, name = Path(data).expanduser(), printable(os.fspath(data))
    if not path.exists():
        raise InputError(f"{name} does not exist. Check its path.")
    if not path.is_dir():
        return Parts(name, [Partition(0, name, reading, hints, {})], [str(path.absolute())])
    files, notices = _list_tables(path, name)
    partitions = [
        Partition(number, printable(str(path / file)), reading, hints, _hive_columns(file))
        for number, file in enumerate(files)
    ]
    return Parts(name, partitions, [str((path / file).absolute()) for file in files], notices)


def _list_tables(folder: Path, name: str) -> tuple[list[Path], tuple[Notice, ...]]:
    found = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    # Spark and Dask keep their own records under such names.
    found = [file for file in found if not any(part[0] in "._" for part in file.parts)]
    found.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    tables = [file for file in found if file.name.lower().endswith(_SUFFIXES)]
    if not tables:
        raise InputError(f"There is no .parquet or .csv file in {name}. Name another folder.")
    if not (others := sorted(set(found) - set(tables))):
        return tables, ()
    message = f"Left out {counted(len(others), 'file')}, not Parquet or CSV: {quote_some(others)}."
    return tables, (Notice("skipped_file", message, count=len(others)),)


def _hive_columns(file: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in file.parent.parts)
    return {unquote(name): unquote(value) for name, sign, value in pairs if name and sign}


def _work_on(
    work: Callable[..., Any], partition: Partition, own: Sequence[Any], source: Any, *shared: Any
) -> Any:
    return work(replace(partition, source=source), *shared, *own)


def _head(partition: Partition) -> Table:
    batch = next(partition.batches(_HEAD_BYTES))
    return replace(batch, frame=batch.frame.clear(), positions=batch.positions[:0])


def _aligned(batch: Table, first: str, columns: list[str]) -> Table:
    if batch.frame.columns == columns:
        return batch
    finder = batch.finder()
    found = [finder.get(name) for name in columns]
    lacking = [name for name, own in zip(columns, found, strict=True) if own is None]
    extra = [name for name in batch.frame.columns if name not in found]
    if lacking or extra or len(set(found)) < len(found):
        fault = f"lacks {quote_some(lacking)}" if lacking else f"also has {quote_some(extra)}"
        raise InputError(
            f"The columns of {batch.source} differ from those of {first}: it {fault}. "
            "Give every partition the same columns."
        )
    frame = batch.frame[[name for name in found if name is not None]]
    frame.columns = columns
    return replace(batch, frame=frame)
