"""The truth and another model's output, from the columns of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label, find_label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.roles import read_groups, read_scores
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.model.decision import labels_of


def read_named_columns(request: EvaluationRequest) -> EvaluationRequest:
    flag, named = (
        ("--predicted", request.predicted)
        if request.scores is None
        else ("--score", request.scores)
    )
    is_list = request.scores is not None and isinstance(named, list | tuple)
    names = list(named) if is_list else [named]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("With target=, give the names of columns. For arrays, leave target= out.")
    table = read_table(request.truth, request.options, [str(request.target), *names])
    finder = table.finder()
    target = finder.find(str(request.target), "--target")
    columns = [finder.find(name, flag) for name in names]
    if len({target, *columns}) <= len(columns):
        raise InputError(f"A column is named twice. Give --target and {flag} different columns.")
    group = None if request.group is None else finder.find(request.group, "--group")
    truth = read_labels(table, target)
    table = table.filter(truth.labelled)
    # A positive class with no rows is left as it was spelled, for the metrics to allow or refuse.
    index = None if request.positive is None else find_label(request.positive, truth.classes)
    request = replace(
        request,
        truth=labels_of(truth.classes, truth.codes[truth.labelled]),
        positive=request.positive if index is None else truth.classes[index],
        group=None if group is None else read_groups(table, group),
        target=target,
        reading=table.describe(),
        notices=(*table.notices, *finder.notices, *truth.notices),
    )
    if request.scores is None:
        guessed = read_labels(table, columns[0], truth.classes)
        refuse_gaps(table, columns[0], ~guessed.labelled, "label")
        predicted = labels_of(guessed.classes, guessed.codes)
        return replace(request, predicted=predicted, notices=(*request.notices, *guessed.notices))
    scores = {column: complete_scores(table, column) for column in columns}
    classes = request.classes
    if classes is None and request.positive is None:
        classes = _classes_named_by(columns, truth.classes)
    if classes is None or len(columns) == 1:
        return replace(request, scores=scores)
    return replace(request, scores=np.column_stack(list(scores.values())), classes=classes)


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
