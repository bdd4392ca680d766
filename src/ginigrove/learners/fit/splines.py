"""Fitting the logistic member: linear splines for numbers, indicators for levels and for gaps.

A number enters as a straight line, and as a ramp from each knot to the next. The penalty on the
ramps pulls its curve toward the line, and their signs alone make it monotone.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ginigrove.learners.fit.ridge import Linear, fit_ridge
from ginigrove.learners.fit.task import FittedMember, Task, by_folds
from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Floats

_MOST_PIECES, _MOST_CELLS = 8, 100_000_000
_OUTER_SHARE = 0.002  # of the rows lie beyond each outer knot, so that outliers bend nothing
_TAIL_SHARES, _FEWEST_TAIL_ROWS = (0.012, 0.04), 15  # more knots, where a rare class often lies
_RAMP_SCALE = 0.5  # so that a bend has four times the penalty of a level
_FIRST_C = 0.1
_DENSEST_SPARSE = 0.2


class _Basis(NamedTuple):
    """One column's part of the design."""

    knots: Floats
    design: Any  # rows by terms
    at_knots: Any  # the knots, and last a missing cell, by terms
    signs: Floats  # by term


def fit_logistic(task: Task) -> FittedMember:
    matrix = task.inputs.matrix
    rare_rows = matrix.n_rows - np.bincount(task.codes).max()
    pieces = min(2 * rare_rows // matrix.n_columns, _MOST_CELLS // matrix.cells.size)
    pieces = int(np.clip(pieces, 1, _MOST_PIECES))
    bases = [
        _levels(cells, int(levels)) if levels else _curve(cells, pieces, direction)
        for cells, levels, direction in zip(
            matrix.cells.T, matrix.levels, task.directions, strict=True
        )
    ]
    parts, signs = [basis.design for basis in bases], np.concatenate([b.signs for b in bases])
    if sum(part.size for part in parts) < _DENSEST_SPARSE * matrix.n_rows * len(signs):
        design = sparse.hstack([sparse.csr_array(part) for part in parts], "csr")
    else:
        design = np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])
    origins = np.arange(len(bases)).repeat([len(basis.signs) for basis in bases])
    whole, of_folds, c = fit_ridge(design, signs, task, _FIRST_C, origins)
    means = task.weights @ design / task.weights.sum()
    first, *others = _members(bases, [whole, *of_folds], means)
    return by_folds(task, first, others, f"logistic regression on splines, C={c:.2g}")


def _levels(cells: Floats, n_levels: int) -> _Basis:
    """With no missing cell to learn from, the term of one stays 0: that of a typical level."""
    at_knots = sparse.eye_array(n_levels + 1, dtype=np.float32, format="csr")
    design = at_knots[np.nan_to_num(cells, nan=n_levels).astype(np.intp)]
    return _Basis(np.arange(float(n_levels)), design, at_knots, np.zeros(n_levels + 1))


def _curve(cells: Floats, pieces: int, direction: int) -> _Basis:
    is_missing = np.isnan(cells)
    knots = _knots(cells[~is_missing].clip(-1e150, 1e150), pieces)
    # The knots go through the same steps as the cells.
    points = np.concatenate([cells, knots, [np.nan]]).clip(knots[0], knots[-1])
    terms = ((points[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    present = np.flatnonzero(~is_missing)
    if len(knots) > 1 and not direction:
        line = (points - knots[0]) / (knots[-1] - knots[0])
        # A column of two values is an indicator, which its rarity should not inflate.
        line /= line[present].std() if len(knots) > 2 or pieces == 1 else 0.5
        terms = np.column_stack([line, _RAMP_SCALE * terms]) if len(knots) > 2 else line[:, None]
    signs = np.full(terms.shape[1], float(direction))
    terms = np.nan_to_num(terms - terms[present].sum(axis=0) / max(len(present), 1))
    if is_missing.any() or not len(signs):
        terms, signs = np.column_stack([terms, np.isnan(points)]), np.append(signs, 0)
    return _Basis(knots, terms[: len(cells)].astype(np.float32), terms[len(cells) :], signs)


def _knots(cells: Floats, pieces: int) -> Floats:
    """Values that occur, at even quantiles and, if rows are plenty, in the tails."""
    values, counts = np.unique(cells, return_counts=True)
    if len(values) <= pieces + 1:
        return values if len(values) else np.zeros(1)
    # A value that most rows share, such as 0, would otherwise take most of the knots.
    ends = np.cumsum(np.minimum(counts, 2 * (counts.sum() - counts.max()) / max(pieces, 2)))
    shares = np.linspace(_OUTER_SHARE, 1 - _OUTER_SHARE, pieces + 1)
    knots = values[ends.searchsorted(shares * ends[-1])]
    for share in _TAIL_SHARES if pieces == _MOST_PIECES else ():
        if share * len(cells) >= _FEWEST_TAIL_ROWS:
            knots = np.append(knots, np.quantile(cells, [share, 1 - share], method="nearest"))
    return np.unique(knots)


def _members(bases: list[_Basis], fits: list[Linear], means: Floats) -> list[LogisticMember]:
    coefficients = np.hstack([fit.coefficients for fit in fits])
    values, missing, end = [], [], 0
    for basis in bases:
        own = slice(end, end := end + len(basis.signs))
        terms = basis.at_knots @ coefficients[own] - means[own] @ coefficients[own]
        values.append(terms[:-1])
        missing.append(terms[-1])
    first = np.cumsum([0, *map(len, values)], dtype=np.int64)
    knots = np.concatenate([basis.knots for basis in bases])
    intercepts = np.concatenate([fit.intercept for fit in fits]) + means @ coefficients
    together = np.concatenate(values), np.array(missing), intercepts
    of_fits = zip(*(np.split(part, len(fits), -1) for part in together), strict=True)
    return [LogisticMember(first, knots, *(part.copy() for part in own)) for own in of_fits]
