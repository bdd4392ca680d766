"""Fitting the logistic member: linear splines for numbers, indicators for levels and for gaps.

A number enters as a straight line, and as a ramp from each knot to the next. The penalty on the
ramps pulls its curve toward the line, and their signs alone make it monotone.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ginigrove.forest.matrix import Matrix
from ginigrove.learners.fit.design import SplineDesign
from ginigrove.learners.fit.ridge import Linear, fit_ridge
from ginigrove.learners.fit.task import FittedMember, Indices, Task, by_folds
from ginigrove.learners.fit.unknown import missing_offsets, scored_sample
from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Floats, Inputs

_MOST_PIECES = 8
_OUTER_SHARE = 0.002  # This share lies beyond each outer knot, so that outliers bend nothing.
# The tails get more knots, since a rare class often lies there.
_TAIL_SHARES, _FEWEST_TAIL_ROWS = (0.012, 0.04), 15
_RAMP_SCALE = 0.5  # A bend then has four times the penalty of a level.
_FIRST_C = 0.1
_LEAST_SPREAD = 0.1  # This share of the mean spread is added to each, so no column is shut out.


class _Basis(NamedTuple):
    """One column's part of the design."""

    knots: Floats
    at_knots: Any  # The terms' values at each knot, and lastly for a missing cell.
    signs: Floats  # The sign that each term must keep, or 0.


def fit_logistic(task: Task) -> FittedMember:
    matrix = task.inputs.matrix
    rare_rows = matrix.n_rows - np.bincount(task.codes).max()
    pieces = int(np.clip(2 * rare_rows // matrix.n_columns, 1, _MOST_PIECES))
    bases, positions = [], np.empty(matrix.cells.shape, np.float32)
    for column, cells in enumerate(matrix.cells.T):
        if matrix.levels[column]:
            basis, positions[:, column] = _levels(cells, int(matrix.levels[column]))
        else:
            basis, positions[:, column] = _curve(cells, pieces, task.directions[column])
        bases.append(basis)
    first_knots = np.cumsum([0, *(len(basis.knots) + 1 for basis in bases[:-1])], dtype=np.int64)
    at_knots = sparse.block_diag([basis.at_knots for basis in bases], "csr")
    design = SplineDesign(positions, first_knots, at_knots)

    def adapt(coefficients: Floats, rows: Indices) -> Floats:
        scales = _scales(design.variances(coefficients, rows))
        return scales.repeat([len(basis.signs) for basis in bases])

    signs = np.concatenate([basis.signs for basis in bases])
    whole, of_folds, c = fit_ridge(design, signs, task, _FIRST_C, adapt)
    means = design.rmatmat(task.weights[:, None])[:, 0] / task.weights.sum()
    first, *others = _members(bases, [whole, *of_folds], means)
    description = f"logistic regression on splines, C={c:.2g}"
    return by_folds(task, _with_missing_terms(first, task), others, description)


def _scales(variances: Floats) -> Floats:
    """Return a scale for each column: the root of its effect's spread, with a mean square of 1."""
    spreads = np.sqrt(variances)
    spreads += _LEAST_SPREAD * spreads.mean() or 1
    return np.sqrt(spreads / spreads.mean())


def _with_missing_terms(member: LogisticMember, task: Task) -> LogisticMember:
    """Add a term for a missing cell to each column that had no missing cell in training."""
    sample = scored_sample(member, task)
    matrix = sample.inputs.matrix

    def blanked(column: int) -> Floats:
        knots, values = member.curve(column)
        # `np.interp` would overflow between two knots that are very close.
        first, no_term = np.array([0, len(knots)], np.int64), np.zeros_like(values[:1])
        alone = LogisticMember(first, knots, values, no_term, no_term[0])
        own = Matrix(matrix.cells[:, [column]], matrix.levels[[column]])
        return sample.log_odds - alone.log_odds(Inputs(own), 1) + member.missing[column]

    return replace(member, missing=member.missing + missing_offsets(task, sample, blanked))


def _levels(cells: Floats, n_levels: int) -> tuple[_Basis, Floats]:
    """Return an indicator for each level and for a missing cell, and the cells' positions."""
    at_knots = sparse.eye_array(n_levels + 1, format="csr")
    basis = _Basis(np.arange(float(n_levels)), at_knots, np.zeros(n_levels + 1))
    return basis, np.nan_to_num(cells, nan=n_levels)


def _curve(cells: Floats, pieces: int, direction: int) -> tuple[_Basis, Floats]:
    """Return the centred terms of a column of numbers, and the cells' positions."""
    is_missing = np.isnan(cells)
    present = cells[~is_missing].clip(-1e150, 1e150)
    knots = _knots(present, pieces)
    present = present.clip(knots[0], knots[-1])
    below = knots.searchsorted(present, "right") - 1
    shares = (present - knots[below]) / np.append(np.diff(knots), 1)[below]
    terms = np.tri(len(knots), len(knots) - 1, -1)
    if len(knots) > 1 and not direction:
        line = (knots - knots[0]) / (knots[-1] - knots[0])
        spread = ((present - knots[0]) / (knots[-1] - knots[0])).std()
        # A column of two values is an indicator, which its rarity should not inflate.
        line /= spread if len(knots) > 2 or pieces == 1 else 0.5
        terms = np.column_stack([line, _RAMP_SCALE * terms]) if len(knots) > 2 else line[:, None]
    signs = np.full(terms.shape[1], float(direction))
    # A cell between two knots counts in part for each of them.
    counts = np.bincount(below, 1 - shares, len(knots))
    counts[1:] += np.bincount(below, shares, len(knots))[:-1]
    terms = np.vstack([terms - counts @ terms / max(len(present), 1), np.zeros(len(signs))])
    if is_missing.any() or not len(signs):
        terms = np.column_stack([terms, np.arange(len(terms)) == len(knots)])
        signs = np.append(signs, 0)
    positions = np.full(len(cells), float(len(knots)))
    positions[~is_missing] = below + shares
    return _Basis(knots, terms, signs), positions


def _knots(cells: Floats, pieces: int) -> Floats:
    """Choose knots among the values, at even quantiles and, if rows are plenty, in the tails."""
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
