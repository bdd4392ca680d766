"""`decide`: a trained model under another goal or threshold, with no refit."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ginigrove.evaluation.goals import DEFAULT_GOAL, ClassCosts, Goal
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import BALANCED
from ginigrove.evaluation.settings import (
    DecisionSettings,
    check_probability_threshold,
    check_threshold,
)
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.names import ColumnFinder
from ginigrove.workflow.inputs.options import DATA_HEADING, DecideOptions, check_fits_classes
from ginigrove.workflow.model.decision import (
    HeldOutData,
    calibrated_rows,
    choose_and_evaluate,
    score_later_rows,
)
from ginigrove.workflow.model.provenance import rows_digest
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation
from ginigrove.workflow.results.facts import Recalibration
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.results.selection import selection_of

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows

_OF_CALIBRATION = ("calibration_intercept", "calibration_slope", "brier")


def decide(model: ModelState, given: Mapping[str, Any]) -> ModelState:
    """Return the model with another decision. `given` has only the keywords that are to change."""
    predictor, old, target = model.predictor, model.evaluation, str(model.evaluation.target)
    options = _settled_options(model, given)
    settings = DecisionSettings(**options.to_dict())
    held_out, digests = replace(model.held_out, settings=settings), {}
    changes = settings.to_dict() | {"threshold": options.threshold}
    recalibration, proxies = old.recalibration, old.proxies
    if options.data is None:
        held_out = _with_costs(held_out, settings.goal_or_default.columns)
        _check_periods(held_out, settings.goal_or_default)
    else:
        from ginigrove.workflow.results.proxies import find_proxies

        rows = _fresh_rows(model, replace(options, target=target))
        fresh = score_later_rows(predictor, rows)
        held_out = _with_fresh_rows(model, held_out, fresh)
        proxies = find_proxies(rows, predictor.schema)
        digests["decision"] = rows_digest(rows)
        roles = {role: rows.options.roles.get(role) for role in ("weight", "group")}
        if rows.options.count is not None:
            roles["count"] = rows.options.count
        changes["data"] = roles | {"by": list(rows.metadata.by)}
    new, held_out = choose_and_evaluate(held_out, predictor, target, options.threshold)
    if options.data is not None:
        scored = calibrated_rows(fresh, predictor, model.held_out.validation)
        if selection := selection_of(scored, new):
            raise InputError(f"--data cannot choose a threshold. {selection.message}")
        if method := _method(options):
            predictor, recalibration = _recalibrated(predictor, fresh, new, method)
            record = replace(held_out.record, base_rate=None, recalibrated=method)
            held_out, changes["recalibrate"] = replace(held_out, record=record), method
            new, held_out = choose_and_evaluate(held_out, predictor, target, options.threshold)
    figures = {each.name: getattr(new, each.name) for each in fields(Performance)}
    return replace(
        model,
        evaluation=replace(
            old, **figures, basis=new.basis, recalibration=recalibration, proxies=proxies
        ),
        predictor=predictor,
        held_out=held_out,
        inputs=(*model.inputs, *input_paths(options.data)),
        provenance=model.provenance and model.provenance.decided(changes, digests),
    )


def _method(options: DecideOptions) -> str | None:
    """Return what to recalibrate. A goal that weighs costs by chance has nothing else to learn."""
    goal = options.goal_or_default
    goes_by_chance = isinstance(goal, ClassCosts) or (goal.costs and not goal.has_threshold)
    method = options.recalibrate or ("intercept" if goes_by_chance else "off")
    return None if method == "off" else method


def _recalibrated(
    predictor: Predictor, fresh: ScoredRows, before: Evaluation, method: str
) -> tuple[Predictor, Recalibration]:
    old, weights = predictor.calibrator, fresh.metadata.weights
    if old.positive is None:
        sizes = np.bincount(fresh.codes, weights, len(predictor.classes))
        if absent := [label for label, n in zip(predictor.classes, sizes, strict=True) if not n]:
            raise InputError(
                f"No row of --data is {quote_some(absent)}, so recalibrating would rule that out. "
                "Give rows of every class, or --recalibrate off."
            )
    new = old.recalibrated(fresh.codes, fresh.scores, weights, method)
    mean_before, mean_after = (
        None
        if old.positive is None
        else float(np.average(own.calibrated(fresh.scores), 0, weights))
        for own in (old, new)
    )
    figures = {name: before.metrics[name] for name in _OF_CALIBRATION if name in before.metrics}
    record = Recalibration(method, before.rows, figures, mean_before, mean_after)
    return replace(predictor, calibrator=new), record


def _settled_options(model: ModelState, given: Mapping[str, Any]) -> DecideOptions:
    """Return the model's own settings with the `given` ones over them, checked."""
    old, kept = model.evaluation, model.held_out.settings.to_dict() | {"goal": None}
    options = DecideOptions.from_keywords(kept | dict(given))
    if options.data is None and options.recalibrate not in (None, "off"):
        raise InputError("--recalibrate needs fresh labelled rows. Give them with --data.")
    if options.goal is None and options.threshold is None:
        if options.data is None and not given.keys() & (kept.keys() - {"goal"}):
            raise InputError("Give a --goal, such as f2 or recall:0.9, a --threshold or --data.")
        own: Any = {"goal": old.goal} if old.goal else {"threshold": old.threshold}
        options = replace(options, **own)
    check_threshold(options.goal, options.threshold)
    check_probability_threshold(options.threshold)
    options.check_names()
    goal, needs_threshold = options.goal_or_default, options.threshold is not None
    suits_classes = goal.text in (DEFAULT_GOAL, BALANCED) or isinstance(goal, ClassCosts)
    if old.positive is None and (not suits_classes or needs_threshold or options.prevalence):
        raise InputError(
            f"This model has {len(old.classes):,} classes and no positive one, so it has no "
            "threshold. Give costs, as in --goal cost:TRUE/PREDICTED=5, or train with --positive."
        )
    check_fits_classes(options, model.predictor.classes, model.predictor.calibrator.positive)
    if options.data is None and (options.roles or options.by):
        raise InputError(
            "--weight, --count, --group, --time and --by name columns of --data. Give that "
            "table too."
        )
    return options


def _with_costs(held_out: HeldOutData, wanted: tuple[str, ...]) -> HeldOutData:
    """Return the held-out data with its cost columns also under the `wanted` spellings."""

    def with_columns(rows: ScoredRows) -> ScoredRows:
        stored = dict(rows.metadata.cost_columns)
        for name in wanted:
            if (found := ColumnFinder(list(stored), "the model").get(name)) is None:
                raise InputError(
                    f"The model does not keep the column {quote(name)} of its rows. Give labelled "
                    "rows with --data, or train with this goal."
                )
            stored[name] = stored[found]
        return replace(rows, metadata=replace(rows.metadata, cost_columns=stored))

    test = held_out.test and with_columns(held_out.test)
    return replace(held_out, validation=with_columns(held_out.validation), test=test)


def _check_periods(held_out: HeldOutData, goal: Goal) -> None:
    for rows in filter(None, [held_out.validation, held_out.test]):
        periods = rows.metadata.periods
        if goal.period and not (periods and goal.period in periods.numbers):
            raise InputError(
                f"The model does not keep the {goal.period} of its rows. Give labelled rows with "
                "--data and their dates with --time, or train with this goal."
            )


def _fresh_rows(model: ModelState, options: DecideOptions) -> "LabelledRows":
    from ginigrove.tables.checks.overlap import seen_rows
    from ginigrove.workflow.inputs.later import read_later_rows

    predictor, usual = model.predictor, model.roles | {"by": tuple(model.evaluation.by or ())}
    rows = read_later_rows(options.data, options, predictor.schema, predictor.classes, usual)
    if (positive := predictor.calibrator.positive) is not None:
        share = np.average(rows.codes == positive, weights=rows.metadata.weights)
        if not 0 < share < 1:
            raise InputError(
                f"{'Every' if share else 'No'} row of --data is {quote(rows.classes[positive])}, "
                "so it cannot choose a threshold. Give rows of both kinds."
            )
    remedy = "They would spoil the threshold, so give new rows."
    notices = (*rows.notices, *seen_rows(model.held_out.digests, rows.features, remedy))
    return replace(rows, notices=tuple(notice.headed(DATA_HEADING) for notice in notices))


def _with_fresh_rows(model: ModelState, held_out: HeldOutData, fresh: ScoredRows) -> HeldOutData:
    """Put the `fresh` rows in place of the validation and test rows. The calibration stays."""
    record = replace(
        held_out.record,
        source="test",
        basis=f"{counted(len(fresh.codes), 'labelled row')} given after training",
        base_rate=model.base_rate,
        recalibrated=None,
    )
    return replace(held_out, record=record, validation=fresh, test=None)
