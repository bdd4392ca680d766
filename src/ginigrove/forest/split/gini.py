"""The Gini gain of a cut, and the bound that lets the search skip most cuts.

The gain. Let a node have weight W, of which T is in some class, and let w and t of those lie on the
left of a cut. The fall in Gini impurity, from the node to the weighted mean of its children, is

    gain / W^2,  where  gain = the sum over classes of (t W - T w)^2 / (w (W - w)).

The search compares gains. Whole weights keep both parts of the fraction whole, so equal gains tie
exactly. With two classes the two terms are equal, and one is doubled.

The bound. A bucket holds the rows of some neighbouring ranks, in unknown order. A cut inside it
moves some of a class's weight to the left, and some of the other classes' weight. The class's term
is convex in those two amounts, so it peaks at a corner of their rectangle: all of the class and
none of the rest, or the reverse, or one of the bucket's ends.

- With two classes, the higher of the two inner corners is the bound, since the ends are scored.
- With more, the bound is the sum of each class's higher inner corner.

A bucket whose bound is below the best gain so far need not be sorted. Entropy is convex too, so
each function here hands over to `entropy` if that is the criterion.
"""

from ginigrove.forest.split.entropy import entropy_bound, entropy_gain, two_class_entropy_gains
from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.workspace import Node, UnpackedCounts, padded
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import WIDTH, Lanes, floats, lane_sum, load, maximum, where
from ginigrove.runtime.jit.pointers import Buffer, advance

# With fractional weights, a side far lighter than this share of the node is lost in rounding.
ROUNDING = 2.0**-52


@inline
def two_class_gains(
    left_weight: Lanes, left_second: Lanes, second: int, node: Node, options: SplitOptions | None
) -> Lanes:
    """The gains of eight cuts, given w, t and T for the second class; 0 where a side is empty."""
    if options is not None and options.is_entropy:
        return two_class_entropy_gains(left_weight, left_second, int(node.weight), second, options)
    left = floats(left_weight)
    excess = floats(left_second) * node.weight - left * float(second)
    return (excess + excess) * excess / maximum(left * (node.weight - left), 1.0)


@inline
def two_class_bounds(
    before: UnpackedCounts, inside: UnpackedCounts, second: int, node: Node
) -> Lanes:
    """The bounds of eight buckets, given what lies left of each and what lies inside it."""
    first_left = before.weight + (inside.weight - inside.second)
    second_left = before.weight + inside.second
    return maximum(
        two_class_gains(first_left, before.second, second, node, node.options),
        two_class_gains(second_left, before.second + inside.second, second, node, node.options),
    )


@inline
def many_class_gain(
    left: Buffer, left_weight: float, totals: Buffer, node: Node, options: SplitOptions | None
) -> float:
    """The gain of one cut, given each class's t in `left` and its T in `totals`."""
    if options is not None and options.is_entropy:
        return entropy_gain(left, left_weight, totals, node.weight, node.n_classes, options)
    squares = floats(0)
    for start in range(0, node.n_classes, WIDTH):
        excess = load(left, start) * node.weight - load(totals, start) * left_weight
        squares = squares + excess * excess
    right_weight = max(node.weight - left_weight, node.weight * ROUNDING)
    return lane_sum(squares) / (left_weight * right_weight)


@inline
def many_class_bound(
    ends: Buffer, weights: Buffer, totals: Buffer, node: Node, options: SplitOptions | None
) -> float:
    """The bound of one bucket, given every t in `ends` and w in `weights` at its start and end."""
    stride = padded(node.n_classes)
    if options is not None and options.is_entropy:
        far = advance(ends, stride)
        return entropy_bound(ends, far, weights, totals, node.weight, node.n_classes, options)
    bounds = floats(0)
    for start in range(0, stride, WIDTH):
        before, after, total = load(ends, start), load(ends, stride + start), load(totals, start)
        own_left = _class_terms(after, after - before + weights[0], total, node)
        rest_left = _class_terms(before, before - after + weights[1], total, node)
        bounds = bounds + maximum(own_left, rest_left)
    return lane_sum(bounds)


@inline
def _class_terms(left: Lanes, left_weight: Lanes, totals: Lanes, node: Node) -> Lanes:
    """Eight classes' terms of the gain; 0 where a side is empty."""
    excess = left * node.weight - totals * left_weight
    sides = left_weight * maximum(node.weight - left_weight, node.weight * ROUNDING)
    return where(sides > 0, excess * excess / sides, 0.0)
