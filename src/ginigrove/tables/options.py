"""An override for each guess that is made in reading a table. This imports nothing heavy."""

import codecs
from dataclasses import dataclass
from typing import Any, ClassVar

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.options import Option, Options, one_of

ENCODING_ADVICE = "name its encoding with --encoding, such as cp1252, cp949, cp932 or gbk."
_FIRST_ENCODINGS = "utf-8 utf-8-sig utf-16 cp1252 cp949"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SECTION = "Reading the table"


def _separator(given: str, flag: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(
            f"--separator cannot be {given!r}. Give one ASCII character, 'tab' or 'space'."
        )
    return separator


def _encoding(name: str, flag: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"--encoding {name!r} is not known. Try utf-8, utf-16, cp1252 or cp949."
        ) from error
    return name


def _texts(given: Any, flag: str) -> tuple[str, ...]:
    return tuple(map(str, (given,) if isinstance(given, str | int | float) else given))


def _repeatable(metavar: str, help: str) -> Any:
    return Option(metavar, help, _SECTION, is_repeatable=True, parse=_texts).field(())


@dataclass(frozen=True)
class ReadOptions(Options):
    """How to read a table. An option that is None leaves the matter to be guessed."""

    # Left to choose among all the encodings that it knows, chardet misreads many more tables.
    guessed_encodings: ClassVar[str] = f"{_FIRST_ENCODINGS} cp932 gb18030 big5 cp1251 cp1250"

    encoding: str | None = Option(
        "NAME", "The text encoding, such as utf-8 or cp949.", _SECTION, parse=_encoding
    ).field()
    separator: str | None = Option(
        "CHAR",
        "The field separator, or tab or space.",
        _SECTION,
        parse=_separator,
        spell=lambda separator: "tab" if separator == "\t" else separator,
    ).field()
    sheet: str | None = Option(
        "NAME", "The sheet, by name or position from 1.", _SECTION, parse=lambda own, _: str(own)
    ).field()
    header_row: int | None = Option(
        "N", "The line that holds the column names.", _SECTION, kind=int
    ).field()
    no_header: bool = Option(
        "", "The file has no names, so use column_1, column_2 and so on.", _SECTION
    ).field(False)
    decimal: str | None = Option(
        "MARK", "The decimal mark, . or ,", _SECTION, parse=one_of(".", ",")
    ).field()
    date_order: str | None = Option(
        "ORDER",
        "How to read 01/02/03: dmy, mdy or ymd.",
        _SECTION,
        parse=one_of("dmy", "mdy", "ymd"),
    ).field()
    ragged: str = Option(
        "ACTION",
        "For a row of the wrong length: stop, skip or fit.",
        _SECTION,
        parse=one_of("stop", "skip", "fit"),
    ).field("stop")
    missing: tuple[str, ...] = _repeatable("VALUE", "A value that means missing.")
    category: tuple[str, ...] = _repeatable("COL", "Read it as a category.")
    number: tuple[str, ...] = _repeatable("COL", "Read it as numbers.")
    keep: tuple[str, ...] = _repeatable("COL", "Use it though it looks like an id.")
    text: tuple[str, ...] = _repeatable("COL", "Free text, whose words are used.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.header_row is not None and self.no_header:
            raise InputError("--header-row and --no-header contradict each other. Give one.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts from 1. For a file without one, use --no-header.")


class EarlierReadOptions(ReadOptions):
    """The options for the files of a model of format 1 or 2, which knew fewer encodings."""

    guessed_encodings = _FIRST_ENCODINGS
