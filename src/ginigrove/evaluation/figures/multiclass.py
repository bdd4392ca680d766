"""Figures and intervals for more than two classes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ginigrove.evaluation import intervals
from ginigrove.evaluation.figures.binary import figure_range, rate_estimate, undefined_areas
from ginigrove.evaluation.figures.bootstrap import Resampler, smoothing_rows
from ginigrove.evaluation.results import ClassFigures, Estimate, stored_label
from ginigrove.evaluation.sample import Sample
from ginigrove.evaluation.weights import effective_sizes
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, against_the_rest, rate, ratio, why_undefined
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import EncodedLabels, count_matrix
from ginigrove.metrics.sweep import average_precision, roc_area, sweep_scores


def overall_figures(c: Counts) -> dict[str, Any]:
    """Return the figures over all classes.

    Macro averages take the classes that are true or predicted somewhere, with 0/0 as 0.
    """
    actual, predicted = c.tp + c.fn, c.tp + c.fp
    rows, hits = actual.sum(axis=-1), c.tp.sum(axis=-1)
    seen, present = (actual + predicted > 0).sum(axis=-1), (actual > 0).sum(axis=-1)
    recalls = np.nansum(rate("recall", c), axis=-1)
    return {
        "f1": ratio(np.nansum(formulas.fbeta(c), axis=-1), seen),
        "precision": ratio(np.nansum(rate("precision", c), axis=-1), seen),
        "recall": ratio(recalls, seen),
        "accuracy": ratio(hits, rows),
        "balanced_accuracy": ratio(recalls, present),
        "mcc": formulas.class_mcc(c),
        "kappa": formulas.class_kappa(c),
    }


@dataclass(frozen=True)
class ClassPredictions:
    """True and predicted classes, with the scores (a column a class) and costs behind them."""

    truth: EncodedLabels
    predicted: Array
    scores: Array | None
    costs: Array | None
    sample: Sample

    @cached_property
    def counts(self) -> Counts:
        """The weighted counts of each class against the rest."""
        size, codes, mass = len(self.truth.labels), self.truth.codes, self.sample.mass
        matrix = count_matrix(codes, self.predicted, size, mass)
        hits = matrix.diagonal().astype(np.float64)
        # Mistakes are summed apart, so that a class with no mistakes has exactly none.
        mistakes = matrix - np.diag(hits)
        return against_the_rest(hits, hits + mistakes.sum(axis=1), hits + mistakes.sum(axis=0))

    def resample(self, resampler: Resampler) -> Counts:
        size, codes = len(self.truth.labels), self.truth.codes
        wrong_or_right = resampler.tally(codes + size * (codes == self.predicted), 2 * size)
        misses, hits = np.hsplit(wrong_or_right, 2)
        return against_the_rest(hits, hits + misses, resampler.tally(self.predicted, size))

    def figures(
        self, drawn: Counts, resampler: Resampler
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the overall figures by name, first on these rows and then in each resample."""
        observed, resampled = overall_figures(self.counts), overall_figures(drawn)
        if self.costs is not None:
            paid = self.costs[self.truth.codes, self.predicted]
            totals = resampler.tally(np.zeros(len(paid), dtype=np.intp), 1, paid)[:, 0]
            observed["cost"] = self.sample.mean(paid)
            resampled["cost"] = ratio(totals, drawn.total()[:, 0])
        return observed, resampled

    @cached_property
    def areas(self) -> dict[str, tuple[float, Array]]:
        """Macro one-against-the-rest areas over the true classes, with each row's influence."""
        present = np.flatnonzero(self.counts.tp + self.counts.fn)
        if self.scores is None or len(present) < 2:
            return {}
        methods: dict[str, tuple[Any, Any]] = {
            "roc_auc": (roc_area, intervals.auc_influence),
            "average_precision": (average_precision, intervals.precision_influence),
        }
        areas = dict.fromkeys(methods, 0.0)
        influence = {name: np.zeros(len(self.predicted)) for name in methods}
        for code in present:
            column, members = np.ascontiguousarray(self.scores[:, code]), self.truth.codes == code
            sweep = sweep_scores(members, column, self.sample.weights)
            sizes = effective_sizes(self.sample.weights, members)
            tp, fp, levels = sweep.tp, sweep.fp, sweep.levels(column)
            for name, (area_of, influence_of) in methods.items():
                of_member, of_other = influence_of(tp, fp, sizes)
                areas[name] += float(area_of(tp, fp))
                influence[name] += np.where(members, of_member[levels], of_other[levels])
        return {
            name: (areas[name] / len(present), self.sample.weighed(influence[name]) / len(present))
            for name in areas
        }


def overall_estimates(
    predictions: ClassPredictions, drawn: Counts, smoothed: Counts, resampler: Resampler
) -> dict[str, Estimate]:
    """Accuracy, macro averages and the other figures over all classes, with intervals."""
    observed, resampled = predictions.figures(drawn, resampler)
    sample, counts = predictions.sample, predictions.counts
    right = (predictions.truth.codes == predictions.predicted)[sample.special]
    # Accuracy is the recall of all classes pooled.
    pooled = Counts(*map(np.sum, counts))
    accuracy = sample.rates(np.ones_like(right), right, pooled)["recall"]
    trials = sum(accuracy.effective())
    # No resample finds a rare class that these rows never find, or misses one that they never
    # miss. So the interval of a macro average also spans that of the smoothed counts.
    macro = overall_figures(smoothed.at((..., counts.tp + counts.fp + counts.fn > 0)))
    macro["balanced_accuracy"] = rate("recall", smoothed)[:, counts.tp + counts.fn > 0].mean(axis=1)
    estimates = {}
    for name, value in observed.items():
        if math.isnan(value):
            estimates[name] = Estimate.undefined("all rows share one true or one predicted class")
            continue
        # A resample repeats, on top of the value, the bias that few rows have given it.
        limits = [*resampler.bounds(resampled[name] - np.nanmean(resampled[name]) + value)]
        if name in ("f1", "precision", "recall", "balanced_accuracy"):
            limits += resampler.bounds(macro[name])
        low, high = np.clip((min(limits), max(limits)), *figure_range(name))
        # With no mistakes, every resample agrees; that is not certainty.
        if name == "accuracy" or (high - low < 1e-12 and name != "cost" and value >= 0):
            value = min(value, 1.0)
            estimates[name] = Estimate.within(value, accuracy.bounds(resampler.z, value), "wilson")
        else:
            estimates[name] = Estimate.within(value, (low, high), "bootstrap")
    if predictions.scores is None:
        return estimates | undefined_areas()
    estimates |= undefined_areas("all rows share one true class")
    for name, (area, influence) in predictions.areas.items():
        variance = sample.groups.variance((influence**2).sum(), influence[sample.groups.shared])
        method, least = ("delong", resampler.least_auc) if name == "roc_auc" else ("delta", 0.0)
        bounds = intervals.area_interval(area, variance, trials / 2, resampler.z, least)
        estimates[name] = Estimate.within(area, bounds, method)
    return estimates


def class_figures(
    predictions: ClassPredictions, drawn: Counts, resampler: Resampler
) -> tuple[tuple[ClassFigures, ...], Counts]:
    """Return each class's precision, recall and F1 against the rest, and the smoothed resamples."""
    sample, rows = predictions.sample, predictions.truth.counts()
    figures, smoothed = [], []
    true, predicted = predictions.truth.codes[sample.special], predictions.predicted[sample.special]
    for code, label in enumerate(predictions.truth.labels):
        own = predictions.counts.at(code)
        rates = sample.rates(true == code, predicted == code, own)
        estimates = {
            name: rate_estimate(rates[name], resampler.z, why_undefined(name, own))
            for name in ("precision", "recall")
        }
        recall = rates["recall"]
        row = smoothing_rows(
            recall, rates["specificity"]._replace(design_effect=recall.design_effect)
        )
        smoothed.append(resampler.smoothed(drawn.at((..., code)), row))
        estimates["f1"] = Estimate.undefined(why_undefined("f1", own))
        if own.tp + own.fp + own.fn:
            bounds = resampler.bounds(formulas.fbeta(smoothed[-1]))
            estimates["f1"] = Estimate.within(formulas.fbeta(own), bounds, "bootstrap")
        figures.append(ClassFigures(stored_label(label), int(rows[code]), **estimates))
    return tuple(figures), Counts(*np.stack(smoothed, axis=-1))
