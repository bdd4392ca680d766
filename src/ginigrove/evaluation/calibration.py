"""Maps from a forest's scores to probabilities, fitted on scores of rows it did not learn from."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation.weights import effective_rows, relative_weights
from ginigrove.metrics.inputs import Array
from ginigrove.runtime.distributions import expit
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.records import from_json, malformed

# About half of one tree's vote. It keeps the logarithm finite at a score of exactly 0 or 1.
PADDING = 0.005
# This share of the raw score is mixed in, to keep the order where the sigmoid rounds to 0 or 1.
RAW_SHARE = 1e-6
# Scores are first rounded to this step, which outweighs the rounding of log and exp: the computed
# map then never falls, not even in its last bit.
STEP = 2.0**-40
_SLOPES = (0.01, 50.0)
_FIT_BINS = 8192


@dataclass(frozen=True)
class Calibration:
    """Beta calibration, a strictly increasing map of a score s in [0, 1]:

    z = a log(s + PADDING) - b log(1 - s + PADDING) + c
    probability = (1 - RAW_SHARE) sigmoid(z) + RAW_SHARE s
    """

    a: float
    b: float
    c: float

    def apply(self, scores: ArrayLike) -> Array:
        stepped = np.rint(np.clip(np.asarray(scores, dtype=np.float64), 0, 1) / STEP) * STEP
        low, high = _features(stepped)
        return (1 - RAW_SHARE) * expit(self.a * low + self.b * high + self.c) + RAW_SHARE * stepped

    def raw_threshold(self, threshold: float) -> float:
        """Return the raw threshold t: `score >= t` exactly when `apply(score) >= threshold`."""
        if self.apply(0.0) >= threshold:
            return 0.0
        if self.apply(1.0) < threshold:
            return 2.0
        below, reaching = 0.0, 1.0
        while below < (middle := (below + reaching) / 2) < reaching:
            if self.apply(middle) >= threshold:
                reaching = middle
            else:
                below = middle
        return reaching

    @classmethod
    def from_dict(cls, data: Any) -> "Calibration":
        stored: Calibration = from_json(cls, data, "calibration")
        if not (_is_slope(stored.a) and _is_slope(stored.b) and math.isfinite(stored.c)):
            raise malformed("calibration", "is not an increasing map")
        return stored


@dataclass(frozen=True)
class ClassCalibration:
    """Calibrates a column of scores s for each class: softmax(power log(s + PADDING) + offsets)."""

    power: float
    offsets: tuple[float, ...]

    def apply(self, scores: ArrayLike) -> Array:
        # One memory order gives one order of summation, alone or in a batch.
        padded = np.ascontiguousarray(scores, dtype=np.float64) + PADDING
        return _softmax(self.power * np.log(padded) + self.offsets, axis=-1)[0]

    @classmethod
    def from_dict(cls, data: Any) -> "ClassCalibration":
        stored: ClassCalibration = from_json(cls, data, "calibration")
        offsets = stored.offsets
        if not (_is_slope(stored.power) and len(offsets) >= 2 and np.isfinite(offsets).all()):
            raise malformed("calibration", "is not an increasing map")
        return stored


def fit_calibration(
    is_positive: Array, scores: Array, repeats: Array | None = None, weights: Array | None = None
) -> Calibration:
    """Fit the most likely calibration whose mean probability is the share of positives.

    `scores` lie in [0, 1]. `repeats` are the numbers of rows that the items stand for, and
    `weights` are sampling weights. Give at most one of the two.
    """
    bins = _binned(is_positive, scores, repeats, weights)
    return Calibration(*_regress(bins, np.array(_features(bins.scores)), [0.5, 0.5]))


def recalibrated(
    old: Calibration, is_positive: Array, scores: Array, weights: Array | None, with_slope: bool
) -> Calibration:
    """Shift the log odds of `old` to fit these rows and, `with_slope`, first stretch them."""
    bins = _binned(is_positive, scores, None, weights)
    features, slopes = np.array(_features(bins.scores)), np.array([old.a, old.b])
    if with_slope:
        stretch = _regress(bins, (slopes @ features)[None], [1.0])[0]
        slopes = np.clip(stretch * slopes, *_SLOPES)
    a, b = slopes.tolist()
    return Calibration(a, b, *_regress(bins, features[:0], [], slopes @ features))


class _Bins(NamedTuple):
    """Rows of nearly equal scores, merged."""

    scores: Array
    rows: Array
    positives: Array
    """They are softened, so that a fit stays finite."""


def _binned(
    is_positive: Array, scores: Array, repeats: Array | None, weights: Array | None
) -> _Bins:
    counted = np.ones(len(scores)) if repeats is None else repeats
    mass = counted if weights is None else relative_weights(weights)
    bins = (scores * _FIT_BINS).astype(np.intp)
    occupied = np.bincount(bins, mass) > 0
    rows, positives, score_sums = (
        np.bincount(bins, mass * values)[occupied] for values in (1.0, is_positive, scores)
    )
    rarer = min(positives.sum(), (rows - positives).sum())
    if rarer <= 0:
        raise InputError("Calibration needs rows of both classes.")
    share = positives.sum() / rows.sum()
    evidence = rarer
    if weights is not None:
        evidence = min(effective_rows(mass[is_positive]), effective_rows(mass[~is_positive]))
    return _Bins(score_sums / rows, rows, _softened(positives, rows * share, evidence))


def _regress(bins: _Bins, features: Array, start: list[float], offset: Any = None) -> list[float]:
    """Return a logistic regression's slopes, which begin at `start`, and then its intercept."""
    _, rows, targets = bins
    share = targets.sum() / rows.sum()
    rarer = min(share, 1 - share) * rows.sum()
    # Centring parts the slopes from the intercept, which the optimiser needs for a rare class.
    centre = (features * rows).sum(axis=1) / rows.sum()
    design = np.vstack((features - centre[:, None], np.ones(len(rows))))
    offset = np.zeros(len(rows)) if offset is None else offset
    mean_offset = float(np.average(offset, weights=rows))

    def loss(parameters: Array) -> tuple[float, Array]:
        z = (parameters[:, None] * design).sum(axis=0) + (offset - mean_offset)
        value = (rows * np.logaddexp(0, z) - targets * z).sum()
        return value / rarer, (design * (rows * expit(z) - targets)).sum(axis=1) / rarer

    *slopes, intercept = _minimise(loss, [*start, math.log(share / (1 - share))], len(start))
    return [*slopes, float(intercept - (centre * slopes).sum() - mean_offset)]


def fit_class_calibration(
    codes: Array, scores: Array, weights: Array | None = None, power: float | None = None
) -> ClassCalibration:
    """Fit a calibration to a column of scores for each class.

    `codes` has each row's true column. If a `power` is given, only the offsets are fitted.
    """
    if weights is not None:
        kept = weights > 0
        codes, scores, weights = codes[kept], scores[kept], relative_weights(weights[kept])
    rows, classes = scores.shape
    lightest = 1.0 if weights is None else weights.min()
    # A class with no rows counts as half a row, which keeps its offset finite.
    shares = np.maximum(np.bincount(codes, weights, classes), 0.5 * lightest)
    shares /= shares.sum()
    # Classes run down the first axis, so that sums over them are whole-row operations.
    logs = np.log(np.ascontiguousarray(scores.T, np.float64) + PADDING)
    centre = np.average(logs, 1, weights)
    logs -= centre[:, None]
    evidence = rows if weights is None else effective_rows(weights)
    own = np.average(logs[codes, np.arange(rows)], weights=weights)
    observed = _softened(own, 0.0, evidence / classes)
    # An offset's curvature is about its class's share; rescaling evens them out.
    scale, is_free = shares**-0.5, power is None

    def loss(parameters: Array) -> tuple[float, Array]:
        power, offsets = parameters[0], parameters[1:] * scale
        fitted, log_totals = _softmax(power * logs + offsets[:, None], axis=0)
        if weights is not None:
            fitted *= weights
            log_totals *= weights
        value = log_totals.mean() - power * observed - (shares * offsets).sum()
        slope = np.einsum("cr,cr->", fitted, logs) / rows - observed
        return value, np.append(slope * is_free, (fitted.mean(axis=1) - shares) * scale)

    power, *scaled = _minimise(loss, [power or 1.0, *(centre / scale)], slopes=1)
    offsets = scaled * scale - power * centre
    return ClassCalibration(power, tuple((offsets - offsets.mean()).tolist()))


def _features(scores: Array) -> tuple[Array, Array]:
    return np.log(scores + PADDING), -np.log(1 - scores + PADDING)


def _softened(observed: Any, by_chance: Any, rows_a_class: float) -> Any:
    """Blend `observed` with about one row a class of `by_chance`, so that the fit stays finite."""
    doubt = 1 / (rows_a_class + 2)
    return (1 - doubt) * observed + doubt * by_chance


def _softmax(z: Array, axis: int) -> tuple[Array, Array]:
    """Return the softmax of `z` and the log of its normaliser. This overwrites `z`."""
    highest = z.max(axis=axis, keepdims=True)
    z -= highest
    np.exp(z, out=z)
    totals = z.sum(axis=axis, keepdims=True)
    z /= totals
    return z, np.log(totals) + highest


def _minimise(loss: Any, start: list[float], slopes: int) -> list[float]:
    """Minimise a convex `loss`, which gives its value and gradient, by projected BFGS.

    The first `slopes` parameters are kept within bounds.
    """
    point, was_free = np.array(start), np.empty(0)
    low, high = np.where(np.arange(len(point))[:, None] < slopes, _SLOPES, (-np.inf, np.inf)).T
    value, gradient = loss(point)
    for _ in range(200):
        free = np.where(gradient > 0, point > low, point < high)
        if abs(gradient[free]).max() < 1e-6:
            break
        if not np.array_equal(free, was_free):
            inverse_hessian, was_free = np.diag(free * 1.0), free
        direction = -(inverse_hessian * gradient).sum(axis=1)
        for halvings in range(50):
            trial = np.clip(point + direction / 2**halvings, low, high)
            step, (new_value, new_gradient) = trial - point, loss(trial)
            if new_value <= value + 1e-4 * min(gradient @ step, 0):
                break
        change = (new_gradient - gradient) * free
        if (curvature := step @ change) > 0:
            mapped = (inverse_hessian * change).sum(axis=1)
            half = np.outer(step, step * (1 + mapped @ change / curvature) / 2 - mapped)
            inverse_hessian += (half + half.T) / curvature
        point, value, gradient = trial, new_value, new_gradient
    return point.tolist()


def _is_slope(value: float) -> bool:
    return _SLOPES[0] <= value <= _SLOPES[1]
