"""Knowing a file's format by its first bytes."""

import re

from ginigrove.runtime.errors import InputError

HEAD_BYTES = 1 << 15
_BINARY = rb".{0,60}[\x00-\x08\x0e-\x1f]"  # This tells PAR1 from a CSV's first column of that name.
_BOM = rb"(?:\xef\xbb\xbf)?"
_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "ZIP": rb"PK(?:\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "Parquet": b"PAR1" + _BINARY,
    "Feather": rb"ARROW1\x00\x00",
    "Arrow stream": rb"\xff{4}...\x00",
    "JSON Lines": _BOM + rb'\s*\{\s*(?:"|\}|\Z)',
    "JSON": _BOM + rb'\s*\[\s*(?:\{\s*["}]|\]\s*\Z)',
    "SPSS": rb"\$FL[23]@\(#\)",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_NOT_READ = {
    "an ARFF file": _BOM + rb"(?:\s*+%[^\r\n]*+)*+\s*+(?i:@relation)\s",
    "an SPSS portable file": rb".{0,200}SPSS PORT FILE",
    "a Feather file of version 1": b"FEA1" + _BINARY,
    "an R data file": rb"RD[XAB][23]\n|X\n\x00\x00\x00[\x02\x03]",
    "an ORC file": b"ORC" + _BINARY,
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]" + _BINARY,
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (?:Jet|ACE) DB",
    "a PDF document": rb"%PDF-\d",
    "a ginigrove model": rb'.{8}\{"__metadata__":\{"ginigrove"',
}
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_FEWEST_CONTROLS = 8


def format_of(head: bytes) -> str | None:
    """The name of the format that begins with `head`, or None if it may be delimited text."""
    return _first_match(_READ, head)


def refuse_other_formats(head: bytes, source: str, may_be_binary: bool) -> None:
    """Raise `InputError` for a known format that is not read, and for other binary data."""
    if kind := _first_match(_NOT_READ, head):
        raise InputError(
            f"{source} is {kind}, which is not a format that ginigrove reads as a table. "
            "Save the table as CSV or Parquet."
        )
    if may_be_binary and len(_CONTROLS.findall(head.rstrip(b"\0"))) >= _FEWEST_CONTROLS:
        import chardet

        found = chardet.detect(head)
        if found["encoding"] is None:
            raise InputError(
                f"{source} is a binary file of the type {found['mime_type']}. If it is an archive, "
                "unpack it. Otherwise save the table as CSV or Parquet."
            )


def _first_match(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, start in signatures.items() if re.match(start, head, re.S)), None)
