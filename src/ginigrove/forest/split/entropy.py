"""The gain of a cut in entropy: the node's weight squared times the fall in bits, as for Gini.

It too is convex in the left side's class weights, so the same corners bound a bucket.
"""

import math

from ginigrove.forest.split.rules import Rules
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import Lanes, floats, maximum, take
from ginigrove.runtime.jit.pointers import Buffer

_BITS = 1 / math.log(2)


@inline
def _weight_log_weight(weight: Lanes, rules: Rules) -> Lanes:
    return floats(weight) * take(rules.logs, weight)


@inline
def _disorder(weight: Lanes, second: Lanes, rules: Rules) -> Lanes:
    parts = _weight_log_weight(second, rules) + _weight_log_weight(weight - second, rules)
    return _weight_log_weight(weight, rules) - parts


@inline
def two_class_gains(
    left: Lanes, left_second: Lanes, weight: int, second: int, rules: Rules
) -> Lanes:
    first = weight - second
    before = weight * rules.logs[weight] - (second * rules.logs[second] + first * rules.logs[first])
    after = _disorder(left, left_second, rules)
    after = after + _disorder(weight - left, second - left_second, rules)
    return maximum(before - after, 0.0) * (weight * _BITS)


@inline
def _log(weight: float, rules: Rules) -> float:
    if 0 <= weight < rules.n_logs:  # rounding can leave a weight just below 0
        return rules.logs[int(weight)]
    return math.log(weight) if weight > 0 else 0.0


@inline
def _class_gain(own: float, side: float, total: float, weight: float, rules: Rules) -> float:
    """One class's part of the gain, given its own weight on the left and that side's."""
    log_share = _log(total, rules) - _log(weight, rules)
    left = own * (_log(own, rules) - _log(side, rules) - log_share)
    right = (total - own) * (_log(total - own, rules) - _log(weight - side, rules) - log_share)
    return left + right


@routine
def gain_of_cut(
    left: Buffer, left_weight: float, totals: Buffer, weight: float, n_classes: int, rules: Rules
) -> float:
    gain = 0.0
    for label in range(n_classes):
        gain += _class_gain(left[label], left_weight, totals[label], weight, rules)
    return max(gain, 0.0) * weight * _BITS


@routine
def bound_of_bucket(
    before: Buffer, after: Buffer, weights: Buffer, totals: Buffer, weight: float,
    n_classes: int, rules: Rules,
) -> float:  # fmt: skip
    """`before` and `after` are the class weights left of its ends, and `weights` their sums."""
    bound = 0.0
    for label in range(n_classes):
        inside, total = after[label] - before[label], totals[label]
        own_left = _class_gain(after[label], weights[0] + inside, total, weight, rules)
        rest_left = _class_gain(before[label], weights[1] - inside, total, weight, rules)
        bound += max(own_left, rest_left)
    return bound * weight * _BITS
