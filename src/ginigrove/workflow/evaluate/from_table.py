"""A table to the arrays that `evaluate` takes: from its columns, a `Model` or a classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label, find_label, match_label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.labels import Labels, read_labels
from ginigrove.tables.columns.roles import read_groups, read_scores
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.rows import read_later_rows
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.state import check_probability_threshold

_REMEDY = "Evaluate on new rows, or see the model's own figures with `ginigrove show`."


def read_columns(request: EvaluationRequest) -> EvaluationRequest:
    """The same request, with arrays in place of its table and the names of its columns."""
    if request.model is None:
        return _named_columns(request)
    return _classifier_scores(request) if request.has_classifier else _model_scores(request)


def _read_truth(
    request: EvaluationRequest, table: Table, finder: ColumnFinder, classes: Sequence[Label] = ()
) -> tuple[EvaluationRequest, Labels]:
    """The request with the classes and groups of the labelled rows, and the labels as read."""
    target = finder.find(str(request.target), "--target")
    group = None if request.group is None else finder.find(str(request.group), "--group")
    labels = read_labels(table, target, classes, allow_new=not classes)
    truth = labels_of(labels.classes, labels.codes[labels.labelled])
    groups = None if group is None else read_groups(table.filter(labels.labelled), group)
    notices = (*table.notices, *finder.notices, *labels.notices)
    read = replace(request, truth=truth, target=target, group=groups)
    return replace(read, read_as=table.describe(), notices=notices), labels


def _named_columns(request: EvaluationRequest) -> EvaluationRequest:
    flag = "--predicted" if request.scores is None else "--score"
    named = request.predicted if request.scores is None else request.scores
    is_list = request.scores is not None and isinstance(named, list | tuple)
    names = list(named) if is_list else [named]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("With target=, give the names of columns. For arrays, leave target= out.")
    table = read_table(request.truth, request.options, [str(request.target), *names])
    finder = table.finder()
    target = finder.find(str(request.target), "--target")
    columns = [finder.find(name, flag) for name in names]
    if len({target, *columns}) <= len(columns):
        raise InputError(f"A column is named twice. Give --target and {flag} different columns.")
    request, truth = _read_truth(request, table, finder)
    table = table.filter(truth.labelled)
    # A positive class with no rows is left as it was spelled, for the metrics to allow or refuse.
    index = None if request.positive is None else find_label(request.positive, truth.classes)
    request = request if index is None else replace(request, positive=truth.classes[index])
    if request.scores is None:
        guessed = read_labels(table, columns[0], truth.classes)
        refuse_gaps(table, columns[0], ~guessed.labelled, "label")
        predicted = labels_of(guessed.classes, guessed.codes)
        return replace(request, predicted=predicted, notices=(*request.notices, *guessed.notices))
    scores = {column: complete_scores(table, column) for column in columns}
    classes = request.classes
    if classes is None and request.positive is None:
        classes = _classes_named_by(columns, truth.classes)
    if classes is None or len(columns) == 1:
        return replace(request, scores=scores)
    return replace(request, scores=np.column_stack(list(scores.values())), classes=classes)


def complete_scores(table: Table, column: str) -> NDArray[np.float64]:
    scores = read_scores(table, column)
    refuse_gaps(table, column, np.isnan(scores), "score")
    return scores


def _classes_named_by(columns: list[str], classes: Sequence[Label]) -> list[Label] | None:
    """Beyond two classes, columns named after them are one model's scores, not rivals."""
    found = [find_label(column.removeprefix("probability_"), classes) for column in columns]
    if len(classes) <= 2 or len(found) != len(classes) or set(found) != set(range(len(classes))):
        return None
    return [classes[index] for index in found if index is not None]


def refuse_gaps(table: Table, column: str, is_gap: NDArray[Any], what: str) -> None:
    if len(gaps := np.flatnonzero(is_gap)):
        raise InputError(
            f"{quote(column)} has a missing or NaN {what} in {counted(len(gaps), 'row')}, from "
            f"{table.place(gaps[0])}. Fill them in, or remove those rows."
        )


def _model_scores(request: EvaluationRequest) -> EvaluationRequest:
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
        read_as=rows.reading,
        notices=(*rows.notices, *seen_rows(model.held_out.digests, rows.features, _REMEDY)),
    )


def _classifier_scores(request: EvaluationRequest) -> EvaluationRequest:
    """The classifier keeps its own decision, unless a goal or a threshold is given."""
    from ginigrove.estimators.held_out import class_scores  # which imports scikit-learn

    classifier, source = request.model, request.truth
    if not hasattr(classifier, "classes_") or request.target is None:
        raise InputError(
            "model= takes a ginigrove Model, its path, or a fitted classifier with target= naming "
            "the column of true classes. For anything else, give its output as scores=."
        )
    table = read_table(request.truth, request.options, [str(request.target)])
    finder, classes = table.finder(), np.asarray(classifier.classes_).tolist()
    roles = {finder.get(str(name)) for name in (request.target, request.group) if name is not None}
    others = [name for name in table.frame.columns if name not in roles]
    names = [finder.find(n, "model") for n in getattr(classifier, "feature_names_in_", others)]
    request, truth = _read_truth(request, table, finder, classes)
    X, kept = _features(source, table, names), truth.labelled
    has_scores = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
    try:
        predicted = np.asarray(classifier.predict(X))[kept]
        scores = class_scores(classifier, X)[kept] if has_scores else None
    except ValueError as error:
        raise InputError(f"The classifier cannot score {table.source}: {error}") from error
    named = getattr(classifier, "positive_", None) if request.positive is None else request.positive
    positive, threshold = choose_positive(classes, truth.counts, named), request.threshold
    if request.goal is None and threshold is None and positive is not None and scores is not None:
        column = scores[:, classes.index(positive)]
        threshold = _own_threshold(classifier, column, predicted == positive)
    output = {"predicted": predicted} if scores is None else {"scores": scores}
    return replace(
        request, model=None, classes=classes, positive=positive, threshold=threshold, **output
    )


def _features(source: Any, table: Table, names: list[str]) -> Any:
    """A frame goes to the classifier as it is. In a file, only numbers are parsed."""
    if table.format == "frame":
        import narwhals as nw

        rows, places = table.positions - 1, list(map(table.frame.columns.index, names))
        return nw.from_native(source, eager_only=True)[rows.tolist(), places].to_native()
    frame = table.narrowed(names).frame
    if table.has_own_types:
        return frame
    options = replace(table.options, keep=tuple(names))
    typed = infer_schema(replace(table, frame=frame, options=options))
    numbers = [name for name, kind in typed.schema.kinds.items() if kind == "number"]
    return frame.with_columns(typed.features[numbers])


def _own_threshold(classifier: Any, scores: Any, flagged: Any) -> float:
    """The cut that flags the rows that `predict` does, as near to the stated one as can be."""
    usual = 0.5 if hasattr(classifier, "predict_proba") else 0.0
    stated = getattr(classifier, "threshold_", None) or usual
    lowest = np.nextafter(scores[~flagged].max(initial=-np.inf), np.inf)
    highest = scores[flagged].min(initial=np.inf)
    return float(np.clip(stated, lowest, highest) if lowest <= highest else stated)
