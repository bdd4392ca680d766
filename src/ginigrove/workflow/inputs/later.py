"""Labelled rows that a model did not learn from: those of --test, of `decide` and of `evaluate`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl

from ginigrove.evaluation.goals import Goal
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import quote
from ginigrove.tables.checks.overlap import row_digests, seen_groups, seen_rows
from ginigrove.tables.columns.drift import for_weighted_rows
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.roles import group_names
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.counts import case_rows
from ginigrove.workflow.inputs.metadata import Metadata, MetadataColumns, calendar_periods
from ginigrove.workflow.inputs.options import TEST_HEADING, JobOptions, TrainOptions, column_names
from ginigrove.workflow.inputs.periods import settled_rows
from ginigrove.workflow.inputs.rows import LabelledRows, TrainingRows, several_groups

_USUAL_ROLES = ("group", "weight", "count", "time")


class Truth(NamedTuple):
    """A table's labelled cases, as yet without features."""

    rows: LabelledRows
    table: Table
    """The table's row for each of those cases."""
    others: Table
    """The rows that have no label."""


def read_truth(
    whole: Table,
    options: JobOptions,
    classes: Sequence[Label] = (),
    usual: Mapping[str, Any] = MappingProxyType({}),
    goals: Sequence[Goal] = (),
) -> Truth:
    """Read the classes, and the columns that have a role. Any `classes` are the only ones allowed.

    `usual` has a model's own roles, each of which applies if the table has its column and `options`
    names no other. `goals` are those of saved models, whose cost columns are read too.
    """
    options, notices = _with_usual_roles(options, usual, whole)
    finder, by = whole.finder(), column_names(options.by, "--by")
    target = finder.find(str(options.target), "--target")
    wanted = MetadataColumns(options.weight, options.goal, by)
    if target in map(whole.finder().get, wanted.names):
        raise InputError(f"{quote(target)} is the target. Give --weight, --by and costs others.")
    labels = read_labels(whole, target, classes, allow_new=not classes)
    table, codes = whole.filter(labels.labelled), labels.codes[labels.labelled]
    if (
        isinstance(options, TrainOptions)
        and options.gap
        and (column := finder.get(str(options.time)))
    ):
        is_settled, late = settled_rows(table, whole, column, options)
        table, codes, notices = table.filter(is_settled), codes[is_settled], notices + late
    if options.count is not None:
        cases = case_rows(table, finder.find(str(options.count), "--count"))
        table, codes = table.take(cases), codes[cases]
    group = finder.find(str(options.group), "--group") if "group" in options.roles else None
    metadata = wanted.read(table, finder)
    for goal in goals:
        costs = MetadataColumns(goal=goal).read(table, finder).cost_columns
        metadata = replace(metadata, cost_columns={**costs, **metadata.cost_columns})
    if any(goal.period for goal in (options.goal_or_default, *goals)):
        if (time := options.roles.get("time", usual.get("time"))) is not None:
            column = finder.find(str(time), "the budget's --time")
            metadata = replace(metadata, periods=calendar_periods(table, column))
    elif options.time is not None and (column := finder.get(str(options.time))):
        with suppress(InputError):  # The periods only serve a later `decide`.
            metadata = replace(metadata, periods=calendar_periods(table, column))
    rows = LabelledRows(
        features=pl.DataFrame(),
        codes=codes,
        classes=tuple(labels.classes),
        target=target,
        groups=None if group is None else several_groups(table, group),
        group_names=None if group is None else group_names(table, group),
        metadata=metadata,
        reading=table.describe(),
        notices=(*whole.notices, *finder.notices, *labels.notices, *notices),
        options=options,
        n_unlabelled=int((~labels.labelled).sum()),
    )
    return Truth(rows, table, whole.filter(~labels.labelled))


def _with_usual_roles(
    options: JobOptions, usual: Mapping[str, Any], table: Table
) -> tuple[JobOptions, list[Notice]]:
    find = table.finder().get
    found, notices = dict[str, Any](), []
    for role in _USUAL_ROLES:
        if getattr(options, role) is not None or usual.get(role) in (None, False):
            continue
        column = find(str(usual[role]))
        # The rows of one customer are no groups to resample.
        if column and not (role == "group" and table.frame[column].n_unique() == 1):
            found[role] = usual[role]
        elif role == "weight":
            message = f"There is no column {quote(usual[role])}, so every row counts the same."
            notices.append(Notice(Code.UNWEIGHTED, message))
    if not options.by and usual.get("by"):
        found["by"] = tuple(filter(find, usual["by"]))
    return replace(options, **found), notices


def with_features(truth: Truth, schema: Schema) -> LabelledRows:
    """Encode the rows in the terms of a model's own columns."""
    rows, encoder = truth.rows, Encoder(schema)
    features = encoder.encode(truth.table)
    notices = (*rows.notices, *encoding_notices([encoder], rows.metadata))
    unlabelled = unlabelled_features(truth.others, schema)
    return replace(rows, features=features, unlabelled=unlabelled, notices=notices)


def encoding_notices(encoders: Sequence[Encoder], metadata: Metadata) -> list[Notice]:
    """Return the warnings about a labelled table, whose parts have had an encoder each."""
    notices = merged_notices(encoders)
    return notices if metadata.weights is None else for_weighted_rows(notices)


def unlabelled_features(others: Table, schema: Schema) -> pl.DataFrame | None:
    """Encode the rows that have no label, or return None if there are none or they are invalid."""
    with suppress(InputError):
        return Encoder(schema).encode(others) if others.rows else None
    return None


def read_later_rows(
    source: Any,
    options: JobOptions,
    schema: Schema,
    classes: Sequence[Label],
    usual: Mapping[str, Any],
) -> LabelledRows:
    """Read a table for one model. `usual` is as in `read_truth`."""
    reading = replace(options.reading, missing=(*options.reading.missing, *schema.missing))
    table = read_table(source, schema.reading(reading), [str(options.target), *schema.required])
    return with_features(read_truth(table, options, classes, usual), schema)


def read_test_rows(rows: TrainingRows) -> LabelledRows | None:
    """Read any table that --test names, and check that it shares no rows with the training rows."""
    options = rows.options
    if options.test is None:
        return None
    own = replace(options, target=rows.target, group=None, weight=None, count=None)
    test = read_later_rows(options.test, own, rows.schema, rows.classes, options.roles)
    remedy = "Remove them from one of the two tables."
    shared = seen_rows(row_digests(rows.features), test.features, remedy)
    if not shared and rows.group_names is not None and test.group_names is not None:
        shared = seen_groups(rows.group_names, test.group_names)
    return replace(test, notices=(*(n.headed(TEST_HEADING) for n in test.notices), *shared))
