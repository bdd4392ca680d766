"""A table's true classes, and what saved models or scikit-learn classifiers make of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ginigrove.evaluation.goals import parse_goal
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label, match_label
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.labels import Labels
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import name_key
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.from_table import read_truth
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.evaluate.rows import JudgedRows, Kind, Output
from ginigrove.workflow.inputs.rows import unlabelled_features
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.state import ModelState, check_probability_threshold

_LIKE_RATES = 1.02
_REMEDY = "Evaluate on new rows, or see the model's own figures with `ginigrove show`."


def with_loaded_models(request: EvaluationRequest) -> EvaluationRequest:
    """The same request with its models loaded and found to match, and their target filled in."""
    models = {n: m if hasattr(m, "fit") else state_of(m) for n, m in request.models.items()}
    saved = {name: model for name, model in models.items() if isinstance(model, ModelState)}
    targets = {name: str(model.evaluation.target) for name, model in saved.items()}
    target = next(iter(targets.values()), None) if request.target is None else request.target
    if target is None or not all(n in saved or hasattr(m, "classes_") for n, m in models.items()):
        raise InputError(
            "model= takes a ginigrove Model, its path, or a fitted classifier with target= naming "
            "the column of true classes. For anything else, give its output as scores=."
        )
    if request.target is None and len(set(map(name_key, targets.values()))) > 1:
        found = ", ".join(f"{quote(own)} in {quote(name)}" for name, own in targets.items())
        raise InputError(
            f"The models have different targets: {found}. If those are one outcome, name its "
            "column with --target."
        )
    (first, classes), *others = ((name, _classes_of(model)) for name, model in models.items())
    for name, theirs in others:
        if theirs != classes:
            raise InputError(
                f"{quote(first)} has the classes {quote_some(classes, 10, repr)}, and "
                f"{quote(name)} has {quote_some(theirs, 10, repr)}. Rivals need the same ones."
            )
    positive = request.positive
    positive = None if positive is None else classes[match_label(positive, classes)]
    for name, model in saved.items():
        check_probability_threshold(request.threshold)
        own = model.evaluation.positive
        if positive is None and len({m.evaluation.positive for m in saved.values()}) > 1:
            raise InputError(
                "The models differ in their positive class. Train with one --positive."
            )
        if own is not None and positive not in (None, own):
            whose = (
                f"The positive class of {quote(name)}" if others else "The model's positive class"
            )
            raise InputError(
                f"{whose} is {quote(own)}. Leave --positive out, or train again with "
                f"--positive {quote(positive)}."
            )
        positive = own if positive is None else positive
    return replace(request, model=models, target=target, classes=classes, positive=positive)


def _classes_of(model: Any) -> list[Label]:
    if isinstance(model, ModelState):
        return list(model.predictor.classes)
    return list(np.asarray(model.classes_).tolist())


def rows_of_models(request: EvaluationRequest) -> JudgedRows:
    """Each model keeps its own decision, unless a goal or a threshold is given."""
    request = with_loaded_models(request)
    saved = {n: model for n, model in request.models.items() if isinstance(model, ModelState)}
    schemas = [model.predictor.schema for model in saved.values()]
    # One model's markers of a missing value hold for the target, but not for another's columns.
    missing = (*request.options.missing, *(each for schema in schemas for each in schema.missing))
    hints = [str(request.target), *(name for schema in schemas for name in schema.required)]
    table = read_table(request.data, replace(request.options, missing=missing), hints)
    rules = {name: _own_rule(model, request) for name, model in saved.items()}
    goals = [rule.goal for rule in rules.values() if rule]
    rows, labels = read_truth(request, table, table.finder(), request.classes or (), goals)
    table = replace(table, options=replace(table.options, missing=request.options.missing))
    if not saved and rows.positive is None:
        named = getattr(next(iter(request.models.values())), "positive_", None)
        rows = replace(rows, positive=choose_positive(labels.classes, labels.counts, named))
    outputs = {
        name: _model_output(model, rules[name], request, table, labels)
        if name in saved
        else _classifier_output(model, rows.positive, request, table, labels)
        for name, model in request.models.items()
    }
    return replace(rows, outputs=outputs, base_rate=_base_rate([*saved.values()], request))


def _base_rate(models: list[ModelState], request: EvaluationRequest) -> float | None:
    """What --prevalence restates the models' probabilities from."""
    rates = [model.base_rate for model in models if model.base_rate is not None]
    if request.prevalence is None or not rates:
        return None
    is_used = request.abstain or (request.goal and parse_goal(request.goal).columns)
    if is_used and max(rates) > _LIKE_RATES * min(rates):
        raise InputError(
            "The models were calibrated to different shares of positives. Give each its goal and "
            "--prevalence with `ginigrove decide`, and then evaluate them with neither."
        )
    return rates[0]


def _own_rule(model: ModelState, request: EvaluationRequest) -> DecisionRule | None:
    is_own = request.keeps_rules and request.positive == model.evaluation.positive
    return model.predictor.rule if is_own else None


def _model_output(
    model: ModelState, rule: DecisionRule | None, request: EvaluationRequest, table: Table,
    labels: Labels,
) -> Output:  # fmt: skip
    predictor, encoder = model.predictor, Encoder(model.predictor.schema)
    features = encoder.encode(table.filter(labels.labelled))
    notices = [*encoder.notices(), *seen_rows(model.held_out.digests, features, _REMEDY)]
    weight = model.column_for("weight")
    if request.weight is None and weight and (column := table.finder().get(weight)):
        message = (
            f"The model was trained with the weights in {quote(column)}, but here every row counts "
            "the same. If these rows are sampled in that way too, name the column with --weight."
        )
        notices.append(Notice("unweighted", message, column))
    others, counts = (
        unlabelled_features(table, labels, predictor.schema),
        model.evaluation.confusion,
    )
    unlabelled = None if others is None else predictor.probabilities(others)
    flagged = (counts.tp + counts.fp) / model.evaluation.rows if counts and rule else None
    scores = predictor.probabilities(features)
    return Output("model", scores, rule, unlabelled, flagged, tuple(notices))


def _classifier_output(
    classifier: Any, positive: Any, request: EvaluationRequest, table: Table, labels: Labels
) -> Output:
    from ginigrove.estimators.held_out import class_scores  # which imports scikit-learn

    finder, classes, kept = table.finder(), labels.classes, labels.labelled
    named = (request.target, request.group, request.weight)
    roles = {finder.get(str(name)) for name in named if name is not None}
    others = [name for name in table.frame.columns if name not in roles]
    names = [finder.find(n, "model") for n in getattr(classifier, "feature_names_in_", others)]
    X = _features(request.data, table, names)
    has_scores = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
    try:
        predicted = np.asarray(classifier.predict(X))
        values = class_scores(classifier, X) if has_scores else predicted
    except ValueError as error:
        raise InputError(f"The classifier cannot score {table.source}: {error}") from error
    rule = None
    if has_scores and positive is not None:
        values = values[:, classes.index(positive)]
        if request.keeps_rules:
            threshold = _own_threshold(classifier, values[kept], predicted[kept] == positive)
            rule = DecisionRule(threshold=threshold, classes=tuple(classes))
    kind: Kind = "scores" if has_scores else "predicted"
    return Output(kind, values[kept], rule, values[~kept], notices=tuple(finder.notices))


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
