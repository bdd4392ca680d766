"""How much of a table, and of a forest, the machines can hold."""

from ginigrove.cluster.connection import Cluster
from ginigrove.runtime.errors import InputError

# Dask pauses a worker at 80% of its memory, and kills it at 95%.
_USABLE_SHARE = 0.75
_LIBRARY_BYTES = 500e6  # with a batch of rows being read
_LEAST_ROOM = 50e6
_CELL_BYTES, _THREAD_ROW_BYTES = 28, 150  # cells twice and their ranks; each thread's scratch
_LOCAL_CELL_BYTES, _LOCAL_ROW_BYTES = 50, 3_000  # text and typed cells; a few hundred deep trees
_NODE_BYTES = 40


def rows_on_a_worker(cluster: Cluster, columns: int) -> int:
    row_bytes = _CELL_BYTES * columns + _THREAD_ROW_BYTES * max(cluster.threads.values())
    return int(_room(cluster) / row_bytes)


def rows_on_this_machine(columns: int) -> int:
    """For which this machine can type the table and hold its whole forest."""
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT / 2 / (_LOCAL_CELL_BYTES * columns + _LOCAL_ROW_BYTES))


def most_nodes(cluster: Cluster) -> int:
    """Of a forest that every worker holds, and that this machine holds a few times in sending."""
    from distributed.system import MEMORY_LIMIT

    return int(min(_room(cluster) / 3, MEMORY_LIMIT / 16) / _NODE_BYTES)


def _room(cluster: Cluster) -> float:
    room = _USABLE_SHARE * cluster.memory - _LIBRARY_BYTES
    if room < _LEAST_ROOM:
        least = (_LIBRARY_BYTES + _LEAST_ROOM) / _USABLE_SHARE
        raise InputError(
            f"A worker has {cluster.memory / 1e6:,.0f} MB, and training needs {least / 1e6:,.0f} "
            "MB or more on each. Start fewer workers, with more memory."
        )
    return room
