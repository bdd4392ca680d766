"""A table's true classes, and the scores or labels in its columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label, find_label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.labels import Labels, read_labels
from ginigrove.tables.columns.roles import read_groups, read_scores
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.evaluate.rows import KINDS, JudgedRows, Kind, Output
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import column_names
from ginigrove.workflow.model.decision import labels_of

_FLAGS = {"scores": "--score", "low_scores": "--low-score", "predicted": "--predicted"}


def read_truth(
    request: EvaluationRequest,
    table: Table,
    finder: ColumnFinder,
    classes: Sequence[Label] = (),
    goals: Sequence[str | None] = (),
) -> tuple[JudgedRows, Labels]:
    """The labelled rows, as yet with no outputs, and the labels as read.

    `goals` are those of saved models, whose cost columns are read too.
    """
    target = finder.find(str(request.target), "--target")
    group = None if request.group is None else finder.find(str(request.group), "--group")
    wanted = MetadataColumns(request.weight, request.goal, column_names(request.by, "--by"))
    if target in map(table.finder().get, wanted.names):
        raise InputError(f"{quote(target)} is the target. Give --weight, --by and costs others.")
    labels = read_labels(table, target, classes, allow_new=not classes)
    table = table.filter(labels.labelled)
    groups = None if group is None else read_groups(table, group)
    if groups is not None and not groups.any():
        raise InputError(
            f"{quote(group)} has only one value in {table.source}. Give --group another column."
        )
    metadata = wanted.read(table, finder)
    for goal in goals:
        costs = MetadataColumns(goal=goal).read(table, finder).cost_columns
        metadata = replace(metadata, cost_columns={**costs, **metadata.cost_columns})
    rows = JudgedRows(
        labels_of(labels.classes, labels.codes[labels.labelled]), {}, classes or request.classes,
        request.positive, groups, metadata, target=target, reading=table.describe(),
        unlabelled=len(labels.codes) - table.rows,
        notices=(*table.notices, *finder.notices, *labels.notices),
    )  # fmt: skip
    return rows, labels


def output_names(request: EvaluationRequest) -> list[tuple[str, Kind]]:
    """Each column that --score, --low-score or --predicted names, as it was spelled."""
    names = [
        (name, kind)
        for kind in KINDS
        if (given := getattr(request, kind)) is not None
        for name in (given if isinstance(given, list | tuple) else [given])
    ]
    if not all(isinstance(name, str) for name, _ in names) or not (names or request.models):
        raise InputError("With target=, give the names of columns. For arrays, leave target= out.")
    return names


def rows_of_columns(request: EvaluationRequest) -> JudgedRows:
    names = output_names(request)
    table = read_table(request.data, request.options, [str(request.target), *dict(names)])
    finder = table.finder()
    target = finder.find(str(request.target), "--target")
    kinds = {finder.find(name, _FLAGS[kind]): kind for name, kind in names}
    if len({target, *kinds}) <= len(names):
        flag = _FLAGS[names[0][1]]
        raise InputError(f"A column is named twice. Give --target and {flag} different columns.")
    rows, truth = read_truth(request, table, finder)
    table, others = table.filter(truth.labelled), table.filter(~truth.labelled)
    # A positive class with no rows is left as it was spelled, for the metrics to allow or refuse.
    index = None if request.positive is None else find_label(request.positive, truth.classes)
    rows = rows if index is None else replace(rows, positive=truth.classes[index])
    outputs = {}
    for column, kind in kinds.items():
        outputs[column] = _read_output(table, column, kind, truth.classes)
        with suppress(InputError):  # Rows without a label need not be sound.
            unlabelled = _read_output(others, column, kind, truth.classes) if others.rows else None
            outputs[column] = outputs[column]._replace(unlabelled=unlabelled and unlabelled.values)
    classes = request.classes
    if classes is None and request.positive is None:
        classes = _classes_named_by(list(kinds), truth.classes)
    if classes is None or len(kinds) == 1 or set(kinds.values()) != {"scores"}:
        return replace(rows, outputs=outputs)
    scores = np.column_stack([output.values for output in outputs.values()])
    return replace(rows, outputs={"": Output("scores", scores)}, classes=classes)


def _read_output(table: Table, column: str, kind: Kind, classes: Sequence[Label]) -> Output:
    if kind != "predicted":
        return Output(kind, complete_scores(table, column))
    guessed = read_labels(table, column, classes)
    refuse_gaps(table, column, ~guessed.labelled, "label")
    return Output(kind, labels_of(guessed.classes, guessed.codes), notices=tuple(guessed.notices))


def complete_scores(table: Table, column: str) -> NDArray[np.float64]:
    scores = read_scores(table, column)
    refuse_gaps(table, column, np.isnan(scores), "score")
    return scores


def _classes_named_by(columns: list[str], classes: Sequence[Label]) -> list[Label] | None:
    """Beyond two classes, columns named after them are one model's scores, not rivals."""
    found = [find_label(column.removeprefix("probability_"), classes) for column in columns]
    if len(classes) <= 2 or len(found) != len(classes) or set(found) != set(range(len(classes))):
        return None
    return [classes[index] for index in found if index is not None]


def refuse_gaps(table: Table, column: str, is_gap: NDArray[Any], what: str) -> None:
    if len(gaps := np.flatnonzero(is_gap)):
        raise InputError(
            f"{quote(column)} has a missing or NaN {what} in {counted(len(gaps), 'row')}, from "
            f"{table.place(gaps[0])}. Fill them in, or remove those rows."
        )
