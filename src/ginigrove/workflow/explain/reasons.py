"""Each new row's prediction, and why: SHAP values by the user's columns, as numbers or words."""

from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.learners.member import Contributions
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label, label_text, match_label
from ginigrove.tables.io.frames import series_of_objects
from ginigrove.tables.names import unused_name
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text, is_marker
from ginigrove.workflow.explain.features import column_numbers
from ginigrove.workflow.predict.predictor import Predictor

_LONGEST_VALUE = 60
_NEGLIGIBLE = 1e-9  # below this is rounding, or a column that no tree uses


def explanation(
    predictor: Predictor, features: pl.DataFrame, label: Label | None = None
) -> pl.DataFrame:
    """A column for each of the user's, and `base_value`. A row adds up to a class's raw score.

    That is `label`, else the positive class, else the predicted one, which `class` then names.
    """
    (values, base), classes = _contributions(predictor, features, label)
    names = predictor.schema.required
    taken = set(names)
    added = [pl.Series(unused_name("base_value", taken), base)]
    if label is None and predictor.calibrator.positive is None:
        labels = series_of_objects(unused_name("class", taken), predictor.classes)
        added.append(labels.gather(classes))
    return pl.DataFrame(values, schema=names, orient="row").hstack(added)


def added_columns(
    predictor: Predictor, table: Table, features: pl.DataFrame, reasons: int | None, prefix: str
) -> pl.DataFrame:
    """The columns that `predict` adds to these rows: the class, probabilities and any reasons."""
    codes, probability, by_class = predictor.predict(features)
    columns = [series_of_objects("prediction", predictor.classes).gather(codes)]
    if probability is not None:
        columns.append(pl.Series("probability", probability))
    if by_class is not None:
        for label, values in zip(predictor.classes, by_class.T, strict=True):
            columns.append(pl.Series(f"probability_{label_text(label)}", values))
    if reasons is not None:
        columns += reason_columns(predictor, table, features, reasons).get_columns()
    return pl.DataFrame([column.alias(prefix + column.name) for column in columns])


def reason_columns(
    predictor: Predictor, table: Table, features: pl.DataFrame, count: int
) -> pl.DataFrame:
    """`reason_1` and on: the columns that move each row's score most, either way.

    `features` were encoded from `table`, whose cells are quoted as the user wrote them.
    """
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(f"--reasons is {count!r}. Give a whole number of 1 or more.")
    columns, names = column_numbers(predictor.schema), predictor.schema.required
    (values, _), _ = _contributions(predictor, features, None)
    leading = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
    reasons = np.full(leading.shape, None, object)
    finder = table.finder()
    for column in np.unique(leading).tolist():
        rows, places = np.nonzero((leading == column) & (np.abs(values[:, [column]]) > _NEGLIGIBLE))
        cells = as_text(table.frame[finder.find(names[column], "--reasons")].gather(rows))
        is_missing = features.to_series(int(columns.searchsorted(column))).gather(rows).is_null()
        reasons[rows, places] = [
            f"{_statement(names[column], cell, missing)} ({_signed(value)})"
            for cell, missing, value in zip(cells, is_missing, values[rows, column], strict=True)
        ]
    schema = {f"reason_{place + 1}": pl.String for place in range(leading.shape[1])}
    return pl.DataFrame(reasons.T.tolist(), schema, orient="col")


def _contributions(
    predictor: Predictor, features: pl.DataFrame, label: Label | None
) -> tuple[Contributions, NDArray[np.int32]]:
    """Rows by the user's columns, and the class that each row's values explain."""
    fixed = predictor.calibrator.positive
    if label is not None:
        fixed = match_label(label, predictor.classes, "The label")
    codes = predictor.predict(features)[0] if fixed is None else np.full(features.height, fixed)
    inputs, classes = predictor.inputs(features), codes.astype(np.int32)
    columns = column_numbers(predictor.schema)
    return predictor.blend.contributions(inputs, columns, classes, predictor.threads), classes


def _statement(name: str, cell: str | None, is_missing: bool) -> str:
    if cell is None or (is_missing and is_marker(cell)):
        return f"{name} is missing"
    text = " ".join(cell.split())
    text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
    return f"{name} = {text}{', treated as missing' if is_missing else ''}"


def _signed(value: float) -> str:
    """Two significant digits, since all of a rare class's values may be below 0.01."""
    exponent = int(f"{value:.1e}".partition("e")[2])
    return f"{value:+.{max(1 - exponent, 2)}f}"
