"""Test rows or fresh rows that have labels only where the scores are high."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ginigrove.metrics.ranking_scores import roc_auc_score
from ginigrove.workflow.model.decision import ScoredRows
from ginigrove.workflow.predict.predictor import Predictor

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows

_CHANCE, _ERRORS, _LEAST_AUC, _LEAST_SHARE = 0.001, 3.3, 0.6, 0.5


class Selection(NamedTuple):
    message: str
    is_total: bool
    """Whether the rows that score low have no labels at all."""


def find_selection(
    predictor: Predictor, rows: "LabelledRows", scored: ScoredRows, usual: ScoredRows
) -> Selection | None:
    """Set the `scored` rows beside their table's unlabelled ones, or else beside `usual` rows."""
    if predictor.calibrator.positive is None:
        return None
    others, counts = usual.scores, usual.repeats
    if rows.unlabelled is not None:
        others, counts = predictor.calibrator.deciding(predictor.raw_scores(rows.unlabelled)), None
    size, below = len(scored.codes), np.average(others < scored.scores.min(), weights=counts)
    # The chance that so many of the others all fall below, if labels were missing at random.
    chance = max((1 - below) ** size, (len(others) / (len(others) + size)) ** (below * len(others)))
    if below > _LEAST_SHARE and chance < _CHANCE:
        message = "Only rows that score high have labels, so the missed cases are unseen."
        return Selection(message, rows.unlabelled is not None)
    if rows.unlabelled is None or rows.metadata.weights is not None:
        return None
    is_labelled = np.arange(size + len(others)) < size
    auc = roc_auc_score(is_labelled, np.concatenate([scored.scores, others]))
    if auc > max(_LEAST_AUC, 0.5 + _ERRORS * math.sqrt((1 / size + 1 / len(others)) / 12)):
        message = "The rows with labels score higher than those without, which overstates recall."
        return Selection(message, False)
    return None
