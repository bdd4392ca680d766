"""scikit-learn's `y` and `sample_weight`: reading them, and the out-of-bag score against `y`."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ginigrove.forest.fit.targets import Target


def read_target(y: Any) -> Target:
    if issparse(y):
        raise ValueError("sparse multilabel-indicator for y is not supported.")
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        columns = list(check_array(y, dtype=None, input_name="y").T)
    else:
        columns = [column_or_1d(y, warn=True, input_name="y")]
    for column in columns:
        if column.dtype.kind != "O":
            check_classification_targets(column)
        elif not all(isinstance(label, str) for label in set(column.tolist())):
            raise ValueError("Unknown label type: y mixes types of label, or has missing ones.")
    classes, codes = zip(*map(_number_classes, columns), strict=True)
    return Target(list(classes), np.column_stack(codes).astype(np.int32))


def check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(
        given, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def _number_classes(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    # Sorting only the distinct labels is many times faster than sorting them all.
    is_text = column.dtype.kind == "O"
    classes = np.array(sorted(set(column.tolist())), object) if is_text else np.unique(column)
    return classes, np.searchsorted(classes, column)


def check_scorable(target: Target) -> None:
    if len(target.classes) > 1 and any(len(own) != 2 for own in target.classes):
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: with several outputs, "
            "each must have two classes."
        )


def score_out_of_bag(
    probabilities: NDArray[np.float64], target: Target, scorer: bool | Callable[..., Any]
) -> tuple[NDArray[np.float64], Any]:
    """Return `oob_decision_function_` and `oob_score_`.

    `probabilities` has all outputs' classes side by side, and NaN for a row that was in every bag.
    """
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
