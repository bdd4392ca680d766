"""The bootstrap, done on counts so that its cost does not grow with the rows."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ginigrove.evaluation.intervals import LEVEL
from ginigrove.evaluation.sample import Rate, Sample
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, running_total
from ginigrove.runtime.distributions import t_quantile, t_tail

RESAMPLES = 1000
# Beyond this, rows or groups are pooled at random. The variance stays unbiased, and an interval's
# width gains about 2% of noise.
_MOST_POOLS = 1000
_MOST_EXACT_CUTS = 300
# The sum of `_MOST_POOLS` whole numbers of this size is exact in a float.
_EXACT_BITS = 43
# Half of a large group, added to a cell, would swamp what the rows show.
_MOST_SMOOTHING_ROWS = 10


class Resampler:
    """One fixed set of resamples of the rows, or of whole groups, to apply to any tally.

    With `paired`, every tally sees the same rows. Without it, ungrouped counts are drawn directly.
    Every interval is made `widening` times as wide as independent rows would give.
    """

    def __init__(
        self,
        rows: int,
        sample: Sample,
        seed: int,
        widening: float,
        *,
        paired: bool = False,
    ):
        self.sample, self.widening, groups = sample, widening, sample.groups
        # A held-out row's class is short of that row in training, which pulls AUC below chance on
        # few rows. That is no evidence of a model worse than chance.
        self.least_auc = 0.5 if widening > 1 else 0.0
        # Few groups give a rough variance, hence Student's t.
        self.z = widening * t_quantile((1 + LEVEL) / 2, groups.degrees)
        self._rows, self._by_row = rows, paired or not sample.is_simple
        self._units = groups.count or rows
        self._pools = min(self._units, _MOST_POOLS)
        self._random, self._repeats = np.random.default_rng(seed), sample.repeats

    def tally(self, cell_of_row: Array, cells: int, values: Array | None = None) -> Array:
        """Return the weighted count, or the sum of `values`, as resamples by cells."""
        values = self.sample.weights if values is None else self.sample.weighed(values)
        if self._repeats is not None:
            drawn = self._drawn_repeats * (1.0 if values is None else values)
            return np.array([np.bincount(cell_of_row, each, cells) for each in drawn])
        pool_of_row, draws = self._pool_draws
        table = np.bincount(pool_of_row * cells + cell_of_row, values, self._pools * cells)
        table = table.reshape(self._pools, cells).astype(np.float64)
        # Whole numbers add exactly in any order, so sums go through threaded BLAS as such.
        scale = 1.0 if values is None else 2.0 ** (_EXACT_BITS - np.frexp(table.max())[1])
        return draws @ np.rint(table * scale) / scale

    def sweeps(self, sweep: Sweep, cuts: Array, is_positive: Array, scores: Array) -> Counts:
        """The counts at each of `cuts`, which run from the first to the last, in each resample."""
        bins = len(cuts) - 1
        if self._by_row:
            lowest_in_bin = sweep.scores[cuts[1:] - 1][::-1]
            bin_of_row = bins - np.searchsorted(lowest_in_bin, scores, side="right")
            # A row with no weight is not in the sweep, and may lie below it.
            drawn = self.tally(np.minimum(bin_of_row, bins - 1) + bins * ~is_positive, 2 * bins)
        else:
            counts = np.concatenate((np.diff(sweep.tp[cuts]), np.diff(sweep.fp[cuts])))
            drawn, occupied = np.zeros((RESAMPLES, 2 * bins)), counts > 0
            shares = counts[occupied] / self._rows
            drawn[:, occupied] = self._random.multinomial(self._rows, shares, RESAMPLES)
        return Counts.along(running_total(drawn[:, :bins]), running_total(drawn[:, bins:]))

    def smoothed(self, counts: Counts | Array, row: Any, extra: Any = 0.0) -> Counts:
        """Add half a row to each cell, as in Jeffreys' prior: an empty cell is not a certain one.

        Each call draws its own, so that a few rows on which two models differ prove as little.
        `row` is what an independent row adds to each cell. Cells gain `extra` more on average.
        """
        return Counts(*(self._random.gamma(0.5 + extra / row, row, (4, RESAMPLES)) + counts))

    def bounds(self, values: Array) -> tuple[float, float]:
        """The percentile interval, expanded for few groups as a t interval would be."""
        defined = values[np.isfinite(values)]
        if not len(defined):
            return math.nan, math.nan
        tail = t_tail(self.z * math.sqrt(1 + 1 / self.sample.groups.degrees))
        low, high = np.quantile(defined, [tail, 1 - tail])
        return float(low), float(high)

    @cached_property
    def _drawn_repeats(self) -> Array:
        assert self._repeats is not None
        return self._random.multinomial(self._rows, self._repeats / self._rows, RESAMPLES)

    @cached_property
    def _pool_draws(self) -> tuple[Array, Array]:
        """Each row's pool, and how often each resample draws each pool."""
        pool_of_unit = self._random.permutation(self._units) % self._pools
        picks = self._random.integers(self._pools, size=(RESAMPLES, self._pools))
        picks += self._pools * np.arange(RESAMPLES)[:, None]
        draws = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        groups = self.sample.groups
        pool_of_row = pool_of_unit[groups.codes] if groups.count else pool_of_unit
        return pool_of_row, draws.astype(np.float64)


def smoothing_rows(positive: Rate, negative: Rate) -> Array:
    """Return the weight of one independent row in each cell, as `Resampler.smoothed` takes it."""
    weights = (
        positive.success_weight,
        negative.failure_weight,
        positive.failure_weight,
        negative.success_weight,
    )
    effects = np.minimum([positive.design_effect, negative.design_effect] * 2, _MOST_SMOOTHING_ROWS)
    return (effects * weights)[:, None]


def bin_cuts(sweep: Sweep, chosen: int, first: float) -> Array:
    """Choose a few hundred cuts to resample at, dense among the positives and near the chosen one.

    `first` is the least that a row adds to the counts.
    """
    last = len(sweep.scores)
    if last <= _MOST_EXACT_CUTS:
        return np.arange(last + 1)
    steps = np.geomspace(1, last, 40).astype(np.intp)
    by_positives = np.searchsorted(sweep.tp, np.linspace(first, sweep.tp[-1], 200))
    by_negatives = np.searchsorted(sweep.fp, np.linspace(first, sweep.fp[-1], 40))
    cuts = ([0, chosen, last], steps, chosen - steps, chosen + steps, by_positives, by_negatives)
    return np.unique(np.clip(np.concatenate(cuts), 0, last))
