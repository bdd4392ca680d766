"""The truth and a fitted scikit-learn classifier's scores, on the rows of a table."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from ginigrove.estimators.held_out import class_scores
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.roles import read_groups
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.model.decision import labels_of


def score_with_classifier(request: EvaluationRequest) -> EvaluationRequest:
    """The classifier keeps its own decision, unless a goal or a threshold is given."""
    classifier = request.model
    if not hasattr(classifier, "classes_") or request.target is None:
        raise InputError(
            "model= takes a ginigrove Model, its path, or a fitted classifier with target= naming "
            "the column of true classes. For anything else, give its output as scores=."
        )
    table = read_table(request.truth, request.options, [str(request.target)])
    finder, classes = table.finder(), np.asarray(classifier.classes_).tolist()
    target = finder.find(str(request.target), "--target")
    group = None if request.group is None else finder.find(str(request.group), "--group")
    others = [name for name in table.frame.columns if name not in (target, group)]
    names = [
        finder.find(name, "model") for name in getattr(classifier, "feature_names_in_", others)
    ]
    truth = read_labels(table, target, classes, allow_new=False)
    X, kept = _features(request.truth, table, names), truth.labelled
    try:
        predicted = np.asarray(classifier.predict(X))[kept]
        has_scores = hasattr(classifier, "predict_proba") or hasattr(
            classifier, "decision_function"
        )
        scores = class_scores(classifier, X)[kept] if has_scores else None
    except ValueError as error:
        raise InputError(f"The classifier cannot score {table.source}: {error}") from error
    named = getattr(classifier, "positive_", None) if request.positive is None else request.positive
    positive, threshold = choose_positive(classes, truth.counts, named), request.threshold
    if request.goal is None and threshold is None and positive is not None and scores is not None:
        threshold = _own_threshold(
            classifier, scores[:, classes.index(positive)], predicted == positive
        )
    return replace(
        request,
        truth=labels_of(classes, truth.codes[kept]),
        scores=scores,
        predicted=None if has_scores else predicted,
        model=None,
        classes=classes,
        positive=positive,
        threshold=threshold,
        group=None if group is None else read_groups(table.filter(kept), group),
        target=target,
        reading=table.describe(),
        notices=(*table.notices, *finder.notices, *truth.notices),
    )


def _features(source: Any, table: Table, names: list[str]) -> Any:
    """A frame goes to the classifier as it is. In a file, only numbers are parsed."""
    if table.format == "frame":
        places = [table.frame.columns.index(name) for name in names]
        return nw.from_native(source, eager_only=True)[
            (table.positions - 1).tolist(), places
        ].to_native()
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
