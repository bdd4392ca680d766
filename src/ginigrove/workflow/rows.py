"""Labelled rows, read and typed: those to train on, and later ones to judge a model by."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.metrics.costs import cost_matrix
from ginigrove.metrics.goals import parse_goal
from ginigrove.metrics.labels import choose_positive
from ginigrove.metrics.search import check_two_class_goal
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.tables.encoder import Encoder
from ginigrove.tables.guards import data_notices
from ginigrove.tables.inference import infer_schema
from ginigrove.tables.labels import Label, match_label, read_labels, read_target
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.reading import read_table
from ginigrove.tables.roles import read_groups, read_times
from ginigrove.tables.schema import Schema
from ginigrove.tables.table import Table
from ginigrove.tables.text import counted, quote, quote_some
from ginigrove.workflow.options import TrainOptions

_FINGERPRINT_ROWS = 100
# How far the share of test rows seen in training may exceed that of repeats within training.
_OVERLAP_ALLOWED = 0.15


@dataclass(frozen=True, eq=False)
class LabelledRows:
    features: pl.DataFrame
    codes: NDArray[np.int32]
    """Each row's index into the classes."""
    groups: NDArray[np.int64] | None
    reading: str
    notices: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class TrainingRows(LabelledRows):
    schema: Schema
    target: str
    classes: tuple[Label, ...]
    positive: int | None
    """An index into `classes`; None beyond two classes unless the user named one."""
    times: NDArray[Any] | None
    columns: dict[str, str]
    """What became of each column but the target."""


def read_training_rows(source: Any, options: TrainOptions) -> TrainingRows:
    named = {"--target": options.target, "--group": options.group, "--time": options.time}
    given = {flag: str(name) for flag, name in named.items() if name is not None}
    table = read_table(source, options.reading, [*given.values(), *map(str, options.drop)])
    finder = table.finder()
    roles = {flag: finder.find(name, flag) for flag, name in given.items()}
    dropped = [finder.find(name, "--drop") for name in options.drop]
    target, group, time = roles.pop("--target"), roles.get("--group"), roles.get("--time")
    if target in (group, time, *dropped):
        raise InputError(
            f"{quote(target)} is the target. Give --drop, --group and --time other columns."
        )
    table, labels = read_target(table, target)
    if options.positive is None:
        usual = choose_positive(labels.classes, labels.counts)
        positive = None if usual is None else labels.classes.index(usual)
    else:
        positive = match_label(options.positive, labels.classes)
    check_goal_fits(options.goal, options.prevalence, labels.classes, positive)
    groups = None if group is None else _several_groups(table, group)
    times = None if time is None else read_times(table, time)
    typed = infer_schema(table, [target, *dropped, *roles.values()])
    kinds = typed.schema.kinds | {name: flag.removeprefix("--") for flag, name in roles.items()}
    guards = data_notices(table, typed, labels, grouped=group is not None)
    return TrainingRows(
        features=typed.features,
        codes=labels.codes,
        groups=groups,
        reading=table.describe(),
        notices=(*table.notices, *finder.notices, *labels.notices, *typed.notices, *guards),
        schema=typed.schema,
        target=target,
        classes=tuple(labels.classes),
        positive=positive,
        times=times,
        columns={
            name: kinds.get(name, "ignored") for name in table.frame.columns if name != target
        },
    )


def check_goal_fits(
    goal: str | None, prevalence: float | None, classes: Sequence[Label], positive: int | None
) -> None:
    if positive is not None:
        check_two_class_goal(None if goal is None else parse_goal(goal))
        return
    cost_matrix(goal, classes)
    if prevalence is not None:
        raise InputError(
            "A prevalence is the share of one class. Name it with --positive: "
            f"{quote_some(classes, 12)}."
        )


def read_later_rows(
    source: Any,
    reading: ReadOptions,
    schema: Schema,
    classes: Sequence[Label],
    target: str,
    group: str | None,
    *,
    needs_group: bool = True,
) -> LabelledRows:
    """Rows in the terms of a model's own columns and classes."""
    reading = replace(reading, missing=(*reading.missing, *schema.missing))
    table = read_table(source, reading, [target, *schema.required])
    finder = table.finder()
    labels = read_labels(table, finder.find(target, "--target"), classes, allow_new=False)
    table = table.filter(labels.labelled)
    groups = None
    if group is not None and (needs_group or table.finder().get(str(group))):
        groups = _several_groups(table, finder.find(group, "--group"))
    encoder = Encoder(schema)
    features = encoder.encode(table)
    notices = (*table.notices, *finder.notices, *labels.notices, *encoder.notices())
    return LabelledRows(features, labels.codes[labels.labelled], groups, table.describe(), notices)


def read_test_rows(rows: TrainingRows, options: TrainOptions) -> LabelledRows | None:
    if options.test is None:
        return None
    test = read_later_rows(
        options.test, options.reading, rows.schema, rows.classes, rows.target, options.group,
        needs_group=False,
    )  # fmt: skip
    notices = [replace(n, message=f"In the test rows: {n.message}") for n in test.notices]
    return replace(test, notices=(*notices, *_overlap(rows.features, test.features)))


def fingerprint(features: pl.DataFrame) -> str:
    """A digest of the first rows, by which a model knows its own training table again."""
    first = [cells.to_physical().cast(pl.Float64) for cells in features.head(_FINGERPRINT_ROWS)]
    values = np.nan_to_num([cells.to_numpy() for cells in first], nan=np.inf)
    return hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()[:16]


def _several_groups(table: Table, column: str) -> NDArray[np.int64]:
    groups = read_groups(table, column)
    if not groups.any():
        raise InputError(f"{quote(column)} has only one value. Give --group another column.")
    return groups


def _overlap(trained: pl.DataFrame, tested: pl.DataFrame) -> list[Notice]:
    known, hashes = trained.hash_rows(0), tested.hash_rows(0)
    seen = int(np.isin(hashes.to_numpy(), known.to_numpy()).sum())
    by_chance = known.is_duplicated().sum() / len(known)
    if seen < 5 or seen / len(hashes) <= by_chance + _OVERLAP_ALLOWED:
        return []
    message = (
        f"{counted(seen, 'test row')} of {len(hashes):,} are also training rows, which flatters "
        "the figures. Remove them from one of the two tables."
    )
    return [Notice("duplicates", message, count=seen)]
