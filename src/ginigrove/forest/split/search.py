"""The exact best split of a node, by a bounded histogram search.

Sorting a node to score every cut is what makes an exact forest slow. Instead:

- Rows are dropped into buckets of neighbouring ranks, and the cut after each bucket is scored.
  Where a bucket is one rank, that is every cut.
- `gini` bounds the gain of every cut inside a bucket. Only buckets whose bound reaches the best
  gain so far are opened, and only their rows are sorted.
- A small node is searched by comparing each row with each candidate.

Every search offers its cuts to `best_cut`, which keeps the best of the node.

The searches know nothing of categories, whose levels each tree has put in order beforehand, and
little of missing values, which are tried as the highest key and then as the lowest.

Ties go to the column drawn first, then to missing on the right, then to the lowest cut.
"""

from typing import NamedTuple

from ginigrove.forest.split.best_cut import best_cut, forget_cuts
from ginigrove.forest.split.comparing import count_candidates, search_by_comparing
from ginigrove.forest.split.keys import (
    MISSING,
    choose_buckets,
    gather_keys,
    gather_lanes,
    replace_key,
)
from ginigrove.forest.split.many_classes import search_many_classes
from ginigrove.forest.split.monotonic import enter_column
from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.ranking import CopiedColumns, RankedColumns
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.sparse import gather_items, spread_column
from ginigrove.forest.split.two_classes import search_by_buckets, search_by_counting
from ginigrove.forest.split.workspace import ColumnRanks, Node, Scratch, padded
from ginigrove.runtime.jit.compile import inline, signed
from ginigrove.runtime.jit.lanes import WIDTH, store
from ginigrove.runtime.jit.pointers import Buffer, advance
from ginigrove.runtime.random import uniform


class ColumnDraw(NamedTuple):
    columns: Buffer  # All column numbers, with those known to be constant in the node first.
    size: int
    max_features: int
    stream: Buffer


class SplitInfo(NamedTuple):
    gain: float
    column: int
    key: int  # Rows with a rank up to this go left.
    missing_right: bool
    n_constant: int  # The number of columns known to be constant here, and so in the children.


@inline
def column_at(number: int, ranked: RankedColumns, copied: CopiedColumns) -> ColumnRanks:
    width_log, top = ranked.width_log[number], ranked.top[number]
    if copied.start[number] >= 0:
        ranks = advance(copied.ranks, copied.start[number])
        return ColumnRanks(ranks, max(width_log, copied.stride_log), width_log, top)
    return ColumnRanks(advance(ranked.ranks, ranked.start[number]), width_log, width_log, top)


@inline
def find_split(
    node: Node,
    n_constant: int,
    draw: ColumnDraw,
    ranked: RankedColumns,
    copied: CopiedColumns,
    paths: SearchPaths,
    scratch: Scratch,
) -> SplitInfo:
    """Draw columns without replacement and keep the best cut.

    As in scikit-learn, constant columns use up `max_features`, and drawing goes on past it only
    until one column varies.
    """
    forget_cuts(scratch)
    n_constant = signed(n_constant)  # on Python 3.14, Numba would keep the type of a literal 0
    undrawn_constant, undrawn_end, n_drawn = n_constant, draw.size, 0
    while n_constant < undrawn_end and (n_drawn < draw.max_features or undrawn_end == draw.size):
        n_drawn += 1
        pick = int(uniform(draw.stream) * (undrawn_constant + undrawn_end - n_constant))
        if pick < undrawn_constant:
            undrawn_constant -= 1
            continue
        index = n_constant + pick - undrawn_constant
        number, turn = draw.columns[index], 2 * (draw.size - undrawn_end)
        enter_column(number, node.options)
        column = column_at(number, ranked, copied)
        if _search_column(number, column, node, turn, paths, scratch, node.options):
            undrawn_end -= 1
            new_index = undrawn_end
        else:
            new_index = n_constant
            n_constant += 1
        draw.columns[index], draw.columns[new_index] = draw.columns[new_index], number
    cut = best_cut(scratch)
    number = draw.columns[draw.size - 1 - (cut.turn >> 1)]
    return SplitInfo(cut.gain, number, cut.key, cut.turn & 1 == 0, n_constant)


@inline
def _search_column(
    number: int,
    column: ColumnRanks,
    node: Node,
    turn: int,
    paths: SearchPaths,
    scratch: Scratch,
    options: SplitOptions | None,
) -> bool:
    """Offer the column's cuts, and return whether it varies in the node."""
    if options is not None and options.is_sparse and options.sparse.zero_rank[number]:
        node, low, high = gather_items(number, node, scratch, options)
        scratch = Scratch(scratch.sparse_items, *scratch[1:])
    elif node.counts and column.width_log == 0 and node.size >= paths.min_count_rows + column.top:
        return search_by_counting(column, node, turn, scratch)
    else:
        low, high = gather_keys(column, node, scratch.keys)
    if low == high:
        return False
    has_missing = low == MISSING
    if has_missing:
        high += 1
        low = replace_key(scratch.keys, node.size, MISSING, high)
    for missing_left in range(1 + has_missing):
        if missing_left:
            low = replace_key(scratch.keys, node.size, high, low - 1)
            high -= 1
        _search_keys(signed(low), high, node, turn + missing_left, paths, scratch)
    return True


@inline
def _search_keys(
    low: int, high: int, node: Node, turn: int, paths: SearchPaths, scratch: Scratch
) -> None:
    blocks = padded(count_candidates(high - low, node)) // WIDTH
    if not node.counts:
        blocks = paths.weighted_blocks * blocks if node.is_weighted else blocks - paths.free_blocks
    if node.has_short_counts and blocks * node.items <= paths.max_compare_work:
        search_by_comparing(low, high - low, node, turn, scratch)
    elif node.counts:
        search_by_buckets(choose_buckets(low, high, node, paths), node, turn, paths, scratch)
    else:
        search_many_classes(choose_buckets(low, high, node, paths), node, turn, paths, scratch)


@inline
def read_keys(
    number: int, column: ColumnRanks, node: Node, scratch: Scratch, options: SplitOptions | None
) -> None:
    """Fill `scratch.keys` with the column's rank in each row of the node."""
    if options is not None and options.is_sparse and options.sparse.zero_rank[number]:
        spread_column(number, node, scratch, options)
    else:
        for start in range(0, node.size, WIDTH):
            store(scratch.keys, start, gather_lanes(column, node.places, start))
