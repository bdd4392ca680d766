"""The two-class confusion matrix."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array, as_weights, check_prevalence
from ginigrove.metrics.labels import choose_positive, encode_pair, listing
from ginigrove.runtime.errors import InputError

_FIGURES = ("accuracy", "precision", "recall", "specificity", "npv", "f1")
_FIGURES_OF_BOTH_CLASSES = ("balanced_accuracy", "mcc", "kappa")


@dataclass(frozen=True, kw_only=True)
class ConfusionMatrix:
    """The four counts of two classes, and the figures that follow from them.

    An undefined figure is NaN, and `undefined` gives the reason. Add matrices to merge chunks.

    Parameters
    ----------
    tp, fp, fn, tn : int or float
        True and false positives, and false and true negatives. They may be sums of weights.

    Examples
    --------
    >>> rain = ConfusionMatrix(tp=5, fp=2, fn=3, tn=90)
    >>> rain.accuracy, rain.recall, rain.cost(fp=1, fn=20)
    (0.95, 0.625, 62.0)
    >>> ConfusionMatrix.from_labels(["fraud", "ok", "ok"], ["fraud", "fraud", "ok"])
    ConfusionMatrix(tp=1, fp=1, fn=0, tn=1)
    """

    tp: int | float
    fp: int | float
    fn: int | float
    tn: int | float

    def __post_init__(self) -> None:
        for name in Counts._fields:
            count = getattr(self, name)
            if not (isinstance(count, Real) and math.isfinite(count)) or count < 0:
                raise InputError(f"{name} is {count!r}. A count is a finite number, 0 or more.")
            if isinstance(count, np.generic):
                object.__setattr__(self, name, count.item())

    @classmethod
    def from_labels(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        positive: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> "ConfusionMatrix":
        """Count one class against the rest: by default 1, true or yes, else the rarer of two."""
        truth, predicted = encode_pair(y_true, y_pred)
        counts = truth.counts()
        positive = choose_positive(truth.labels, counts, positive)
        if positive is None:
            raise InputError(f"Name the positive class, one of {listing(truth.labels)}.")
        weights = as_weights(sample_weight, len(truth.codes))
        cells = count_flags(truth.rows_of(positive), predicted.rows_of(positive), weights)
        return cls(**cells._asdict())

    def __add__(self, other: "ConfusionMatrix") -> "ConfusionMatrix":
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        return ConfusionMatrix(
            **{name: getattr(self, name) + getattr(other, name) for name in Counts._fields}
        )

    def __radd__(self, other: int) -> "ConfusionMatrix":
        """Let `sum` start from its 0."""
        return self if other == 0 else NotImplemented

    @property
    def accuracy(self) -> float:
        return float(formulas.rate("accuracy", self._counts))

    @property
    def precision(self) -> float:
        return float(formulas.rate("precision", self._counts))

    @property
    def recall(self) -> float:
        return float(formulas.rate("recall", self._counts))

    sensitivity, ppv = recall, precision

    @property
    def specificity(self) -> float:
        return float(formulas.rate("specificity", self._counts))

    @property
    def npv(self) -> float:
        """Negative predictive value: the share of unflagged rows that are negative."""
        return float(formulas.rate("npv", self._counts))

    @property
    def f1(self) -> float:
        return float(formulas.fbeta(self._counts))

    @property
    def balanced_accuracy(self) -> float:
        return float(formulas.balanced_accuracy(self._counts))

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient."""
        return float(formulas.mcc(self._counts.rescaled()))

    @property
    def kappa(self) -> float:
        """Cohen's kappa."""
        return float(formulas.kappa(self._counts.rescaled()))

    @property
    def undefined(self) -> dict[str, str]:
        """The reason for each figure that is NaN."""
        return {
            name: formulas.why_undefined(name, self._counts)
            for name in (*_FIGURES, *_FIGURES_OF_BOTH_CLASSES)
            if math.isnan(getattr(self, name))
        }

    def fbeta(self, beta: ArrayLike) -> Any:
        """Return F-beta, where recall counts beta times as much as precision.

        `beta` may be an array.
        """
        values = formulas.fbeta(self._counts, as_beta(beta))
        return values if np.ndim(values) else float(values)

    def cost(self, *, fp: float, fn: float) -> float:
        """Return the total cost, given the cost of one false positive and of one false negative."""
        return float(formulas.cost(self._counts, fp, fn))

    def at_prevalence(self, prevalence: float) -> "ConfusionMatrix":
        """The counts expected where this share of the rows is positive."""
        check_prevalence(prevalence)
        if not (self.tp + self.fn and self.fp + self.tn):
            raise InputError("Restating for a prevalence needs rows of both classes.")
        return ConfusionMatrix(**self._counts.restated(prevalence)._asdict())

    @property
    def _counts(self) -> Counts:
        return Counts(float(self.tp), float(self.fp), float(self.fn), float(self.tn))


def as_beta(beta: ArrayLike) -> Array:
    betas = np.asarray(beta)
    if betas.dtype.kind not in "iuf" or not (betas >= 0).all():
        raise InputError(f"beta is {beta!r}. Give a number, 0 or more.")
    return betas.astype(np.float64)


def count_flags(is_positive: Array, flagged: Array, weights: Array | None = None) -> Counts:
    """Count tp, fp, fn and tn from two masks. The counts are whole numbers, unless weighted."""
    if weights is not None:
        return Counts(*np.bincount(cell_of_rows(is_positive, flagged), weights, minlength=4))
    tp = int(np.count_nonzero(is_positive & flagged))
    fp, fn = int(np.count_nonzero(flagged)) - tp, int(np.count_nonzero(is_positive)) - tp
    return Counts(tp, fp, fn, len(flagged) - tp - fp - fn)


def cell_of_rows(is_positive: Array, flagged: Array) -> Array:
    """Return each row's cell of the confusion matrix, as an index into tp, fp, fn, tn."""
    return 2 * (~flagged).view(np.uint8) + (~is_positive).view(np.uint8)
