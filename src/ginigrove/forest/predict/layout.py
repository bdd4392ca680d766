"""Trees in the form that is quickest to descend, and the integer keys that they compare.

A compact node is one 64-bit word, numbered like the node that it stands for. Its low half is a
link, and its high half a cut:

        split                                          leaf
  link  distance to the left child, missing goes       distance 0, and the column that is always
        right, column; from the highest bits down      lowest, so that a row stays where it is
  cut   the key of its threshold                       its first vote (a class and its share)

Keys turn `nodes.goes_right` into `key > cut`. A missing cell has a lowest and a highest key, and
the link picks one. A number's key is negative, and rises with the number but is coarser. Only where
a key equals the cut are the numbers themselves compared, so the descent is exact. A level's key is
positive: its index in each tree's table of `level_keys`.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.nodes import (
    Nodes,
    entry_span,
    is_split,
    leaf_weight,
    left_child,
    missing_goes_right,
    split_column,
    split_threshold,
)
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel, signed, unsigned
from ginigrove.runtime.jit.pointers import Bools, Buffer, Float64s, Int32s, Int64s
from ginigrove.runtime.threads import blocks, map_in_threads

LOWEST_KEY = -(2**31)
_ABOVE_NUMBERS = -1
_ABOVE_LEVELS = 2**31 - 1
_NODES_PER_TASK = 1 << 18
_LINK_BITS = 31


class CompactTrees(NamedTuple):
    first_node: Int64s
    nodes: Nodes  # They are as in `Trees`, and give the exact thresholds.
    words: Int64s  # The compact nodes.
    distances: Int32s | None  # Each node's, only if the forest is too large to fit them in links.
    columns: Int64s  # The columns that some split reads, ascending.
    column_bits: int
    first_level: Int64s  # For each of `columns`, the key of its level 0, or 0 for numbers.
    # Trees by keys. Each level has two, to send it left or right where the tree lacks it. Key 0 is
    # for numbers, and keys 2 and 3 for a missing cell. None for a forest without categories.
    level_keys: Int32s | None
    # A leaf's votes are consecutive, and the last has its class's bits flipped. Pure leaves share
    # the first few, which keeps those in the cache.
    vote_class: Int32s
    vote_share: Float64s


def compact_trees(trees: Trees, levels: Buffer, n_classes: int, threads: int) -> CompactTrees:
    is_read = np.zeros(len(levels), bool)
    _mark_columns(trees.nodes, is_read)
    columns = np.flatnonzero(is_read)
    column_bits = len(columns).bit_length()
    link_bits = int(np.diff(trees.first_node).max()).bit_length() + 1 + column_bits
    first_level = np.where(levels > 0, 4 + 2 * (np.cumsum(levels) - levels), 0)[columns]
    shared_class, shared_share = _pure_votes(n_classes)
    n_votes = len(shared_class) + len(trees.entry_class)
    compact = CompactTrees(
        trees.first_node,
        trees.nodes,
        np.empty(len(trees.nodes), np.int64),
        None,
        columns,
        column_bits,
        first_level,
        None,
        np.empty(n_votes, np.int32),
        np.empty(n_votes),
    )
    compact.vote_class[: len(shared_class)] = shared_class
    compact.vote_share[: len(shared_class)] = shared_share
    renumbered = np.cumsum(is_read) - 1

    def fill(some: slice) -> None:
        _fill_words(trees, some.start, some.stop, renumbered, n_classes, len(shared_class), compact)

    per_task = max(1, _NODES_PER_TASK * trees.n_trees // len(trees.nodes))
    map_in_threads(fill, list(blocks(trees.n_trees, per_task)), threads)
    if link_bits > _LINK_BITS:
        compact = compact._replace(distances=_distances(trees))
    return compact._replace(level_keys=_level_keys(trees)) if first_level.any() else compact


def _pure_votes(n_classes: int) -> tuple[Buffer, Buffer]:
    if n_classes == 2:  # Every leaf then has two votes, and their loop is predictable.
        return np.array([0, ~1, 0, ~1]), np.array([1.0, 0.0, 0.0, 1.0])
    return ~np.arange(n_classes), np.ones(n_classes)


def _distances(trees: Trees) -> Buffer:
    lefts = left_child(trees.nodes) + np.repeat(trees.first_node[:-1], np.diff(trees.first_node))
    return np.where(is_split(trees.nodes), lefts - np.arange(len(lefts)), 0).astype(np.int32)


def _level_keys(trees: Trees) -> Buffer:
    ranks = np.pad(trees.level_ranks, [(0, 0), (2, 0)])
    keys = np.stack([2 * ranks, np.where(ranks > 0, 2 * ranks, _ABOVE_LEVELS)], axis=2)
    return keys.astype(np.int32, copy=False).ravel()


@inline
def _number_key(number: float) -> int:
    """Return the number's key, which is even. Those that share one end on a round number."""
    word = signed(np.float32(number).view(np.int32))
    magnitude, sign = word & 0x7FFFFFFF, word >> 63
    rounded_up = (magnitude ^ sign) - sign + signed(np.float32(number) < number)
    return (rounded_up + 3 >> 2 << 1) - 2**30


@inline
def _number_cut(threshold: float) -> int:
    """Return a threshold's cut.

    It is odd if the threshold is the last number of its key, which spares comparing the numbers.
    """
    is_round = np.float32(threshold).view(np.int32) & 3 == 0 and np.float32(threshold) == threshold
    return _number_key(threshold) + is_round


@inline
def _level_cut(threshold: float) -> int:
    """The key of a threshold between ranks. It is odd, so it never equals a rank's even key."""
    return 2 * int(min(max(threshold, 0), _ABOVE_LEVELS // 2 - 1)) + 1


@inline
def cell_keys(cell: float, first_level: int) -> tuple[int, int]:
    """The cell's keys: for splits that send missing values left, and for the others."""
    if first_level:
        key = 2 if np.isnan(cell) else first_level + 2 * int(cell)
        return key, key + 1
    key = _number_key(cell)
    return (LOWEST_KEY if np.isnan(cell) else key), (_ABOVE_NUMBERS if np.isnan(cell) else key)


@kernel
def _mark_columns(nodes: Nodes, is_read: Bools) -> None:
    for node in nodes:
        is_read[unsigned(split_column(node) * is_split(node))] |= is_split(node)


@kernel
def _fill_words(
    trees: Trees,
    first: int,
    end: int,
    renumbered: Int64s,
    n_classes: int,
    n_shared: int,
    compact: CompactTrees,
) -> None:
    """Fill the words and the votes of the trees from `first` to `end`."""
    vote, farthest = n_shared + trees.first_entry[first], 2 ** (30 - compact.column_bits) - 1
    for tree in range(first, end):
        root, first_entry = trees.first_node[tree], trees.first_entry[tree]
        for index in range(root, trees.first_node[tree + 1]):
            node = trees.nodes[index]
            link = len(compact.columns)
            entry, stop = entry_span(node)
            if is_split(node):
                column = renumbered[split_column(node)]
                distance = min(root + left_child(node) - index, farthest)
                link = (2 * distance + missing_goes_right(node)) << compact.column_bits | column
                threshold, is_category = split_threshold(node), compact.first_level[column] > 0
                cut = _level_cut(threshold) if is_category else _number_cut(threshold)
            elif stop == entry + 1:
                cut = trees.entry_class[first_entry + entry] * (2 if n_classes == 2 else 1)
            else:
                cut = vote
                for own in range(first_entry + entry, first_entry + stop):
                    compact.vote_class[vote] = trees.entry_class[own]
                    compact.vote_share[vote] = trees.entry_weight[own] / leaf_weight(node)
                    vote += 1
                compact.vote_class[vote - 1] = ~compact.vote_class[vote - 1]
            compact.words[index] = cut << 32 | link
