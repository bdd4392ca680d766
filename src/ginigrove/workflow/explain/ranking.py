"""The importance of each column of the table, for any learner."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.runtime.records import to_json
from ginigrove.workflow.explain.features import column_numbers
from ginigrove.workflow.explain.samples import DiagnosticSample, permutation_importances
from ginigrove.workflow.predict.predictor import Predictor

Importance = tuple[dict[str, Any], ...]

# The interval counts the spread between trees, so the trees beyond these only narrow it a little.
_FEWEST_TREES, _TREES_A_COLUMN = 100, 4


class Ranking(NamedTuple):
    """The table's columns in order of importance."""

    importance: Importance
    order: NDArray[np.intp]  # The numbers of the columns, with the most important first.
    is_used: NDArray[np.bool_]  # Whether each column has any part in the scores.
    by_feature: NDArray[Any] | None  # The corrected Gini importance of each column of the matrix.


def rank_by_importance(predictor: Predictor, sample: DiagnosticSample, seed: int) -> Ranking:
    """Measure each column's Gini and permutation importance, and rank the columns by the latter."""
    blend, schema, threads = predictor.blend, predictor.schema, predictor.threads
    columns, by_feature = column_numbers(schema), None
    # Impurity says nothing of the other members, so only a lone forest or tree has Gini's.
    gini = corrected = np.full(len(schema.used), np.nan)
    if blend.lone_forest:
        gini = np.bincount(columns, predictor.forest.importances(threads))
    if isinstance(sample, OutOfBagSample):
        some = slice(max(_FEWEST_TREES, _TREES_A_COLUMN * len(columns)))
        by_feature, permutation, margin = unbiased_importances(
            predictor.forest.trees.subset(some), sample, columns, seed, threads
        )
        corrected, unmeasured = np.bincount(columns, by_feature), 0.0
    else:
        permutation, margin = permutation_importances(blend, sample, columns, seed)
        unmeasured = -np.inf
    order = np.lexsort((-np.nan_to_num(gini), -np.nan_to_num(permutation, nan=unmeasured)))
    fields = {
        "column": schema.required,
        "gini": gini,
        "corrected_gini": corrected,
        "permutation": permutation,
        "permutation_low": permutation - margin,
        "permutation_high": permutation + margin,
    }
    lists = to_json(fields)
    importance = tuple({name: lists[name][column] for name in fields} for column in order)
    is_used = gini > 0 if blend.lone_forest else np.nan_to_num(permutation) != 0
    return Ranking(importance, order, is_used, by_feature)
