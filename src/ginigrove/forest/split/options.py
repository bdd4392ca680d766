"""The rare options: entropy, monotonic constraints, several outputs and sparse columns.

A fit with none of them passes `None` for its options. Numba then drops every branch that tests for
them, so they cost the common fit neither time nor compilation.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.split.ranking import SparseRanks
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import WIDTH
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, UInt8s

_MAX_LOG_TABLE = 2**21


class SplitOptions(NamedTuple):
    is_entropy: bool
    logs: Float64s  # of the whole numbers, with 0 for 0
    n_logs: int  # 0 where weights are fractions

    is_monotonic: bool
    directions: Int32s  # by column: -1, 0 or 1
    lowest_share: Float64s  # by node: the bounds on its share of the second class
    highest_share: Float64s
    constraint: Float64s  # the direction and the two bounds of the current search

    # With several outputs a row's label stands for its combination of classes.
    n_outputs: int
    n_classes: int  # of all outputs, numbered one after another
    label_classes: Int32s  # labels by outputs

    is_sparse: bool
    sparse: SparseRanks
    place_of_row: Int32s  # its index in the current node
    run_end: Int32s  # by run of one label in the node
    run_weight: Float64s
    # The node as one sparse column sees it; see `sparse`.
    item_places: Int32s
    item_ranks: Int32s
    item_classes: Int32s
    item_weights: Float64s
    item_rows: Int32s
    dense_ranks: UInt8s


def log_table(max_weight: int) -> Buffer:
    return np.log(np.maximum(np.arange(min(max_weight + 1, _MAX_LOG_TABLE)), 1))


def new_split_options(
    n_rows: int,
    logs: Buffer | None,
    directions: Buffer | None,
    label_classes: Buffer | None,
    sparse: SparseRanks | None,
) -> SplitOptions | None:
    """One thread's options with their scratch, or None if none is in use."""
    if logs is None and directions is None and label_classes is None and sparse is None:
        return None
    whole, places = np.zeros(0, np.int32), np.zeros(0, np.int64)
    n_outputs = 1 if label_classes is None else label_classes.shape[1]
    rows = 0 if sparse is None else n_rows + 2 * WIDTH
    bounded_nodes = 0 if directions is None else 2 * n_rows
    return SplitOptions(
        is_entropy=logs is not None,
        logs=np.zeros(0) if logs is None else logs,
        n_logs=0 if logs is None else len(logs),
        is_monotonic=directions is not None,
        directions=whole if directions is None else directions,
        lowest_share=np.zeros(bounded_nodes),
        highest_share=np.ones(bounded_nodes),
        constraint=np.zeros(3),
        n_outputs=n_outputs,
        n_classes=0 if label_classes is None else int(label_classes.max()) + 1,
        label_classes=whole if label_classes is None else label_classes.ravel(),
        is_sparse=sparse is not None,
        sparse=sparse or SparseRanks(places, whole, whole, whole),
        place_of_row=np.zeros(rows, np.int32),
        run_end=np.zeros(rows, np.int32),
        run_weight=np.zeros(rows),
        item_places=np.zeros(rows, np.int32),
        item_ranks=np.zeros(rows, np.int32),
        item_classes=np.zeros(rows * n_outputs, np.int32),
        item_weights=np.zeros(rows),
        item_rows=np.zeros(rows, np.int32),
        dense_ranks=np.zeros(4 * rows, np.uint8),
    )


@inline
def count_outputs(options: SplitOptions | None) -> int:
    return 1 if options is None else options.n_outputs


@inline
def is_sparse(options: SplitOptions | None) -> bool:
    return False if options is None else options.is_sparse


@inline
def allows_packing(options: SplitOptions | None) -> bool:
    """Whether a node of two classes may be searched with packed counts."""
    if options is None:
        return True
    return not (options.is_monotonic or options.is_sparse or options.n_outputs > 1)
