"""The gain of a cut in entropy: W^2 times the fall in bits. `gini` explains gain and bound."""

import math

from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.workspace import Node
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import Lanes, floats, int32s, load, log, maximum, take, where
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
def _log(weight: Lanes, node: Node, options: SplitOptions) -> Lanes:
    if node.weight < options.n_logs:
        return take(options.logs, int32s(weight))
    return log(where(weight > 0, weight, 1.0))  # Rounding can leave a weight just below 0.


@inline
def _class_part(own: Lanes, side: Lanes, total: float, node: Node, options: SplitOptions) -> Lanes:
    """One class's part of eight gains, given its own weight on the left and that side's."""
    log_share = _log(floats(total), node, options) - _log(floats(node.weight), node, options)
    left = _log(own, node, options) - _log(side, node, options) - log_share
    right = _log(total - own, node, options) - _log(node.weight - side, node, options) - log_share
    return own * left + (total - own) * right


@inline
def entropy_gains(
    lefts: Buffer, stride: int, side: Lanes, totals: Buffer, node: Node, options: SplitOptions
) -> Lanes:
    gains = floats(0)
    for label in range(node.n_classes):
        gains = gains + _class_part(load(lefts, label * stride), side, totals[label], node, options)
    return maximum(gains, 0.0) * node.weight * _BITS


@inline
def entropy_terms(
    own: Lanes, side: Lanes, total: float, node: Node, options: SplitOptions
) -> Lanes:
    return _class_part(own, side, total, node, options) * node.weight * _BITS
