"""Figures and intervals for one class against the rest."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation import intervals
from ginigrove.evaluation.bootstrap import RESAMPLES, Resampler, bin_cuts
from ginigrove.evaluation.goals import Cost, FBeta, Goal
from ginigrove.evaluation.results import Estimate, Stability
from ginigrove.evaluation.thresholds import Objective, best_cuts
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
    goal: Goal | None
    prevalence: float | None

    def resample(self, resampler: Resampler) -> ResampledCounts:
        cuts = bin_cuts(self.sweep, self.cut)
        counts = resampler.sweeps(self.sweep, cuts, self.is_positive, self.scores)
        return ResampledCounts(cuts, counts)

    def figures(self, counts: Counts) -> dict[str, Any]:
        """Every figure that depends on the threshold, by name."""
        goal, counts = self.goal, counts.restated(self.prevalence)
        figures = {"f1": formulas.fbeta(counts)}
        if isinstance(goal, FBeta):
            figures[goal.text] = formulas.fbeta(counts, goal.beta)
        if isinstance(goal, Cost):
            figures["cost"] = formulas.cost(counts, goal.fp, goal.fn) / counts.total()
        return figures | {
            **{name: rate(name, counts) for name in RATES},
            "balanced_accuracy": formulas.balanced_accuracy(counts),
            "mcc": formulas.mcc(counts),
            "kappa": formulas.kappa(counts),
        }

    def cut_errors(self, resampled: ResampledCounts, resampler: Resampler) -> dict[str, Array]:
        """Each figure at this cut in every resample, less its value on these rows."""
        at_cut = resampled.counts.at((slice(None), np.searchsorted(resampled.cuts, self.cut)))
        observed = self.figures(self.sweep.counts_at(self.cut))
        drawn = self.figures(resampler.smoothed(at_cut))
        return {name: drawn[name] - observed[name] for name in observed}

    def precision_errors(self, resampled: ResampledCounts) -> Array:
        """The same for average precision. Both terms are binned, so the bins' bias cancels."""
        binned = self.sweep.counts_at(resampled.cuts)
        drawn = average_precision(resampled.counts.tp, resampled.counts.fp, self.prevalence)
        return drawn - average_precision(binned.tp, binned.fp, self.prevalence)

    def auc_influence(self, rows: Array | slice) -> Array:
        """The influence of each of `rows` on ROC AUC."""
        of_positive, of_negative = intervals.auc_influence(self.sweep.tp, self.sweep.fp)
        levels = self.sweep.levels(self.scores[rows])
        return np.where(self.is_positive[rows], of_positive[levels], of_negative[levels])

    def optimism(
        self, resampled: ResampledCounts, objective: Objective
    ) -> tuple[dict[str, float], Stability]:
        """Let each resample choose its own cut: each figure's bias, and where the cuts fall."""
        sweep, picks = self.sweep, best_cuts(resampled.counts, objective)
        cuts = resampled.cuts[picks]
        apparent = self.figures(resampled.counts.at((np.arange(RESAMPLES), picks)))
        optimism = {
            name: _OPTIMISM_SCALE * float(np.nansum(apparent[name] - real)) / RESAMPLES
            for name, real in self.figures(sweep.counts_at(cuts)).items()
        }
        tails = [(1 - intervals.LEVEL) / 2, (1 + intervals.LEVEL) / 2]
        strictest, loosest = np.quantile(cuts, tails, method="nearest").tolist()
        ends = [min(strictest, self.cut), max(loosest, self.cut)]
        fewest, most = rate("flagged", sweep.counts_at(ends).restated(self.prevalence)).tolist()
        high, low = map(sweep.threshold_at, ends)
        return optimism, Stability(low, high, fewest, most)

    def cut_estimates(
        self, resampled: ResampledCounts, resampler: Resampler, optimism: dict[str, float]
    ) -> dict[str, Estimate]:
        """The figures at the cut, less their `optimism`, with intervals."""
        counts, errors = self.sweep.counts_at(self.cut), self.cut_errors(resampled, resampler)
        groups, threshold = resampler.groups, self.sweep.threshold_at(self.cut)
        shared = self.is_positive[groups.shared], self.scores[groups.shared] >= threshold
        estimates = {}
        for name, observed in self.figures(counts).items():
            if math.isnan(observed):
                estimates[name] = Estimate.undefined(why_undefined(name, counts))
                continue
            value = np.clip(observed - optimism.get(name, 0.0), *figure_range(name))
            if name in RATES and (self.prevalence is None or name in _FREE_OF_PREVALENCE):
                trials = groups.effective_trials(name, counts, *shared)
                bounds, method = intervals.wilson(value, trials, resampler.z), "wilson"
            else:
                low, high = np.clip(resampler.bounds(value + errors[name]), *figure_range(name))
                bounds, method = (low, high), "bootstrap"
            estimates[name] = Estimate.within(value, bounds, method, observed)
        return estimates

    def area_estimates(
        self, resampled: ResampledCounts, resampler: Resampler
    ) -> dict[str, Estimate]:
        """ROC AUC and average precision, with intervals."""
        sweep, groups = self.sweep, resampler.groups
        if not sweep.has_both_classes():
            return undefined_areas(why_undefined("roc_auc", sweep.counts_at(0)))
        kept, positive = corners(sweep), self.is_positive[groups.shared]
        tp, fp = sweep.tp[kept], sweep.fp[kept]
        variance = intervals.delong_variance(tp, fp)
        if len(groups.shared):
            variance = groups.variance(variance, self.auc_influence(groups.shared))
        pairs = min(groups.kish_size(tp[-1], positive), groups.kish_size(fp[-1], ~positive))
        area, precision = float(roc_area(tp, fp)), average_precision(tp, fp, self.prevalence)
        area_bounds = intervals.area_interval(area, variance, pairs, resampler.z)
        low, high = np.clip(resampler.bounds(precision + self.precision_errors(resampled)), 0, 1)
        if area == 1:
            # Every resample of a perfect ranking is perfect too.
            low, high = area_bounds
        return {
            "roc_auc": Estimate.within(area, area_bounds, "delong"),
            "average_precision": Estimate.within(precision, (low, high), "bootstrap"),
        }


def undefined_areas(
    reason: str = "predicted labels have no ranking; give scores",
) -> dict[str, Estimate]:
    return dict.fromkeys(("roc_auc", "average_precision"), Estimate.undefined(reason))
