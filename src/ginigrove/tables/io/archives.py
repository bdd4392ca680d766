"""Opening a compressed file, or the one table in a ZIP archive."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, printable, quote_some

COMPRESSIONS = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}
"""The module of the standard library that opens each format."""
TABLE_SUFFIXES = (
    r"\.(parquet|pq|[ct]sv|xls[xmb]?|ods|jsonl|ndjson|feather|arrow|z?sav|dta|sas7bdat|xpt)"
    r"(\.(gz|bz2|xz|zip))?"
)
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml", "content.xml"}


@contextmanager
def decompressed(stream: IO[bytes], kind: str, source: str) -> Iterator[IO[bytes]]:
    module = importlib.import_module(COMPRESSIONS[kind])
    try:
        with module.open(stream) as file:
            yield file
    except (OSError, getattr(module, "LZMAError", OSError)) as error:
        if getattr(error, "errno", None):  # The disk failed, and not the data.
            raise
        raise InputError(f"{source} is damaged or cut short. Copy it again.") from error


@contextmanager
def zipped_table(
    archive: IO[bytes], source: str
) -> Iterator[tuple[IO[bytes], str, list[Notice]] | None]:
    """Open the archive's table, with its name and any warning. A workbook gives None."""
    import zipfile

    try:
        with zipfile.ZipFile(archive) as opened:
            names = [member.filename for member in opened.infolist() if not member.is_dir()]
            if _WORKBOOK_PARTS.intersection(names):
                yield None
                return
            name, notices = _only_table(names, source)
            try:
                member = opened.open(name)
            except RuntimeError as error:  # NotImplementedError is one.
                raise InputError(
                    f"{source} has a password, or a compression that Python lacks. Unpack it first."
                ) from error
            with member:
                yield member, f"{printable(name)} in {source}", notices
    except zipfile.BadZipFile as error:
        raise InputError(
            f"Cannot read {source} as a workbook or a ZIP archive: it is damaged or cut short. "
            "Copy it again."
        ) from error


def _only_table(names: list[str], source: str) -> tuple[str, list[Notice]]:
    # macOS adds hidden files of its own.
    names = [name for name in names if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name)]
    tables = [name for name in names if re.search(TABLE_SUFFIXES + "$", name, re.I)] or names
    if not tables:
        raise InputError(f"The ZIP archive {source} is empty. Check that it was saved completely.")
    if len(tables) > 1:
        raise InputError(
            f"The ZIP archive {source} holds several files that may be the table: "
            f"{quote_some(tables)}. Unpack it, and name one file or the folder."
        )
    others = [name for name in names if name != tables[0]]
    message = f"Left out {counted(len(others), 'file')} in {source}: {quote_some(others)}."
    return tables[0], [Notice(Code.SKIPPED_FILE, message, count=len(others))] if others else []
