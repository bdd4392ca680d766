"""The forest's raw scores, as part of an ONNX graph.

ONNX's tree operator returns float32, which would move rows across a threshold. So it only names
each row's leaf, and the leaves' class shares are looked up and averaged in float64.

Its trees know nothing of categories either. As in our own prediction, a level is first replaced by
its rank in each tree, which gives every tree its own copy of each category column.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.forest.nodes import (
    is_split,
    left_child,
    level_values,
    missing_goes_right,
    split_column,
    split_threshold,
)
from ginigrove.forest.trees import Trees, leaf_shares
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks

# One operator holds so many trees, which bounds the memory for a row's ranks and shares.
_GROUP = 16
_MODES = np.array([b"LEAF", b"BRANCH_LEQ"], object)


def add_forest(
    graph: GraphBuilder,
    cells: str,
    kind: type,
    trees: Trees,
    levels: NDArray[np.int64],
    n_classes: int,
) -> str:
    """Add the trees' mean class shares, as rows by classes.

    `cells` have the type `kind`, and `levels` has the number of levels of each column.
    """
    rows = level_rows(graph, cells, levels) if levels.any() else None
    total = None
    for group in blocks(trees.n_trees, _GROUP):
        features = cells
        if rows is not None:
            ranks = np.pad(trees.level_ranks[group].T, ((0, 1), (0, 0)))
            table: NDArray[Any] = level_values(ranks).astype(kind)
            own_ranks = graph.op("Flatten", graph.op("Gather", table, rows))
            features = graph.op("Concat", cells, own_ranks, axis=1)
        members = [trees.tree(index) for index in range(group.start, group.stop)]
        shares = _add_group(graph, features, kind, members, levels, n_classes)
        total = shares if total is None else graph.op("Add", total, shares)
        report_progress("Exporting trees", group.stop, trees.n_trees)
    return graph.op("Div", total, float(trees.n_trees))


def level_rows(graph: GraphBuilder, cells: str, levels: NDArray[np.int64]) -> str:
    """Each category cell's row in a table of ranks. Whatever is no level gets the last row."""
    columns = np.flatnonzero(levels)
    codes = graph.cast(graph.op("Gather", cells, columns, axis=1), np.float64)
    counts = levels[columns].astype(np.float64)
    is_inside = graph.op("And", graph.op("Greater", codes, -1.0), graph.op("Less", codes, counts))
    is_level = graph.op("And", is_inside, graph.op("Equal", codes, graph.op("Floor", codes)))
    rows = graph.op("Add", codes, np.cumsum(counts) - counts)
    return graph.cast(graph.op("Where", is_level, rows, counts.sum()), np.int64)


def _add_group(
    graph: GraphBuilder,
    features: str,
    kind: type,
    members: list[Trees],
    levels: NDArray[np.int64],
    n_classes: int,
) -> str:
    """Add one tree operator for these trees, and return the sum of their class shares."""
    nodes = np.concatenate([tree.nodes for tree in members])
    sizes = [len(tree.nodes) for tree in members]
    tree_numbers = np.repeat(np.arange(len(members)), sizes)
    node_numbers = np.concatenate([np.arange(size) for size in sizes])
    splits = is_split(nodes)
    columns = np.where(splits, split_column(nodes), 0)
    own_copies = len(levels) + (np.cumsum(levels > 0) - 1)[columns] * len(members) + tree_numbers
    cuts = np.where(splits, split_threshold(nodes), 0.0)
    of_leaves = [leaf_shares(tree, n_classes)[~is_split(tree.nodes)] for tree in members]
    shares, share_rows = _distinct_rows(np.concatenate(of_leaves))
    leaves = graph.op(
        "TreeEnsembleRegressor",
        features,
        domain="ai.onnx.ml",
        n_targets=len(members),
        nodes_treeids=tree_numbers,
        nodes_nodeids=node_numbers,
        nodes_modes=_MODES[splits.astype(np.intp)],
        nodes_featureids=np.where(levels[columns] > 0, own_copies, columns),
        nodes_truenodeids=np.where(splits, left_child(nodes), 0),
        nodes_falsenodeids=np.where(splits, left_child(nodes) + 1, 0),
        nodes_missing_value_tracks_true=(splits & ~missing_goes_right(nodes)).astype(int),
        target_treeids=tree_numbers[~splits],
        target_nodeids=node_numbers[~splits],
        target_ids=tree_numbers[~splits],
        **_typed_attributes(kind, cuts, share_rows),
    )
    looked_up = graph.op("Gather", shares, graph.cast(leaves, np.int64))
    return graph.op("ReduceSum", looked_up, [1], keepdims=0)


def _typed_attributes(kind: type, cuts: NDArray[Any], share_rows: NDArray[Any]) -> dict[str, Any]:
    if share_rows.max() > 2**24:
        raise InputError("The trees have too many distinct leaves for ONNX. Train smaller trees.")
    if kind is np.float64:
        return {"nodes_values_as_tensor": cuts, "target_weights_as_tensor": share_rows * 1.0}
    return {"nodes_values": _float32_cuts(cuts), "target_weights": share_rows.astype(np.float32)}


def _float32_cuts(cuts: NDArray[np.float64]) -> NDArray[np.float32]:
    """Round each cut down to float32, so that it divides all float32 values as it did before.

    But the cut between 29.8 and 30.0 falls on 29.9, which a later row may hold. The float32 nearest
    to such a cut stands for that decimal, as it does when a table is read, and must go its way.
    """
    distinct, places = np.unique(cuts, return_inverse=True)
    with np.errstate(over="ignore"):
        nearest = distinct.astype(np.float32)
        decimal = nearest.astype(str).astype(np.float64)
        meant = np.where(np.isclose(decimal, distinct, rtol=1e-12, atol=0), decimal, nearest)
        below = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(meant > distinct, below, nearest)[places]


def _distinct_rows(table: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the distinct rows, and each row's index into them. Bytes sort faster than `axis=0`."""
    records = table.view(f"V{table.strides[0]}").ravel()
    _, first, inverse = np.unique(records, return_index=True, return_inverse=True)
    return table[first], inverse
