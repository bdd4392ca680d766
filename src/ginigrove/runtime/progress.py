"""How long work tells a listener, such as a progress bar, how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]  # what is being done, steps done, steps in all

_listener: ContextVar[Listener] = ContextVar("ginigrove_progress", default=lambda *_: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(stage: str, done: int, total: int) -> None:
    _listener.get()(stage, done, total)


def as_part_of(stage: str, before: int, total: int) -> AbstractContextManager[None]:
    """Return a context whose progress counts toward a longer `stage`. A total of 0 is unknown."""
    outer = _listener.get()
    return listening(lambda _stage, done, _total: outer(stage, before + done, total))
