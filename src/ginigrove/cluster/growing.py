"""Trees grown on workers, by the function that grows them on one machine."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ginigrove.cluster.connection import Cluster
from ginigrove.forest.fit.fitter import Grow
from ginigrove.forest.grow.grower import GrownTrees, TrainingSet, grow_forest
from ginigrove.forest.trees import TreeJoiner
from ginigrove.runtime.progress import report_progress

_TASKS_A_THREAD = 5  # fewer leave threads idle at the end; more cost the scheduler's time


class RemoteGrower:
    """Stands in for `grow_forest`. A table is sent once, however many batches grow from it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._shared = cluster, None
        self._table: TrainingSet | None = None

    def __call__(
        self, data: TrainingSet, seeds: Sequence[int], threads: int, **keywords: Any
    ) -> GrownTrees:
        if data is not self._table:
            self._table, self._shared = data, self._cluster.share(data)
        threads, grow = sum(self._cluster.threads.values()), partial(grow_forest, **keywords)
        futures = submit_trees(self._cluster, grow, self._shared, seeds, threads)
        joiner, bags = TreeJoiner(len(futures)), []
        for trees, in_bag in self._cluster.results(futures):
            joiner.add(trees)
            bags.append(in_bag)
            report_progress("Growing trees", sum(map(len, bags)), len(seeds))
        return GrownTrees(joiner.close(), np.concatenate(bags))


def submit_trees(
    cluster: Cluster, grow: Grow, data: Any, seeds: Sequence[int], threads: int
) -> list[Any]:
    """Futures of `grow(data, some seeds)`. Each keeps to one of a worker's `threads`."""
    size = math.ceil(len(seeds) / (_TASKS_A_THREAD * threads))
    shares = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    return cluster.client.map(grow, [data] * len(shares), shares, pure=False)
