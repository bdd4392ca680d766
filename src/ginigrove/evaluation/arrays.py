"""The entry point for evaluating one model's output against the true labels."""

from typing import Any

from numpy.typing import ArrayLike

from ginigrove.evaluation.evaluator import Evaluator
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.metrics.labels import EncodedLabels, encode, encode_pair
from ginigrove.runtime.errors import InputError


def evaluate_arrays(
    y_true: ArrayLike | EncodedLabels,
    settings: DecisionSettings,
    *,
    scores: ArrayLike | None = None,
    predicted: ArrayLike | None = None,
    threshold: float | None = None,
    rule: DecisionRule | None = None,
    **options: Any,
) -> Performance:
    """Evaluate `scores` (the positive class's, or a column a class) or `predicted` labels.

    With no `threshold`, one is chosen for the goal on these rows and the figures are corrected for
    that. With one, or with a fixed `rule`, the goal only adds its own figure. `options` are those
    of `EvaluationRows`.
    """
    if scores is not None and predicted is None:
        evaluator = Evaluator(encode(y_true), settings, **options)
        return evaluator.evaluate_scores(scores, threshold, rule=rule)[0]
    if scores is not None or predicted is None:
        raise InputError("Give either scores or predicted labels, and not both.")
    if threshold is not None:
        raise InputError("Predicted labels have no threshold to set. Give scores instead.")
    truth, predictions = encode_pair(y_true, predicted, warn=False)  # The evaluator warns.
    return Evaluator(truth, settings, **options).evaluate_labels(predictions)[0]
