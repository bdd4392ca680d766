"""Figures and intervals for more than two classes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ginigrove.evaluation import intervals
from ginigrove.evaluation.binary import figure_range, undefined_areas
from ginigrove.evaluation.bootstrap import Resampler
from ginigrove.evaluation.results import ClassFigures, Estimate, stored_label
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, against_the_rest, rate, why_undefined
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import EncodedLabels, count_matrix
from ginigrove.metrics.sweep import average_precision, roc_area, sweep_scores


def overall_figures(c: Counts) -> dict[str, Any]:
    """Macro averages take the classes that are true or predicted somewhere, with 0/0 as 0."""
    actual, predicted = c.tp + c.fn, c.tp + c.fp
    rows, hits = actual.sum(axis=-1), c.tp.sum(axis=-1)
    seen, present = (actual + predicted > 0).sum(axis=-1), (actual > 0).sum(axis=-1)
    recalls = np.nansum(rate("recall", c), axis=-1)
    return {
        "f1": np.nansum(formulas.fbeta(c), axis=-1) / seen,
        "precision": np.nansum(rate("precision", c), axis=-1) / seen,
        "recall": recalls / seen,
        "accuracy": hits / rows,
        "balanced_accuracy": recalls / present,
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

    def matrix(self) -> Array:
        labels, codes, repeats = self.truth
        return count_matrix(codes, self.predicted, len(labels), repeats).astype(np.intp)

    def counts(self) -> Counts:
        matrix = self.matrix()
        return against_the_rest(matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0))

    def resample(self, resampler: Resampler) -> Counts:
        size, codes = len(self.truth.labels), self.truth.codes
        wrong_or_right = resampler.tally(codes + size * (codes == self.predicted), 2 * size)
        misses, hits = np.hsplit(wrong_or_right, 2)
        return against_the_rest(hits, hits + misses, resampler.tally(self.predicted, size))

    def figures(
        self, drawn: Counts, resampler: Resampler
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """The figures on these rows, and in each resample."""
        observed, resampled = overall_figures(self.counts()), overall_figures(drawn)
        if self.costs is not None:
            paid = self.costs[self.truth.codes, self.predicted]
            totals = resampler.tally(np.zeros(len(paid), dtype=np.intp), 1, paid)[:, 0]
            observed["cost"] = np.average(paid, weights=self.truth.repeats)
            resampled["cost"] = totals / drawn.total()[:, 0]
        return observed, resampled

    @cached_property
    def areas(self) -> dict[str, tuple[float, Array]]:
        """Macro one-against-the-rest areas over the true classes, with each row's influence."""
        present = np.flatnonzero(self.truth.counts())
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
            sweep = sweep_scores(members, column)
            tp, fp, levels = sweep.tp, sweep.fp, sweep.levels(column)
            for name, (area_of, influence_of) in methods.items():
                of_member, of_other = influence_of(tp, fp)
                areas[name] += float(area_of(tp, fp))
                influence[name] += np.where(members, of_member[levels], of_other[levels])
        return {
            name: (areas[name] / len(present), influence[name] / len(present)) for name in areas
        }


def overall_estimates(
    predictions: ClassPredictions, drawn: Counts, smoothed: Counts, resampler: Resampler
) -> dict[str, Estimate]:
    """Accuracy, macro averages and the other figures over all classes, with intervals."""
    observed, resampled = predictions.figures(drawn, resampler)
    groups, counts = resampler.groups, predictions.counts()
    right = (predictions.truth.codes == predictions.predicted)[groups.shared]
    # Accuracy is the recall of all classes pooled.
    pooled = Counts(*map(np.sum, counts))
    trials = groups.effective_trials("recall", pooled, np.ones_like(right), right)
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
            estimates[name] = _wilson(min(value, 1.0), trials, resampler)
        else:
            estimates[name] = Estimate.within(value, (low, high), "bootstrap")
    if predictions.scores is None:
        return estimates | undefined_areas()
    estimates |= undefined_areas("all rows share one true class")
    for name, (area, influence) in predictions.areas.items():
        variance = groups.variance((influence**2).sum(), influence[groups.shared])
        method, least = ("delong", resampler.least_auc) if name == "roc_auc" else ("delta", 0.0)
        bounds = intervals.area_interval(area, variance, trials / 2, resampler.z, least)
        estimates[name] = Estimate.within(area, bounds, method)
    return estimates


def class_figures(
    predictions: ClassPredictions, drawn: Counts, resampler: Resampler
) -> tuple[tuple[ClassFigures, ...], Counts]:
    """Each class's precision, recall and F1 against the rest, and `drawn` after smoothing."""
    counts, groups, figures, smoothed = predictions.counts(), resampler.groups, [], []
    true, predicted = predictions.truth.codes[groups.shared], predictions.predicted[groups.shared]
    for code, label in enumerate(predictions.truth.labels):
        own = counts.at(code)
        estimates = {
            name: Estimate.undefined(why_undefined(name, own))
            for name in ("precision", "recall", "f1")
        }
        for name in ("precision", "recall"):
            if trials := groups.effective_trials(name, own, true == code, predicted == code):
                estimates[name] = _wilson(rate(name, own), trials, resampler)
        design_effect = formulas.ratio(own.tp + own.fn, trials)
        smoothed.append(resampler.smoothed(drawn.at((..., code)), design_effect))
        if own.tp + own.fp + own.fn:
            bounds = resampler.bounds(formulas.fbeta(smoothed[-1]))
            estimates["f1"] = Estimate.within(formulas.fbeta(own), bounds, "bootstrap")
        figures.append(ClassFigures(stored_label(label), int(own.tp + own.fn), **estimates))
    return tuple(figures), Counts(*np.stack(smoothed, axis=-1))


def _wilson(value: float, trials: float, resampler: Resampler) -> Estimate:
    return Estimate.within(value, intervals.wilson(value, trials, resampler.z), "wilson")
