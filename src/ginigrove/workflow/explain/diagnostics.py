"""What only the training rows can tell about a forest, worked out once and kept with the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.permutation import Importances, unbiased_importances
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.runtime.records import to_json
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.features import features_of, origin_numbers
from ginigrove.workflow.explain.oob_curve import OobCurve, oob_curve
from ginigrove.workflow.explain.partial_dependence import Dependence, partial_dependence
from ginigrove.workflow.predict.predictor import Predictor

Importance = tuple[dict[str, Any], ...]

_LEADING_COLUMNS = 6


@dataclass(frozen=True)
class Diagnostics:
    oob_curve: OobCurve
    dependence: tuple[Dependence, ...]


def diagnose(
    predictor: Predictor, sample: OutOfBagSample, seed: int
) -> tuple[Importance, Diagnostics]:
    """Each column's importances, the most important first, and the curves that a report draws."""
    forest, schema, threads = predictor.forest, predictor.schema, predictor.threads
    origins = origin_numbers(schema)
    found = unbiased_importances(forest.trees, sample, origins, seed, threads)
    gini = np.bincount(origins, forest.importances(threads))
    ranking = np.lexsort((-gini, -np.nan_to_num(found.permutation)))

    # A date is shown by the part of it that matters most.
    leading = [
        max(np.flatnonzero(origins == origin).tolist(), key=found.corrected_gini.__getitem__)
        for origin in ranking[:_LEADING_COLUMNS]
        if gini[origin] > 0
    ]
    features = features_of(schema, forest.encoding)
    curves = partial_dependence(predictor, sample, {column: features[column] for column in leading})
    records = _records(schema, gini, found)
    importance = tuple(records[origin] for origin in ranking)
    return importance, Diagnostics(oob_curve(predictor, sample), curves)


def _records(schema: Schema, gini: NDArray[Any], found: Importances) -> list[dict[str, Any]]:
    fields = {
        "column": schema.required,
        "gini": gini,
        "corrected_gini": np.bincount(origin_numbers(schema), found.corrected_gini),
        "permutation": found.permutation,
        "permutation_low": found.permutation - found.margin,
        "permutation_high": found.permutation + found.margin,
    }
    records = zip(*to_json(fields).values(), strict=True)
    return [dict(zip(fields, record, strict=True)) for record in records]
