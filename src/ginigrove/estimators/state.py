"""A fitted forest as JSON values and plain arrays, for the model file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ginigrove.estimators.encoding import Encoding
from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.forest.storage import Arrays, trees_from_arrays, trees_to_arrays
from ginigrove.forest.trees import Trees


def forest_to_state(forest: RandomForestClassifier) -> tuple[dict[str, Any], Arrays]:
    encoding = forest._encoding
    names = forest.feature_names_in_.tolist()
    description = {
        "parameters": forest.get_params(),
        "classes": forest.classes_.tolist(),
        "features": names,
        "levels": {names[column]: levels for column, levels in encoding.levels.items()},
    }
    large = {f"large_integers.{column}": v for column, v in encoding.large_integers.items()}
    return description, trees_to_arrays(forest._trees) | large


def forest_from_state(description: dict[str, Any], arrays: Arrays) -> RandomForestClassifier:
    """Raises ValueError, KeyError or TypeError if the two do not describe a forest."""
    forest = RandomForestClassifier(**description["parameters"])
    forest._validate_params()
    names, classes = description["features"], description["classes"]
    if not all(0 < len(set(listed)) == len(listed) for listed in (names, classes)):
        raise ValueError("features or classes are missing or repeated")
    large_integers = {}
    for column in range(len(names)):
        if (values := arrays.get(f"large_integers.{column}")) is not None:
            if values.ndim != 1 or values.dtype.kind not in "iu" or any(values[1:] <= values[:-1]):
                raise ValueError("large_integers must ascend")
            large_integers[column] = values
    _describe(forest, names, description["levels"], classes)
    forest._encoding.large_integers.update(large_integers)
    forest._trees = trees_from_arrays(arrays, forest._encoding.level_counts, len(classes))
    return forest


def forest_with_trees(
    forest: RandomForestClassifier,
    names: Sequence[str],
    levels: Mapping[str, Sequence[Any]],
    classes: Sequence[Any],
    trees: Trees,
) -> RandomForestClassifier:
    """Make an unfitted forest a fitted one, of trees that were grown elsewhere."""
    _describe(forest, names, levels, classes)
    forest._trees = trees
    return forest


def _describe(
    forest: RandomForestClassifier,
    names: Sequence[str],
    levels: Mapping[str, Sequence[Any]],
    classes: Sequence[Any],
) -> None:
    columns = {name: column for column, name in enumerate(names)}
    forest._encoding = Encoding(len(names), {columns[name]: list(v) for name, v in levels.items()})
    forest.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)
    forest.n_classes_, forest.n_outputs_ = len(classes), 1
    forest.n_features_in_, forest.feature_names_in_ = len(names), np.array(names, object)
    forest._seeds, forest._samplings = [], []
