"""An override for each guess made while reading a table. Imports nothing heavy."""

import codecs
from dataclasses import dataclass

from ginigrove.runtime.errors import InputError

ENCODING_ADVICE = "name its encoding with --encoding, such as cp1252, cp949, cp932 or gbk."
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "ragged": ("stop", "skip", "fit"),
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag, `--field-name`. `None` leaves the matter to be guessed."""

    encoding: str | None = None
    """The text encoding, by any name Python knows."""
    separator: str | None = None
    """The character between fields, or `tab` or `space`."""
    sheet: str | None = None
    """A workbook's sheet, by name or by position from 1."""
    header_row: int | None = None
    """The line or sheet row that holds the column names, from 1."""
    no_header: bool = False
    """The file has no names; its columns are called column_1, column_2 and so on."""
    decimal: str | None = None
    """The decimal mark, `.` or `,`."""
    date_order: str | None = None
    """How to read 01/02/03: `dmy`, `mdy` or `ymd`."""
    ragged: str = "stop"
    """For a row with too few or too many fields: `stop`, `skip` it, or pad or cut it to `fit`."""
    missing: tuple[str, ...] = ()
    """Further values that mean "missing", in every column."""
    category: tuple[str, ...] = ()
    """Columns to read as categories, each spelling its own level."""
    number: tuple[str, ...] = ()
    """Columns to read as numbers, whatever else is in them."""
    keep: tuple[str, ...] = ()
    """Columns to use although they look like identifiers."""
    text: tuple[str, ...] = ()
    """Columns of free text, whose words are used."""

    def __post_init__(self) -> None:
        for name in ("missing", "category", "number", "keep", "text"):
            given = getattr(self, name)
            if given is None or isinstance(given, str | int | float):
                given = () if given is None else (given,)
            object.__setattr__(self, name, tuple(map(str, given)))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(
                    f"--{name.replace('_', '-')} cannot be {getattr(self, name)!r}. "
                    f"Choose {' or '.join(map(repr, choices))}."
                )
        if self.sheet is not None:
            object.__setattr__(self, "sheet", str(self.sheet))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.header_row is not None and self.no_header:
            raise InputError("--header-row and --no-header contradict each other. Give one.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts from 1. For a file without one, use --no-header.")


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(
            f"--separator cannot be {given!r}. Give one ASCII character, 'tab' or 'space'."
        )
    return separator


def _check_encoding(name: str) -> None:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding {name!r} is not known. Try utf-8, utf-16, cp1252 or cp949."
        ) from error
