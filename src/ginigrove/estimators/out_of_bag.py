"""`oob_decision_function_` and `oob_score_`, from the probabilities of trees that missed a row."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.targets import Target


def check_scorable(target: Target) -> None:
    if len(target.classes) > 1 and any(len(own) != 2 for own in target.classes):
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: with several outputs, "
            "each must have two classes."
        )


def score_out_of_bag(
    probabilities: NDArray[np.float64], target: Target, scorer: bool | Callable[..., Any]
) -> tuple[NDArray[np.float64], Any]:
    """`probabilities` has the classes of all outputs side by side, and NaN for an unscored row."""
    scored = ~np.isnan(probabilities[:, 0])
    if not scored.all():
        _warn_of_unscored(scored, target)
    true = target.codes[scored]
    if len(target.classes) > 1:
        probabilities = probabilities.reshape(len(scored), -1, 2).transpose(0, 2, 1)
    predicted = probabilities[scored].argmax(axis=1)
    if not scored.any():
        return probabilities, float("nan")
    if callable(scorer):
        return probabilities, scorer(true[:, 0] if predicted.ndim == 1 else true, predicted)
    return probabilities, float(np.mean((true == predicted.reshape(true.shape)).all(axis=1)))


def _warn_of_unscored(scored: NDArray[np.bool_], target: Target) -> None:
    lost = [
        label
        for classes, codes in zip(target.classes, target.codes.T, strict=True)
        for label in classes[np.setdiff1d(codes, codes[scored])].tolist()
    ]
    remedy = f"That is every row of the class(es) {lost}, so cross-validate instead."
    warnings.warn(
        f"Some inputs do not have OOB scores: {np.count_nonzero(~scored):,} row(s) were in every "
        f"bag, and are left out of oob_score_. {remedy if lost else 'More trees would help.'}",
        stacklevel=4,
    )
