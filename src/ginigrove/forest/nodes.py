"""The packed node, and the rule for which way a row goes. No other module names a node's fields.

A node takes sixteen bytes and lies beside its sibling, so a step down a tree reads one cache line.

           split                                       leaf
    value  the threshold                               its total weight
    child  the left child; the right one follows it    minus the number of its entries
    slot   2 * column, plus 1 if missing goes right    its first entry

A leaf has one entry for each class in it. Nodes and entries are numbered within their own tree, and
a child comes after its parent. A function of `node` takes one node, in Python or in a kernel, or an
array of nodes. What it reads from a node of the other kind has no meaning.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np

from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.pointers import Buffer

NODE = np.dtype([("value", np.float64), ("child", np.int32), ("slot", np.int32)], align=True)
Nodes: TypeAlias = Annotated[Any, NODE, 1]

# The threshold of a split that sends every value left and only missing ones right.
ALL_VALUES = float(np.finfo(np.float64).max)


@inline
def goes_right(node: Any, value: Any) -> Any:
    """True for a value above the split's threshold, and for NaN if the split sends that right.

    `value` is a number, an array or lanes. For a category it comes from `level_values`.
    """
    is_missing = (value == value) == 0  # Lanes have no `isnan`.
    return (value > node["value"]) | ((is_missing & (node["slot"] & 1)) == 1)


def level_values(level_ranks: Buffer) -> Buffer:
    """What splits compare for each level: its rank in the tree, or NaN if the bag lacked it."""
    return np.where(level_ranks > 0, level_ranks, np.nan)


@inline
def is_split(node: Any) -> Any:
    return node["child"] > 0


@inline
def split_column(node: Any) -> Any:
    return node["slot"] >> 1


@inline
def split_threshold(node: Any) -> Any:
    return node["value"]


@inline
def missing_goes_right(node: Any) -> Any:
    return node["slot"] & 1 == 1


@inline
def left_child(node: Any) -> Any:
    return node["child"]


@inline
def leaf_weight(node: Any) -> Any:
    return node["value"]


@inline
def entry_span(node: Any) -> tuple[Any, Any]:
    """A leaf's first entry, and the one after its last."""
    return node["slot"], node["slot"] - node["child"]


def leaf_entries(nodes: Buffer) -> tuple[Buffer, Buffer]:
    """The leaf and the number of every entry, in the order of the leaves."""
    counts = np.maximum(-nodes["child"], 0)
    leaves = np.repeat(np.arange(len(nodes)), counts)
    return leaves, np.arange(len(leaves)) + (nodes["slot"] - (np.cumsum(counts) - counts))[leaves]


@inline
def set_split(node: Any, column: Any, threshold: Any, missing_right: Any, left: Any) -> None:
    node["value"], node["child"], node["slot"] = threshold, left, 2 * column + missing_right


@inline
def set_threshold(node: Any, threshold: Any) -> None:
    node["value"] = threshold


@inline
def set_leaf(node: Any, weight: Any, first_entry: Any, n_entries: Any) -> None:
    node["value"], node["child"], node["slot"] = weight, -n_entries, first_entry


def new_splits(columns: Buffer, thresholds: Buffer, missing_right: Buffer, lefts: Buffer) -> Buffer:
    nodes = np.empty(len(columns), NODE)
    set_split(nodes, columns, thresholds, missing_right, lefts)
    return nodes


def new_leaves(weights: Buffer, n_entries: Buffer) -> Buffer:
    """Make all the leaves of a tree whose entries lie in the order of these leaves."""
    nodes = np.empty(len(weights), NODE)
    set_leaf(nodes, weights, np.cumsum(n_entries) - n_entries, n_entries)
    return nodes
