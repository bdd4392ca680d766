"""The truth and a saved model's probabilities, on the rows of a table."""

from dataclasses import replace

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import match_label
from ginigrove.runtime.text import quote
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.rows import read_later_rows
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.state import check_probability_threshold

_REMEDY = "Evaluate on new rows, or see the model's own figures with `ginigrove show`."


def score_with_model(request: EvaluationRequest) -> EvaluationRequest:
    """The model keeps its own decision, unless a goal or a threshold is given."""
    check_probability_threshold(request.threshold)
    model = state_of(request.model)
    predictor, classes = model.predictor, model.predictor.classes
    positive = own_positive = model.evaluation.positive
    if request.positive is not None:
        positive = classes[match_label(request.positive, classes)]
    if own_positive is not None and positive != own_positive:
        raise InputError(
            f"The model's positive class is {quote(own_positive)}. Leave --positive out, or "
            f"train again with --positive {quote(positive)}."
        )
    if request.goal is None and request.threshold is None and positive == own_positive:
        request = replace(request, goal=predictor.goal, threshold=predictor.threshold)
    target = str(model.evaluation.target if request.target is None else request.target)
    rows = read_later_rows(
        request.truth, request.options, predictor.schema, classes, target, request.group
    )
    return replace(
        request,
        truth=labels_of(classes, rows.codes),
        scores=predictor.probabilities(rows.features),
        classes=classes,
        positive=positive,
        group=rows.groups,
        target=target,
        reading=rows.reading,
        notices=(*rows.notices, *seen_rows(model.held_out.digests, rows.features, _REMEDY)),
    )
