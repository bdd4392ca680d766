"""A sparse column in a node, at a cost that follows its stored cells and not the node's rows.

The search sees a shorter list of items: each row with a stored cell, and one item for all the zeros
of each label.
"""

from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.workspace import ColumnRanks, Node, Scratch, SortedLabels, padded
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import bit_length


@routine
def index_node(node: Node, sample: SortedLabels, scratch: Scratch, options: SplitOptions) -> None:
    """Note where each row is, and where each run of one label ends and what it weighs."""
    run = -1
    for place in range(node.size):
        row = node.rows[place]
        options.place_of_row[row] = place
        if place == 0 or sample.labels[row] != sample.labels[node.rows[place - 1]]:
            run += 1
            options.run_weight[run] = 0
        options.run_end[run] = place + 1
        options.run_weight[run] += scratch.items.weights[place]


@routine
def _find_stored(column: int, node: Node, options: SplitOptions) -> int:
    """List the node's stored cells in `item_places` and `item_ranks`, and return their number."""
    sparse, count = options.sparse, 0
    cell, end = sparse.start[column], sparse.start[column + 1]
    if end - cell <= 2 * node.size * bit_length(end - cell):
        for stored in range(cell, end):
            place = min(options.place_of_row[sparse.rows[stored]], node.size - 1)
            if node.rows[place] == sparse.rows[stored]:
                options.item_places[count], options.item_ranks[count] = place, sparse.ranks[stored]
                count += 1
        return count
    for place in range(node.size):
        row, cell, length = node.rows[place], sparse.start[column], end - sparse.start[column]
        while length > 1:
            half = length >> 1
            cell += half * (sparse.rows[cell + half] <= row)
            length -= half
        if sparse.rows[cell] == row:
            options.item_places[count], options.item_ranks[count] = place, sparse.ranks[cell]
            count += 1
    return count


@inline
def _set_item(
    item: int, place: int, key: int, rows: int, weight: float, node: Node, scratch: Scratch,
    options: SplitOptions,
) -> None:  # fmt: skip
    scratch.keys[item], options.item_rows[item], options.item_weights[item] = key, rows, weight
    for start in range(0, options.n_outputs * padded(node.size), padded(node.size)):
        options.item_classes[start + item] = scratch.items.classes[start + place]


@routine
def gather_items(
    column: int, node: Node, scratch: Scratch, options: SplitOptions
) -> tuple[int, int, int]:
    """Fill the keys and the items, and return their number and the range of the keys."""
    zero = options.sparse.zero_rank[column]
    n_stored = _find_stored(column, node, options)
    if n_stored == 0:
        return 0, zero, zero
    count, stored, run, start = 0, 0, 0, 0
    while start < node.size:
        end = options.run_end[run]
        rows, weight = end - start, options.run_weight[run]
        while stored < n_stored and options.item_places[stored] < end:
            place, key = options.item_places[stored], options.item_ranks[stored]
            _set_item(count, place, key, 1, scratch.items.weights[place], node, scratch, options)
            rows, weight = rows - 1, weight - scratch.items.weights[place]
            count, stored = count + 1, stored + 1
        if rows:
            _set_item(count, start, zero, rows, max(weight, 0.0), node, scratch, options)
            count += 1
        run, start = run + 1, end
    low = high = scratch.keys[0]
    for item in range(count):
        low, high = min(low, scratch.keys[item]), max(high, scratch.keys[item])
    for item in range(count, padded(count)):
        _set_item(item, 0, low, 0, 0.0, node, scratch, options)
    return count, low, high


@routine
def spread_column(column: int, node: Node, options: SplitOptions) -> ColumnRanks:
    """Write the column's ranks out for the node's rows, in the dense form that `divide` reads."""
    for place in range(node.size):
        _write_rank(node.rows[place], options.sparse.zero_rank[column], options)
    for item in range(_find_stored(column, node, options)):
        _write_rank(node.rows[options.item_places[item]], options.item_ranks[item], options)
    return ColumnRanks(options.dense_ranks, 2, 2, 0)


@inline
def _write_rank(row: int, rank: int, options: SplitOptions) -> None:
    for byte in range(4):
        options.dense_ranks[4 * row + byte] = rank >> 8 * byte
