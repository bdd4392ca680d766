"""Labelled rows, read and typed: those to train on, and later ones to evaluate a model on."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.forest.fit.sampling import small_bags_message
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label, match_label
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.checks.copies import original_rows
from ginigrove.tables.checks.guards import data_notices
from ginigrove.tables.checks.overlap import row_digests, seen_groups, seen_rows
from ginigrove.tables.columns.drift import for_weighted_rows
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.labels import Labels, read_labels, read_target
from ginigrove.tables.columns.roles import group_names, read_amounts, read_groups
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import unused_name
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix, learn_encoding
from ginigrove.workflow.inputs.metadata import Metadata, MetadataColumns
from ginigrove.workflow.inputs.options import TrainOptions, check_goal_fits
from ginigrove.workflow.inputs.periods import Periods, read_periods
from ginigrove.workflow.inputs.settings import monotone_directions

_NO_COLUMNS = MetadataColumns()


@dataclass(frozen=True, eq=False)
class LabelledRows:
    features: pl.DataFrame
    codes: NDArray[np.int32]
    """Each row's index into the classes."""
    groups: NDArray[np.int64] | None
    group_names: pl.Series | None
    reading: str
    notices: tuple[Notice, ...]
    metadata: Metadata
    unlabelled: pl.DataFrame | None = field(default=None, kw_only=True)
    """The features of the table's other rows, if it is a later one and has any."""


@dataclass(frozen=True, eq=False)
class TrainingRows(LabelledRows):
    schema: Schema
    target: str
    classes: tuple[Label, ...]
    positive: int | None
    """An index into `classes`; None beyond two classes unless the user named one."""
    times: Periods | None
    directions: tuple[int, ...] | None
    columns: dict[str, str]
    """What became of each column but the target."""
    originals: NDArray[np.intp] | None = None
    """If the table had copies: for each of its labelled rows, the place of its original here."""

    @cached_property
    def encoded(self) -> TrainingData:
        encoding = learn_encoding(self.features)
        matrix = feature_matrix(self.features, encoding)
        if (weights := self.metadata.weights) is not None:
            # Rounded, so that weights in another unit grow the same trees.
            weights = np.maximum((weights / weights.mean()).astype(np.float32), 1e-30).astype(float)
        return TrainingData(
            matrix, encoding, self.codes, len(self.classes), self.groups, weights, self.directions
        )


def read_training_rows(source: Any, options: TrainOptions) -> TrainingRows:
    return training_rows(read_table(source, options.reading, options.named_columns), options)


def training_rows(table: Table, options: TrainOptions, *, is_whole: bool = True) -> TrainingRows:
    """Type and check the table. Copied rows count once, if `is_whole` says that all are here."""
    finder = table.finder()
    roles = {flag: finder.find(str(name), flag) for flag, name in options.roles.items()}
    dropped = [finder.find(name, "--drop") for name in options.drop]
    target, group, time = roles.pop("--target"), roles.get("--group"), roles.get("--time")
    weight, wanted = roles.get("--weight"), _metadata_columns(options)
    if target in (group, time, *dropped):
        raise InputError(
            f"{quote(target)} is the target. Give --drop, --group and --time other columns."
        )
    if target in (weight, *(table.finder().get(str(n)) for n in (*wanted.costs, *wanted.by))):
        raise InputError(f"{quote(target)} is the target. Give --weight, --by and costs others.")
    table, labels = read_target(table, target)
    if weight is not None:
        table, labels = _with_some_weight(table, labels, weight)
    kept = {table.finder().get(name) for name in table.options.keep}
    unused = [target, *dropped, *(name for name in roles.values() if name not in kept)]
    typed, originals, copied = infer_schema(table, unused), None, []
    if group is None:
        stamps = [table.frame[name] for name in dict.fromkeys(roles.values()) if name not in kept]
        originals = original_rows(typed.features.hstack(stamps), labels.codes)
    if originals is not None:
        is_original = originals == np.arange(table.rows)
        copied = [_copies_notice(table, originals, is_whole)]
        originals = np.cumsum(is_original)[originals] - 1 if is_whole else None
    if originals is not None:
        # Typed again, since copies hide that a column is an identifier.
        table, labels = table.filter(is_original), replace(labels, codes=labels.codes[is_original])
        typed = infer_schema(table, unused)
    if options.positive is None:
        usual = choose_positive(labels.classes, labels.counts)
        positive = None if usual is None else labels.classes.index(usual)
    else:
        positive = match_label(options.positive, labels.classes)
    check_goal_fits(options.goal, options, labels.classes, positive)
    groups = None if group is None else _several_groups(table, group)
    times = None if time is None else read_periods(table, time, options)
    metadata = replace(wanted, weight=weight).read(table, finder)
    if times is not None and options.backtest:
        periods = {unused_name("period", set(metadata.by)): times.subgroups(table.rows)}
        metadata = replace(metadata, by={**periods, **metadata.by})
    rising = [finder.find(name, "--increasing") for name in options.increasing]
    falling = [finder.find(name, "--decreasing") for name in options.decreasing]
    directions = monotone_directions(typed.schema, rising, falling, len(labels.classes), positive)
    kinds = {name: flag.removeprefix("--") for flag, name in roles.items()} | typed.schema.kinds
    notices = [*table.notices, *finder.notices, *labels.notices, *typed.notices, *copied]
    notices += data_notices(table, typed, labels, grouped=group is not None)
    if message := small_bags_message(options.bagging, labels.codes):
        notices.append(Notice("small_bags", message, target, int(labels.counts.min())))
    return TrainingRows(
        features=typed.features,
        codes=labels.codes,
        groups=groups,
        group_names=None if group is None else group_names(table, group),
        reading=table.describe(),
        notices=tuple(notices),
        metadata=metadata,
        schema=typed.schema,
        target=target,
        classes=tuple(labels.classes),
        positive=positive,
        times=times,
        directions=directions,
        columns={
            name: kinds.get(name, "ignored") for name in table.frame.columns if name != target
        },
        originals=originals,
    )


def _metadata_columns(options: TrainOptions) -> MetadataColumns:
    return MetadataColumns(options.weight, options.goal, options.by)


def _with_some_weight(table: Table, labels: Labels, column: str) -> tuple[Table, Labels]:
    """A row of weight 0 is as if it were not in the table."""
    counts = read_amounts(table, column, "weight") > 0
    kept = replace(labels, codes=labels.codes[counts])
    if lost := [label for label, n in zip(kept.classes, kept.counts, strict=True) if not n]:
        raise InputError(
            f"Every row of the class {quote_some(lost)} has a weight of 0 in {quote(column)}. "
            "Give them weights, or remove them."
        )
    return table.filter(counts), kept


def _copies_notice(table: Table, originals: NDArray[np.intp], is_whole: bool) -> Notice:
    copies = np.flatnonzero(originals != np.arange(table.rows))
    found = (
        f"{counted(len(copies), 'row')} are copies of others, such as {table.place(copies[0])}, "
        f"which repeats {table.place(originals[copies[0]])}."
    )
    outcome = (
        "Each stays with its original in every bag, fold and interval, and the two count as one "
        "row. If they are separate cases, give --group with a column that tells them apart."
        if is_whole
        else "They flatter the figures. Remove them: a rare class needs no oversampling."
    )
    return Notice("duplicates", f"{found} {outcome}", count=len(copies))


def read_later_rows(
    source: Any,
    reading: ReadOptions,
    schema: Schema,
    classes: Sequence[Label],
    target: str,
    group: str | None,
    metadata: MetadataColumns = _NO_COLUMNS,
    *,
    optional: Container[str] = (),
) -> LabelledRows:
    """Rows in the terms of a model's own columns and classes.

    `optional` has "group", "weight" or "by" if that was named for another table, not for this.
    """
    reading = replace(reading, missing=(*reading.missing, *schema.missing))
    table = read_table(source, reading, [target, *schema.required])
    finder = table.finder()
    labels = read_labels(table, finder.find(target, "--target"), classes, allow_new=False)
    unlabelled = unlabelled_features(table, labels, schema)
    table = table.filter(labels.labelled)
    groups, names = None, None
    if group is not None and ("group" not in optional or table.finder().get(str(group))):
        group = finder.find(group, "--group")
        groups, names = _several_groups(table, group), group_names(table, group)
    unweighted = []
    if "weight" in optional and metadata.weight and not table.finder().get(str(metadata.weight)):
        message = f"There is no column {quote(metadata.weight)}, so every row counts the same."
        unweighted, metadata = [Notice("unweighted", message)], replace(metadata, weight=None)
    if "by" in optional:
        metadata = replace(metadata, by=tuple(filter(table.finder().get, metadata.by)))
    encoder, read = Encoder(schema), metadata.read(table, finder)
    features = encoder.encode(table)
    of_cells = encoder.notices() if read.weights is None else for_weighted_rows(encoder.notices())
    notices = (*table.notices, *finder.notices, *labels.notices, *of_cells, *unweighted)
    codes = labels.codes[labels.labelled]
    return LabelledRows(
        features, codes, groups, names, table.describe(), notices, read, unlabelled=unlabelled
    )


def unlabelled_features(table: Table, labels: Labels, schema: Schema) -> pl.DataFrame | None:
    """None if every row has a label, or if the others cannot be read, as they need not be."""
    if not labels.labelled.all():
        with suppress(InputError):
            return Encoder(schema).encode(table.filter(~labels.labelled))
    return None


def read_test_rows(rows: TrainingRows, options: TrainOptions) -> LabelledRows | None:
    if options.test is None:
        return None
    test = read_later_rows(
        options.test, options.reading, rows.schema, rows.classes, rows.target, options.group,
        _metadata_columns(options), optional=("group", "weight"),
    )  # fmt: skip
    notices = [replace(n, message=f"In the test rows: {n.message}") for n in test.notices]
    remedy = "Remove them from one of the two tables."
    shared = seen_rows(row_digests(rows.features), test.features, remedy)
    if not shared and rows.group_names is not None and test.group_names is not None:
        shared = seen_groups(rows.group_names, test.group_names)
    return replace(test, notices=(*notices, *shared))


def _several_groups(table: Table, column: str) -> NDArray[np.int64]:
    groups = read_groups(table, column)
    if not groups.any():
        raise InputError(
            f"{quote(column)} has only one value in {table.source}. Give --group another column."
        )
    return groups
