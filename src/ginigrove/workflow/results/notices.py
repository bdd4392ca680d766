"""Notices on their way to a person: thinned out, and raised as Python warnings."""

import warnings
from collections import Counter
from collections.abc import Iterable

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice

_SHOWN_PER_CODE = 5


class DataWarning(UserWarning):
    """A warning about the data or the result. Its text begins with its code, in brackets.

    Attributes
    ----------
    code : str
        The kind of warning, such as "leakage". It is stable between releases.
    column : str or None
    count : int or None

    Examples
    --------
    >>> import warnings, ginigrove
    >>> warnings.filterwarnings("error", ".unseen_category", ginigrove.DataWarning)
    """

    def __init__(
        self, message: str, code: str = "", column: str | None = None, count: int | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.column, self.count = code, column, count


def thinned(notices: Iterable[Notice]) -> list[Notice]:
    """Keep the first few warnings of each code and count the rest, as there can be thousands."""
    distinct = list(dict.fromkeys(notices))
    totals, seen, shown = Counter(notice.code for notice in distinct), Counter[Code](), []
    for notice in distinct:
        code = notice.code
        seen[code] += 1
        if seen[code] <= _SHOWN_PER_CODE:
            shown.append(notice)
        if seen[code] == _SHOWN_PER_CODE < totals[code]:
            shown.append(Notice(code, f"And {totals[code] - _SHOWN_PER_CODE:,} more of this kind."))
    return shown


def warn_caller(notices: Iterable[Notice], wrappers: int = 0) -> None:
    """Issue each notice as a warning. Call this from a public function, to name the user's line."""
    for notice in thinned(notices):
        text = f"[{notice.code}] {notice.message}"
        warning = DataWarning(text, str(notice.code), notice.column, notice.count)
        warnings.warn(warning, stacklevel=3 + wrappers)
