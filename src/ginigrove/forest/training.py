"""From a matrix and its labels to trees.

The unit of work is `Grower.grow_tree`: (training set, settings, seed) to one tree.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.bagging import Bag, Bagging, draw_bag, list_bag
from ginigrove.forest.growing import grow, new_sapling
from ginigrove.forest.levels import new_ordered_columns, order_levels
from ginigrove.forest.ranking import RankedColumns
from ginigrove.forest.settings import SearchPaths, Settings
from ginigrove.forest.trees import Trees, copy_nodes, join_trees, single_tree
from ginigrove.forest.workspace import Sample, new_scratch
from ginigrove.runtime.pointers import Buffer
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.random import new_stream


@dataclass(frozen=True)
class TrainingSet:
    """Rows of positive weight, sorted by class, and how each tree samples them."""

    ranked: RankedColumns
    levels: NDArray[np.int64]
    labels: NDArray[np.int32]
    n_classes: int
    bagging: Bagging | None = None  # None gives every tree every row
    weights: NDArray[np.float64] | None = None
    balance_each_bag: bool = False


class Grower:
    """Grows trees one after another, reusing its scratch. It belongs to one thread."""

    def __init__(
        self, data: TrainingSet, settings: Settings, paths: SearchPaths, stop: Buffer
    ) -> None:
        self._data, self._settings, self._paths, self._stop = data, settings, paths, stop
        n_rows = len(data.labels)
        self._class_start = np.searchsorted(data.labels, np.arange(data.n_classes + 1))
        self._every_row = np.ones(n_rows if data.bagging is None else 0, np.int32)
        self._scratch = new_scratch(n_rows, data.n_classes)
        self._sapling = new_sapling(n_rows, len(data.levels))
        self._ordered = new_ordered_columns(data.ranked, data.levels, n_rows)

    def grow_tree(self, seed: int) -> Trees:
        data, sapling, stream = self._data, self._sapling, new_stream(seed)
        draws = self._every_row if data.bagging is None else draw_bag(data.bagging, stream)
        size = list_bag(draws, Bag(sapling.rows, sapling.draws))
        bag = Bag(sapling.rows[:size], sapling.draws[:size])
        sample = self._weigh_rows(draws)
        weight = float((draws * sample.weights if sample.is_weighted else bag.draws).sum())
        level_ranks = order_levels(data.ranked, sample, bag, self._ordered)
        n_nodes, n_entries = grow(
            data.ranked, self._ordered, sample, size, weight, self._settings, self._paths,
            stream, self._stop, self._scratch, sapling,
        )  # fmt: skip
        return single_tree(
            copy_nodes([sapling.nodes[:n_nodes]]),
            sapling.entry_class[:n_entries].copy(),
            sapling.entry_weight[:n_entries].copy(),
            sapling.entry_rows[:n_entries].copy(),
            level_ranks,
        )

    def _weigh_rows(self, draws: Buffer) -> Sample:
        data, weights = self._data, self._data.weights
        if data.balance_each_bag:
            drawn = np.bincount(data.labels, draws)
            weights = (drawn.sum() / np.count_nonzero(drawn) / np.maximum(drawn, 1))[data.labels]
        if weights is None:
            return Sample(data.labels, self._class_start, np.empty(0), False)
        return Sample(data.labels, self._class_start, weights, True)


def grow_forest(
    data: TrainingSet,
    settings: Settings,
    seeds: Sequence[int],
    threads: int = 1,
    paths: SearchPaths = SearchPaths(),  # noqa: B008 (immutable)
) -> Trees:
    """One tree per seed. Ctrl-C stops it within a node."""
    stop = np.ones(1, np.uint8)
    # Compile here, on a tree that stops at once: only the main thread can be interrupted.
    if not grow.signatures:  # type: ignore[attr-defined]
        Grower(data, settings, paths, stop).grow_tree(seeds[0])
    stop[0] = 0
    local = threading.local()

    def grow_tree(seed: int) -> Trees:
        if not hasattr(local, "grower"):
            local.grower = Grower(data, settings, paths, stop)
        return local.grower.grow_tree(seed)

    trees = []
    pool = ThreadPoolExecutor(threads)
    try:
        for tree in pool.map(grow_tree, seeds):
            trees.append(tree)
            report_progress("Growing trees", len(trees), len(seeds))
    finally:
        stop[0] = 1
        pool.shutdown(cancel_futures=True)
    return join_trees(trees)
