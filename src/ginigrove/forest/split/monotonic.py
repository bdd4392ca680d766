"""Monotonic constraints on the share of the second class, by scikit-learn's method.

A split on a constrained column must put its children in the right order, within the bounds that the
node inherited. The mean of their shares then bounds each subtree, and leaves are clipped last.
"""

from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.partition import row_weight
from ginigrove.forest.split.workspace import Node, SortedLabels
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import Lanes, floats, maximum, minimum


@inline
def enter_node(place: int, options: SplitOptions | None) -> None:
    if options is not None and options.is_monotonic:
        options.constraint[1] = options.lowest_share[place]
        options.constraint[2] = options.highest_share[place]


@inline
def enter_column(column: int, options: SplitOptions | None) -> None:
    if options is not None and options.is_monotonic:
        options.constraint[0] = options.directions[column]


@inline
def obeys_constraint(left_share: Lanes, right_share: Lanes, options: SplitOptions) -> Lanes:
    direction, lowest, highest = options.constraint[0], options.constraint[1], options.constraint[2]
    is_within = minimum(left_share, right_share) >= lowest
    is_within = is_within & (maximum(left_share, right_share) <= highest)
    return (floats(direction) == 0) | (is_within & ((right_share - left_share) * direction >= 0))


@routine
def _share(node: Node, start: int, end: int, sample: SortedLabels) -> float:
    weight, second = 0.0, 0.0
    for item in range(start, end):
        own = row_weight(node.rows[item], node.draws[item], sample)
        weight += own
        second += own * sample.labels[node.rows[item]]
    return second / weight


@inline
def bound_children(
    node: Node,
    left_size: int,
    column: int,
    left: int,
    sample: SortedLabels,
    options: SplitOptions | None,
) -> None:
    """Once the node's rows are divided, pass its bounds on to `left` and its sibling."""
    if options is not None and options.is_monotonic:
        for child in range(left, left + 2):
            options.lowest_share[child] = options.constraint[1]
            options.highest_share[child] = options.constraint[2]
        if options.directions[column]:
            shares = _share(node, 0, left_size, sample), _share(node, left_size, node.size, sample)
            rises = options.directions[column] > 0
            options.highest_share[left + (not rises)] = (shares[0] + shares[1]) / 2
            options.lowest_share[left + rises] = (shares[0] + shares[1]) / 2
