"""Turning a model's raw scores into calibrated probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibration import (
    Calibration,
    ClassCalibration,
    fit_calibration,
    fit_class_calibration,
    recalibrated,
)

Scores = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Calibrator:
    """The calibrations of one model: of its positive class, of all its classes, or both."""

    positive: int | None
    """The positive class's column, which `of_positive` calibrates."""
    of_positive: Calibration | None
    of_classes: ClassCalibration | None
    """The calibration of all classes together. It is None for two classes."""

    @classmethod
    def fit(
        cls,
        codes: NDArray[np.int32],
        raw: Scores,
        positive: int | None,
        weights: NDArray[Any] | None = None,
    ) -> "Calibrator":
        """Fit to each row's class code and raw scores. Only the proportions of `weights` matter."""
        of_positive = None
        if positive is not None:
            of_positive = fit_calibration(codes == positive, raw[:, positive], weights=weights)
        of_classes = None if raw.shape[1] == 2 else fit_class_calibration(codes, raw, weights)
        return cls(positive, of_positive, of_classes)

    def recalibrated(
        self, codes: NDArray[Any], deciding: Scores, weights: NDArray[Any] | None, method: str
    ) -> "Calibrator":
        """Fit to other rows what `method` names: the "intercept", or the "slope" as well."""
        with_slope = method == "slope"
        if self.of_positive is not None:
            own = recalibrated(
                self.of_positive, codes == self.positive, deciding, weights, with_slope
            )
            return replace(self, of_positive=own)
        assert self.of_classes is not None
        power = None if with_slope else self.of_classes.power
        return replace(self, of_classes=fit_class_calibration(codes, deciding, weights, power))

    def deciding(self, raw: Scores) -> Scores:
        """The raw scores that a decision rests on: the positive class's, or else every class's.

        A model file keeps these. A column a class is halved in size here, and not on saving, so
        that a decision is the same before and after.
        """
        return raw.astype(np.float32) if self.positive is None else raw[:, self.positive].copy()

    def calibrated(self, deciding: Scores) -> Scores:
        calibration = self.of_positive or self.of_classes
        assert calibration is not None
        return calibration.apply(deciding)

    def other_shares(self, raw: Scores) -> Scores:
        """Return each other class's share of the probability that the positive class leaves."""
        assert self.of_classes is not None and self.positive is not None
        shares = np.maximum(self.of_classes.apply(raw), np.finfo(np.float64).tiny)
        shares[:, self.positive] = 0
        return shares / shares.sum(axis=1, keepdims=True)
