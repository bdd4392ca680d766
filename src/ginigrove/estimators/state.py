"""A fitted forest as JSON values and plain arrays, for the model file."""

from typing import Any

import numpy as np

from ginigrove.estimators.encoding import Encoding
from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.forest.storage import Arrays, trees_from_arrays, trees_to_arrays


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
    columns = {name: column for column, name in enumerate(names)}
    if not names or len(columns) != len(names) or not classes or len(set(classes)) != len(classes):
        raise ValueError("features or classes are missing or repeated")
    encoding = Encoding(len(names))
    encoding.levels.update({columns[name]: list(v) for name, v in description["levels"].items()})
    for column in range(len(names)):
        if (values := arrays.get(f"large_integers.{column}")) is not None:
            if values.ndim != 1 or values.dtype.kind not in "iu" or any(values[1:] <= values[:-1]):
                raise ValueError("large_integers must ascend")
            encoding.large_integers[column] = values
    forest.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)
    forest.n_classes_, forest.n_outputs_ = len(classes), 1
    forest.n_features_in_, forest.feature_names_in_ = len(names), np.array(names, object)
    forest._encoding = encoding
    forest._trees = trees_from_arrays(arrays, encoding.level_counts, len(classes))
    forest._seeds, forest._samplings = [], []
    return forest
