"""A ranked training set, settings and seeds to trees, on a pool of threads."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.grow.bagging import Bag, Sampling, balancing_weights, draw_bag, list_bag
from ginigrove.forest.grow.depth_first import grow, new_tree_buffers
from ginigrove.forest.grow.levels import LevelOrder
from ginigrove.forest.grow.pruning import choose_splits, clip_shares, expand_outputs, prune
from ginigrove.forest.split.options import log_table, new_split_options
from ginigrove.forest.split.ranking import (
    RankedColumns,
    SparseRanks,
)
from ginigrove.forest.split.settings import ExtraSettings, SearchPaths, Settings
from ginigrove.forest.split.workspace import SortedLabels, new_scratch, sorted_labels
from ginigrove.forest.trees import TreeJoiner, Trees, copy_nodes, single_tree
from ginigrove.runtime.jit.pointers import Buffer
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.random import new_stream

_REPORTING_SECONDS = 0.1
# Of rows times columns a split. Below it, threads spend longer on the GIL than they save.
_LEAST_SHARED_WORK = 2_000


@dataclass(frozen=True)
class TrainingSet:
    """Rows of positive weight, sorted by label, and how each tree samples them."""

    ranked: RankedColumns
    sparse: SparseRanks | None
    levels: NDArray[np.int64]
    labels: NDArray[np.int32]
    n_labels: int
    sampling: Sampling
    balance_each_bag: bool = False
    label_classes: NDArray[np.int32] | None = None  # with several outputs; see `SplitOptions`


class GrownTrees(NamedTuple):
    trees: Trees
    in_bag: NDArray[np.uint8]  # trees by the caller's rows in packed bits, lowest first, if kept


class Grower:
    """Grows trees one after another, reusing its scratch. One thread uses it at a time."""

    def __init__(
        self,
        data: TrainingSet,
        settings: Settings,
        extras: ExtraSettings,
        paths: SearchPaths,
        stop: Buffer,
    ) -> None:
        self._data, self._settings, self._extras = data, settings, extras
        self._paths, self._stop = paths, stop
        n_rows, outputs = len(data.labels), data.label_classes
        self._sample = sorted_labels(data.labels, data.n_labels)
        self._bagging, self._weights = data.sampling.bagging, data.sampling.weights
        self._every_row = np.ones(n_rows if self._bagging is None else 0, np.int32)
        shape = (data.n_labels, 1) if outputs is None else (outputs.max() + 1, outputs.shape[1])
        self._scratch = new_scratch(n_rows, data.n_labels, *shape)
        self._buffers = new_tree_buffers(n_rows, len(data.levels))
        sees_all = self._bagging is None and settings.max_features >= len(data.levels)
        most_ordered = settings.max_ordered_levels
        self._order = LevelOrder(data.ranked, data.levels, n_rows, most_ordered, sees_all)
        directions = None if extras.directions is None else np.array(extras.directions, np.int32)
        self._options = new_split_options(n_rows, self._logs(), directions, outputs, data.sparse)

    def grow_tree(self, seed: int, in_bag: NDArray[np.uint8]) -> Trees:
        """The tree of this seed. Its bag is written to `in_bag`, unless that is empty."""
        data, buffers, stream = self._data, self._buffers, new_stream(seed)
        draws = self._every_row if self._bagging is None else draw_bag(self._bagging, stream)
        if len(in_bag):
            is_drawn = np.zeros(data.sampling.n_rows, bool)
            is_drawn[data.sampling.rows] = draws > 0
            in_bag[:] = np.packbits(is_drawn, bitorder="little")
        size = list_bag(draws, Bag(buffers.rows, buffers.draws))
        bag = Bag(buffers.rows[:size], buffers.draws[:size])
        sample = self._weigh_rows(draws)
        weight = float((draws * sample.weights if sample.is_weighted else bag.draws).sum())
        level_ranks = self._order.rank(sample, bag)
        n_nodes, n_entries = grow(
            data.ranked, self._order.columns, sample, size, weight, self._settings, self._paths,
            self._options, stream, self._stop, self._scratch, buffers,
        )  # fmt: skip
        tree = single_tree(
            copy_nodes(buffers.nodes[:n_nodes]),
            buffers.entry_class[:n_entries].copy(),
            buffers.entry_weight[:n_entries].copy(),
            buffers.entry_rows[:n_entries].copy(),
            level_ranks,
        )
        # A tree that was stopped has unwritten nodes, which nothing may follow.
        return tree if self._stop[0] else self._reshape(tree)

    def _reshape(self, tree: Trees) -> Trees:
        extras, options = self._extras, self._options
        if self._data.label_classes is not None:
            tree = expand_outputs(tree, self._data.label_classes)
        remains: Any = slice(len(tree.nodes))
        if extras.max_leaves or extras.leaf_cost:
            tree, remains = prune(tree, choose_splits(tree, extras))
        if options is not None and options.is_monotonic:
            tree = clip_shares(tree, options.lowest_share[remains], options.highest_share[remains])
        return tree

    def _logs(self) -> Buffer | None:
        data = self._data
        if not self._extras.is_entropy:
            return None
        if self._weights is not None or data.balance_each_bag:
            return np.empty(0)
        return log_table(
            len(data.labels) if self._bagging is None else self._bagging.stratum_draws.sum()
        )

    def _weigh_rows(self, draws: Buffer) -> SortedLabels:
        data, weights = self._data, self._weights
        if data.balance_each_bag:
            outputs = data.label_classes
            classes = np.arange(data.n_labels)[:, None] if outputs is None else outputs
            drawn = np.bincount(data.labels, draws, data.n_labels)
            factors = [balancing_weights(own, drawn) for own in classes.T]
            weights = np.prod(factors, axis=0)[data.labels]
        if weights is None:
            return self._sample
        return self._sample._replace(weights=weights, is_weighted=True)


def grow_forest(
    data: TrainingSet,
    seeds: Sequence[int],
    settings: Settings,
    threads: int = 1,
    extras: ExtraSettings = ExtraSettings(),  # noqa: B008 (immutable)
    keep_bags: bool = False,
    paths: SearchPaths = SearchPaths(),  # noqa: B008 (immutable)
) -> GrownTrees:
    """One tree for each seed, the same on any number of threads. Ctrl-C stops it within a node."""
    in_bag = np.zeros((len(seeds), -(-data.sampling.n_rows // 8) * keep_bags), np.uint8)
    threads = threads if len(data.labels) * settings.max_features >= _LEAST_SHARED_WORK else 1
    stop = np.ones(1, np.uint8)
    # Compile here, on a tree that stops at once: only the main thread can be interrupted.
    first = Grower(data, settings, extras, paths, stop)
    first.grow_tree(seeds[0], in_bag[0])
    stop[0] = 0
    turns, joiner, joining = enumerate(seeds), TreeJoiner(len(seeds)), Lock()
    early: dict[int, Trees] = {}  # trees that wait for an earlier one

    def join_in_order() -> None:
        while joiner.n_parts in early:
            joiner.add(early.pop(joiner.n_parts))

    def grow_trees(thread: int) -> None:
        """Threads help themselves, since waking the main one for each tree slows small fits."""
        grower = Grower(data, settings, extras, paths, stop) if thread else first
        for turn, seed in turns:
            early[turn] = grower.grow_tree(seed, in_bag[turn])
            if stop[0]:
                return
            # Copying can stall on fresh memory, and no other thread should wait for that.
            if joining.acquire(blocking=False):
                join_in_order()
                joining.release()

    pool, n_reported = ThreadPoolExecutor(threads), 0
    try:
        running = {pool.submit(grow_trees, thread) for thread in range(min(threads, len(seeds)))}
        while running:
            ended, running = wait(running, _REPORTING_SECONDS, FIRST_EXCEPTION)
            for thread in ended:
                thread.result()
            if not running:
                join_in_order()
            while n_reported < joiner.n_parts:
                n_reported += 1
                report_progress("Growing trees", n_reported, len(seeds))
    finally:
        stop[0] = 1
        pool.shutdown()
    return GrownTrees(joiner.close(), in_bag)
