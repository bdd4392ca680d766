"""How long work tells a listener, such as a progress bar, how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]  # what is being done, steps done, steps in all

_listener: ContextVar[Listener | None] = ContextVar("ginigrove_progress", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(stage: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


def as_part_of(stage: str, before: int, total: int) -> AbstractContextManager[None]:
    """Report the steps taken inside as those of a longer stage. A total of 0 is unknown."""
    if (outer := _listener.get()) is None:
        return nullcontext()
    return listening(lambda _stage, done, _total: outer(stage, before + done, total))
