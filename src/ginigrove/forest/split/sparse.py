"""A sparse column in a node, at a cost that follows its stored cells and not the node's rows.

The search sees a shorter list of items: each row with a stored cell, and one item for all the zeros
of each label.
"""

from ginigrove.forest.split.rules import Rules
from ginigrove.forest.split.workspace import ColumnRanks, Node, Scratch, SortedLabels, padded
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import bit_length


@routine
def index_node(node: Node, sample: SortedLabels, scratch: Scratch, rules: Rules) -> None:
    """Note where each row is, and where each run of one label ends and what it weighs."""
    run = -1
    for place in range(node.size):
        row = node.rows[place]
        rules.place_of_row[row] = place
        if place == 0 or sample.labels[row] != sample.labels[node.rows[place - 1]]:
            run += 1
            rules.run_weight[run] = 0
        rules.run_end[run] = place + 1
        rules.run_weight[run] += scratch.items.weights[place]


@routine
def _find_stored(column: int, node: Node, rules: Rules) -> int:
    """List the node's stored cells in `item_places` and `item_ranks`, and return their number."""
    sparse, count = rules.sparse, 0
    cell, end = sparse.start[column], sparse.start[column + 1]
    if end - cell <= 2 * node.size * bit_length(end - cell):
        for stored in range(cell, end):
            place = min(rules.place_of_row[sparse.rows[stored]], node.size - 1)
            if node.rows[place] == sparse.rows[stored]:
                rules.item_places[count], rules.item_ranks[count] = place, sparse.ranks[stored]
                count += 1
        return count
    for place in range(node.size):
        row, cell, length = node.rows[place], sparse.start[column], end - sparse.start[column]
        while length > 1:
            half = length >> 1
            cell += half * (sparse.rows[cell + half] <= row)
            length -= half
        if sparse.rows[cell] == row:
            rules.item_places[count], rules.item_ranks[count] = place, sparse.ranks[cell]
            count += 1
    return count


@inline
def _set_item(
    item: int, place: int, key: int, rows: int, weight: float, node: Node, scratch: Scratch,
    rules: Rules,
) -> None:  # fmt: skip
    scratch.keys[item], rules.item_rows[item], rules.item_weights[item] = key, rows, weight
    for start in range(0, rules.n_outputs * padded(node.size), padded(node.size)):
        rules.item_classes[start + item] = scratch.items.classes[start + place]


@routine
def gather_items(column: int, node: Node, scratch: Scratch, rules: Rules) -> tuple[int, int, int]:
    """Fill the keys and the items, and return their number and the range of the keys."""
    zero = rules.sparse.zero_rank[column]
    n_stored = _find_stored(column, node, rules)
    if n_stored == 0:
        return 0, zero, zero
    count, stored, run, start = 0, 0, 0, 0
    while start < node.size:
        end = rules.run_end[run]
        rows, weight = end - start, rules.run_weight[run]
        while stored < n_stored and rules.item_places[stored] < end:
            place, key = rules.item_places[stored], rules.item_ranks[stored]
            _set_item(count, place, key, 1, scratch.items.weights[place], node, scratch, rules)
            rows, weight = rows - 1, weight - scratch.items.weights[place]
            count, stored = count + 1, stored + 1
        if rows:
            _set_item(count, start, zero, rows, max(weight, 0.0), node, scratch, rules)
            count += 1
        run, start = run + 1, end
    low = high = scratch.keys[0]
    for item in range(count):
        low, high = min(low, scratch.keys[item]), max(high, scratch.keys[item])
    for item in range(count, padded(count)):
        _set_item(item, 0, low, 0, 0.0, node, scratch, rules)
    return count, low, high


@routine
def spread_column(column: int, node: Node, rules: Rules) -> ColumnRanks:
    """The column as a dense one, right for the node's rows, so that they can be divided."""
    for place in range(node.size):
        _write_rank(node.rows[place], rules.sparse.zero_rank[column], rules)
    for item in range(_find_stored(column, node, rules)):
        _write_rank(node.rows[rules.item_places[item]], rules.item_ranks[item], rules)
    return ColumnRanks(rules.dense_ranks, 2, 2, 0)


@inline
def _write_rank(row: int, rank: int, rules: Rules) -> None:
    for byte in range(4):
        rules.dense_ranks[4 * row + byte] = rank >> 8 * byte
