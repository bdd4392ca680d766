"""Each row's classes as the labels that the trees see, and the weights that classes carry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.grow.bagging import balancing_weights

Weights = NDArray[np.float64]
Classes = list[NDArray[Any]]  # The sorted classes of each output.


@dataclass(frozen=True)
class Target:
    classes: Classes
    codes: NDArray[np.int32]  # Rows by outputs.

    def labels(self) -> tuple[NDArray[np.int32], int, NDArray[np.int32] | None]:
        """Each row's label, the number of labels, and with several outputs each label's classes."""
        if len(self.classes) == 1:
            return self.codes[:, 0], len(self.classes[0]), None
        combinations, labels = np.unique(self.codes, axis=0, return_inverse=True)
        first_class = np.cumsum([0, *map(len, self.classes[:-1])])
        label_classes = (combinations + first_class).astype(np.int32)
        return labels.ravel().astype(np.int32), len(combinations), label_classes

    def within(self, known: Classes) -> "Target":
        """The same rows, numbered by the classes of an earlier fit."""
        numbers = [{label: code for code, label in enumerate(own.tolist())} for own in known]
        try:
            recoded = [
                np.array([number[label] for label in own.tolist()], np.int32)[codes]
                for number, own, codes in zip(numbers, self.classes, self.codes.T, strict=True)
            ]
        except (KeyError, ValueError):
            raise ValueError(
                "y has a class or an output that the trees kept by warm_start do not know. "
                "Set warm_start=False to fit afresh."
            ) from None
        return Target(known, np.column_stack(recoded))


def apply_class_weight(choice: Any, target: Target, weights: Weights | None) -> Weights | None:
    """Each row's weight times that of its class in every output."""
    if choice is None:
        return weights
    n_outputs = len(target.classes)
    if isinstance(choice, str):
        factors = [balancing_weights(codes, weights) for codes in target.codes.T]
    elif isinstance(choice, dict) != (n_outputs == 1) or (
        n_outputs > 1 and len(choice) != n_outputs
    ):
        raise ValueError(
            f"For {n_outputs} output(s), class_weight is a preset or "
            + ("a dict, not a list." if n_outputs == 1 else f"a list of {n_outputs} dicts.")
        )
    else:
        listed = zip([choice] if n_outputs == 1 else choice, target.classes, strict=True)
        factors = [_by_class(*pair)[target.codes[:, k]] for k, pair in enumerate(listed)]
    return np.prod(factors, axis=0) * (1.0 if weights is None else weights)


def _by_class(class_weight: Any, classes: NDArray[Any]) -> Weights:
    if not isinstance(class_weight, dict):
        raise ValueError(f"Each output's class_weight must be a dict, not {class_weight!r}.")
    unlisted = [label for label in classes.tolist() if label not in class_weight]
    if unlisted and len(classes) - len(unlisted) != len(class_weight):
        raise ValueError(f"The classes, {unlisted}, are not in class_weight")
    factors = np.array([class_weight.get(label, 1) for label in classes.tolist()], np.float64)
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise ValueError(f"class_weight must be finite and not negative: {class_weight!r}.")
    return factors
