"""Reaching a Dask cluster, checking it, and waiting for its results."""

import importlib.metadata
import importlib.util
import logging
import operator
import os
import pickle
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.progress import report_progress

LOCAL = "local"
_CONNECTING_SECONDS, _WAITING_SECONDS = 5, 20
_SAME_EVERYWHERE = ("ginigrove", "dask", "distributed", "numpy", "polars", "scikit-learn")


@dataclass(frozen=True)
class Cluster:
    client: Any
    threads: dict[str, int]
    """The number of threads of each worker, by its address."""
    memory: int
    """The memory of the smallest worker, in bytes."""
    client_memory: int
    is_borrowed: bool
    """Whether the caller holds the client, so that results may stay on the workers."""

    def share(self, value: Any) -> Any:
        """Return a future of `value` that each worker fetches once. It outlives any worker."""
        return self.client.submit(pickle.loads, pickle.dumps(value, protocol=5), pure=False)

    def items(self, futures: Sequence[Any], index: int) -> list[Any]:
        """Return a future of item `index` of each result. The other items stay on the workers."""
        return self.client.map(operator.itemgetter(index), futures, pure=False)

    def results(self, futures: Sequence[Any], stage: str | None = None) -> Iterator[Any]:
        """The futures' values, in order. If one fails, or the caller stops, cancel the rest."""
        done = 0
        try:
            for future in futures:
                if stage:
                    report_progress(stage, done, len(futures))
                yield self._result(future)
                done += 1
        finally:
            if done + 1 < len(futures) and self.client.status == "running":
                self.client.cancel(futures[done:])

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        while True:
            try:
                return future.result(_WAITING_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                _wait_for_a_worker(self.client)
            except KilledWorker as error:
                raise InputError(
                    "Workers keep dying at one task, most likely for want of memory. Give them "
                    "more, or use smaller partitions or fewer --sample-rows."
                ) from error
            except CancelledError as error:
                raise InputError("The scheduler dropped the work. Check it, and retry.") from error


@contextmanager
def connected(given: Any, workers: int | None = None) -> Iterator[Cluster]:
    """Connect to a client, an address or local workers. What is started here is closed after."""
    if not (importlib.util.find_spec("dask") and importlib.util.find_spec("distributed")):
        raise InputError("A cluster needs Dask. Install it: pip install 'ginigrove[cluster]'")
    import distributed.system

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions|Port 8787")
        client = given
        if given is None:
            with suppress(ValueError):
                client = distributed.default_client()
        is_borrowed = isinstance(client, distributed.Client)
        if not is_borrowed:
            is_local = client in (None, LOCAL)
            address = stack.enter_context(_local_cluster(workers)) if is_local else client
            client = stack.enter_context(_connect(address))
        # An adaptive cluster starts a worker only for a task, and keeps one that holds a result.
        stack.callback(client.submit(int, pure=False).release)
        _wait_for_a_worker(client)
        _check_versions(client)
        found = client.run(_prepare_worker)
        threads = {address: count for address, (count, _) in found.items()}
        memory = min(memory for _, memory in found.values())
        yield Cluster(client, threads, memory, distributed.system.MEMORY_LIMIT, is_borrowed)


def _local_cluster(workers: int | None) -> Any:
    import distributed

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=workers and 1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
    )


def _connect(address: Any) -> Any:
    import distributed

    try:
        return distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one and give its address, as in "
            f"tcp://host:8786, or give --cluster {LOCAL}."
        ) from error


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WAITING_SECONDS)
    except (OSError, AttributeError) as error:
        raise InputError(
            "The cluster has no workers. Start one with `dask worker ADDRESS`."
        ) from error


def _check_versions(client: Any) -> None:
    for package in _SAME_EVERYWHERE:
        here = importlib.metadata.version(package)
        # A function of the standard library, since the worker may lack ginigrove.
        versions = client.run(importlib.metadata.version, package, on_error="return")
        for address, there in versions.items():
            if there != here:
                has = f"{package} {there}" if isinstance(there, str) else f"no {package}"
                raise InputError(
                    f"The worker {address} has {has}, and this machine has {package} {here}. "
                    "Install the same versions everywhere."
                )


def _prepare_worker(dask_worker: Any) -> tuple[int, int]:
    """Set a worker up, and return its number of threads and its memory in bytes."""
    from distributed.system import MEMORY_LIMIT

    # Polars would otherwise start a thread for every core in every worker.
    os.environ.setdefault("POLARS_MAX_THREADS", str(dask_worker.state.nthreads))
    return dask_worker.state.nthreads, dask_worker.memory_manager.memory_limit or MEMORY_LIMIT
