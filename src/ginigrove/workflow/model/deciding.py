"""`decide`: a trained model under another goal or threshold, with no refit."""

from dataclasses import replace
from typing import Any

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
from ginigrove.workflow.model.state import ModelState, check_probability_threshold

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
        held_out, digests["decision"] = _with_fresh_rows(
            model, held_out, data, reading, columns, group
        )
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


def _with_fresh_rows(
    model: ModelState,
    held_out: HeldOutData,
    data: Any,
    reading: ReadOptions | None,
    columns: MetadataColumns,
    group: str | None,
) -> tuple[HeldOutData, str]:
    """`data` in place of the validation and test rows, and its digest. Calibration stays."""
    from ginigrove.tables.checks.overlap import seen_rows
    from ginigrove.workflow.inputs.rows import read_later_rows

    predictor, record, earlier = model.predictor, held_out.record, held_out.validation
    classes, positive = predictor.classes, predictor.calibrator.positive
    trained = model.provenance.options if model.provenance else {}
    given = {"weight": columns.weight, "group": group}
    named = {role: trained.get(role) if name is None else name for role, name in given.items()}
    rows = read_later_rows(
        data, reading or ReadOptions(), predictor.schema, classes, str(model.evaluation.target),
        named["group"], replace(columns, weight=named["weight"]),
        optional=[role for role, name in given.items() if name is None],
    )  # fmt: skip
    weights, base_rate = rows.metadata.weights, record.base_rate
    if positive is not None:
        if not 0 < (share := np.average(rows.codes == positive, weights=weights)) < 1:
            raise InputError(
                f"{'Every' if share else 'No'} row of --data is {quote(classes[positive])}, so it "
                "cannot choose a threshold. Give rows of both kinds."
            )
        counted_as = earlier.metadata.weights if earlier.repeats is None else earlier.repeats
        base_rate = base_rate or float(np.average(earlier.codes == positive, weights=counted_as))
    remedy = "They would spoil the threshold, so give new rows."
    notices = (*rows.notices, *seen_rows(held_out.digests, rows.features, remedy))
    record = replace(
        record,
        source="test",
        basis=f"{counted(len(rows.codes), 'labelled row')} given after training",
        notices=tuple(replace(n, message=f"{_FRESH}{n.message}") for n in notices)
        + tuple(n for n in record.notices if not n.message.startswith((_FRESH, "In the test"))),
        base_rate=base_rate,
    )
    scored = scored_rows(rows, predictor.calibrator.deciding(predictor.raw_scores(rows.features)))
    return HeldOutData(record, scored, None, held_out.digests), rows_digest(rows, classes)
