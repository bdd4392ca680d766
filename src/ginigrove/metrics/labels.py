"""Labels of any type to small integer codes, and the rules for the positive class."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.inputs import Array, as_scores, as_weights, check_length
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import find_label
from ginigrove.runtime.text import quote_some

_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))
# Labels are listed by their repr, as a message must tell the label 1 from "1".
listing = partial(quote_some, most=12, spell=repr)


class EncodedLabels(NamedTuple):
    """Row i has the label `labels[codes[i]]`."""

    labels: list[Any]
    codes: Array
    repeats: Array | None = None  # For merged counts, the number of rows that each item stands for.

    def counts(self) -> Array:
        return np.bincount(self.codes, self.repeats, len(self.labels)).astype(np.intp)

    def rows_of(self, label: Any) -> Array:
        """A mask of the rows with this label, which need not occur."""
        if label not in self.labels:
            return np.zeros(len(self.codes), dtype=bool)
        return self.codes == self.labels.index(label)

    def recode(self, labels: Sequence[Any]) -> "EncodedLabels":
        """Code the same rows by other labels. A row outside them gets the code `len(labels)`."""
        if list(labels) == self.labels:
            return EncodedLabels(list(labels), self.codes)
        position = {label: code for code, label in enumerate(labels)}
        table = np.array([position.get(label, len(labels)) for label in self.labels])
        return EncodedLabels(list(labels), table[self.codes])


def encode(values: ArrayLike | EncodedLabels, name: str = "y_true") -> EncodedLabels:
    """Code a column by its sorted distinct labels. One that is coded already is unchanged."""
    if isinstance(values, EncodedLabels):
        return values
    column = np.asarray(values)
    if column.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would turn a NaN or a number among text into text.
        column = np.asarray(values, dtype=object)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{name} has shape {column.shape}. Give one label a row.")
    if not len(column):
        raise InputError(f"{name} has no rows. Give at least one.")
    if column.dtype == object:
        return _encode_objects(column.tolist(), name)
    coded = _encode_two(column)
    if coded is None:
        distinct, codes = np.unique(column, return_inverse=True)
        coded = EncodedLabels(distinct.tolist(), codes)
    _check_present(coded.labels, name)
    return coded


def encode_pair(
    y_true: ArrayLike | EncodedLabels, y_pred: ArrayLike, *, warn: bool = True
) -> tuple[EncodedLabels, EncodedLabels]:
    """Code true and predicted labels alike, by the sorted labels found in either."""
    truth, predicted = encode(y_true), encode(y_pred, "the predicted labels")
    check_length(predicted.codes, len(truth.codes), "the predicted labels")
    labels = sorted_labels([*truth.labels, *predicted.labels], "The true and predicted labels")
    if any(isinstance(x, float) and x % 1 and x not in truth.labels for x in predicted.labels):
        raise InputError(
            f"The predicted labels look like scores ({listing(predicted.labels[:3])}). "
            f"Pass them as scores, or predict one of: {listing(truth.labels)}."
        )
    if warn and len(labels) == len(truth.labels) + len(predicted.labels) > 2:
        message = (
            f"The predicted labels ({listing(predicted.labels)}) share no value with the true "
            f"ones ({listing(truth.labels)}), so every row counts as a mistake."
        )
        warnings.warn(message, stacklevel=3)
    return truth.recode(labels), predicted.recode(labels)


def encode_scored(
    y_true: ArrayLike, scores: ArrayLike, sample_weight: ArrayLike | None, name: str
) -> tuple[EncodedLabels, Array, Array | None]:
    """Return the coded labels, and the checked scores and weights.

    Errors call the scores `name`.
    """
    truth = encode(y_true)
    rows = len(truth.codes)
    return truth, as_scores(scores, rows, name), as_weights(sample_weight, rows)


def check_two_classes(truth: EncodedLabels, name: str) -> None:
    if len(truth.labels) > 2:
        raise InputError(
            f"{name} has one column for the classes {listing(truth.labels)}. Give one a class."
        )


def count_matrix(truth: Array, predicted: Array, size: int, weights: Array | None = None) -> Array:
    cells = truth.astype(np.intp) * size + predicted
    return np.bincount(cells, weights, size * size).reshape(size, size)


def by_columns(
    truth: EncodedLabels, scores: Array, labels: Iterable[Any] | None = None
) -> EncodedLabels:
    """Code each row by its class's column of scores. The columns are in sorted order of labels."""
    columns = truth.labels if labels is None else label_list(labels, "labels")
    if columns != sorted_labels(columns, "The labels") or not set(truth.labels) <= set(columns):
        raise InputError(f"labels must be in sorted order and include {listing(truth.labels)}.")
    if len(columns) != scores.shape[1]:
        raise InputError(
            f"The scores are for {scores.shape[1]} classes, but the labels are {listing(columns)}. "
            "Give one column a class; labels= can name classes that have no rows."
        )
    return truth.recode(columns)


def positive_rows(truth: EncodedLabels, pos_label: Any) -> Array:
    """Return a mask of the positive rows.

    As in scikit-learn, only labels of 0 and 1, or of -1 and 1, need no `pos_label`.
    """
    found = set(truth.labels)
    if pos_label is None and (found <= {0, 1} or found <= {-1, 1}):
        return truth.rows_of(1)
    if pos_label is None or (len(found) > 1 and pos_label not in found):
        raise InputError(f"pos_label is {pos_label!r}. Choose from {listing(truth.labels)}.")
    return truth.rows_of(pos_label)


def sorted_labels(labels: Iterable[Any], name: str) -> list[Any]:
    distinct = list(dict.fromkeys(labels))
    try:
        return sorted(distinct)
    except TypeError as error:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise InputError(f"{name} mix {kinds}. Use one type for every label.") from error


def label_list(labels: Iterable[Any], name: str) -> list[Any]:
    """A caller's list of classes as Python values, in the caller's order."""
    values = [_python_value(label) for label in labels]
    if not values or len(set(values)) != len(values):
        raise InputError(f"{name} must name at least one class, and each class once.")
    return values


def choose_positive(
    labels: Sequence[Any], counts: ArrayLike, named: Any = None, *, guess: bool = True
) -> Any:
    """Return the positive class among the sorted `labels`, or None if beyond two none is named.

    In a pair such as 0/1, false/true or no/yes it is the second, even when it has no rows.
    Otherwise it is the rarer class, the last on a tie. With `guess=False` that case is an error:
    a wrong guess would invert another model's scores.
    """
    labels = label_list(labels, "The classes")
    pair = conventional_pair(labels)
    if named is not None:
        known = pair or labels
        if (index := find_label(named, known)) is None:
            raise InputError(f"The class {named!r} does not occur. Choose from {listing(known)}.")
        return known[index]
    if pair:
        return pair[1]
    if len(labels) > 2:
        return None
    if not guess:
        raise InputError(
            "Name the positive class, the one that high scores point to, with --positive "
            f"(positive= in Python). The classes are {listing(labels)}."
        )
    return labels[-1 - int(np.argmin(np.asarray(counts)[::-1]))]


def conventional_pair(labels: Sequence[Any]) -> tuple[Any, Any] | None:
    """Return (negative, positive) if the labels are one or both of a pair such as no/yes."""
    found = {_loose_spelling(label): label for label in labels}
    for pair in _PAIRS:
        if len(found) == len(labels) and found.keys() <= set(pair):
            negative, positive = (found.get(word, _styled(word, labels[0])) for word in pair)
            return negative, positive
    return None


def _styled(word: str, model: Any) -> Any:
    """Spell `word` in the type and case of the label `model`, as True, 1, "YES" or "Yes"."""
    if isinstance(model, bool):
        return word == "true"
    if isinstance(model, int | float):
        return type(model)(word)
    return word.upper() if str(model).isupper() else word.title() if str(model).istitle() else word


def _loose_spelling(label: Any) -> str:
    return str(label).strip().casefold().removesuffix(".0")


def _encode_two(column: Array) -> EncodedLabels | None:
    """Code a column of one or two classes without sorting it. Return None if it has more."""
    differs = column != column[0]
    others = np.count_nonzero(differs)
    if not others:
        return EncodedLabels(column[:1].tolist(), differs.view(np.uint8))
    pair = column[[0, differs.argmax()]]
    if np.count_nonzero(column == pair[1]) != others:
        return None
    if pair[1] < pair[0]:
        pair, differs = pair[::-1], ~differs
    return EncodedLabels(pair.tolist(), differs.view(np.uint8))


def _encode_objects(cells: list[Any], name: str) -> EncodedLabels:
    try:
        distinct = [_python_value(label) for label in dict.fromkeys(cells)]
    except TypeError as error:
        raise InputError(f"{name} holds lists or the like. Give one label a row.") from error
    _check_present(distinct, name)
    labels = sorted_labels(distinct, f"The values of {name}")
    position = {label: code for code, label in enumerate(labels)}
    return EncodedLabels(labels, np.fromiter(map(position.__getitem__, cells), np.intp, len(cells)))


def _check_present(labels: list[Any], name: str) -> None:
    try:
        missing = any(label is None or label != label for label in labels)
    except TypeError:  # pandas' NA has no truth value.
        missing = True
    if missing:
        raise InputError(f"There are missing values in {name}. Drop those rows, or fill them in.")


def _python_value(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
