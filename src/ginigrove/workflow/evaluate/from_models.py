"""A table's true classes, and what saved models or scikit-learn classifiers make of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.settings import check_probability_threshold
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label, match_label
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import name_key
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table, joined_tables
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.later import Truth, read_truth, with_features
from ginigrove.workflow.model.decision import calibrated_rows, score_later_rows
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.results.proxies import find_proxies
from ginigrove.workflow.results.scored import Kind, ScoredRows, scored_rows

_LIKE_RATES = 1.02
SEEN_REMEDY = "Evaluate on new rows, or see the model's own figures with `ginigrove show`."


def with_loaded_models(request: EvaluationRequest) -> EvaluationRequest:
    """Return the request with its models loaded and their target set. Refuse models that clash."""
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


def rows_of_models(request: EvaluationRequest) -> dict[str, ScoredRows]:
    """Score the table with each model. Each keeps its own rule, unless the request has another."""
    request = with_loaded_models(request)
    saved = {n: model for n, model in request.models.items() if isinstance(model, ModelState)}
    schemas = [model.predictor.schema for model in saved.values()]
    hints = [str(request.target), *(name for schema in schemas for name in schema.required)]
    whole = read_table(request.data, reading_for_models(request), hints)
    rules = {name: _own_rule(model, request) for name, model in saved.items()}
    goals = [rule.parsed_goal for rule in rules.values() if rule]
    usual = usual_roles(request, whole)
    rows, table, others = read_truth(whole, request, request.classes or (), usual, goals)
    truth = Truth(rows, *(with_markers_of(request.reading, own) for own in (table, others)))
    positive, base_rate = request.positive, _base_rate([*saved.values()], request)
    if not saved and positive is None:
        named = getattr(next(iter(request.models.values())), "positive_", None)
        counts = np.bincount(rows.codes, minlength=len(rows.classes))
        positive = choose_positive(list(rows.classes), counts, named)
    rivals = {
        name: replace(_model_rows(model, truth), rule=rules[name])
        if name in saved
        else _classifier_rows(model, positive, request, truth)
        for name, model in request.models.items()
    }
    return {n: replace(own, positive=positive, base_rate=base_rate) for n, own in rivals.items()}


def reading_for_models(request: EvaluationRequest) -> ReadOptions:
    """Return the options for reading, with every saved model's markers of a missing value."""
    schemas = [m.predictor.schema for m in request.models.values() if isinstance(m, ModelState)]
    markers = [marker for schema in schemas for marker in schema.missing]
    reading = replace(request.reading, missing=(*request.reading.missing, *markers))
    return schemas[0].reading(reading) if schemas else reading


def with_markers_of(reading: ReadOptions, table: Table) -> Table:
    """Return the table with only the user's markers of a missing value, and none of a model's."""
    return replace(table, options=replace(table.options, missing=reading.missing))


def usual_roles(request: EvaluationRequest, table: Table) -> dict[str, str]:
    """Return the models' own weight, group, count and time columns, on which rivals must agree."""
    usual: dict[str, str] = {}
    models = [model for model in request.models.values() if isinstance(model, ModelState)]
    for owner, role, name in ((each, *pair) for each in models for pair in each.roles.items()):
        if role == "time" and not (request.goal or owner.predictor.rule.parsed_goal).period:
            continue
        columns = {table.finder().get(each) for each in (name, usual.get(role, name))} - {None}
        if len(columns) > 1 and getattr(request, role) is None:
            raise InputError(
                f"The models were trained with different {role} columns, {quote(usual[role])} and "
                f"{quote(name)}. Name one with --{role}."
            )
        if role not in usual or table.finder().get(name):
            usual[role] = name
    return usual


def _base_rate(models: list[ModelState], request: EvaluationRequest) -> float | None:
    """Return the share of positives from which --prevalence restates the probabilities, or None."""
    rates = [model.base_rate for model in models if model.base_rate is not None]
    if request.prevalence is None or not rates:
        return None
    is_used = request.abstain or request.goal_or_default.columns
    if is_used and max(rates) > _LIKE_RATES * min(rates):
        raise InputError(
            "The models were calibrated to different shares of positives. Give each its goal and "
            "--prevalence with `ginigrove decide`, and then evaluate them with neither."
        )
    return rates[0]


def _own_rule(model: ModelState, request: EvaluationRequest) -> DecisionRule | None:
    is_own = request.keeps_rules and request.positive == model.evaluation.positive
    return model.predictor.rule if is_own else None


def _model_rows(model: ModelState, truth: Truth) -> ScoredRows:
    rows = with_features(truth, model.predictor.schema)
    seen = seen_rows(model.held_out.digests, rows.features, SEEN_REMEDY)
    scored = replace(score_later_rows(model.predictor, rows), notices=(*rows.notices, *seen))
    scored = replace(scored, proxies=find_proxies(rows, model.predictor.schema))
    return calibrated_rows(scored, model.predictor, model.held_out.validation)


def _classifier_rows(
    classifier: Any, positive: Any, request: EvaluationRequest, truth: Truth
) -> ScoredRows:
    from ginigrove.estimators.held_out import class_scores  # which imports scikit-learn

    table = joined_tables([truth.table, truth.others])
    finder, classes, kept = table.finder(), truth.rows.classes, slice(truth.table.rows)
    roles = {table.finder().get(str(name)) for name in truth.rows.options.roles.values()}
    others = [n for n in table.frame.columns if n not in roles and n not in table.parents]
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
            rule = DecisionRule(threshold=threshold, classes=classes)
    kind: Kind = "scores" if has_scores else "predicted"
    return replace(
        scored_rows(truth.rows, values[kept]),
        kind=kind,
        rule=rule,
        unlabelled=values[kept.stop :],
        notices=(*truth.rows.notices, *finder.notices),
    )


def _features(source: Any, table: Table, names: list[str]) -> Any:
    """Return the columns for a classifier: a frame's unchanged, or a file's with numbers parsed."""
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
    """Return the threshold nearest the classifier's own that flags the rows that `predict` does."""
    usual = 0.5 if hasattr(classifier, "predict_proba") else 0.0
    stated = getattr(classifier, "threshold_", None) or usual
    lowest = np.nextafter(scores[~flagged].max(initial=-np.inf), np.inf)
    highest = scores[flagged].min(initial=np.inf)
    return float(np.clip(stated, lowest, highest) if lowest <= highest else stated)
