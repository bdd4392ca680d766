"""A table's true classes, and the scores or labels in its columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label, find_label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.roles import read_scores
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.request import KINDS, EvaluationRequest
from ginigrove.workflow.inputs.later import read_truth
from ginigrove.workflow.results.scored import Kind, ScoredRows, scored_rows

_FLAGS = {"scores": "--score", "low_scores": "--low-score", "predicted": "--predicted"}


def output_names(request: EvaluationRequest) -> list[tuple[str, Kind]]:
    """List each column that --score, --low-score or --predicted names, as it was spelled."""
    names: list[tuple[str, Kind]] = [
        (name, kind)
        for kind in KINDS
        if (given := getattr(request, kind)) is not None
        for name in (given if isinstance(given, list | tuple) else [given])
    ]
    if not all(isinstance(name, str) for name, _ in names) or not (names or request.models):
        raise InputError("With target=, give the names of columns. For arrays, leave target= out.")
    return names


def rows_of_columns(request: EvaluationRequest) -> dict[str, ScoredRows]:
    """Read the table, and return its rows once for each column of scores or labels."""
    names = output_names(request)
    table = read_table(request.data, request.reading, [str(request.target), *dict(names)])
    finder = table.finder()
    target = table.finder().find(str(request.target), "--target")
    kinds = {finder.find(name, _FLAGS[kind]): kind for name, kind in names}
    if len({target, *kinds}) <= len(names):
        flag = _FLAGS[names[0][1]]
        raise InputError(f"A column is named twice. Give --target and {flag} different columns.")
    truth = read_truth(table, request)
    classes, positive = truth.rows.classes, request.positive
    # A positive class with no rows is left as it was spelled, for the metrics to allow or refuse.
    if positive is not None and (index := find_label(positive, classes)) is not None:
        positive = classes[index]
    rows = replace(scored_rows(truth.rows, None), positive=positive, columns=request.classes)
    rivals = {}
    for column, kind in kinds.items():
        scores, notices = read_output(truth.table, column, kind, classes)
        unlabelled = unlabelled_output(truth.others, column, kind, classes)
        told = (*truth.rows.notices, *finder.notices, *notices)
        rivals[column] = replace(
            rows, kind=kind, scores=scores, unlabelled=unlabelled, notices=told
        )
    columns = request.classes
    if columns is None and positive is None:
        columns = _classes_named_by(list(kinds), classes)
    if columns is None or len(kinds) == 1 or set(kinds.values()) != {"scores"}:
        return rivals
    scores = np.column_stack([own.scores for own in rivals.values()])
    return {"": replace(rivals[column], scores=scores, unlabelled=None, columns=columns)}


def unlabelled_output(
    others: Table, column: str, kind: Kind, classes: Sequence[Label]
) -> NDArray[Any] | None:
    """Read the scores or predictions of the unlabelled rows, or return None if they are invalid."""
    with suppress(InputError):
        return read_output(others, column, kind, classes)[0] if others.rows else None
    return None


def read_output(
    table: Table, column: str, kind: Kind, classes: Sequence[Label]
) -> tuple[NDArray[Any], list[Notice]]:
    """Read a column of scores or predicted labels, and refuse it if a row has none."""
    if kind != "predicted":
        scores = read_scores(table, column)
        _refuse_gaps(table, column, np.isnan(scores), "score")
        return scores, []
    guessed = read_labels(table, column, classes)
    _refuse_gaps(table, column, ~guessed.labelled, "label")
    return labels_of(guessed.classes, guessed.codes), guessed.notices


def labels_of(classes: Sequence[Label], codes: NDArray[np.integer[Any]]) -> NDArray[Any]:
    """Return each code's label. Objects keep every label's type, and cost only a pointer a row."""
    return np.array(classes, object)[codes]


def _classes_named_by(columns: list[str], classes: Sequence[Label]) -> list[Label] | None:
    """Return the class that each column is named after, if they name all of 3 or more classes."""
    found = [find_label(column.removeprefix("probability_"), classes) for column in columns]
    if len(classes) <= 2 or len(found) != len(classes) or set(found) != set(range(len(classes))):
        return None
    return [classes[index] for index in found if index is not None]


def _refuse_gaps(table: Table, column: str, is_gap: NDArray[Any], what: str) -> None:
    if len(gaps := np.flatnonzero(is_gap)):
        raise InputError(
            f"{quote(column)} has a missing or NaN {what} in {counted(len(gaps), 'row')}, from "
            f"{table.place(gaps[0])}. Fill them in, or remove those rows."
        )
