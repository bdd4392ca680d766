"""The rows to train on: read, typed and checked."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.evaluation.budgets import BACKTEST, RowPeriods
from ginigrove.forest.fit.sampling import small_bags_message
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label, fold, match_label
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.columns.roles import group_names, read_groups
from ginigrove.tables.columns.schema import Column, Schema
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import unused_name
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.cases import Cases
from ginigrove.workflow.inputs.forest_settings import monotone_directions
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix, learn_encoding
from ginigrove.workflow.inputs.metadata import Metadata, MetadataColumns, calendar_periods
from ginigrove.workflow.inputs.options import JobOptions, TrainOptions, check_fits_classes
from ginigrove.workflow.inputs.periods import Periods, read_periods


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledRows:
    """The cases of a table that have a label, with their typed columns."""

    features: pl.DataFrame
    codes: NDArray[np.int32]
    """Each row's index into `classes`."""
    classes: tuple[Label, ...]
    target: str
    groups: NDArray[np.int64] | None
    group_names: pl.Series | None
    metadata: Metadata
    reading: str
    notices: tuple[Notice, ...]
    options: JobOptions
    """The options as the table settled them, with any group or count column that it showed."""
    n_unlabelled: int = 0
    """The number of the table's other rows. It is 0 for a training table."""
    unlabelled: pl.DataFrame | None = None
    """The features of those other rows, if they could be read."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows(LabelledRows):
    options: TrainOptions
    schema: Schema
    positive: int | None
    """The positive class's index into `classes`. It is None beyond two, unless one was named."""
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
            # The weights are rounded, so that weights in another unit grow the same trees.
            weights = np.maximum((weights / weights.mean()).astype(np.float32), 1e-30).astype(float)
        return TrainingData(
            matrix, encoding, self.codes, len(self.classes), self.groups, weights, self.directions
        )

    def without(self, names: Collection[str]) -> "TrainingRows":
        """Return the same rows, with these columns left out of the features."""
        columns = (Column(c.name, "ignored") if c.name in names else c for c in self.schema.columns)
        schema = replace(self.schema, columns=tuple(columns))
        is_kept = [origin not in names for origin in self.schema.origins.values()]
        directions = tuple(compress(self.directions or (), is_kept))
        return replace(
            self,
            features=self.features[list(schema.origins)],
            schema=schema,
            directions=directions if any(directions) else None,
            columns=self.columns | dict.fromkeys(names, "ignored"),
        )

    def take(self, some: NDArray[np.intp]) -> "TrainingRows":
        """Return some of the rows, as a table of their own that has no times."""
        groups = self.groups
        return replace(
            self,
            features=self.features[some],
            codes=self.codes[some],
            groups=None if groups is None else np.unique(groups[some], return_inverse=True)[1],
            metadata=self.metadata.take(some),
            times=None,
            originals=None,
        )


def read_training_rows(source: Any, options: TrainOptions) -> TrainingRows:
    return training_rows(read_table(source, options.reading, options.named_columns), options)


def training_rows(table: Table, options: TrainOptions, *, is_whole: bool = True) -> TrainingRows:
    """Type and check the table. `is_whole` is False for a sample, whose rows must all stay."""
    cases = Cases(table, options, is_whole)
    table, labels, typed, finder = cases.table, cases.labels, cases.typed, cases.finder
    options, roles = cases.options, cases.roles
    if options.positive is None:
        usual = choose_positive(labels.classes, labels.counts)
        positive = None if usual is None else labels.classes.index(usual)
    else:
        positive = match_label(options.positive, labels.classes)
    check_fits_classes(options, labels.classes, positive)
    if options.proxies and positive is None:
        raise InputError(
            "--proxies compares how often a class is flagged. Name it with --positive."
        )
    group, times = roles.get("group"), None
    groups = None if group is None else several_groups(table, group)
    if "time" in roles:
        times = read_periods(table, roles["time"], options)
        customer = group or cases.customer
        times = times._replace(customers=None if customer is None else read_groups(table, customer))
    metadata = MetadataColumns(roles.get("weight"), options.goal, options.by).read(table, finder)
    if times is not None:
        metadata = _with_periods(metadata, table, times)
    rising = [finder.find(name, "--increasing") for name in options.increasing]
    falling = [finder.find(name, "--decreasing") for name in options.decreasing]
    directions = monotone_directions(typed.schema, rising, falling, len(labels.classes), positive)
    kinds = {name: role for role, name in roles.items()} | typed.schema.kinds
    notices = [*table.notices, *finder.notices, *labels.notices, *typed.notices, *cases.notices]
    if message := small_bags_message(options.bagging, labels.codes):
        notices.append(Notice(Code.SMALL_BAGS, message, cases.target, int(labels.counts.min())))
    notices += _idle_text_notices(typed.schema, options)
    others = [name for name in table.frame.columns if name != cases.target]
    return TrainingRows(
        features=typed.features,
        codes=labels.codes,
        groups=groups,
        group_names=None if group is None else group_names(table, group),
        reading=table.describe(),
        notices=tuple(notices),
        metadata=metadata,
        schema=typed.schema,
        target=cases.target,
        classes=tuple(labels.classes),
        positive=positive,
        times=times,
        directions=directions,
        columns={name: kinds.get(name, "ignored") for name in others},
        options=options,
        originals=cases.originals,
    )


def _with_periods(metadata: Metadata, table: Table, times: Periods) -> Metadata:
    """Add the periods that a budget can go by. Those of a backtest are also subgroups."""
    column, by, numbers = times.times.name, metadata.by, dict[str, Any]()
    if times.times.dtype.is_temporal():
        numbers |= calendar_periods(table, column).numbers
    if len(times.folds) > 1:
        levels = times.subgroups(table.rows)
        by, numbers[BACKTEST] = {unused_name("period", set(by)): levels, **by}, levels.codes
    return replace(metadata, by=by, periods=RowPeriods(column, numbers) if numbers else None)


def _idle_text_notices(schema: Schema, options: TrainOptions) -> list[Notice]:
    texts = {fold(name) for name, kind in schema.kinds.items() if kind == "text"}
    if len(named := {fold(name): name for name in options.reading.text}) <= len(texts):
        return []
    others = quote_some([name for key, name in named.items() if key not in texts])
    message = f"--text changed nothing for {others}, which the model does not learn from."
    return [Notice(Code.UNUSED_OPTION, message)]


def several_groups(table: Table, column: str) -> NDArray[np.int64]:
    """Number each row's group, and refuse a column that makes only one."""
    groups = read_groups(table, column)
    if not groups.any():
        raise InputError(
            f"{quote(column)} has only one value in {table.source}. Give --group another column."
        )
    return groups
