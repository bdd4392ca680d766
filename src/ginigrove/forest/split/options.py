"""The rare options: entropy, monotonic constraints, several outputs and sparse columns.

A fit with none of them passes `None` for its options. Numba then drops every branch that tests for
them, so they cost the common fit neither time nor compilation.
"""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from ginigrove.forest.split.ranking import SparseRanks, StoredCells
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s

_MAX_LOG_TABLE = 2**21
NO_CELL = -1
# A stored cell in a small node, and the next one of its column.
_CELL = np.dtype([(name, np.int32) for name in ("column", "place", "rank", "next")])
# The rows of one label in a node: where they end, the short counts up to there, and their weight.
_RUN = np.dtype([("end", np.int64), ("counts", np.int64), ("weight", np.float64)])
_Cells: TypeAlias = Annotated[Any, _CELL, 1]
_Runs: TypeAlias = Annotated[Any, _RUN, 1]


class SplitOptions(NamedTuple):
    is_entropy: bool
    logs: Float64s  # The logarithms of the whole numbers, with 0 for 0.
    n_logs: int  # It is 0 where the weights are fractions.

    is_monotonic: bool
    directions: Int32s  # Each column's constraint: -1, 0 or 1.
    lowest_share: Float64s  # This and the next bound each node's share of the second class.
    highest_share: Float64s
    constraint: Float64s  # The direction and the two bounds of the current search.

    # With several outputs a row's label stands for its combination of classes.
    n_outputs: int
    n_classes: int  # The classes of all outputs are numbered one after another.
    label_classes: Int32s  # Labels by outputs.

    is_sparse: bool
    sparse: SparseRanks
    max_listed_rows: int  # A node of up to so many rows has its cells read by row; see `sparse`.
    place_of_row: Int32s  # Each row's index in the current node, if the node is larger than that.
    first_cell: Int32s  # The first of each column's linked `cells`.
    cells: _Cells
    runs: _Runs


def log_table(max_weight: int) -> Buffer:
    return np.log(np.maximum(np.arange(min(max_weight + 1, _MAX_LOG_TABLE)), 1))


def new_split_options(
    n_rows: int,
    logs: Buffer | None,
    directions: Buffer | None,
    label_classes: Buffer | None,
    sparse: SparseRanks | None,
    max_listed_rows: int,
) -> SplitOptions | None:
    """One thread's options with their scratch, or None if none is in use."""
    if logs is None and directions is None and label_classes is None and sparse is None:
        return None
    whole = np.zeros(0, np.int32)
    nothing = StoredCells(np.zeros(0, np.int64), whole, whole)
    stored = sparse or SparseRanks(nothing, nothing, whole)
    n_outputs = 1 if label_classes is None else label_classes.shape[1]
    rows = 0 if sparse is None else n_rows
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
        sparse=stored,
        max_listed_rows=max_listed_rows,
        place_of_row=np.full(rows, NO_CELL, np.int32),
        first_cell=np.full(len(stored.zero_rank), NO_CELL, np.int32),
        cells=np.empty(len(stored.by_row.ranks) + 1, _CELL),
        runs=np.empty(rows, _RUN),
    )


@inline
def count_outputs(options: SplitOptions | None) -> int:
    return 1 if options is None else options.n_outputs


@inline
def allows_packing(options: SplitOptions | None) -> bool:
    """Whether a node of two classes may be searched with packed counts."""
    if options is None:
        return True
    has_fractional_logs = options.is_entropy and not options.n_logs
    return not (options.is_monotonic or has_fractional_logs or options.n_outputs > 1)
