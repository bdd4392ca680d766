"""Figures and intervals for one class against the rest."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ginigrove.evaluation import intervals
from ginigrove.evaluation.figures.bootstrap import RESAMPLES, Resampler, bin_cuts, smoothing_rows
from ginigrove.evaluation.goals import Cost, FBeta, Goal
from ginigrove.evaluation.results import Estimate, Stability
from ginigrove.evaluation.sample import Rate, Rates, Sample
from ginigrove.evaluation.thresholds import Objective, best_cuts
from ginigrove.evaluation.weights import effective_sizes
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import RATES, Counts, rate, why_undefined
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, average_precision, corners, roc_area

# The optimism of a best cut grows as the noise variance to the power 2/3. A resample carries the
# sample's noise and its own, and sees only its own half of the result: 2**(2/3) / 2 of the truth.
_OPTIMISM_SCALE = 2 ** (1 / 3)
_FREE_OF_PREVALENCE = ("recall", "specificity")


def figure_range(name: str) -> tuple[float, float]:
    return (-1.0 if name in ("mcc", "kappa") else 0.0, math.inf if name == "cost" else 1.0)


class ResampledCounts(NamedTuple):
    """Counts with a row for each resample and a column for each of `cuts`."""

    cuts: Array
    counts: Counts


@dataclass(frozen=True)
class BinaryPredictions:
    """Scored rows and the cut made through them."""

    is_positive: Array
    scores: Array
    sweep: Sweep
    cut: int
    expected: Counts
    """The counts to expect on as many new rows. They are those at the cut, until `corrected`."""
    goal: Goal | None
    costs: Cost | None
    prevalence: float | None
    sample: Sample

    def resample(self, resampler: Resampler) -> ResampledCounts:
        weights = self.sample.weights
        first = 1.0 if weights is None else weights[weights > 0].min()
        cuts = bin_cuts(self.sweep, self.cut, first)
        counts = resampler.sweeps(self.sweep, cuts, self.is_positive, self.scores)
        return ResampledCounts(cuts, counts)

    def figures(self, counts: Counts) -> dict[str, Any]:
        """Every figure that depends on the threshold, by name."""
        goal, counts = self.goal, counts.restated(self.prevalence)
        figures = {"f1": formulas.fbeta(counts)}
        if isinstance(goal, FBeta):
            figures[goal.text] = formulas.fbeta(counts, goal.beta)
        if self.costs and not self.costs.columns:
            paid = formulas.cost(counts, self.costs.fp, self.costs.fn)
            figures["cost"] = formulas.ratio(paid, counts.total())
        return figures | {
            **{name: rate(name, counts) for name in RATES},
            "balanced_accuracy": formulas.balanced_accuracy(counts),
            "mcc": formulas.mcc(counts),
            "kappa": formulas.kappa(counts),
        }

    @cached_property
    def rates(self) -> Rates:
        """The successes and failures behind each rate at the cut, such as recall, by name."""
        rows, counts = self.sample.special, self.sweep.counts_at(self.cut)
        flagged = self.scores[rows] >= self.sweep.threshold_at(self.cut)
        return self.sample.rates(self.is_positive[rows], flagged, counts)

    @cached_property
    def class_sizes(self) -> tuple[float, float]:
        """The effective numbers of positive and of negative rows."""
        return self.sample.kish_size(self.is_positive), self.sample.kish_size(~self.is_positive)

    @cached_property
    def corners(self) -> Array:
        return corners(self.sweep)

    def cut_errors(self, resampled: ResampledCounts, resampler: Resampler) -> dict[str, Array]:
        """Return each figure at this cut in every resample, less its estimate."""
        drawn = resampled.counts.at((slice(None), np.searchsorted(resampled.cuts, self.cut)))
        observed = np.array(self.sweep.counts_at(self.cut))[:, None]
        expected = np.array(self.expected)[:, None]
        # Centre the resamples on the expected counts: cells shrink in proportion, or gain rows.
        kept = np.fmin(formulas.ratio(expected, observed), 1) * drawn
        row = smoothing_rows(self.rates["recall"], self.rates["specificity"])
        smoothed = resampler.smoothed(kept, row, np.maximum(expected - observed, 0))
        estimates = self.figures(self.expected)
        return {name: each - estimates[name] for name, each in self.figures(smoothed).items()}

    def precision_errors(self, resampled: ResampledCounts) -> Array:
        """Return average precision in every resample, less its estimate.

        Both terms are binned, so the bins' bias cancels.
        """
        binned = self.sweep.counts_at(resampled.cuts)
        drawn = average_precision(resampled.counts.tp, resampled.counts.fp, self.prevalence)
        return drawn - average_precision(binned.tp, binned.fp, self.prevalence)

    def auc_influence(self, rows: Array | slice) -> Array:
        """The influence of each of `rows` on ROC AUC."""
        return auc_influence(self.sweep, self.is_positive, self.scores, self.sample.weights, rows)

    def corrected(self, resampled: ResampledCounts, objective: Objective) -> tuple[Self, Stability]:
        """Correct the counts for the optimism of choosing the cut on them, and give its stability.

        All corrected figures then come from one confusion matrix, and so agree with each other.
        """
        sweep, picks = self.sweep, best_cuts(resampled.counts, objective)
        cuts = resampled.cuts[picks]
        apparent, real = resampled.counts.at((np.arange(RESAMPLES), picks)), sweep.counts_at(cuts)

        def moved(name: str) -> tuple[float, float]:
            right, wrong = RATES[name](self.expected)
            gain = np.nansum(rate(name, apparent) - rate(name, real)) / RESAMPLES
            # What happened on these rows stays possible: no cell loses more than half.
            rows = np.clip(_OPTIMISM_SCALE * gain * (right + wrong), -wrong / 2, right / 2)
            return right - rows, wrong + rows

        (tp, fn), (tn, fp) = moved("recall"), moved("specificity")
        # A cut that flags every row, or none, does the same on new rows.
        expected = Counts(tp, fp, fn, tn) if 0 < self.cut < len(sweep.scores) else self.expected
        tails = [(1 - intervals.LEVEL) / 2, (1 + intervals.LEVEL) / 2]
        strictest, loosest = np.quantile(cuts, tails, method="nearest").tolist()
        ends = [min(strictest, self.cut), max(loosest, self.cut)]
        fewest, most = rate("flagged", sweep.counts_at(ends).restated(self.prevalence)).tolist()
        high, low = map(sweep.threshold_at, ends)
        return replace(self, expected=expected), Stability(low, high, fewest, most)

    def cut_estimates(
        self, resampled: ResampledCounts, resampler: Resampler
    ) -> dict[str, Estimate]:
        """The figures at the cut, with intervals."""
        counts, errors = self.sweep.counts_at(self.cut), self.cut_errors(resampled, resampler)
        observed, estimates = self.figures(counts), {}
        for name, value in self.figures(self.expected).items():
            if math.isnan(value):
                estimates[name] = Estimate.undefined(why_undefined(name, counts))
                continue
            if name in RATES and (self.prevalence is None or name in _FREE_OF_PREVALENCE):
                bounds, method = self.rates[name].bounds(resampler.z, value), "wilson"
            else:
                low, high = np.clip(resampler.bounds(value + errors[name]), *figure_range(name))
                bounds, method = (low, high), "bootstrap"
            estimates[name] = Estimate.within(value, bounds, method, observed[name])
        return estimates

    def area_estimates(
        self, resampled: ResampledCounts, resampler: Resampler
    ) -> dict[str, Estimate]:
        """ROC AUC and average precision, with intervals."""
        sweep, groups = self.sweep, self.sample.groups
        if not sweep.has_both_classes():
            return undefined_areas(why_undefined("roc_auc", sweep.counts_at(0)))
        tp, fp, pairs = sweep.tp[self.corners], sweep.fp[self.corners], min(self.class_sizes)
        if self.sample.weights is not None:
            variance = self.sample.variance(self.auc_influence(slice(None)))
        else:
            variance = intervals.delong_variance(tp, fp)
            if len(groups.shared):
                variance = groups.variance(variance, self.auc_influence(groups.shared))
        area, precision = float(roc_area(tp, fp)), average_precision(tp, fp, self.prevalence)
        area_bounds = intervals.area_interval(
            area, variance, pairs, resampler.z, resampler.least_auc
        )
        low, high = np.clip(resampler.bounds(precision + self.precision_errors(resampled)), 0, 1)
        if area == 1:
            # Every resample of a perfect ranking is perfect too.
            low, high = area_bounds
        return {
            "roc_auc": Estimate.within(area, area_bounds, "delong"),
            "average_precision": Estimate.within(precision, (low, high), "bootstrap"),
        }


def auc_influence(
    sweep: Sweep, is_positive: Array, scores: Array, weights: Array | None, rows: Array | slice
) -> Array:
    """Return the weighted influence of each of `rows` on the ROC AUC of the `sweep`."""
    sizes = effective_sizes(weights, is_positive)
    of_positive, of_negative = intervals.auc_influence(sweep.tp, sweep.fp, sizes)
    levels = sweep.levels(scores[rows])
    influence = np.where(is_positive[rows], of_positive[levels], of_negative[levels])
    return influence if weights is None else influence * weights[rows]


def rate_estimate(rate: Rate, z: float, reason: str = "there are no such rows") -> Estimate:
    """Return a rate with Wilson's interval. `reason` says why it is undefined, if it is."""
    if math.isnan(rate.value):
        return Estimate.undefined(reason)
    return Estimate.within(rate.value, rate.bounds(z), "wilson")


def undefined_areas(
    reason: str = "predicted labels have no ranking; give scores",
) -> dict[str, Estimate]:
    return dict.fromkeys(("roc_auc", "average_precision"), Estimate.undefined(reason))
