"""Spreads work over a plain thread pool, which unlike Numba's own is safe after a fork."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_TO_WAIT = 0.1
_cancelled: ContextVar[Event | None] = ContextVar("ginigrove_cancelled", default=None)


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Return `work(item)` for each item, in order.

    Ctrl-C waits for the calls that are under way, so a long one must call `stop_if_cancelled`.
    """
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]
    cancelled = Event()
    pool = ThreadPoolExecutor(
        min(threads, len(items)), initializer=lambda: _cancelled.set(cancelled)
    )
    try:
        results = []
        for future in [pool.submit(work, item) for item in items]:
            # Ctrl-C does not end a wait without a limit on Windows, or once Polars is imported.
            while not future.done():
                wait([future], _SECONDS_TO_WAIT)
            results.append(future.result())
        return results
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_background(threads: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yield a function that submits short work to other threads or, on one thread, does it now."""

    def do_now(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        done = Future[Any]()
        done.set_result(work(*arguments))
        return done

    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        yield pool.submit if threads > 1 else do_now


def stop_if_cancelled() -> None:
    """End a call of `map_in_threads` whose result is unwanted, after Ctrl-C or another's error."""
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise CancelledError


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that scikit-learn's `n_jobs` stands for, within a container's limit."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import effective_n_jobs

    return effective_n_jobs(n_jobs)


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` items that cover `range(length)`."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
