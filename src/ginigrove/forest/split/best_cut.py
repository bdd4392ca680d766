"""The best cut that the searches have found in a node.

Each lane keeps the best of the cuts that it has scored, and lanes are compared once, when the node
is done. So no branch waits on a gain, and the processor starts one column while it ends another.

A turn is one search: of a column with its missing values on the right, or then on the left. A cut
is its turn above its key, so that of equal gains the lowest number wins on every search path.
"""

from typing import NamedTuple

from ginigrove.forest.split.workspace import Scratch
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import Lanes, int64s, lane_max, lane_min, load, store, where

NO_GAIN = -1.0  # A legal cut gains 0 or more.
_KEY_BITS = 32
_LAST_CUT = 2**63 - 1


class Cut(NamedTuple):
    """A cut, at which the rows with a rank up to `key` go left. `gini` defines the gain."""

    gain: float
    key: int
    turn: int


@inline
def forget_cuts(scratch: Scratch) -> None:
    store(scratch.best_gains, 0, NO_GAIN)
    store(scratch.best_cuts, 0, 0)


@inline
def offer_cuts(gains: Lanes, keys: Lanes, turn: int, scratch: Scratch) -> None:
    cuts = int64s(keys) | turn << _KEY_BITS
    best_gains, best_cuts = load(scratch.best_gains, 0), load(scratch.best_cuts, 0)
    is_better = (gains > best_gains) | ((gains == best_gains) & (cuts < best_cuts))
    store(scratch.best_gains, 0, where(gains > best_gains, gains, best_gains))
    store(scratch.best_cuts, 0, where(is_better, cuts, best_cuts))


@inline
def best_gain(scratch: Scratch) -> float:
    return lane_max(load(scratch.best_gains, 0))


@inline
def best_cut(scratch: Scratch) -> Cut:
    gain = best_gain(scratch)
    is_best = load(scratch.best_gains, 0) == gain
    cut = lane_min(where(is_best, load(scratch.best_cuts, 0), _LAST_CUT))
    return Cut(gain, cut & (1 << _KEY_BITS) - 1, cut >> _KEY_BITS)
