"""Why each new row got its score: contributions by the user's columns, as numbers or words."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.learners.member import Contributions, Floats, Inputs, Ints
from ginigrove.runtime.distributions import expit
from ginigrove.runtime.spelling import Label, match_label
from ginigrove.runtime.text import quote
from ginigrove.tables.io.frames import series_of_objects
from ginigrove.tables.names import unused_name
from ginigrove.tables.text import is_marker
from ginigrove.workflow.explain.features import column_numbers, number_text
from ginigrove.workflow.predict.batches import Batch
from ginigrove.workflow.predict.predictor import Prediction, Predictor

_LONGEST_VALUE = 60
_WORDS_NAMED = 3
_LONG_FRACTION = re.compile(r"[-+]?\d*[.,]\d{8,}(?:[eE][-+]?\d+)?")
_MOST_JOINED = 3  # Normalising makes one Korean syllable of up to three letters.
_NEGLIGIBLE = 1e-9  # below this is rounding, or a column that no tree uses
_SAME_EFFECTS = "only the rule or the calibration changed"


def explanation(
    predictor: Predictor, features: pl.DataFrame, label: Label | None = None
) -> pl.DataFrame:
    """Return each column's contribution, and `base_value`. A row adds up to one class's score.

    The class is `label`, else the positive class, else the predicted one, which `class` names.
    """
    inputs, fixed = predictor.inputs(features), predictor.calibrator.positive
    if label is not None:
        fixed = match_label(label, predictor.classes, "The label")
    classes = predictor.predict(inputs).codes if fixed is None else np.full(features.height, fixed)
    values, base = _contributions(predictor, inputs, classes.astype(np.int32))
    names = predictor.schema.required
    taken = set(names)
    added = [pl.Series(unused_name("base_value", taken), base)]
    if fixed is None:
        labels = series_of_objects(unused_name("class", taken), predictor.classes)
        added.append(labels.gather(classes))
    return pl.DataFrame(values, schema=names, orient="row").hstack(added)


def reason_columns(
    predictor: Predictor, batch: Batch, predicted: NDArray[Any], count: int, only_toward: bool
) -> dict[str, NDArray[Any]]:
    """Return `reason_1` and on, which name the columns that move each row's score most.

    With `only_toward`, they name only columns that move it toward the row's class in `predicted`.
    """
    positive, inputs = predictor.calibrator.positive, batch.inputs
    classes = predicted.astype(np.int32)
    if positive is not None and not (only_toward and len(predictor.classes) > 2):
        classes[:] = positive
    values = _contributions(predictor, inputs, classes).values
    pushes = values * np.where(classes == predicted, 1, -1)[:, None] if only_toward else abs(values)
    leading = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    reasons = np.full(leading.shape, None, object)
    origins, names = column_numbers(predictor.schema), predictor.schema.required
    for column in np.unique(leading).tolist():
        rows, places = np.nonzero((leading == column) & (pushes[:, [column]] > _NEGLIGIBLE))
        name, feature = names[column], int(origins.searchsorted(column))
        words: list[list[tuple[str, float]]] = [[]] * len(rows)
        if feature in inputs.texts and len(rows):
            words = predictor.blend.words(inputs.take(rows), feature, classes[rows])
        parts = zip(_cells(predictor, batch, name, rows), words, values[rows, column], strict=True)
        reasons[rows, places] = [
            f"{_wording(name, cell, own, value) or _statement(name, cell, missing)} "
            f"({_signed(value)})"
            for (cell, missing), own, value in parts
        ]
    return {f"reason_{place}": texts for place, texts in enumerate(reasons.T, 1)}


def change_reasons(
    new: Predictor, old: Predictor, batch: Batch, now: Prediction, changed: NDArray[Any], count: int
) -> dict[str, NDArray[Any]]:
    """Return `change_reason_1` and on, which name the columns whose effect moved most.

    Only the rows that have `changed` from the decision of `old` get any.
    """
    assert batch.previous is not None
    names = list(dict.fromkeys([*new.schema.required, *old.schema.required]))
    reasons = np.full((len(changed), min(count, len(names))), None, object)
    if len(rows := np.flatnonzero(changed)):
        positive = new.calibrator.positive
        classes = now.codes[rows] if positive is None else np.full(len(rows), positive)
        raw, effects = np.zeros((2, 2, len(rows), len(names)))
        for side, (predictor, own) in enumerate([(old, batch.previous), (new, batch)]):
            columns = list(map(names.index, predictor.schema.required))
            found = _effects(predictor, own.inputs.take(rows), classes.astype(np.int32))
            raw[side][:, columns], effects[side][:, columns] = found
        moves = np.abs(effects[1] - effects[0])
        is_same = np.abs(raw[1] - raw[0]).max(axis=1) < _NEGLIGIBLE
        moves[is_same], reasons[rows[is_same], 0] = 0, _SAME_EFFECTS
        leading = np.argsort(-moves, axis=1, kind="stable")[:, :count]
        for column in np.unique(leading).tolist():
            some, places = np.nonzero((leading == column) & (moves[:, [column]] > _NEGLIGIBLE))
            name = names[column]
            owner = (new, batch) if name in new.schema.required else (old, batch.previous)
            parts = zip(_cells(*owner, name, rows[some]), *effects[:, some, column], strict=True)
            reasons[rows[some], places] = [
                f"{_statement(name, *cell)} ({_signed(before)} to {_signed(after)})"
                for cell, before, after in parts
            ]
    return {f"change_reason_{place}": texts for place, texts in enumerate(reasons.T, 1)}


def _effects(predictor: Predictor, inputs: Inputs, classes: Ints) -> tuple[Floats, Floats]:
    """Return the contributions, and the same in units of probability, which any two models share.

    A row's contributions are all stretched alike, to span the change in probability that they make.
    """
    values, base = _contributions(predictor, inputs, classes)
    total = values.sum(axis=1)
    total[np.abs(total) < 1e-6] = 1e-6  # The ratio below is then the slope at the base.
    ends = np.array([base, base + total])
    if not predictor.blend.lone_forest:
        share = predictor.scores(inputs)[np.arange(len(classes)), classes].clip(1e-12, 1 - 1e-12)
        ends = expit(np.log(share / (1 - share)) + ends - ends[1])
    if calibration := predictor.calibrator.of_positive:
        ends = calibration.apply(ends)
    return values, values * ((ends[1] - ends[0]) / total)[:, None]


def _cells(
    predictor: Predictor, batch: Batch, name: str, rows: NDArray[np.intp]
) -> Iterable[tuple[str | None, bool]]:
    """Return a column's cells in these rows as written, each with whether it counts as missing."""
    feature = list(predictor.schema.origins.values()).index(name)
    cells = batch.written(name, rows)
    if predictor.schema.kinds[name] == "number":
        cells = map(_without_noise, cells)
    return zip(cells, np.isnan(batch.inputs.matrix.cells[rows, feature]), strict=True)


def _contributions(predictor: Predictor, inputs: Inputs, classes: Ints) -> Contributions:
    """Return what each of the user's columns adds to each row's class in `classes`."""
    origins = column_numbers(predictor.schema)
    return predictor.blend.contributions(inputs, origins, classes, predictor.threads)


def _wording(
    name: str, text: str | None, words: list[tuple[str, float]], value: float
) -> str | None:
    """Name the words of a text that push the score most in the direction of `value`, if any do."""
    leading = [word for word, amount in words if amount * value > 0][:_WORDS_NAMED]
    if text and not unicodedata.is_normalized("NFKC", text):
        leading = [" ".join(_as_typed(word, text) for word in term.split()) for term in leading]
    return f"{name} has {', '.join(map(quote, leading))}" if leading else None


def _as_typed(word: str, text: str) -> str:
    """Find the part of the text that the model read as `word`, once it had been normalised."""
    if word in text.casefold():
        return word
    for size in range(1, _MOST_JOINED * len(word) + 1):
        for start in range(len(text) - size + 1):
            part = text[start : start + size]
            if unicodedata.normalize("NFKC", part).casefold() == word:
                return part
    return word


def _without_noise(cell: str | None) -> str | None:
    """Round a number such as 10.600000381469728, whose last digits come from its storage."""
    if cell is None or not _LONG_FRACTION.fullmatch(cell.strip()):
        return cell
    rounded = number_text(float(cell.replace(",", ".")))
    return rounded.replace(".", ",") if "," in cell else rounded


def _statement(name: str, cell: str | None, is_missing: bool) -> str:
    if cell is None or (is_missing and is_marker(cell)):
        return f"{name} is missing"
    text = " ".join(cell.split())
    text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
    return f"{name} = {text}{', treated as missing' if is_missing else ''}"


def _signed(value: float) -> str:
    """Write two significant digits, since all of a rare class's values may be below 0.01."""
    exponent = int(f"{value:.1e}".partition("e")[2])
    return f"{value:+.{max(1 - exponent, 2)}f}"
