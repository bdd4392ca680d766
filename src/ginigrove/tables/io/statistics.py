"""Reading the files of SPSS, Stata and SAS with pyreadstat, which is optional."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import printable, quote
from ginigrove.tables.io.typed import typed_table
from ginigrove.tables.options import ENCODING_ADVICE, ReadOptions
from ginigrove.tables.table import Format, Table
from ginigrove.tables.text import as_text

_READERS = {
    "SPSS": "read_sav",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


def read_statistics(
    content: bytes, kind: str, path: Path | None, source: str, options: ReadOptions
) -> Table:
    """Read the table, with missing codes as null, and labels in place of fully labelled codes."""
    try:
        import pyreadstat
    except ImportError as error:
        raise InputError(
            f"{source} is in the format of {kind}, which needs pyreadstat. Install it: "
            "pip install 'ginigrove[statistics]'"
        ) from error
    read = getattr(pyreadstat, _READERS[kind])
    try:
        frame, about = read(io.BytesIO(content), encoding=options.encoding, output_format="polars")
        label_sets = about.value_labels
        if kind == "SAS" and (catalog := _catalog(path)):
            catalog_file = io.BytesIO(catalog.read_bytes())
            _, formats = pyreadstat.read_sas7bcat(catalog_file, output_format="polars")
            label_sets = formats.value_labels
    except UnicodeError as error:
        raise InputError(
            f"Cannot read the text in {source}. To mend it, {ENCODING_ADVICE}"
        ) from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(
            f"Cannot read {source} in the format of {kind}: {printable(str(error))}. "
            "Save it again, or as CSV."
        ) from error
    table = typed_table(frame, source, options, cast(Format, kind))
    own_names = zip(table.frame.columns, about.column_names, strict=True)
    labels = {
        name: _labels_by_text(label_sets.get(about.variable_to_label.get(own), {}))
        for name, own in own_names
    }
    return _with_labels(replace(table, value_labels={n: own for n, own in labels.items() if own}))


def _catalog(path: Path | None) -> Path | None:
    """Find the second file, beside the data, in which SAS keeps value labels."""
    places = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")) if path else ()
    return next((place for place in places if place.is_file()), None)


def _labels_by_text(labels: dict[Any, str]) -> dict[str, str]:
    """The labels by their codes as `as_text` writes them."""
    return {str(code).removesuffix(".0"): label for code, label in labels.items() if label.strip()}


def _with_labels(table: Table) -> Table:
    """Put value labels in place of codes, but not where only some values have labels."""
    notices = list(table.notices)
    for name, labels in table.value_labels.items():
        codes = as_text(table.frame[name]).drop_nulls().unique().sort()
        labelled = codes.filter(codes.is_in(list(labels)))
        if len(labelled) == len(codes) or table.frame[name].dtype == pl.String:
            table = table.with_labels(name)
        elif len(labelled):
            code = labelled[-1]
            message = (
                f"{quote(name)} has labels for only some values, such as {quote(labels[code])} for "
                f"{code}, and was read as numbers. If that value means missing, give "
                f"--missing={code}."
            )
            notices.append(Notice(Code.ASSUMED_FORMAT, message, name))
    return replace(table, notices=tuple(notices))
