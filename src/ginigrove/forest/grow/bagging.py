"""Which rows a tree sees, and how often.

A bag is drawn with replacement from units, which are rows or whole groups of rows. Units are
sorted into strata, each with its own number of draws.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.jit.compile import inline, kernel
from ginigrove.runtime.jit.lanes import WIDTH, append_chosen, bits, lane_numbers, load
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Float64s2D, Int32s2D, Int64s, UInt64s
from ginigrove.runtime.random import new_stream, skip, uniform_at

Scheme = Literal["uniform", "stratified", "balanced"]


class Bags(NamedTuple):
    """The bags of a batch of trees, each with room behind it for whole lanes."""

    rows: Int32s2D  # Each bag's rows, which are distinct and ascend.
    draws: Int32s2D  # How often each of those rows was drawn.
    sizes: Int64s
    label_factors: Float64s2D  # They are as in `SortedLabels`.
    weights: Float64s  # The weight of each whole bag.


class Bagging(NamedTuple):
    stratum_start: Int64s  # The first unit of each stratum, and then the number of units.
    stratum_draws: Int64s
    unit_of_row: Int64s  # It is empty when each row is a unit.
    # Walker's alias table: a drawn unit stays with this chance, and else yields to its alias.
    # Empty when all units are equally likely.
    stays: Float64s
    alias: Int64s


@dataclass(frozen=True)
class Sampling:
    """Which of the caller's rows the trees learn from, and how each tree draws them."""

    n_rows: int
    rows: NDArray[np.intp]  # The rows of positive weight, sorted by class as the trees number them.
    bagging: Bagging | None  # None gives every tree every row.
    # The weights of `rows`, if the trees see more than draw counts.
    weights: NDArray[np.float64] | None

    def draws(self, seed: int) -> NDArray[np.int32]:
        """How often the tree of this seed drew each of the caller's rows."""
        draws = np.zeros(self.n_rows, np.int32)
        draws[self.rows] = self.draw(new_stream(seed))[0]
        return draws

    def draw(self, streams: Buffer) -> NDArray[np.int32]:
        """Count how often a tree with each random stream draws each row, as streams by `rows`."""
        if self.bagging is None:
            return np.ones((len(streams), len(self.rows)), np.int32)
        draws = np.zeros((len(streams), self.bagging.stratum_start[-1]), np.int32)
        _draw_units(self.bagging, streams, draws)
        return draws.take(self.bagging.unit_of_row, 1) if len(self.bagging.unit_of_row) else draws


def plan_bags(
    labels: NDArray[np.int32],
    scheme: Scheme = "uniform",
    n_draws: int | None = None,
    chances: NDArray[np.float64] | None = None,
    groups: NDArray[np.intp] | None = None,
) -> Bagging:
    """Plan the strata and the draws of a bag, for rows with ascending `labels`.

    `chances` are positive, and relative. `n_draws` scales the bag, counted in rows.
    """
    unit_of_row, unit_class = np.empty(0, np.int64), labels
    if groups is not None:
        unit_of_row, unit_class = _group_units(labels, groups)
        if chances is not None:
            chances = np.bincount(unit_of_row, chances) / np.bincount(unit_of_row)
    sizes = np.array([len(unit_class)]) if scheme == "uniform" else np.bincount(unit_class)
    sizes = sizes[sizes > 0]
    draws = np.full_like(sizes, sizes.min()) if scheme == "balanced" else sizes
    if n_draws is not None:
        draws = np.maximum(np.rint(draws * (n_draws / len(labels))), 1).astype(np.int64)
    start = np.concatenate([[0], np.cumsum(sizes)])
    stays, alias = np.empty(0), np.empty(0, np.int64)
    if chances is not None and np.ptp(chances) > 0:
        chances = chances / chances.max()
        stays = chances * np.repeat(sizes / np.add.reduceat(chances, start[:-1]), sizes)
        alias = np.arange(len(stays))
        for low, high in pairwise(start):
            is_short = stays[low:high] < 1
            _pair_up(stays, alias, np.flatnonzero(is_short) + low, np.flatnonzero(~is_short) + low)
    return Bagging(start, draws, unit_of_row, stays, alias)


def balancing_weights(classes: Buffer, weights: Buffer | None) -> NDArray[np.float64]:
    """A factor for each item that gives every class of any weight the same total."""
    totals = np.bincount(classes, weights)
    return (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))[classes]


def _group_units(labels: Buffer, groups: Buffer) -> tuple[Buffer, Buffer]:
    """Each row's unit, and each unit's class: the rarest among its rows. Classes ascend."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    _, first = np.unique(group_of_row[rarest_first], return_index=True)
    group_class = labels[rarest_first[first]]
    by_class = np.argsort(group_class, kind="stable")
    return np.argsort(by_class)[group_of_row], group_class[by_class]


@kernel
def _pair_up(stays: Float64s, alias: Int64s, short: Int64s, tall: Int64s) -> None:
    """Top up each unit below the mean chance from one above it."""
    donor = 0
    for needy in short:
        while donor < len(tall):
            alias[needy] = tall[donor]
            stays[tall[donor]] -= 1 - stays[needy]
            if stays[tall[donor]] >= 1:
                break
            needy = tall[donor]
            donor += 1


@kernel
def _draw_units(bagging: Bagging, streams: UInt64s, draws: Int32s2D) -> None:
    for tree in range(len(streams)):
        state, own = streams[tree], draws[tree]
        for stratum, n_draws in enumerate(bagging.stratum_draws):
            start = bagging.stratum_start[stratum]
            size = bagging.stratum_start[stratum + 1] - start
            for turn in range(n_draws):
                spot = uniform_at(skip(state, turn + 1)) * size
                unit = start + int(spot)
                if len(bagging.stays):
                    alias = bagging.alias[unit]
                    unit = unit if spot - int(spot) < bagging.stays[unit] else alias
                own[np.uint64(unit)] += 1
            state = streams[tree] = skip(state, n_draws)


@kernel
def list_bags(draws: Int32s2D, bags: Bags) -> None:
    """Fill the rows, draws and sizes of `bags`, from how often each tree drew each row."""
    for tree in range(len(draws)):
        bags.sizes[tree] = _list_bag(draws[tree], bags.rows[tree], bags.draws[tree])


@inline
def _list_bag(draws: Buffer, rows: Buffer, listed: Buffer) -> int:
    size, whole = 0, len(draws) & -WIDTH
    for start in range(0, whole, WIDTH):
        block = load(draws, start)
        append_chosen(listed, size, block, bits(block > 0))
        size = append_chosen(rows, size, lane_numbers() + start, bits(block > 0))
    for row in range(whole, len(draws)):
        rows[size], listed[size] = row, draws[row]
        size += draws[row] > 0
    return size
