"""Trees in the form that is quickest to descend, and cells in the form that they read.

A step is half the size of a node, and numbered alike. Its low half is a link, its high half a cut:

        split                                          leaf
  link  distance to the left child, missing goes       distance 0, and the column that is always
        right, column; from the highest bits down      lowest, so that a row stays where it is
  cut   the key of its threshold                       its first vote

A number's key is negative, and rises with the number but is coarser. Only where a cell and a
threshold share a key are the numbers themselves compared, so the descent is exact. A level's key is
positive: its place in each tree's table of `level_keys`.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel, signed, unsigned
from ginigrove.runtime.jit.pointers import Buffer
from ginigrove.runtime.threads import blocks, map_in_threads

LOWEST_KEY = -(2**31)
_ABOVE_NUMBERS = -1
_ABOVE_LEVELS = 2**31 - 1
_NODES_PER_TASK = 1 << 18
_LINK_BITS = 31


class Routes(NamedTuple):
    first_node: Buffer
    thresholds: Buffer  # the nodes as float64, two to a node, of which the first is its threshold
    steps: Buffer  # int64
    distances: Buffer | None  # by node, only for a forest too wide and deep to fit them in links
    columns: Buffer  # those that some split reads, ascending
    column_bits: int
    first_level: Buffer  # by item of `columns`: the key of its level 0, or 0 for numbers
    # Trees by keys. Each level has two, to send it left or right where the tree lacks it. Key 0 is
    # for numbers, and keys 2 and 3 for a missing cell. None for a forest without categories.
    level_keys: Buffer | None
    # A leaf's votes are consecutive, and the last has its class's bits flipped. Pure leaves share
    # the first few, which keeps those in the cache.
    vote_class: Buffer
    vote_share: Buffer


def lay_routes(trees: Trees, levels: Buffer, n_classes: int, threads: int = 1) -> Routes:
    is_read = np.zeros(len(levels), bool)
    _mark_columns(trees.nodes, is_read)
    columns = np.flatnonzero(is_read)
    column_bits = len(columns).bit_length()
    link_bits = int(np.diff(trees.first_node).max()).bit_length() + 1 + column_bits
    first_level = np.where(levels > 0, 4 + 2 * (np.cumsum(levels) - levels), 0)[columns]
    shared_class, shared_share = _pure_votes(n_classes)
    n_votes = len(shared_class) + len(trees.entry_class)
    routes = Routes(
        trees.first_node,
        trees.nodes.view(np.float64),
        np.empty(len(trees.nodes), np.int64),
        None,
        columns,
        column_bits,
        first_level,
        None,
        np.empty(n_votes, np.int32),
        np.empty(n_votes),
    )
    routes.vote_class[: len(shared_class)] = shared_class
    routes.vote_share[: len(shared_class)] = shared_share
    places = np.cumsum(is_read) - 1

    def lay(some: slice) -> None:
        _lay_steps(trees, some.start, some.stop, places, n_classes, len(shared_class), routes)

    per_task = max(1, _NODES_PER_TASK * trees.n_trees // len(trees.nodes))
    map_in_threads(lay, list(blocks(trees.n_trees, per_task)), threads)
    if link_bits > _LINK_BITS:
        routes = routes._replace(distances=_distances(trees))
    return routes._replace(level_keys=_level_keys(trees)) if first_level.any() else routes


def _pure_votes(n_classes: int) -> tuple[Buffer, Buffer]:
    if n_classes == 2:  # every leaf then has two votes, and their loop is predictable
        return np.array([0, ~1, 0, ~1]), np.array([1.0, 0.0, 0.0, 1.0])
    return ~np.arange(n_classes), np.ones(n_classes)


def _distances(trees: Trees) -> Buffer:
    children = trees.nodes["child"] + np.repeat(trees.first_node[:-1], np.diff(trees.first_node))
    distances = children - np.arange(len(children))
    return np.where(trees.nodes["child"] > 0, distances, 0).astype(np.int32)


def _level_keys(trees: Trees) -> Buffer:
    ranks = np.pad(trees.level_ranks, [(0, 0), (2, 0)])
    keys = np.stack([2 * ranks, np.where(ranks > 0, 2 * ranks, _ABOVE_LEVELS)], axis=2)
    return keys.astype(np.int32, copy=False).ravel()


@inline
def _number_key(number: float) -> int:
    word = signed(np.float32(number).view(np.int32))
    magnitude, sign = (word & 0x7FFFFFFF) >> 1, word >> 63
    return (magnitude ^ sign) - sign - 2**30


@inline
def _level_cut(threshold: float) -> int:
    """Odd, and so never equal to the even key of a rank."""
    return 2 * int(min(max(threshold, 0), _ABOVE_LEVELS // 2 - 1)) + 1


@inline
def cell_keys(cell: float, first_level: int) -> tuple[int, int]:
    """Its key for a split that sends missing values left, and for one that sends them right."""
    if first_level:
        key = 2 if np.isnan(cell) else first_level + 2 * int(cell)
        return key, key + 1
    key = _number_key(cell)
    return (LOWEST_KEY if np.isnan(cell) else key), (_ABOVE_NUMBERS if np.isnan(cell) else key)


@kernel
def _mark_columns(nodes: Buffer, is_read: Buffer) -> None:
    for place in range(len(nodes)):
        is_split = nodes[place].child > 0
        is_read[unsigned((nodes[place].slot >> 1) * is_split)] |= is_split


@kernel
def _lay_steps(
    trees: Trees, first: int, end: int, places: Buffer, n_classes: int, n_shared: int,
    routes: Routes,
) -> None:  # fmt: skip
    vote, farthest = n_shared + trees.first_entry[first], 2 ** (30 - routes.column_bits) - 1
    for tree in range(first, end):
        root, first_entry = trees.first_node[tree], trees.first_entry[tree]
        for place in range(root, trees.first_node[tree + 1]):
            node = trees.nodes[place]
            link, entry = len(routes.columns), first_entry + node.slot
            if node.child > 0:
                column, distance = places[node.slot >> 1], min(root + node.child - place, farthest)
                link = (2 * distance + (node.slot & 1)) << routes.column_bits | column
                is_category = routes.first_level[column] > 0
                cut = _level_cut(node.value) if is_category else _number_key(node.value)
            elif node.child == -1:
                cut = trees.entry_class[entry] * (2 if n_classes == 2 else 1)
            else:
                cut = vote
                for own in range(entry, entry - node.child):
                    routes.vote_class[vote] = trees.entry_class[own]
                    routes.vote_share[vote] = trees.entry_weight[own] / node.value
                    vote += 1
                routes.vote_class[vote - 1] = ~routes.vote_class[vote - 1]
            routes.steps[place] = cut << 32 | link
