"""One decision's figures in each level of a column, and the gaps that are beyond chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.figures.binary import auc_influence
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import LEVEL, small_area_interval
from ginigrove.evaluation.results import Estimate, Gap, Level, Subgroups
from ginigrove.evaluation.sample import Rate, Sample, SampleByLevel, shifted
from ginigrove.metrics.confusion import cell_of_rows
from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import roc_area, running_total, sweep_scores
from ginigrove.runtime.distributions import t_quantile, t_tail

_EMPTY = {
    "precision": "no row is flagged",
    "recall": "no row is positive",
    "specificity": "no row is negative",
}
# These describe a level's rows, and not how the model treats them.
_UNTESTED = ("positive_rate", "mean_probability")
_NO_REFERENCE = "no row of the largest level is flagged"
_GRID = np.linspace(0, 1, 101)[:, None]


class Measure(NamedTuple):
    """Each level's rate, less an `offset`. For calibration, that is the mean probability."""

    rate: Rate
    offset: Array

    @property
    def value(self) -> Array:
        return self.rate.value - self.offset


def subgroups(
    by: Mapping[str, tuple[Sequence[Any], Array]],
    sample: Sample,
    outcome: Array,
    flagged: Array | None,
    probability: Array | None,
    widening: float,
    scores: Array | None = None,
) -> dict[str, Subgroups] | None:
    """Return each level's figures. `outcome` marks positives or, with no `flagged`, right rows."""
    if not by:
        return None
    cells, columns = cell_of_rows(outcome, outcome if flagged is None else flagged), {}
    references = {}
    for column, (labels, given) in by.items():
        size = len(labels)
        codes = np.where(np.asarray(given) < 0, size, np.asarray(given, dtype=np.intp))
        levels = SampleByLevel(sample, codes, size + 1)
        measures = _measures(levels, cells, outcome, flagged is not None, probability)
        degrees = levels.degrees if len(sample.groups.shared) else np.full(size + 1, math.inf)
        z = widening * np.array([t_quantile((1 + LEVEL) / 2, each) for each in degrees.tolist()])
        estimates = {name: list(_estimates(name, each, z)) for name, each in measures.items()}
        rows, positives = (np.bincount(codes, each, size + 1) for each in (None, outcome))
        largest = int(np.bincount(codes, sample.weights, size + 1)[:size].argmax())
        if flagged is not None:
            estimates["flag_ratio"] = list(_ratios(estimates["flagged"], largest))
        if scores is not None:
            estimates["roc_auc"] = list(_areas(levels, outcome, scores, z))
        references[column] = None if flagged is None else str(labels[largest])
        described = tuple(
            Level(
                str(label),
                int(rows[code]),
                None if flagged is None else int(positives[code]),
                {name: each[code] for name, each in estimates.items()},
            )
            for code, label in enumerate(labels)
        )
        tested = {name: each for name, each in measures.items() if name not in _UNTESTED}
        columns[column] = described, tested, degrees
    filled = (np.isfinite(m.value[:-1]).sum() for _, ms, _ in columns.values() for m in ms.values())
    # Two levels make one comparison.
    tests = sum(int(count if count > 2 else count == 2) for count in filled)
    found = {}
    for column, (described, tested, degrees) in columns.items():
        gaps = [
            Gap(described[code].level, name, value, rest, p_value)
            for name, measure in tested.items()
            for code, value, rest, p_value in _gaps(measure, degrees, widening, tests)
        ]
        gaps.sort(key=lambda gap: gap.p_value)
        found[column] = Subgroups(described, tuple(gaps), references[column])
    return found


def _measures(
    levels: SampleByLevel,
    cells: Array,
    outcome: Array,
    has_positive: bool,
    probability: Array | None,
) -> dict[str, Measure]:
    rates, zero = levels.rates(cells), np.zeros(levels.size)
    observed = rates.by_level("positive_rate")
    names = ("flagged", "precision", "recall", "specificity") if has_positive else ()
    measures = {name: Measure(rates.by_level(name), zero) for name in names}
    measures["positive_rate" if has_positive else "accuracy"] = Measure(observed, zero)
    if probability is None:
        return measures
    (mean, of_mean), total = levels.means(probability), observed.successes + observed.failures
    # A mean of probabilities is bounded as a rate is, but steadier: it has more effective rows.
    # One row's variance is added, as a few rows may agree by chance.
    one_row = ratio(observed.units[0], total) ** 2
    unit = total * (of_mean / np.maximum(mean * (1 - mean), 1e-12) + one_row)
    steadier = Rate(mean * total, (1 - mean) * total, unit, unit, zero + 1)
    # Likewise the probabilities explain part of the outcomes' variance. Few events show that part
    # poorly, so one row is added to both sides, and no level may claim more than all show together.
    of_residual, of_outcome = (levels.means(each)[1] for each in (outcome - probability, outcome))
    of_residual, of_outcome = ((each + one_row) * total**2 for each in (of_residual, of_outcome))
    left = np.maximum(of_residual / of_outcome, np.nansum(of_residual) / np.nansum(of_outcome))
    residual = observed._replace(design_effect=observed.design_effect * left)
    return measures | {
        "mean_probability": Measure(steadier, zero),
        "calibration": Measure(residual, mean),
    }


def _estimates(name: str, measure: Measure, z: Array) -> Iterator[Estimate]:
    with np.errstate(invalid="ignore", divide="ignore"):
        low, high = measure.rate.bounds(z)
    for value, *bounds in zip(
        measure.value, low - measure.offset, high - measure.offset, strict=True
    ):
        if math.isnan(value):
            yield Estimate.undefined(_EMPTY.get(name, "there are no rows"))
        else:
            yield Estimate.within(value, (bounds[0], bounds[1]), "wilson")


def _ratios(rates: Sequence[Estimate], reference: int) -> Iterator[Estimate]:
    """Divide each rate by the reference's. The interval is Donner and Zou's MOVER (2012)."""

    def lower(top: Estimate, bottom: Estimate) -> float:
        product, own = top.value * bottom.value, top.low * (2 * top.value - top.low)
        root = math.sqrt(max(product**2 - own * bottom.high * (2 * bottom.value - bottom.high), 0))
        return own / (product + root) if own > 0 else 0.0

    base = rates[reference]
    for code, rate in enumerate(rates):
        if math.isnan(rate.value) or not base.value > 0:
            is_empty = math.isnan(rate.value)
            yield Estimate.undefined("there are no rows" if is_empty else _NO_REFERENCE)
        elif code == reference:
            yield Estimate.within(1.0, (1.0, 1.0), "exact")
        else:
            bounds = lower(rate, base), 1 / max(lower(base, rate), 1e-300)
            yield Estimate.within(rate.value / base.value, bounds, "mover")


def _areas(
    levels: SampleByLevel, is_positive: Array, scores: Array, z: Array
) -> Iterator[Estimate]:
    """Yield each level's ROC AUC, with DeLong's interval."""
    assert levels.codes is not None
    weights, groups = levels.sample.weights, levels.sample.groups
    order = np.argsort(levels.codes, kind="stable")
    ends = np.cumsum(np.bincount(levels.codes, minlength=levels.size))
    for rows, own_z in zip(np.split(order, ends[:-1]), z.tolist(), strict=True):
        rows = rows if weights is None else rows[weights[rows] > 0]
        truth, own = is_positive[rows], None if weights is None else weights[rows]
        if truth.all() or not truth.any():
            yield Estimate.undefined(_EMPTY["specificity" if truth.any() else "recall"])
            continue
        own = None if own is None else own / own.mean()
        sample = Sample(Groups(groups.codes[rows] if len(groups.shared) else None), own)
        sweep = sweep_scores(truth, scores[rows], own)
        area = float(roc_area(sweep.tp, sweep.fp))
        influence = auc_influence(sweep, truth, scores[rows], own, slice(None))
        variance = math.nan if sample.groups.count == 1 else sample.variance(influence)
        sizes = sample.kish_size(truth), sample.kish_size(~truth)
        yield Estimate.within(area, small_area_interval(area, variance, sizes, own_z), "delong")


def _gaps(
    measure: Measure, degrees: Array, widening: float, tests: int
) -> Iterator[tuple[int, float, float, float]]:
    """Yield each level that stands out, its value, that of the rest and a Bonferroni p-value.

    A level that is named leaves the rest, so that one odd level does not make all others look odd.
    Each test rests on those before it, so no p-value is below an earlier one, as in Holm's method.
    """
    codes = np.flatnonzero(np.isfinite(measure.value[:-1]))
    levels = len(codes)
    p_value = 0.0
    while len(codes) > 1:
        own = Measure(measure.rate.at(codes), measure.offset[codes])
        rest = _rest(own)
        z = _likelihood_root(own, rest) / widening
        freedom = degrees[codes]
        sizes = own.rate.successes + own.rate.failures
        # The majority is the norm, unless it alone stands apart from several levels.
        if len(codes) == 2 or (len(codes) < levels and sizes.max() > sizes.sum() / 2):
            z[sizes.argmax()] = 0
        if len(codes) == 2:
            freedom[:] = freedom.min()
        tails = [
            t_tail(each, df) if each > 1.9 else 0.5 for each, df in zip(z, freedom, strict=True)
        ]
        place = int(np.lexsort((-z, np.array(tails)))[0])
        p_value = max(p_value, 2 * tails[place] * tests)
        if p_value > 1 - LEVEL:
            return
        yield int(codes[place]), float(own.value[place]), float(rest.value[place]), float(p_value)
        codes = np.delete(codes, place)


def _rest(own: Measure) -> Measure:
    """Return, for each level, the measure of all the other levels together."""

    def others(values: Array) -> Array:
        # Not the sum less each value, which loses a light level beside a heavy one.
        return running_total(values)[:-1] + running_total(values[::-1])[-2::-1]

    rate, total = own.rate, own.rate.successes + own.rate.failures
    units = []
    for sums, unit in zip((rate.successes, rate.failures), rate.units, strict=True):
        shares = sums + 1e-6 * total  # so that a side with no rows still has a unit
        units.append(others(shares * unit) / others(shares))
    rest = Rate(
        others(rate.successes), others(rate.failures), units[0], units[1], np.ones(len(total))
    )
    return Measure(rest, others(own.offset * total) / others(total))


def _likelihood_root(first: Measure, second: Measure) -> Array:
    """The root of the likelihood ratio statistic for equal values, with Yates's correction.

    Unlike a difference over its standard error, it stays near normal far out in the tail.
    """
    common, deviance = first.value + _GRID * (second.value - first.value), 0.0
    for rate, offset in (first, second):
        won, lost = rate.effective()
        share = shifted(np.clip(common + offset, 0, 1), rate.units[1] / rate.units[0])
        share = np.clip(share, 1e-12, 1 - 1e-12)
        expected = share * (won + lost)
        moved = np.clip(expected - won, -0.5, 0.5)
        for count, mean in ((won + moved, expected), (lost - moved, (1 - share) * (won + lost))):
            deviance = deviance + 2 * count * np.log(np.maximum(count, 1e-300) / mean)
    return np.sqrt(np.maximum(np.min(deviance, axis=0), 0))
