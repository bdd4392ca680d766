"""Work spread over a plain thread pool, which unlike Numba's own is safe after a fork."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`work(item)` for each item, in order. Each call must be short, for Ctrl-C waits on it."""
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(min(threads, len(items)))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def count_threads(n_jobs: int | None) -> int:
    """The threads that scikit-learn's `n_jobs` stands for. joblib knows a container's limits."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import effective_n_jobs

    return effective_n_jobs(n_jobs)


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
