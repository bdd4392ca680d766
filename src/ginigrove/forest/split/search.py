"""The exact best split of a node, by a bounded histogram search.

Sorting a node to score every cut is what makes an exact forest slow. Instead:

- Rows are dropped into buckets of neighbouring ranks, and the cut after each bucket is scored.
  Where a bucket is one rank, that is every cut.
- `gini` bounds the gain of every cut inside a bucket. Only buckets whose bound reaches `floor`, the
  best gain so far, are opened, and only their rows are sorted.
- A small node of two classes is searched by comparing each row with each candidate.

The searches know nothing of categories, whose levels each tree has put in order beforehand, and
little of missing values, which are tried as the highest key and then as the lowest.

Ties go to the column drawn first, then to missing on the right, then to the lowest cut.
"""

from typing import NamedTuple

from ginigrove.forest.split.keys import MISSING, Buckets, choose_buckets, gather_keys, replace_key
from ginigrove.forest.split.many_classes import search_many_classes
from ginigrove.forest.split.monotonic import enter_column
from ginigrove.forest.split.options import SplitOptions, is_sparse
from ginigrove.forest.split.packed_counts import SHORT_FIELD
from ginigrove.forest.split.ranking import OrderedColumns, RankedColumns
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.sparse import gather_items, spread_column
from ginigrove.forest.split.two_classes import (
    count_candidates,
    search_by_buckets,
    search_by_comparing,
    search_by_counting,
)
from ginigrove.forest.split.workspace import (
    CONSTANT,
    NO_GAIN,
    NOT_PACKED,
    ColumnRanks,
    Cut,
    Items,
    Node,
    Scratch,
    padded,
    with_totals,
)
from ginigrove.runtime.jit.compile import inline, signed
from ginigrove.runtime.jit.lanes import WIDTH, bit_length
from ginigrove.runtime.jit.pointers import Buffer, advance
from ginigrove.runtime.random import uniform


class ColumnDraw(NamedTuple):
    columns: Buffer  # all column numbers, those known to be constant in the node first
    size: int
    max_features: int
    stream: Buffer


class SplitInfo(NamedTuple):
    cut: Cut
    column: int
    missing_right: bool
    n_constant: int  # columns now known to be constant, here and so in the children


@inline
def column_at(
    number: int, node: Node, ranked: RankedColumns, ordered: OrderedColumns, paths: SearchPaths
) -> ColumnRanks:
    width_log, top = ranked.width_log[number], ranked.top[number]
    if ordered.start[number] >= 0:
        return ColumnRanks(advance(ordered.ranks, ordered.start[number]), width_log, width_log, top)
    if ranked.row_log and node.size <= paths.max_by_row:
        return ColumnRanks(
            advance(ranked.by_row, ranked.offset[number]), ranked.row_log, width_log, top
        )
    return ColumnRanks(advance(ranked.ranks, ranked.start[number]), width_log, width_log, top)


@inline
def find_split(
    node: Node,
    n_constant: int,
    draw: ColumnDraw,
    ranked: RankedColumns,
    ordered: OrderedColumns,
    paths: SearchPaths,
    scratch: Scratch,
) -> SplitInfo:
    """Draw columns without replacement and keep the best cut.

    As in scikit-learn, constant columns use up `max_features`, and drawing goes on past it only
    until one column varies.
    """
    best, best_column, best_missing_right = Cut(NO_GAIN, 0), -1, False
    undrawn_constant, undrawn_end, n_drawn = n_constant, draw.size, 0
    while n_constant < undrawn_end and (n_drawn < draw.max_features or undrawn_end == draw.size):
        n_drawn += 1
        pick = int(uniform(draw.stream) * (undrawn_constant + undrawn_end - n_constant))
        if pick < undrawn_constant:
            undrawn_constant -= 1
            continue
        index = n_constant + pick - undrawn_constant
        number = draw.columns[index]
        enter_column(number, node.options)
        if is_sparse(node.options):
            found = _search_sparse(number, node, best.gain, paths, scratch, node.options)
        else:
            column = column_at(number, node, ranked, ordered, paths)
            found = _search_column(column, node, best.gain, paths, scratch)
        cut, missing_right = found
        if cut.gain == CONSTANT:
            new_index = n_constant
            n_constant += 1
        else:
            undrawn_end -= 1
            new_index = undrawn_end
        draw.columns[index], draw.columns[new_index] = draw.columns[new_index], number
        if cut.gain > best.gain:
            best, best_column, best_missing_right = cut, number, missing_right
    return SplitInfo(best, best_column, best_missing_right, n_constant)


@inline
def _search_column(
    column: ColumnRanks, node: Node, floor: float, paths: SearchPaths, scratch: Scratch
) -> tuple[Cut, bool]:
    """The column's best cut, if that beats `floor`, and whether missing values go right."""
    if node.counts and column.width_log == 0 and node.size >= paths.min_count_rows + column.top:
        return search_by_counting(column, node, floor, scratch)
    low, high = gather_keys(column, node, scratch.keys)
    if low == high:
        return Cut(CONSTANT, 0), False
    has_missing = low == MISSING
    if has_missing:
        high += 1
        low = replace_key(scratch.keys, node.size, MISSING, high)
    best, missing_right = Cut(NO_GAIN, 0), False
    for missing_left in range(1 + has_missing):
        if missing_left:
            low = replace_key(scratch.keys, node.size, high, low - 1)
            high -= 1
        cut = _search_keys(low, high, node, max(floor, best.gain), paths, scratch)
        if cut.gain > best.gain:
            best, missing_right = cut, has_missing and not missing_left
    return best, missing_right


@inline
def _search_keys(
    low: int, high: int, node: Node, floor: float, paths: SearchPaths, scratch: Scratch
) -> Cut:
    if not node.counts:
        buckets = _buckets_for_many_classes(low, high, node, paths)
        return search_many_classes(buckets, node, scratch.items, floor, paths, scratch)
    span = signed(high - low)
    work = padded(count_candidates(span, node)) // WIDTH * node.size
    if node.weight <= SHORT_FIELD and work <= paths.max_compare_work:
        return search_by_comparing(low, span, node, floor, scratch)
    return search_by_buckets(choose_buckets(low, high, node, paths), node, floor, paths, scratch)


@inline
def _buckets_for_many_classes(low: int, high: int, node: Node, paths: SearchPaths) -> Buckets:
    buckets = choose_buckets(low, high, node, paths)
    if node.items <= paths.max_sort_rows and node.items < buckets.size:
        return Buckets(signed(low), bit_length(high - low), 1)
    return buckets


@inline
def _search_sparse(
    column: int,
    node: Node,
    floor: float,
    paths: SearchPaths,
    scratch: Scratch,
    options: SplitOptions | None,
) -> tuple[Cut, bool]:
    if options is not None:
        count, low, high = gather_items(column, node, scratch, options)
        if low < high:
            node = with_totals(node, count, node.weight, node.n_classes, NOT_PACKED)
            items = Items(options.item_classes, options.item_weights, options.item_rows)
            buckets = _buckets_for_many_classes(low, high, node, paths)
            return search_many_classes(buckets, node, items, floor, paths, scratch), False
    return Cut(CONSTANT, 0), False


@inline
def column_to_divide(
    number: int, node: Node, ranked: RankedColumns, ordered: OrderedColumns, paths: SearchPaths,
    options: SplitOptions | None,
) -> ColumnRanks:  # fmt: skip
    if options is not None and options.is_sparse:
        return spread_column(number, node, options)
    return column_at(number, node, ranked, ordered, paths)
