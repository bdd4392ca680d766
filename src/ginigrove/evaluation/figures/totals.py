"""What a decision's mistakes cost, where each row has its own price."""

import math
from dataclasses import dataclass

import numpy as np

from ginigrove.evaluation.figures.bootstrap import Resampler
from ginigrove.evaluation.intervals import skewed_interval
from ginigrove.evaluation.results import Estimate, TotalCost
from ginigrove.evaluation.sample import Sample
from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The cost of each row if it is mistaken (`prices`), with `sample` restated to `prevalence`."""

    is_positive: Array
    prices: Array
    sample: Sample
    prevalence: float | None

    def mean_cost(self, flagged: Array | bool, z: float) -> Estimate:
        sample, paid = self.sample, self.prices * (flagged != self.is_positive)
        mean = sample.mean(paid)
        deviations = paid - mean
        if self.prevalence is not None:  # The classes' shares are then given, and add no error.
            of_positive = sample.mean(paid * self.is_positive) / self.prevalence
            of_negative = sample.mean(paid * ~self.is_positive) / (1 - self.prevalence)
            deviations = paid - np.where(self.is_positive, of_positive, of_negative)
        total = len(paid) if sample.mass is None else sample.mass.sum()
        variance = sample.variance(sample.weighed(deviations) / total)
        terms = sample.weighed(paid if mean else self.prices) / total
        step = float(np.nan_to_num(ratio((terms**2).sum(), terms.sum())))
        if mean and math.sqrt(variance) < 1e-9 * mean:
            return Estimate.within(mean, (mean, mean), "exact")
        return Estimate.within(mean, skewed_interval(mean, variance, z, step), "gamma")

    def totals(self, mean_cost: Estimate, size: float, z: float) -> TotalCost:
        """Return the total cost of the decision, of flagging no row and of flagging every row."""
        means = mean_cost, self.mean_cost(False, z), self.mean_cost(True, z)
        return TotalCost(*(each.scaled(size) for each in means))

    def errors(self, flagged: Array, resampler: Resampler) -> Array:
        """Return the mean cost in every resample, less the mean cost of these rows."""
        paid, cells = self.prices * (flagged != self.is_positive), self.is_positive.astype(np.intp)
        sums, sizes = resampler.tally(cells, 2, paid), resampler.tally(cells, 2)
        if self.prevalence is None:
            return ratio(sums.sum(axis=1), sizes.sum(axis=1)) - self.sample.mean(paid)
        drawn = (ratio(sums, sizes) * [1 - self.prevalence, self.prevalence]).sum(axis=1)
        return drawn - self.sample.mean(paid)
