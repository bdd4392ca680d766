"""The Gini gain of a cut, and the bound that lets the search skip most cuts.

The gain. Let a node have weight W, of which T is in some class, and let w and t of those lie on the
left of a cut. The fall in Gini impurity, from the node to the weighted mean of its children, is

    gain / W^2,  where  gain = the sum over classes of (t W - T w)^2 / (w (W - w)).

The search compares gains. Whole weights keep both parts of the fraction whole, so equal gains tie
exactly. With two classes the two terms are equal, and one is doubled. Each function here works on
eight cuts at once.

The bound. A bucket holds the rows of some neighbouring ranks, in unknown order. A cut inside it
moves some of a class's weight to the left, and some of the other classes' weight. The class's term
is convex in those two amounts, so it peaks at a corner of their rectangle: all of the class and
none of the rest, or the reverse, or one of the bucket's ends.

- With two classes, the higher of the two inner corners is the bound, since the ends are scored.
- With more, the bound is the sum of each class's higher inner corner.

A bucket whose bound is below the best gain so far need not be sorted. Entropy is convex too, so
each function here hands over to `entropy` if that is the criterion.
"""

from ginigrove.forest.split.entropy import entropy_gains, entropy_terms, two_class_entropy_gains
from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.workspace import Node, UnpackedCounts
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import Lanes, floats, load, maximum, where
from ginigrove.runtime.jit.pointers import Buffer

# With fractional weights, a side far lighter than this share of the node is lost in rounding.
ROUNDING = 2.0**-52
# Rounding must never close a bucket that holds the best cut.
BOUND_SLACK = 1 + 1e-9


@inline
def two_class_weights(draws: Lanes, second: Lanes, node: Node) -> Lanes:
    return floats(draws) * node.factors[0] + floats(second) * (node.factors[1] - node.factors[0])


@inline
def two_class_gains(
    draws: Lanes, second: Lanes, whole: UnpackedCounts, node: Node, options: SplitOptions | None
) -> Lanes:
    """The gains of eight cuts, from the draws on their left; 0 where a side is empty."""
    if options is not None and options.is_entropy:
        return two_class_entropy_gains(draws, second, whole.draws, whole.second, options)
    # The classes' factors come out of t W - T w, which leaves a whole number.
    excess = floats(second) * float(whole.draws) - floats(draws) * float(whole.second)
    left, factor = two_class_weights(draws, second, node), node.factors[0] * node.factors[1]
    sides = maximum(left * (node.weight - left), ROUNDING * ROUNDING)
    return excess * (2 * factor * factor) * excess / sides


@inline
def two_class_bounds(
    before: UnpackedCounts, inside: UnpackedCounts, whole: UnpackedCounts, node: Node
) -> Lanes:
    """The bounds of eight buckets, given what lies left of each and what lies inside it."""
    first_left = before.draws + (inside.draws - inside.second)
    second_left = before.draws + inside.second
    return maximum(
        two_class_gains(first_left, before.second, whole, node, node.options),
        two_class_gains(second_left, before.second + inside.second, whole, node, node.options),
    )


@inline
def many_class_gains(
    lefts: Buffer,
    stride: int,
    left_weight: Lanes,
    totals: Buffer,
    node: Node,
    options: SplitOptions | None,
) -> Lanes:
    """The gains of eight cuts, given each class's t, `stride` apart in `lefts`, and its T."""
    if options is not None and options.is_entropy:
        return entropy_gains(lefts, stride, left_weight, totals, node, options)
    squares = floats(0)
    for label in range(node.n_classes):
        excess = load(lefts, label * stride) * node.weight - left_weight * totals[label]
        squares = squares + excess * excess
    return squares / (left_weight * right_weights(left_weight, node))


@inline
def right_weights(left_weight: Lanes, node: Node) -> Lanes:
    return maximum(node.weight - left_weight, node.weight * ROUNDING)


@inline
def many_class_bounds(
    edges: Buffer, stride: int, weights: Buffer, totals: Buffer, node: Node
) -> Lanes:
    """The bounds of eight buckets, given every t in `edges` and w in `weights` at nine edges."""
    bounds = floats(0)
    for label in range(node.n_classes):
        before, after = load(edges, label * stride), load(edges, label * stride + 1)
        own, total, options = after - before, totals[label], node.options
        own_left = _class_terms(after, load(weights, 0) + own, total, node, options)
        rest_left = _class_terms(before, load(weights, 1) - own, total, node, options)
        bounds = bounds + maximum(own_left, rest_left)
    return bounds


@inline
def _class_terms(
    left: Lanes, left_weight: Lanes, total: float, node: Node, options: SplitOptions | None
) -> Lanes:
    """One class's term in the gains of eight cuts; 0 where a side is empty."""
    if options is not None and options.is_entropy:
        return entropy_terms(left, left_weight, total, node, options)
    excess = left * node.weight - left_weight * total
    sides = left_weight * right_weights(left_weight, node)
    return where(sides > 0, excess * excess / sides, 0.0)
