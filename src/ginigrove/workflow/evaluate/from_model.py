"""The truth and a saved model's probabilities, on the rows of a table."""

from dataclasses import replace

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike
from ginigrove.runtime.spelling import match_label
from ginigrove.runtime.text import quote
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.rows import read_later_rows
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.model.loading import as_model
from ginigrove.workflow.model.model import Model, check_probability_threshold

_REMEDY = "Evaluate on new rows, or see the model's own figures with `ginigrove show`."


def ask_model(
    asked: EvaluationRequest, saved: Model | PathLike, reading: ReadOptions
) -> EvaluationRequest:
    """The model keeps its own decision, unless a goal or a threshold is given."""
    check_probability_threshold(asked.threshold)
    model = as_model(saved)
    predictor, positive = model._predictor, model.positive
    if asked.positive is not None:
        positive = model.classes[match_label(asked.positive, model.classes)]
    if model.positive is not None and positive != model.positive:
        raise InputError(
            f"The model's positive class is {quote(model.positive)}. Leave --positive out, or "
            f"train again with --positive {quote(positive)}."
        )
    if asked.goal is None and asked.threshold is None and positive == model.positive:
        asked = replace(asked, goal=predictor.goal, threshold=predictor.threshold)
    target = str(model.evaluation.target if asked.target is None else asked.target)
    rows = read_later_rows(
        asked.truth, reading, predictor.schema, model.classes, target, asked.group
    )
    raw = model.forest.predict_proba(rows.features)
    return replace(
        asked,
        truth=labels_of(model.classes, rows.codes),
        scores=predictor.scale.calibrated(predictor.scale.deciding(raw)),
        classes=model.classes,
        positive=positive,
        group=rows.groups,
        target=target,
        reading=rows.reading,
        notices=(*rows.notices, *seen_rows(model._evidence.digests, rows.features, _REMEDY)),
    )
