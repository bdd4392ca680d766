"""How well the scores rank, as credit and marketing put it: lift and gains by decile, and KS."""

import numpy as np

from ginigrove.evaluation.figures.binary import BinaryPredictions, ResampledCounts
from ginigrove.evaluation.figures.bootstrap import Resampler
from ginigrove.evaluation.intervals import area_interval, wilson
from ginigrove.evaluation.results import Decile, Estimate
from ginigrove.metrics.formulas import ratio, why_undefined, youden
from ginigrove.metrics.inputs import Array

_TENTHS = np.arange(1, 11) / 10
# A maximum's bias grows as the noise variance to the power 2/3, and a resample doubles the noise.
_BIAS_SCALE = 1 / (2 ** (2 / 3) - 1)


def ks(ranking: BinaryPredictions, resampled: ResampledCounts, resampler: Resampler) -> Estimate:
    """The largest gap between the two classes' distributions of scores (Kolmogorov-Smirnov)."""
    sweep = ranking.sweep
    if not sweep.has_both_classes():
        return Estimate.undefined(why_undefined("roc_auc", sweep.counts_at(0)))
    value = abs(youden(sweep.counts_at(ranking.corners))).max()
    tp, fp = _running_totals(ranking, resampled)
    drawn = abs(tp / tp[:, -1:] - fp / fp[:, -1:]).max(axis=1)
    bias = _BIAS_SCALE * (drawn.mean() - abs(youden(sweep.counts_at(resampled.cuts))).max())
    spread = drawn.var(), min(ranking.class_sizes), resampler.z, 0.0
    # The bias is known only roughly, so only the lower limit allows for it.
    lowest = area_interval(min(max(value - bias, 0.0), value), *spread)[0]
    bounds = lowest, area_interval(value, *spread)[1]
    return Estimate.within(value, bounds, "bootstrap")


def deciles(
    ranking: BinaryPredictions, resampled: ResampledCounts, resampler: Resampler
) -> tuple[Decile, ...]:
    sweep, prevalence = ranking.sweep, ranking.prevalence
    if not sweep.has_both_classes():
        return ()
    gain, rate, cuts = (each[0] for each in _tenths(sweep.tp[None], sweep.fp[None], prevalence))
    gains, rates, _ = _tenths(*_running_totals(ranking, resampled), prevalence)
    positives, negatives = ranking.class_sizes
    share = prevalence or sweep.tp[-1] / (sweep.tp[-1] + sweep.fp[-1])
    rows = 1 / (share**2 / positives + (1 - share) ** 2 / negatives)

    def estimates(values: Array, drawn: Array, trials: float) -> list[Estimate]:
        """Give each value Wilson's interval, for the number of trials that the resamples imply.

        One event is added to both sides, so that with no spread it falls back on `trials`.
        """
        values = np.clip(values, 0, 1)
        implied = (values * (1 - values) + 1 / trials) / (drawn.var(axis=0) + 1 / trials**2)
        low, high = wilson(values, implied, resampler.z)
        limits = zip(values, low, high, strict=True)
        return [Estimate.within(value, (least, most), "bootstrap") for value, least, most in limits]

    cumulative = estimates(gain, gains, positives)
    cumulative[-1] = Estimate.within(1.0, (1.0, 1.0), "exact")
    own = estimates(np.diff(gain, prepend=0), np.diff(gains, prepend=0), positives)
    positive_rate = estimates(rate, rates, max(min(rows, positives / share) / 10, 1))
    return tuple(
        Decile(
            decile=place + 1,
            lowest_score=float(sweep.scores[cuts[place] - 1]),
            positive_rate=positive_rate[place],
            lift=own[place].scaled(10),
            gain=cumulative[place],
            cumulative_lift=cumulative[place].scaled(10 / (place + 1)),
        )
        for place in range(10)
    )


def _running_totals(ranking: BinaryPredictions, resampled: ResampledCounts) -> tuple[Array, Array]:
    """Return running tp and fp of the resamples that hold both classes, or else of the rows."""
    tp, fp = resampled.counts.tp, resampled.counts.fp
    whole = (tp[:, -1] > 0) & (fp[:, -1] > 0)
    if not whole.any():
        return ranking.sweep.tp[None], ranking.sweep.fp[None]
    return (tp, fp) if whole.all() else (tp[whole], fp[whole])


def _tenths(tp: Array, fp: Array, prevalence: float | None) -> tuple[Array, Array, Array]:
    """For each row of running totals: the gain, positive rate and last cut of every decile."""
    positives, negatives = tp[:, -1:], fp[:, -1:]
    share = positives / (positives + negatives) if prevalence is None else prevalence
    flagged = tp * (share / positives)
    flagged += fp * ((1 - share) / negatives)
    cuts = np.array([each.searchsorted(_TENTHS - 1e-12) for each in flagged])
    before, after = (np.take_along_axis(flagged, at, 1) for at in (cuts - 1, cuts))
    fewer, more = (np.take_along_axis(tp, at, 1) for at in (cuts - 1, cuts))
    taken = np.round(np.minimum(ratio(_TENTHS - before, after - before), 1), 9)
    gain = (fewer + (more - fewer) * taken) / positives
    return gain, 10 * share * np.diff(gain, prepend=0), cuts
