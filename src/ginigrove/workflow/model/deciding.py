"""`decide`: a trained model under another goal or threshold, with no refit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ginigrove.evaluation.goals import DEFAULT_GOAL, ClassCosts, parse_goal
from ginigrove.evaluation.rule import BALANCED
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import check_decision, check_goal_fits, column_names
from ginigrove.workflow.model.decision import (
    HeldOutData,
    ScoredRows,
    choose_and_evaluate,
    scored_rows,
)
from ginigrove.workflow.model.provenance import rows_digest
from ginigrove.workflow.model.selection import find_selection
from ginigrove.workflow.model.state import ModelState, check_probability_threshold
from ginigrove.workflow.results.cautions import SELECTION_REMEDY

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows

_FRESH = "In the rows of --data: "


def decide(
    model: ModelState,
    goal: str | None,
    threshold: float | None,
    data: Any = None,
    reading: ReadOptions | None = None,
    *,
    weight: str | None = None,
    group: str | None = None,
    by: Any = (),
    **settings: Any,
) -> ModelState:
    """The same scores under another goal or threshold, chosen on the labelled `data` if given.

    `settings` are any new `confidence`, `prevalence`, `review` and `abstain`.
    """
    record, old = replace(model.held_out.record, **settings), model.evaluation
    predictor, provenance = model.predictor, model.provenance
    if goal is None and threshold is None:
        if not settings and data is None:
            raise InputError("Give a --goal, such as f2 or recall:0.9, a --threshold or --data.")
        goal, threshold = old.goal, None if old.goal else old.threshold
    check_decision(goal, threshold, record.confidence, record.prevalence)
    check_probability_threshold(threshold)
    parsed = parse_goal(goal or DEFAULT_GOAL)
    suits_classes = parsed.text in (DEFAULT_GOAL, BALANCED) or isinstance(parsed, ClassCosts)
    if old.positive is None and not (suits_classes and threshold is record.prevalence is None):
        raise InputError(
            f"This model has {len(old.classes):,} classes and no positive one, so it has no "
            "threshold. Give costs, as in --goal cost:TRUE/PREDICTED=5, or train with --positive."
        )
    check_goal_fits(goal, record, predictor.classes, predictor.calibrator.positive)
    held_out, digests = replace(model.held_out, record=record), {}
    columns = MetadataColumns(weight, goal, column_names(by, "--by"))
    if data is not None:
        rows, settings["data"] = _fresh_rows(model, data, reading or ReadOptions(), columns, group)
        held_out = _with_fresh_rows(model, held_out, rows)
        digests["decision"] = rows_digest(rows, predictor.classes)
    elif weight is not None or group is not None or columns.by:
        raise InputError("--weight, --group and --by name columns of --data. Give that table too.")
    else:
        held_out = _with_costs(held_out, columns.costs)
    new, basis = choose_and_evaluate(
        held_out, predictor.calibrator, predictor.classes, goal, threshold
    )
    evaluation = replace(old, **vars(replace(new, target=old.target)), basis=basis)
    if provenance is not None:
        provenance = provenance.decided({"goal": goal, "threshold": threshold, **settings}, digests)
    inputs = (*model.inputs, *input_paths(data))
    return replace(
        model, evaluation=evaluation, held_out=held_out, inputs=inputs, provenance=provenance
    )


def _with_costs(held_out: HeldOutData, wanted: tuple[str, ...]) -> HeldOutData:
    """The rows with their stored cost columns also under the `wanted` spellings."""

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


def _fresh_rows(
    model: ModelState, data: Any, reading: ReadOptions, columns: MetadataColumns, group: str | None
) -> tuple["LabelledRows", dict[str, Any]]:
    """The rows, and the columns used beside them. What is not named is as in the model's rows."""
    from ginigrove.workflow.inputs.rows import read_later_rows

    given = {"weight": columns.weight, "group": group, "by": columns.by or None}
    weight = model.column_for("weight") if columns.weight is None else columns.weight
    group = model.column_for("group") if group is None else group
    by = columns.by or tuple(model.evaluation.by or ())
    rows = read_later_rows(
        data, reading, model.predictor.schema, model.predictor.classes,
        str(model.evaluation.target), group, replace(columns, weight=weight, by=by),
        optional=[role for role, name in given.items() if name is None],
    )  # fmt: skip
    return rows, {
        "weight": None if rows.metadata.weights is None else weight,
        "group": None if rows.groups is None else group,
        "by": list(rows.metadata.by),
    }


def _with_fresh_rows(model: ModelState, held_out: HeldOutData, rows: "LabelledRows") -> HeldOutData:
    """`rows` in place of the validation and test rows. The calibration stays."""
    from ginigrove.tables.checks.overlap import seen_rows

    predictor, record, positive = (
        model.predictor,
        held_out.record,
        model.predictor.calibrator.positive,
    )
    if positive is not None:
        share = np.average(rows.codes == positive, weights=rows.metadata.weights)
        if not 0 < share < 1:
            label = predictor.classes[positive]
            raise InputError(
                f"{'Every' if share else 'No'} row of --data is {quote(label)}, so it "
                "cannot choose a threshold. Give rows of both kinds."
            )
    scored = scored_rows(rows, predictor.calibrator.deciding(predictor.raw_scores(rows.features)))
    if selection := find_selection(predictor, rows, scored, held_out.validation):
        raise InputError(
            f"--data cannot choose a threshold. {selection.message} {SELECTION_REMEDY}"
        )
    remedy = "They would spoil the threshold, so give new rows."
    notices = (*rows.notices, *seen_rows(held_out.digests, rows.features, remedy))
    record = replace(
        record,
        source="test",
        basis=f"{counted(len(rows.codes), 'labelled row')} given after training",
        notices=tuple(replace(n, message=f"{_FRESH}{n.message}") for n in notices)
        + tuple(n for n in record.notices if not n.message.startswith((_FRESH, "In the test"))),
        base_rate=model.base_rate,
    )
    return HeldOutData(record, scored, None, held_out.digests)
