"""The blocks that a result is worded in. The terminal, Markdown and HTML each draw all of them.

A plain `str` is a sentence. In any text, `name` marks a word that came from the user.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from ginigrove.runtime.text import printable

# Unicode's isolates. `printable` spells them out, so a name can never close its own mark.
_NAME = re.compile("\u2068([^\u2068\u2069]*)\u2069")


def name(value: object) -> str:
    """Mark a user's label, level or column, which a terminal quotes and a page shades."""
    return f"\u2068{printable(str(value))}\u2069"


def spelled(text: str, plain: Callable[[str], str], named: Callable[[str], str]) -> str:
    """Return the text with `named` applied to each name, and `plain` to all that lies between."""
    parts = enumerate(_NAME.split(text))
    return "".join(named(part) if place % 2 else plain(part) for place, part in parts)


def lone_name(text: str) -> str | None:
    """Return the name if the text is one marked name, which a table shows unquoted, or None."""
    found = _NAME.fullmatch(text)
    return found[1] if found else None


class Headline(str):
    """The sentence that matters most in its section."""


class Note(str):
    """A sentence of small print, which a summary leaves out."""


class Shell(str):
    """A command to copy, which is never wrapped."""


class Facts(dict[str, str | None]):
    """Short texts by their titles. An empty text is left out."""


class Cell(NamedTuple):
    text: str
    interval: str = ""
    remark: str = ""
    key: str = ""
    """What the page's style sheet and script know the cell by."""


Row = Sequence[str | Cell]


class Table(NamedTuple):
    """A table whose first column names the rows. A cell may be a plain `str`."""

    key: str
    header: Sequence[str]
    rows: Sequence[Row]
    leading: Sequence[int] | None = None
    """The places of the rows that a terminal shows, if it has no room for all."""
    is_whole: bool = False
    """Whether a terminal must leave long names uncut, as a reader has to tell them apart."""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[own if isinstance(own, Cell) else Cell(own) for own in row] for row in self.rows]


class Charts(NamedTuple):
    """The page's charts whose keys match one of the `patterns`, such as `effect_*`."""

    patterns: Sequence[str]
    lead: str = ""
    instead: Sequence["Block"] = ()
    """What is shown where there can be no picture."""


class Widget(NamedTuple):
    """A part of the page that has a template of its own."""

    template: str
    data: dict[str, Any]
    instead: Sequence["Block"] = ()


class Rank(Enum):
    """How soon a reader meets a section. `--details` and Markdown give every section."""

    CORE = auto()
    """It is in the summary, where it needs no title."""
    ASKED = auto()
    """It is in the summary under its title, since an option asked for it."""
    OPEN = auto()
    """It is on the page, and not in the summary."""
    FOLDED = auto()
    """It is on the page behind its title, until the reader opens it or prints the page."""


@dataclass
class Section:
    """A title and its blocks, of which the empty ones are dropped. It is false with none left.

    A section among the blocks of another is a card on the page.
    """

    key: str
    title: str
    blocks: Iterable["Block | None"]
    rank: Rank = Rank.OPEN
    scope: str = ""
    """On a page with a slider, the model and the threshold that the section stays at."""

    def __post_init__(self) -> None:
        self.blocks = [block for block in self.blocks if block]

    def __bool__(self) -> bool:
        return bool(self.blocks)


Block = str | Facts | Table | Charts | Widget | Section


def as_text(sections: Iterable[Section], *, details: bool = True) -> Iterator[Section]:
    """Yield the sections for a medium with no pictures, none of them inside another.

    Without `details`, yield only the summary.
    """
    for section in sections:
        own: list[Block | None] = []
        for block in section.blocks:
            if isinstance(block, Charts | Widget):
                own += block.instead
            elif not isinstance(block, Section) and (details or not isinstance(block, Note)):
                own.append(block)
        if own and (details or section.rank in (Rank.CORE, Rank.ASKED)):
            yield Section(section.key, section.title, own, section.rank)
        if details or section.rank is not Rank.FOLDED:
            cards = (block for block in section.blocks if isinstance(block, Section))
            yield from as_text(cards, details=details)
