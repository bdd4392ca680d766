"""A sparse column in a node, at a cost that follows its stored cells and not the node's rows.

The search sees a shorter list of items: each row with a stored cell, and one item for all the zeros
of each label. A large node finds those rows by going through the column. A small one goes through
its rows once, and links their cells into a list for each column.
"""

from ginigrove.forest.split.options import NO_CELL, SplitOptions
from ginigrove.forest.split.packed_counts import pack_short, unpack
from ginigrove.forest.split.workspace import Node, Scratch, padded, with_totals
from ginigrove.runtime.jit.compile import inline, routine, signed
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    append_chosen,
    bits,
    lane_numbers,
    load,
    store,
    take_listed,
)


@routine
def index_node(node: Node, scratch: Scratch, options: SplitOptions) -> None:
    """Prepare to find the node's stored cells, and note where each label ends and its totals."""
    if node.size <= options.max_listed_rows:
        _link_cells(node, options)
    else:
        for place in range(node.size):
            options.place_of_row[node.rows[place]] = place
    if not node.counts:
        counts = 0
        for place in range(node.size):
            run = options.runs[scratch.items.classes[place]]
            counts += scratch.items.short_counts[place]
            run.end, run.counts = place + 1, counts
        for label in range(node.n_classes):
            options.runs[label].weight = scratch.class_totals[label]


@inline
def _link_cells(node: Node, options: SplitOptions) -> None:
    by_row, count = options.sparse.by_row, 0
    for place in range(node.size - 1, -1, -1):
        row = node.rows[place]
        for stored in range(by_row.start[row], by_row.start[row + 1]):
            cell, column = options.cells[count], by_row.indices[stored]
            cell.column, cell.place, cell.rank = column, place, by_row.ranks[stored]
            cell.next, options.first_cell[column] = options.first_cell[column], count
            count += 1
    options.cells[count].column = NO_CELL


@routine
def forget_node(node: Node, options: SplitOptions) -> None:
    """Undo `index_node`."""
    if node.size <= options.max_listed_rows:
        cell = 0
        while options.cells[cell].column != NO_CELL:
            options.first_cell[options.cells[cell].column] = NO_CELL
            cell += 1
    else:
        for place in range(node.size):
            options.place_of_row[node.rows[place]] = NO_CELL


@routine
def _find_stored(column: int, node: Node, scratch: Scratch, options: SplitOptions) -> int:
    """List the node's stored cells in `order` and `order_keys`, and return their number."""
    by_column, count = options.sparse.by_column, 0
    if node.size <= options.max_listed_rows:
        index = options.first_cell[column]
        while index != NO_CELL:
            cell = options.cells[index]
            scratch.order[count], scratch.order_keys[count] = cell.place, cell.rank
            count, index = count + 1, cell.next
        return count
    end = by_column.start[column + 1]
    for start in range(by_column.start[column], end, WIDTH):
        places = take_listed(options.place_of_row, by_column.indices, start)
        found = bits((places > NO_CELL) & (lane_numbers() < end - start))
        append_chosen(scratch.order, count, places, found)
        count = append_chosen(scratch.order_keys, count, load(by_column.ranks, start), found)
    return count


@inline
def gather_items(
    column: int, node: Node, scratch: Scratch, options: SplitOptions
) -> tuple[Node, int, int]:
    """Fill `keys` and `sparse_items`. Return the node with those items, and the keys' range."""
    zero = signed(options.sparse.zero_rank[column])
    n_stored = _find_stored(column, node, scratch, options)
    if n_stored == 0:
        return node, zero, zero
    if node.counts:
        count = _pack_items(n_stored, zero, node, scratch)
    else:
        count = _weigh_items(n_stored, zero, node, scratch, options)
    low = high = signed(scratch.keys[0])
    for item in range(count):
        low, high = min(low, scratch.keys[item]), max(high, scratch.keys[item])
    store(scratch.keys, count, low)
    packed = node.counts, 0, 0, node.factors
    node = with_totals(node, count, node.weight, node.n_classes, node.has_short_counts, packed)
    return node, low, high


@inline
def _pack_items(n_stored: int, zero: int, node: Node, scratch: Scratch) -> int:
    """List the items of a two-class node, and return their number. One item holds all zeros."""
    items, zeros = scratch.sparse_items, node.counts
    for item in range(n_stored):
        counts = scratch.items.counts[scratch.order[item]]
        scratch.keys[item], items.counts[item] = scratch.order_keys[item], counts
        zeros -= counts
    scratch.keys[n_stored], items.counts[n_stored] = zero, zeros
    count = n_stored + (zeros != 0)
    store(items.counts, count, 0)
    for start in range(0, count, WIDTH):
        store(items.short_counts, start, pack_short(unpack(load(items.counts, start))))
    return count


@inline
def _weigh_items(
    n_stored: int, zero: int, node: Node, scratch: Scratch, options: SplitOptions
) -> int:
    count, stored, label, start, counts_before = 0, 0, 0, 0, 0
    while start < node.size:
        run = options.runs[label]
        rows, weight, counts = run.end - start, run.weight, run.counts - counts_before
        while stored < n_stored and scratch.order[stored] < run.end:
            place, key = scratch.order[stored], scratch.order_keys[stored]
            own = 1, scratch.items.weights[place], scratch.items.short_counts[place]
            _set_item(count, place, key, own, node, scratch, options)
            rows, weight, counts = rows - 1, weight - own[1], counts - own[2]
            count, stored = count + 1, stored + 1
        if rows:
            _set_item(count, start, zero, (rows, max(weight, 0.0), counts), node, scratch, options)
            count += 1
        scratch.sparse_items.class_ends[label] = count
        label, start, counts_before = label + 1, run.end, run.counts
    for item in range(count, padded(count)):
        _set_item(item, node.size - 1, zero, (0, 0.0, 0), node, scratch, options)
    return count


@inline
def _set_item(
    item: int,
    place: int,
    key: int,
    totals: tuple[int, float, int],
    node: Node,
    scratch: Scratch,
    options: SplitOptions,
) -> None:
    items = scratch.sparse_items
    scratch.keys[item] = key
    items.rows[item], items.weights[item], items.short_counts[item] = totals
    for start in range(0, options.n_outputs * padded(node.size), padded(node.size)):
        items.classes[start + item] = scratch.items.classes[start + place]


@routine
def spread_column(column: int, node: Node, scratch: Scratch, options: SplitOptions) -> None:
    """Fill `keys` with the column's rank in every row of the node."""
    for start in range(0, node.size, WIDTH):
        store(scratch.keys, start, options.sparse.zero_rank[column])
    for item in range(_find_stored(column, node, scratch, options)):
        scratch.keys[scratch.order[item]] = scratch.order_keys[item]
