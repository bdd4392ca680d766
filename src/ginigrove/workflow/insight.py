"""What only the training rows can tell about a forest, worked out once and kept with the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.explaining import Explainer
from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.forest.explaining.sample import OutOfBagSample
from ginigrove.forest.explaining.unbiased import Importances, unbiased_importances
from ginigrove.metrics.records import to_json
from ginigrove.tables.schema import Schema
from ginigrove.workflow.oob_curve import OobCurve, oob_curve
from ginigrove.workflow.partial_dependence import Dependence, partial_dependence
from ginigrove.workflow.rows import TrainingRows
from ginigrove.workflow.scale import Scale
from ginigrove.workflow.wording import features_of, origin_numbers

Importance = tuple[dict[str, Any], ...]

_LEADING_COLUMNS = 6


@dataclass(frozen=True)
class Insight:
    oob_curve: OobCurve
    dependence: tuple[Dependence, ...]


def study_forest(
    forest: RandomForestClassifier,
    sample: OutOfBagSample,
    rows: TrainingRows,
    scale: Scale,
    seed: int,
) -> tuple[Importance, Insight]:
    """The most important column comes first."""
    explainer, origins = Explainer(forest), origin_numbers(rows.schema)
    found = unbiased_importances(explainer.trees, sample, origins, seed, explainer.threads)
    gini = np.bincount(origins, forest.feature_importances_)
    ranking = np.lexsort((-gini, -np.nan_to_num(found.permutation)))

    # A date is shown by the part of it that matters most.
    leading = [
        max(np.flatnonzero(origins == origin).tolist(), key=found.corrected_gini.__getitem__)
        for origin in ranking[:_LEADING_COLUMNS]
        if gini[origin] > 0
    ]
    features = features_of(rows.schema, explainer)
    dependence = partial_dependence(
        explainer, sample, {column: features[column] for column in leading}, scale, rows.classes
    )
    records = _records(rows.schema, gini, found)
    insight = Insight(oob_curve(explainer, sample, rows.positive), dependence)
    return tuple(records[origin] for origin in ranking), insight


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
