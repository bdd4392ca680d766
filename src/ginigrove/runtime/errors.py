"""What ginigrove tells a user when something is wrong."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ginigrove.runtime.codes import Code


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

    code: Code
    message: str
    column: str | None = None
    count: int | None = None

    def headed(self, heading: str) -> "Notice":
        """Return the same warning, with a `heading` that says which table or model it is about."""
        return replace(self, message=heading + self.message)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"code": str(self.code)}
