"""Finding rows that were made from other rows of their class, to oversample it.

SMOTE (Chawla and others, 2002) puts each new row on the line between two real ones. Other methods
add a little noise to a real row. Either counts only if it is common in one class and rare in
another, since columns that depend on each other would show it in every class.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.threads import blocks
from ginigrove.tables.checks.copies import Codes, Floats, Indices

Mask = NDArray[np.bool_]
# A test takes all the cells, the rows to examine, the rows of their class, and all other rows.
Test = Callable[[Floats, Indices, Indices, Indices], Mask]

_FEWEST_COLUMNS, _MOST_COLUMNS, _FEWEST_VALUES = 3, 24, 25
_FEWEST_ROWS, _ROWS_FOR_COLUMNS = 40, 1_000
_FIRST_PROBES, _PROBES = 12, 60
_MOST_CLASSES = 10  # The rarest ones are examined.
_GREATEST_CLASS_SHARE = 0.6  # Nobody oversamples a class beyond the others.
_NEIGHBOURS = 12
_LEAST_SHARE, _MOST_NATURAL_SHARE = 0.3, 0.1
_GREATEST_SINE = 0.05  # This bounds the angle at which a rounded row may lie off its line.
# As shares of the distance to the nearest row of another class: the noise that shows a class to be
# oversampled, and the noise up to which its rows then count as made.
_TELLING_NOISE, _GREATEST_NOISE = 0.15, 0.4
_CELLS_AT_ONCE = 4_000_000


class NearCopies(NamedTuple):
    """A class with many rows that look made from others."""

    code: int
    share: float
    """The share of the class's rows that look made, in a sample."""
    example: int
    find_all: Callable[[], Indices]
    """A function that finds every made row of the class, in time that is quadratic in its rows."""


def find_near_copies(features: pl.DataFrame, codes: Codes, *, with_noise: bool) -> list[NearCopies]:
    """Find the classes that look oversampled by near copies.

    Rows that merely lie very close to another count only `with_noise`, as real events can do that.
    """
    cells, steps, scales = _fine_columns(features)
    if len(steps) < _FEWEST_COLUMNS:
        return []
    usable = np.flatnonzero(~np.isnan(cells).any(axis=1))
    counts = np.bincount(codes[usable])
    classes = [int(c) for c in np.argsort(counts, kind="stable") if counts[c] >= _FEWEST_ROWS]
    if len(classes) < 2:
        return []

    def divided(code: int) -> tuple[Indices, Indices]:
        return usable[codes[usable] == code], usable[codes[usable] != code]

    def probe(test: Test, code: int, size: int) -> Indices:
        own, others = divided(code)
        some = own[np.linspace(0, len(own) - 1, size).astype(np.intp)]
        return some[test(cells, some, own, others)]

    suspects = [c for c in classes if counts[c] <= _GREATEST_CLASS_SHARE * len(usable)]
    between: Test = partial(_lie_between, steps=steps, scales=scales)
    tests = [(between, between)]
    if with_noise:
        telling, removing = (
            partial(_lie_close, noise=n) for n in (_TELLING_NOISE, _GREATEST_NOISE)
        )
        tests.append((telling, removing))
    for test, removal in tests:
        if all(len(probe(test, code, _FIRST_PROBES)) < 2 for code in suspects[:_MOST_CLASSES]):
            continue
        made = {code: probe(test, code, _PROBES) for code in classes}
        shares = {code: len(rows) / _PROBES for code, rows in made.items()}
        found = [
            NearCopies(c, shares[c], made[c][-1], partial(_made_rows, removal, cells, *divided(c)))
            for c in suspects
            if shares[c] >= _LEAST_SHARE
        ]
        if found and min(shares.values()) <= _MOST_NATURAL_SHARE:
            return found
    return []


def _fine_columns(features: pl.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Return some columns that have many values, scaled alike, with their steps and scales.

    A step is the least difference between two scaled values, which shows how they were rounded.
    """
    sample = features.gather_every(1 + features.height // _ROWS_FOR_COLUMNS)
    columns, steps, scales = [], [], []
    for cells in sample.select(pl.col(pl.Float64)):
        values = np.unique(cells.drop_nulls().to_numpy())
        if len(values) >= _FEWEST_VALUES and not cells.has_nulls() and np.abs(values).max() < 1e100:
            scales.append(scale := values.std())
            columns.append((features[cells.name].to_numpy() - values.mean()) / scale)
            # Single precision is rounding too.
            steps.append(max(np.diff(values).min(), 1e-6 * np.abs(values).max()) / scale)
        if len(columns) == _MOST_COLUMNS:
            break
    return np.array(columns).T.clip(-1e100, 1e100), np.array(steps), np.array(scales)


def _made_rows(test: Test, cells: Floats, own: Indices, others: Indices) -> Indices:
    """Return the rows of `own` that `test` finds synthetic, removing them pass after pass."""
    left = own
    while len(left) > _NEIGHBOURS:
        parts = blocks(len(left), max(_CELLS_AT_ONCE // len(cells), 1))
        is_made = np.concatenate([test(cells, left[part], left, others) for part in parts])
        left = left[~is_made]
        if is_made.sum() <= len(left) // 100:
            break
    return np.setdiff1d(own, left)


def _lie_between(
    cells: Floats, some: Indices, own: Indices, _: Indices, *, steps: Floats, scales: Floats
) -> Mask:
    """Say which of `some` lie on the line between two of their neighbours, to within rounding."""
    nearest = []
    for units in (1.0, scales / scales.max()):  # SMOTE is run on scaled columns, or on raw ones.
        distances = _square_distances(cells[some] * units, cells[own] * units)
        distances[some[:, None] == own] = np.inf
        nearest.append(own[np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]])
    arrows = cells[np.hstack(nearest)] - cells[some, None]
    lengths = np.maximum(np.linalg.norm(arrows, axis=2), 1e-100)
    cosines = arrows @ arrows.transpose(0, 2, 1) / (lengths[:, :, None] * lengths[:, None])
    # Rows that differ in only a column or two line up by chance.
    is_varied = (np.abs(arrows) > 2 * steps).sum(axis=2) >= _FEWEST_COLUMNS
    slack = np.where(is_varied, np.linalg.norm(steps) / lengths, -np.inf)
    sines = (slack[:, :, None] + slack[:, None]).clip(0, _GREATEST_SINE)
    return ((sines > 0) & (cosines < -np.sqrt(1 - sines**2))).any(axis=(1, 2))


def _lie_close(
    cells: Floats, some: Indices, own: Indices, others: Indices, *, noise: float
) -> Mask:
    """Mark the rows of `some` that nearly equal an earlier row and lie among the other classes."""
    distances = _square_distances(cells[some], cells[own])
    to_others = _square_distances(cells[some], cells[others]).min(axis=1)
    is_among_others = (distances < to_others[:, None]).mean(axis=1) < 0.1
    distances[own >= some[:, None]] = np.inf
    is_varied = (cells[own[distances.argmin(axis=1)]] != cells[some]).sum(axis=1) >= _FEWEST_COLUMNS
    return is_among_others & is_varied & (distances.min(axis=1) < noise**2 * to_others)


def _square_distances(first: Floats, second: Floats) -> Floats:
    lengths = [np.einsum("rc,rc->r", rows, rows) for rows in (first, second)]
    # BLAS would leave its threads spinning while the forest starts to grow.
    return np.einsum("ac,bc->ab", -2 * first, second) + lengths[1] + lengths[0][:, None]
