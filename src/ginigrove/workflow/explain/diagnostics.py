"""What only the training rows can tell about a forest, worked out once and kept with the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.explaining import Explainer
from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.explain.permutation import Importances, unbiased_importances
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.runtime.records import to_json
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.features import features_of, origin_numbers
from ginigrove.workflow.explain.oob_curve import OobCurve, oob_curve
from ginigrove.workflow.explain.partial_dependence import Dependence, partial_dependence
from ginigrove.workflow.inputs.rows import TrainingRows

Importance = tuple[dict[str, Any], ...]

_LEADING_COLUMNS = 6


@dataclass(frozen=True)
class Diagnostics:
    oob_curve: OobCurve
    dependence: tuple[Dependence, ...]


def study_forest(
    forest: RandomForestClassifier,
    sample: OutOfBagSample,
    rows: TrainingRows,
    scale: Calibrator,
    seed: int,
) -> tuple[Importance, Diagnostics]:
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
    insight = Diagnostics(oob_curve(explainer, sample, rows.positive), dependence)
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
