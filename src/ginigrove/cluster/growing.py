"""Trees grown on workers, by the function that grows them on one machine."""

import math
from collections.abc import Sequence
from typing import Any

from ginigrove.cluster.connection import Cluster
from ginigrove.forest.grow.grower import TrainingSet, grow_forest
from ginigrove.forest.split.settings import Settings
from ginigrove.forest.trees import TreeJoiner, Trees
from ginigrove.runtime.progress import report_progress

_TASKS_A_THREAD = 5  # fewer leave threads idle at the end; more cost the scheduler's time


class RemoteGrower:
    """Stands in for `grow_forest`. A table is sent once, however many batches grow from it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._shared = cluster, None
        self._table: TrainingSet | None = None

    def __call__(
        self, data: TrainingSet, settings: Settings, seeds: Sequence[int], _threads: int
    ) -> Trees:
        if data is not self._table:
            self._table, self._shared = data, self._cluster.share(data)
        threads = sum(self._cluster.threads.values())
        futures = submit_trees(self._cluster, self._shared, settings, seeds, threads)
        joiner, done = TreeJoiner(len(futures)), 0
        for trees in self._cluster.results(futures):
            joiner.add(trees)
            done += trees.n_trees
            report_progress("Growing trees", done, len(seeds))
        return joiner.close()


def submit_trees(
    cluster: Cluster, data: Any, settings: Settings, seeds: Sequence[int], threads: int
) -> list[Any]:
    """Each task keeps to one thread, so a worker runs as many as Dask gave it threads for."""
    size = math.ceil(len(seeds) / (_TASKS_A_THREAD * threads))
    shares = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    return cluster.client.map(_grow, shares, data=data, settings=settings._asdict(), pure=False)


def _grow(seeds: Sequence[int], data: TrainingSet, settings: dict[str, Any]) -> Trees:
    return grow_forest(data, Settings(**settings), seeds, threads=1)
