"""What ginigrove tells a user when something is wrong."""

from dataclasses import asdict, dataclass
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import ginigrove
    >>> try:
    ...     ginigrove.load("absent.grove")
    ... except ginigrove.InputError as error:
    ...     print(error)
    The model absent.grove does not exist. Check its path.
    """


@dataclass(frozen=True)
class Notice:
    """A warning about the data or the result. `code` is stable; `message` is for people."""

    code: str
    message: str
    column: str | None = None
    count: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
