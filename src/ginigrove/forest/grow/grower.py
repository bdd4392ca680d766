"""Grows a tree for each seed from a ranked training set, on a pool of threads."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.grow.bagging import Bags, Sampling, balancing_weights, list_bags
from ginigrove.forest.grow.blocks import new_blocks
from ginigrove.forest.grow.depth_first import grow, new_tree_scratch
from ginigrove.forest.grow.levels import LevelOrder
from ginigrove.forest.grow.pruning import choose_splits, clip_shares, expand_outputs, prune
from ginigrove.forest.split.options import log_table, new_split_options
from ginigrove.forest.split.ranking import (
    RankedColumns,
    SparseRanks,
)
from ginigrove.forest.split.settings import ExtraSettings, SearchPaths, Settings
from ginigrove.forest.split.workspace import new_scratch, sorted_labels
from ginigrove.forest.trees import TreeJoiner, Trees, room_for_trees
from ginigrove.runtime.jit.lanes import WIDTH
from ginigrove.runtime.jit.pointers import Buffer
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks

_REPORTING_SECONDS = 0.1
_ROWS_A_BATCH = 1 << 18
_LEAST_BATCHES = 2  # for each of several threads, so that they end at about the same time
# Work is rows, times columns tried at a split, times trees. A thread for less work than this costs
# more to start than it saves.
_WORK_A_THREAD = 50_000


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

    def subset(self, some: slice) -> "GrownTrees":
        return GrownTrees(self.trees.subset(some), self.in_bag[some])


class Grower:
    """Grows batches of trees, reusing its scratch. One thread uses it at a time."""

    def __init__(
        self,
        data: TrainingSet,
        settings: Settings,
        extras: ExtraSettings,
        paths: SearchPaths,
        batch_size: int,
        stop: Buffer,
    ) -> None:
        self._data, self._settings, self._extras = data, settings, extras
        self._paths, self._stop = paths, stop
        n_rows, outputs = len(data.labels), data.label_classes
        self._sample = sorted_labels(data.labels, data.n_labels, data.sampling.weights)
        shape = (data.n_labels, 1) if outputs is None else (outputs.max() + 1, outputs.shape[1])
        top = n_rows + 1 if data.sparse else int(data.ranked.top.max())
        self._scratch = new_scratch(n_rows, top, data.sparse is not None, data.n_labels, *shape)
        self._tree_scratch = new_tree_scratch(n_rows, data.levels)
        self._blocks = new_blocks(data.ranked, n_rows, paths)
        self._bag_rows, self._bag_draws = np.zeros((2, batch_size, n_rows + 2 * WIDTH), np.int32)
        sees_all = data.sampling.bagging is None and settings.max_features >= len(data.levels)
        most_ordered = settings.max_ordered_levels
        self._order = LevelOrder(data.ranked, data.levels, n_rows, most_ordered, sees_all)
        directions = None if extras.directions is None else np.array(extras.directions, np.int32)
        listed = data.sparse.rows_worth_reading(settings.max_features, paths) if data.sparse else 0
        self._options = new_split_options(
            n_rows, self._logs(), directions, outputs, data.sparse, listed
        )

    def grow_trees(self, seeds: Sequence[int], in_bag: NDArray[np.uint8]) -> Trees:
        """The trees of these seeds. Their bags are written to `in_bag`, unless that is empty."""
        data, streams = self._data, np.array(seeds, np.uint64)
        draws = data.sampling.draw(streams)
        if in_bag.size:
            is_drawn = np.zeros((len(seeds), data.sampling.n_rows), bool)
            for own, own_draws in zip(is_drawn, draws > 0, strict=True):
                own[data.sampling.rows] = own_draws
            in_bag[:] = np.packbits(is_drawn, axis=1, bitorder="little")
        bags = Bags(
            self._bag_rows, self._bag_draws, np.empty(len(seeds), np.int64), *self._weigh(draws)
        )
        list_bags(draws, bags)
        del draws
        room = room_for_trees(len(seeds), int(bags.sizes.max(initial=0)))
        code_ranks = self._order.rank(self._sample, bags)
        grow(
            data.ranked, self._order.columns, self._sample, bags, code_ranks, streams,
            self._settings, self._paths, self._options, self._stop, self._scratch,
            self._blocks, self._tree_scratch, room,
        )  # fmt: skip
        trees = room.subset(slice(len(seeds)))
        trees = trees._replace(level_ranks=code_ranks.compress(self._order.is_level, axis=1))
        # A tree that was stopped has unwritten nodes, which nothing may follow.
        return trees if self._stop[0] or not len(seeds) else self._reshape(trees)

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
        if data.sampling.weights is not None or data.balance_each_bag:
            return np.empty(0)
        bagging = data.sampling.bagging
        return log_table(len(data.labels) if bagging is None else bagging.stratum_draws.sum())

    def _weigh(self, draws: Buffer) -> tuple[Buffer, Buffer]:
        """For each bag, the factor that weighs each label, and the total weight."""
        data, factors = self._data, np.ones((len(draws), self._data.n_labels))
        if not data.balance_each_bag:
            weights = data.sampling.weights
            return factors, (draws if weights is None else draws * weights).sum(axis=1) * 1.0
        outputs = data.label_classes
        classes = np.arange(data.n_labels)[:, None] if outputs is None else outputs
        totals = np.pad(draws.cumsum(axis=1, dtype=np.int32), [(0, 0), (1, 0)])
        by_label = np.diff(totals[:, self._sample.class_start])
        for own, drawn in zip(factors, by_label, strict=True):
            for output in classes.T:
                own *= balancing_weights(output, drawn)
        return factors, (factors * by_label).sum(axis=1)


def _batch_size(data: TrainingSet, extras: ExtraSettings, n_trees: int, threads: int) -> int:
    """The trees in a batch: enough that the Python around it, which holds the GIL, is brief."""
    is_reshaped = extras.directions or extras.max_leaves or extras.leaf_cost
    if is_reshaped or data.label_classes is not None:
        return 1
    rows = len(data.labels) + int(data.levels.sum()) * data.n_labels
    n_batches = -(-n_trees // max(_ROWS_A_BATCH // rows, 1))
    a_thread = max(-(-n_batches // threads), _LEAST_BATCHES if threads > 1 else 1)
    return -(-n_trees // (a_thread * threads))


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
    threads = min(
        threads, 1 + len(data.labels) * settings.max_features * len(seeds) // _WORK_A_THREAD
    )
    size, stop = _batch_size(data, extras, len(seeds), threads), np.zeros(1, np.uint8)
    batches = list(blocks(len(seeds), size))
    # Compile here, on no trees: only the main thread can be interrupted.
    first = Grower(data, settings, extras, paths, size, stop)
    first.grow_trees([], in_bag[:0])
    turns, joiner = enumerate(batches), TreeJoiner(len(batches))
    taking, joining = Lock(), Lock()
    early: dict[int, Trees] = {}  # batches that wait for an earlier one

    def take_turn() -> tuple[int, slice] | None:
        with taking:  # without the GIL, threads that share an iterator can get the same item
            return next(turns, None)

    def join_in_order() -> None:
        while joiner.n_parts in early:
            joiner.add(early.pop(joiner.n_parts))

    def grow_batches(thread: int) -> None:
        """Grow batches until none is left. Waking the main thread for each slows small fits."""
        grower = Grower(data, settings, extras, paths, size, stop) if thread else first
        for turn, batch in iter(take_turn, None):
            early[turn] = grower.grow_trees(seeds[batch], in_bag[batch])
            if stop[0]:
                return
            # Copying can stall on fresh memory, and no other thread should wait for that.
            if joining.acquire(blocking=False):
                join_in_order()
                joining.release()

    pool, n_reported = ThreadPoolExecutor(threads), 0
    try:
        running = {pool.submit(grow_batches, n) for n in range(min(threads, len(batches)))}
        while running:
            ended, running = wait(running, _REPORTING_SECONDS, FIRST_EXCEPTION)
            for thread in ended:
                thread.result()
            if not running:
                join_in_order()
            while n_reported < min(joiner.n_parts * size, len(seeds)):
                n_reported += 1
                report_progress("Growing trees", n_reported, len(seeds))
    finally:
        stop[0] = 1
        pool.shutdown()
    return GrownTrees(joiner.close(), in_bag)
