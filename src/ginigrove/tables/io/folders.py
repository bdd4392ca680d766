"""A folder of like files as one table: which files it holds, and how their columns match."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import unquote

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, printable, quote_some
from ginigrove.tables.io import delta
from ginigrove.tables.io.archives import TABLE_SUFFIXES
from ginigrove.tables.io.files import read_file
from ginigrove.tables.number_text import decimal_shown_by
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import POSITION_BITS, Table, joined_tables
from ginigrove.tables.text import as_text

Constants = Mapping[str, str | None]

# Dask's to_csv writes 0.part, 1.part and so on. Any other .part may be an unfinished download.
_USUAL_NAME = re.compile(r".*\.(parquet|pq|[ct]sv(\.gz)?)|\d+\.part", re.IGNORECASE)
_OTHER_SUFFIX = re.compile(rf"(?:{TABLE_SUFFIXES}|\.(?:zip|json|txt))$", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class TableFile(NamedTuple):
    path: Path
    constants: Constants
    """The columns that the names of its folders give, as in `year=2024`."""


def read_folder(folder: Path, options: ReadOptions, hints: Sequence[str]) -> Table:
    """All the folder's files as one table, whose rows still know their file and line."""
    files, notices = list_tables(folder)
    tables: list[Table] = []
    for file in files:
        read = partial(_read_whole, file, hints=hints)
        own = options_like(tables[0], str(file.path), options, read) if tables else options
        table = read(own)
        if tables and table.format != tables[0].format:
            raise InputError(
                f"{tables[0].source} is {tables[0].format}, but {table.source} is {table.format}. "
                "Keep files of one format in the folder."
            )
        # Records need not have every key.
        if tables and table.records is None:
            table = aligned(table, tables[0].source, tables[0].frame.columns)
        tables.append(table)
    for name in tables[0].value_labels:
        if len({table.frame[name].dtype for table in tables}) > 1:
            # Some files have values without a label, so all of them give their codes.
            tables = [t.with_codes(name) if name in t.value_labels else t for t in tables]
    positions = [table.positions + (n << POSITION_BITS) for n, table in enumerate(tables)]
    return replace(
        tables[0],
        frame=_stacked([table.frame for table in tables]),
        source=printable(str(folder)),
        positions=np.concatenate(positions),
        notices=tuple(dict.fromkeys([*notices, *(n for table in tables for n in table.notices)])),
        decimal=options.decimal or _shared_decimal(tables),
        records=None,
        parents={field: name for table in tables for field, name in table.parents.items()},
        files=tuple(table.source for table in tables),
    )


def list_tables(folder: Path) -> tuple[list[TableFile], tuple[Notice, ...]]:
    """The files that make up the table, in order, and warnings about those left out."""
    try:
        found, repeats = _walk(folder)
    except OSError as error:
        place = printable(str(error.filename or folder))
        raise InputError(f"Cannot read {place}: {error.strerror}. Check the folder.") from error
    found.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file.path)))
    tables = [file for file in found if _USUAL_NAME.fullmatch(file.path.name)]
    if not tables:
        suffixes = [_suffix(file.path) for file in found]
        commonest = dict(Counter(filter(None, suffixes)).most_common(1))
        tables = [file for file, own in zip(found, suffixes, strict=True) if own in commonest]
    if not tables:
        raise InputError(
            f"There is no .parquet or .csv file, or other table, in {printable(str(folder))}. "
            "Name another folder."
        )
    others = sorted({file.path for file in found} - {file.path for file in tables})
    left_out = [(others, "file", "not of the table's format"), (repeats, "folder", "seen before")]
    notices = []
    for paths, noun, reason in left_out:
        if paths:
            names = quote_some(path.relative_to(folder) for path in paths)
            message = f"Left out {counted(len(paths), noun)}, {reason}: {names}."
            notices.append(Notice(Code.SKIPPED_FILE, message, count=len(paths)))
    return tables, tuple(notices)


def with_constants(table: Table, constants: Constants) -> Table:
    absent = [name for name in constants if name not in table.frame.columns]
    columns = [pl.lit(constants[name], pl.String).alias(name) for name in absent]
    return replace(table, frame=table.frame.with_columns(columns))


def options_like(
    first: Table, path: str, options: ReadOptions, read: Callable[[ReadOptions], Table]
) -> ReadOptions:
    """Return the options for reading a later file of a folder, with no header if it lacks one.

    `read` gives that file's first rows under any options.
    """
    if not path.endswith(".part") or first.format != "CSV":
        return options
    # Under header_first_partition_only, Dask's later files begin with a row of data.
    headless = replace(options, no_header=True, header_row=None)
    top = read(headless).frame
    names = set(first.frame.columns) - set(top.columns)
    return headless if 2 * len(names.intersection(top.row(0))) < len(names) else options


def aligned(table: Table, first: str, columns: list[str]) -> Table:
    """The table with the `columns` of the file `first`. Raises `InputError` if it has others."""
    if table.frame.columns == columns:
        return table
    if table.options.no_header and table.frame.width == len(columns):
        # The columns match by position, except for those that folders name.
        unnamed = [name for name in table.frame.columns if name not in columns]
        names = [name for name in columns if name not in table.frame.columns]
        table = replace(table, frame=table.frame.rename(dict(zip(unnamed, names, strict=True))))
    finder = table.finder()
    found = [finder.get(name) for name in columns]
    lacking = [name for name, own in zip(columns, found, strict=True) if own is None]
    extra = [name for name in table.frame.columns if name not in found]
    if lacking or extra or len(set(found)) < len(found):
        fault = f"lacks {quote_some(lacking)}" if lacking else f"also has {quote_some(extra)}"
        raise InputError(
            f"The columns of {table.source} differ from those of {first}: it {fault}. "
            "Give every file the same columns."
        )
    frame = table.frame[[name for name in found if name is not None]]
    frame.columns = columns
    return replace(table, frame=frame)


def _walk(folder: Path) -> tuple[list[TableFile], list[Path]]:
    """Every file at any depth, and the linked folders that lead to one already listed."""
    root = folder.resolve()
    if table := next((up for up in root.parents if (up / delta.LOG_FOLDER).is_dir()), None):
        live = delta.live_files(table).items()
        within = [(path, own) for path, own in live if path.is_relative_to(root)]
        if within or "=" in root.name:
            return [TableFile(folder / path.relative_to(root), own) for path, own in within], []
    files, repeats, seen = list[TableFile](), list[Path](), set[Path]()
    for name, subfolders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(name)
        target = here.resolve()
        leads_inside = here != folder and here.is_symlink() and _is_listed(target, root)
        if target in seen or leads_inside or target in root.parents:
            repeats.append(here)
            subfolders.clear()
            continue
        seen.add(target)
        constants = _hive_columns(here.relative_to(folder))
        _refuse_versioned_table(here)
        if delta.LOG_FOLDER in subfolders:
            live = delta.live_files(here).items()
            files += [TableFile(path, constants | own) for path, own in live]
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        for path in (here / own for own in names if _is_visible(own)):
            size = path.stat().st_size  # A broken link raises here, and is not passed over.
            # Dask writes an empty file for an empty partition that has no header.
            if path.is_file() and (size or path.suffix != ".part"):
                files.append(TableFile(path, constants))
    return files, repeats


def _raise(error: OSError) -> NoReturn:
    raise error


def _is_visible(name: str) -> bool:
    # Spark and Dask keep their own records under such names, and Excel its lock files.
    return not name.startswith((".", "_", "~$"))


def _is_listed(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) and all(map(_is_visible, target.relative_to(root).parts))


def _refuse_versioned_table(folder: Path) -> None:
    is_iceberg = any(folder.glob("metadata/*.metadata.json"))
    if is_iceberg or (folder / ".hoodie").is_dir():
        raise InputError(
            f"{printable(str(folder))} is an Apache {'Iceberg' if is_iceberg else 'Hudi'} table, "
            "whose files include rows that were removed. Save it as plain Parquet."
        )


def _hive_columns(folder: Path) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in folder.parts)
    return {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }


def _suffix(path: Path) -> str | None:
    found = _OTHER_SUFFIX.search(path.name)
    return found[0].lower() if found else None


def _read_whole(file: TableFile, options: ReadOptions, hints: Sequence[str]) -> Table:
    batches = list(read_file(str(file.path), options, hints, None))
    return with_constants(joined_tables(batches), file.constants)


def _shared_decimal(tables: Sequence[Table]) -> str | None:
    sources = {decimal_shown_by(table.frame): table.source for table in tables}
    if "," in sources and "." in sources:
        raise InputError(
            f"{sources[',']} has decimal commas, and {sources['.']} decimal points. "
            "Save every file alike."
        )
    return next(filter(None, sources), None)


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The frames end to end. A column whose types disagree becomes text, as in a CSV."""
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for cells in frame:
            if cells.count():
                types.setdefault(cells.name, set()).add(cells.dtype)
    mixed = {name for name, own in types.items() if len(own) > 1 and not _have_supertype(own)}

    def fitted(cells: pl.Series) -> pl.Series:
        if cells.name in mixed:
            return as_text(cells)
        if cells.count() or cells.name not in types:
            return cells
        return pl.Series(cells.name, [None] * len(cells), pl.Null)

    return pl.concat([pl.DataFrame(map(fitted, frame)) for frame in frames], how="diagonal_relaxed")


def _have_supertype(types: set[pl.DataType]) -> bool:
    # Widened, a float32 0.1 would no longer be the 0.1 of its text.
    return all(each.is_integer() or each == pl.Float64 for each in types)
