"""The gain of a cut in entropy: W^2 times the fall in bits. `gini` explains gain and bound."""

import math

from ginigrove.forest.split.options import SplitOptions
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import Lanes, floats, maximum, take
from ginigrove.runtime.jit.pointers import Buffer

_BITS = 1 / math.log(2)


@inline
def _weight_log_weight(weight: Lanes, options: SplitOptions) -> Lanes:
    return floats(weight) * take(options.logs, weight)


@inline
def _weighted_entropy(weight: Lanes, second: Lanes, options: SplitOptions) -> Lanes:
    parts = _weight_log_weight(second, options) + _weight_log_weight(weight - second, options)
    return _weight_log_weight(weight, options) - parts


@inline
def two_class_entropy_gains(
    left: Lanes, left_second: Lanes, weight: int, second: int, options: SplitOptions
) -> Lanes:
    first, logs = weight - second, options.logs
    before = weight * logs[weight] - (second * logs[second] + first * logs[first])
    after = _weighted_entropy(left, left_second, options)
    after = after + _weighted_entropy(weight - left, second - left_second, options)
    return maximum(before - after, 0.0) * (weight * _BITS)


@inline
def _log(weight: float, options: SplitOptions) -> float:
    if 0 <= weight < options.n_logs:  # rounding can leave a weight just below 0
        return options.logs[int(weight)]
    return math.log(weight) if weight > 0 else 0.0


@inline
def _class_gain(
    own: float, side: float, total: float, weight: float, options: SplitOptions
) -> float:
    """One class's part of the gain, given its own weight on the left and that side's."""
    log_share = _log(total, options) - _log(weight, options)
    left = own * (_log(own, options) - _log(side, options) - log_share)
    right = (total - own) * (_log(total - own, options) - _log(weight - side, options) - log_share)
    return left + right


@routine
def entropy_gain(
    left: Buffer, left_weight: float, totals: Buffer, weight: float, n_classes: int,
    options: SplitOptions,
) -> float:  # fmt: skip
    gain = 0.0
    for label in range(n_classes):
        gain += _class_gain(left[label], left_weight, totals[label], weight, options)
    return max(gain, 0.0) * weight * _BITS


@routine
def entropy_bound(
    before: Buffer, after: Buffer, weights: Buffer, totals: Buffer, weight: float,
    n_classes: int, options: SplitOptions,
) -> float:  # fmt: skip
    """`before` and `after` are the class weights left of a bucket's ends, `weights` their sums."""
    bound = 0.0
    for label in range(n_classes):
        inside, total = after[label] - before[label], totals[label]
        own_left = _class_gain(after[label], weights[0] + inside, total, weight, options)
        rest_left = _class_gain(before[label], weights[1] - inside, total, weight, options)
        bound += max(own_left, rest_left)
    return bound * weight * _BITS
