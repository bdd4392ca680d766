"""Precision, recall, F-score and support together, as arrays or as scikit-learn's table of text."""

import warnings
from collections.abc import Callable, Collection, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics import formulas
from ginigrove.metrics.docstrings import documented
from ginigrove.metrics.formulas import rate
from ginigrove.metrics.label_scores import (
    Labels,
    averaged,
    chosen_counts,
    class_counts,
    fbeta_formula,
)
from ginigrove.metrics.labels import encode_pair, label_list
from ginigrove.runtime.errors import InputError

_HEADINGS = ("precision", "recall", "f1-score", "support")
_FORMULAS: dict[str, Callable[[formulas.Counts], Any]] = {
    "precision": partial(rate, "precision"),
    "recall": partial(rate, "recall"),
    "f-score": formulas.fbeta,
}


@documented("precision, recall, F-score and support: an array each, or three floats and None")
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: Labels = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Return each class's precision, recall, F-beta and support, or the averages of the three.

    Examples
    --------
    >>> precision, recall, f1, support = precision_recall_fscore_support([0, 1, 1], [0, 1, 0])
    >>> precision.tolist(), recall.tolist(), support.tolist()
    ([0.5, 1.0], [1.0, 0.5], [1, 2])
    """
    counts = chosen_counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    scores = []
    for name, formula in (_FORMULAS | {"f-score": fbeta_formula(beta)}).items():
        undefined = 0 if zero_division == "warn" and name not in warn_for else zero_division
        scores.append(averaged(name, formula, counts, average, undefined))
    precision, recall, fscore = scores
    return precision, recall, fscore, None if average else _support(counts, sample_weight)


@documented("str, or dict with output_dict")
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: Labels = None,
    target_names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """A table of each class's precision, recall, F1 and number of true rows, and their averages.

    Examples
    --------
    >>> print(classification_report(["no", "no", "yes"], ["no", "yes", "yes"]), end="")
                  precision    recall  f1-score   support
    <BLANKLINE>
              no       1.00      0.50      0.67         2
             yes       0.50      1.00      0.67         1
    <BLANKLINE>
        accuracy                           0.67         3
       macro avg       0.75      0.75      0.67         3
    weighted avg       0.83      0.67      0.67         3
    """
    if not isinstance(digits, Integral) or digits < 0:
        raise InputError(f"digits is {digits!r}. Give a whole number, 0 or more.")
    truth, predicted = encode_pair(y_true, y_pred)
    chosen = truth.labels if labels is None else label_list(labels, "labels")
    names = list(map(str, chosen if target_names is None else target_names))
    if len(names) != len(chosen):
        message = f"There are {len(chosen):,} classes, but {len(names):,} target_names."
        if labels is None:
            raise InputError(f"{message} Give a name for each, or choose the classes with labels=.")
        warnings.warn(message, stacklevel=2)
    counts = class_counts(truth.recode(chosen), predicted.recode(chosen), sample_weight)
    support, columns = _support(counts, sample_weight), []
    for name, formula in _FORMULAS.items():
        columns.append(averaged(name, formula, counts, None, zero_division))
    classes = list(zip(names, zip(*columns, support, strict=True), strict=False))

    # Over all classes, the three micro averages are the accuracy.
    micro = "accuracy" if set(chosen) >= set(truth.labels) else "micro avg"
    undefined = 0 if zero_division == "warn" else zero_division
    means = []
    for row, average in ((micro, "micro"), ("macro avg", "macro"), ("weighted avg", "weighted")):
        scores = [averaged(*each, counts, average, undefined) for each in _FORMULAS.items()]
        means.append((row, (*scores, support.sum())))
    if not output_dict:
        return _as_text(classes, means, int(digits))
    report: dict[str, Any] = {
        name: dict(zip(_HEADINGS, map(float, row), strict=True)) for name, row in classes + means
    }
    return report | ({micro: report[micro]["precision"]} if micro == "accuracy" else {})


def _support(counts: formulas.Counts, sample_weight: ArrayLike | None) -> Any:
    return (counts.tp + counts.fn).astype(np.int64 if sample_weight is None else np.float64)


def _as_text(classes: list[Any], means: list[Any], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in classes + means))

    def line(name: str, cells: Sequence[object]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell!s:>9}" for cell in cells) + "\n"

    def figures(name: str, row: Sequence[Any], blanks: int = 0) -> str:
        scores = [f"{score:.{digits}f}" for score in row[blanks:3]]
        return line(name, [*[""] * blanks, *scores, row[3]])

    above = "".join(figures(name, row) for name, row in classes)
    below = "".join(figures(name, row, 2 if name == "accuracy" else 0) for name, row in means)
    return "\n".join([line("", _HEADINGS), above, below])
