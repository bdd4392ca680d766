"""Figures and intervals for one class against the rest."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation import intervals
from ginigrove.evaluation.bootstrap import RESAMPLES, Resampler, bin_cuts
from ginigrove.evaluation.goals import Cost, FBeta, Goal
from ginigrove.evaluation.results import Estimate, Stability
from ginigrove.evaluation.thresholds import Rule, best_cuts
from ginigrove.metrics import formulas
from ginigrove.metrics.confusion import cell_of_rows
from ginigrove.metrics.formulas import RATES, Counts, rate, why_undefined
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, average_precision, corners, levels_of_rows, roc_area

# The optimism of a best cut grows as the noise variance to the power 2/3. A resample carries the
# sample's noise and its own, and sees only its own half of the result: 2**(2/3) / 2 of the truth.
_OPTIMISM_SCALE = 2 ** (1 / 3)
_FREE_OF_PREVALENCE = ("recall", "specificity")


def cut_figures(counts: Counts, goal: Goal | None, prevalence: float | None) -> dict[str, Any]:
    """Every figure that depends on the threshold."""
    counts = counts.restated(prevalence)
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


def figure_range(name: str) -> tuple[float, float]:
    return (-1.0 if name in ("mcc", "kappa") else 0.0, math.inf if name == "cost" else 1.0)


class Resampled(NamedTuple):
    """Counts with a row for each resample and a column for each of `cuts`."""

    cuts: Array
    counts: Counts


@dataclass(frozen=True)
class Decision:
    """Scored rows and the cut made through them."""

    is_positive: Array
    scores: Array
    sweep: Sweep
    cut: int
    goal: Goal | None
    prevalence: float | None

    def resample(self, resampler: Resampler) -> Resampled:
        cuts = bin_cuts(self.sweep, self.cut)
        return Resampled(cuts, resampler.sweeps(self.sweep, cuts, self.is_positive, self.scores))

    def figures(self, counts: Counts) -> dict[str, Any]:
        return cut_figures(counts, self.goal, self.prevalence)

    def cut_errors(self, resampled: Resampled, resampler: Resampler) -> dict[str, Array]:
        """How far each figure at this cut strays, in each resample, from its face value."""
        at_cut = resampled.counts.at((slice(None), np.searchsorted(resampled.cuts, self.cut)))
        face = self.figures(self.sweep.counts_at(self.cut))
        drawn = self.figures(resampler.smoothed(at_cut))
        return {name: drawn[name] - face[name] for name in face}

    def precision_errors(self, resampled: Resampled) -> Array:
        """The same for average precision. Both terms are binned, so the bins' bias cancels."""
        binned = self.sweep.counts_at(resampled.cuts)
        drawn = average_precision(resampled.counts.tp, resampled.counts.fp, self.prevalence)
        return drawn - average_precision(binned.tp, binned.fp, self.prevalence)

    def auc_influence(self) -> Array:
        levels = levels_of_rows(self.scores)
        return intervals.auc_influence_of_rows(self.sweep, self.is_positive, levels)


def choose_again(
    decision: Decision, resampled: Resampled, rule: Rule
) -> tuple[dict[str, float], Stability]:
    """Let each resample choose its own cut: how much that flatters it, and where the cuts fall."""
    sweep, picks = decision.sweep, best_cuts(resampled.counts, rule)
    cuts = resampled.cuts[picks]
    seen = decision.figures(resampled.counts.at((np.arange(RESAMPLES), picks)))
    real = decision.figures(sweep.counts_at(cuts))
    optimism = {}
    for name in seen:
        gaps = seen[name] - real[name]
        optimism[name] = _OPTIMISM_SCALE * float(np.nansum(gaps)) / RESAMPLES
    tails = [(1 - intervals.LEVEL) / 2, (1 + intervals.LEVEL) / 2]
    strictest, loosest = np.quantile(cuts, tails, method="nearest").tolist()
    ends = [min(strictest, decision.cut), max(loosest, decision.cut)]
    fewest, most = rate("flagged", sweep.counts_at(ends).restated(decision.prevalence)).tolist()
    return optimism, Stability(
        sweep.threshold_at(ends[1]), sweep.threshold_at(ends[0]), fewest, most
    )


def cut_estimates(
    decision: Decision, resampled: Resampled, resampler: Resampler, optimism: dict[str, float]
) -> dict[str, Estimate]:
    counts = decision.sweep.counts_at(decision.cut)
    errors = decision.cut_errors(resampled, resampler)
    by_group = _counts_by_group(decision, resampler.groups)
    estimates = {}
    for name, face in decision.figures(counts).items():
        if math.isnan(face):
            estimates[name] = Estimate.undefined(why_undefined(name, counts))
            continue
        value = np.clip(face - optimism.get(name, 0.0), *figure_range(name))
        if name in RATES and (decision.prevalence is None or name in _FREE_OF_PREVALENCE):
            trials = sum(RATES[name](counts))
            if by_group is not None:
                trials = intervals.independent_trials(*RATES[name](by_group))
            bounds, method = intervals.wilson(value, trials, resampler.z), "wilson"
        else:
            low, high = np.clip(resampler.bounds(value + errors[name]), *figure_range(name))
            bounds, method = (low, high), "bootstrap"
        estimates[name] = Estimate.within(value, bounds, method, face)
    return estimates


def ranking_estimates(
    decision: Decision, resampled: Resampled, resampler: Resampler
) -> dict[str, Estimate]:
    sweep, groups = decision.sweep, resampler.groups
    if not sweep.has_both_classes():
        return unranked(why_undefined("roc_auc", sweep.counts_at(0)))
    kept = corners(sweep)
    tp, fp = sweep.tp[kept], sweep.fp[kept]
    if groups is None:
        variance, pairs = intervals.delong_variance(tp, fp), min(tp[-1], fp[-1])
    else:
        variance = intervals.variance_of(decision.auc_influence(), groups)
        members = decision.is_positive, ~decision.is_positive
        pairs = min(intervals.kish_size(np.bincount(groups, rows)) for rows in members)
    area = float(roc_area(tp, fp))
    area_bounds = intervals.area_interval(area, variance, pairs, resampler.z)
    precision = average_precision(tp, fp, decision.prevalence)
    low, high = np.clip(resampler.bounds(precision + decision.precision_errors(resampled)), 0, 1)
    if area == 1:
        # Every resample of a perfect ranking is perfect too.
        low, high = area_bounds
    return {
        "roc_auc": Estimate.within(area, area_bounds, "delong"),
        "average_precision": Estimate.within(precision, (low, high), "bootstrap"),
    }


def unranked(reason: str = "predicted labels have no ranking; give scores") -> dict[str, Estimate]:
    return dict.fromkeys(("roc_auc", "average_precision"), Estimate.undefined(reason))


def _counts_by_group(decision: Decision, groups: Array | None) -> Counts | None:
    if groups is None:
        return None
    flagged = decision.scores >= decision.sweep.threshold_at(decision.cut)
    cells = 4 * groups + cell_of_rows(decision.is_positive, flagged)
    table = np.bincount(cells, minlength=4 * (groups.max() + 1)).reshape(-1, 4)
    return Counts(*table.T.astype(np.float64))
