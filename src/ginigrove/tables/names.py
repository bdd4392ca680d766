"""Column names: making them usable, and finding the one a user means."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import fold, tidy, whole_characters
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.options import ENCODING_ADVICE

_POLARS_PATTERN = re.compile(r"(?s)\A(\^.*\$|\*)\Z")


def name_key(name: str) -> str:
    return fold(name).replace(" ", "")


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def unused_name(name: str, taken: set[str]) -> str:
    """Return `name`, numbered if it is in `taken`, and add the result to `taken`."""
    candidate, copy = name, 1
    while candidate in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    taken.add(candidate)
    return candidate


def usable_name(name: str) -> str:
    # Polars takes these two shapes of name for patterns. Lookups disregard the underscore.
    return _POLARS_PATTERN.sub(r"\1_", tidy(whole_characters(name)))


def usable_names(header: Iterable[str]) -> tuple[list[str], list[Notice]]:
    """Return trimmed, distinct names and any warnings. A blank name is replaced by its position."""
    given = list(map(usable_name, header))
    taken, seen = set(given), set()
    names, notices = [], []
    for index, name in enumerate(given):
        if not name:
            names.append(unused_name(positional_name(index), taken))
        elif name in seen:
            names.append(unused_name(name, taken))
            message = f"The name {quote(name)} is repeated; column {index + 1} is now "
            notices.append(Notice(Code.RENAMED_COLUMN, f"{message}{quote(names[-1])}.", names[-1]))
        else:
            names.append(name)
        seen.add(name)
    return names, notices


class ColumnFinder:
    """Finds columns by name: exactly if possible, else apart from case and spacing."""

    def __init__(self, columns: Sequence[str], source: str, encoding: str = "utf-8") -> None:
        self._columns = dict.fromkeys(columns)
        self._source, self._encoding = source, encoding
        self.notices: list[Notice] = []

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key = defaultdict(list)
        for column in self._columns:
            by_key[name_key(column)].append(column)
        return by_key

    def get(self, name: str) -> str | None:
        if (exact := tidy(name)) in self._columns:
            return exact
        matches = self._by_key.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(
                f"The name {quote(name)} fits several columns of {self._source}: "
                f"{quote_some(matches)}. Spell it exactly."
            )
        if not matches:
            return None
        message = f"Took the column {quote(matches[0])} for {quote(name)}."
        self.notices.append(Notice(Code.MATCHED_COLUMN, message, matches[0]))
        return matches[0]

    def find(self, name: str, flag: str) -> str:
        """The column that `name`, given with `flag`, stands for."""
        found = self.get(str(name))
        if found is None:
            raise InputError(
                f"There is no column {quote(name)} in {self._source} for {flag}. "
                + self.suggestion(str(name))
            )
        return found

    def suggestion(self, name: str) -> str:
        """What to tell a user who asked for the column `name`, which is not there."""
        if keys := difflib.get_close_matches(name_key(name), self._by_key, n=3):
            text = f"Did you mean {' or '.join(quote(self._by_key[key][0]) for key in keys)}?"
        else:
            text = f"Its columns are {quote_some(self._columns, 20) or 'none'}."
            if len(self._columns) == 1:
                text += " If it should have more, give --separator."
        if self._encoding != "utf-8":
            text += f" The file was read as {self._encoding}. If that is wrong, {ENCODING_ADVICE}"
        return text
