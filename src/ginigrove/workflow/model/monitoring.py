"""The steps of `monitor`: scan the rows, check them, and rank the columns."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted
from ginigrove.tables.checks.overlap import seen_rows
from ginigrove.tables.columns.rare import rare_subgroups
from ginigrove.workflow.inputs.options import JobOptions, column_names
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.monitor.changes import bin_labels
from ginigrove.workflow.monitor.checking import SELECTIVE, check, column_shares
from ginigrove.workflow.monitor.columns import Reference
from ginigrove.workflow.monitor.counts import design_effect, positive_share
from ginigrove.workflow.monitor.effects import ranked_by_effect
from ginigrove.workflow.monitor.results import Check, Monitoring, Period
from ginigrove.workflow.monitor.tally import Scan, Tally
from ginigrove.workflow.results.evaluation import path_word

_DRAWN_COLUMNS, _FEW_ROWS = 6, 200
_ASSUMPTION = (
    "Implied figures assume that a row with the same values is as likely to be of each class as it "
    "was in training. They cannot see that change, nor allow for a column whose units or meaning "
    "have changed. Only labels can."
)


def monitor_model(model: ModelState, source: Any, options: JobOptions) -> Monitoring:
    """Check whether the rows of `source` are still like those that the model learned from."""
    predictor, evaluation, rule = model.predictor, model.evaluation, model.predictor.rule
    options.check_names()
    by, roles = column_names(options.by, "--by"), model.roles
    scan = Scan(
        predictor,
        str(evaluation.target),
        by,
        options.weight,
        roles.get("weight"),
        roles.get("time"),
    )
    tally, tallies = scan.run(source, options.reading)
    trained = model.held_out.record.rows, design_effect(evaluation), rule.prevalence, rule.base_rate
    references = [Reference.of(column, *trained) for column in predictor.schema.used]
    seen = seen_rows(model.held_out.digests, scan.sample, "")
    seen_share = (seen[0].count or 0) / scan.sample.height if seen else 0.0
    n_periods = sum(map(len, tallies.values()))

    def checked(some: Tally, tables: int, cut_by: str | None = None) -> Check:
        are_new = seen_share < 0.5
        return check(some, evaluation, predictor.classes, references, tables, are_new, cut_by)

    def period(column: str, level: str) -> Period:
        found = checked(tallies[column][level], 2 * n_periods, column)
        shifted = sorted((each for each in found.columns if each.shifted), key=lambda c: -c.psi)
        names = tuple(each.column for each in shifted)
        return Period(**vars(replace(found, columns=tuple(shifted), shifted=names)), level=level)

    whole = checked(tally, 2 if n_periods else 1)
    watched, shares = zip(*column_shares(tally, evaluation, references), strict=True)
    periods = {name: tuple(period(name, level) for level in own) for name, own in tallies.items()}
    importance = {
        str(each["column"]): max(float(each["permutation"] or each["gini"] or 0), 0)
        for each in evaluation.importance
    }
    shifted_in = _shifted_in(periods)
    columns = [
        replace(each, periods=tuple(level for _, level in shifted_in.get(each.column, ())))
        for each in whole.columns
    ]
    columns = ranked_by_effect(columns, watched, shares, scan, importance)
    whole = replace(
        whole,
        columns=tuple(columns),
        shifted=tuple(each.column for each in columns if each.shifted),
        alarm=whole.alarm or any(each.alarm for own in periods.values() for each in own),
    )
    spreads = {}
    for each in columns[:_DRAWN_COLUMNS]:
        # A shift in one period is lost among all the rows, so that period is drawn.
        shown = [
            (cut_by, level)
            for cut_by, level in shifted_in.get(each.column, ())
            if not each.shifted
            and level not in rare_subgroups({p.level: p.rows for p in periods[cut_by]})
        ]
        some = tallies[shown[0][0]][shown[0][1]] if shown else tally
        place = predictor.schema.required.index(each.column)
        reference, own = next(islice(column_shares(some, evaluation, references), place, None))
        where = shown[0] if shown else None
        spreads[each.column] = bin_labels(reference.column), *reference.paired(own), where
    days = next(iter(scan.spans.values()), None)
    held_out = {
        key: evaluation.metrics[key].value for key in whole.implied if key != "positive_rate"
    }
    if evaluation.positive is not None:
        held_out["positive_rate"] = rule.prevalence or positive_share(evaluation)
    # The encoder's own warnings of drift are coarser forms of what is found here.
    notices = [notice for notice in scan.notices if notice.code != Code.DRIFT]
    notices += _cautions(whole, seen_share, any(each.slack for each in references))
    return Monitoring(
        **vars(whole),
        target=evaluation.target,
        positive=evaluation.positive,
        held_out=held_out,
        assumption=_ASSUMPTION,
        weight=scan.weight,
        by=periods or None,
        warnings=tuple(dict.fromkeys(notices)),
        _spreads=spreads,
        _inputs=(*model.inputs, *filter(None, [model.path]), *input_paths(source)),
        model=None if model.path is None else path_word(model.path),
        data=path_word(Path(source))
        if isinstance(source, str | os.PathLike) and source != "-"
        else None,
        period=None if not days else (_date(min(days)), _date(max(days))),
    )


def _shifted_in(periods: dict[str, tuple[Period, ...]]) -> dict[str, list[tuple[str, str]]]:
    """For each column, list the `by` column and level of each period in which it shifted.

    The period of the greatest shift comes first.
    """
    shifts = [
        (c, cut_by, p.level) for cut_by, own in periods.items() for p in own for c in p.columns
    ]
    found: dict[str, list[tuple[str, str]]] = {}
    for shift, cut_by, level in sorted(shifts, key=lambda each: -each[0].psi):
        found.setdefault(shift.column, []).append((cut_by, level))
    return found


def _date(day: int) -> str:
    return str(np.datetime64(day, "D"))


def _cautions(whole: Check, seen_share: float, has_slack: bool) -> list[Notice]:
    notices = []
    if whole.rows < _FEW_ROWS:
        message = f"In {counted(whole.rows, 'row')}, only a large shift can be told from chance."
        notices.append(Notice(Code.FEW_ROWS, message, count=whole.rows))
    if seen_share:
        message = (
            f"About {seen_share:.0%} of these rows are training rows, which the model scores "
            "otherwise than new ones. Check it on new rows."
        )
        notices.append(Notice(Code.DUPLICATES, message, count=round(seen_share * whole.rows)))
    if has_slack:
        message = (
            "The model does not record how its columns are spread at its prevalence, so a small "
            "shift may pass for the other mix of classes. Train it again to record that."
        )
        notices.append(Notice(Code.COARSE_PROFILE, message))
    if whole.labelled and whole.labelled.recall and whole.labelled.recall.reason == SELECTIVE:
        message = (
            f"It seems that {SELECTIVE}, and the labels give no recall. To measure it, label a "
            "random sample of all rows."
        )
        notices.append(Notice(Code.SELECTIVE_LABELS, message))
    return notices
