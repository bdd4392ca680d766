"""Training rows to explain a model on, each scored only by what never saw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.sample import OutOfBagSample, StratifiedSample, out_of_bag_sample
from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.forest.matrix import Matrix
from ginigrove.learners.blend import Blend
from ginigrove.learners.fit.task import FittedMember, Indices, Task
from ginigrove.learners.member import Floats, Inputs, Ints
from ginigrove.runtime.distributions import t_quantile
from ginigrove.runtime.progress import report_progress
from ginigrove.workflow.inputs.matrix import TrainingData

_ROWS, _CELLS, _FEWEST_ROWS = 2_000, 500_000, 100
_FEWEST_PERMUTED = 500  # A smaller sample is repeated, with other donors.
_MOST_COLUMNS, _ROWS_TO_SCREEN_ON = 100, 64
# These are the same as for a forest, in `forest.explain.permutation`.
_FULL_CLASS_ROWS, _VARIANCE_FACTOR = 20, 4


@dataclass(frozen=True)
class HeldOutSample(StratifiedSample):
    """A sample of the rows that all members held out, for any model but a lone bagged forest."""

    inputs: Inputs
    rows: Indices  # The index of each sampled row in the table.
    members: Sequence[FittedMember]  # They are in the blend's order.

    @property
    def matrix(self) -> Matrix:
        return self.inputs.matrix

    def take(self, some: Indices) -> Self:
        rows, labels, units = self.rows[some], self.labels[some], self.units[some]
        return replace(self, inputs=self.inputs.take(some), rows=rows, labels=labels, units=units)

    def scores(self, blend: Blend, texts: Mapping[int, Any] | None = None) -> Floats:
        """Return the raw scores of the matrix as it now is. Only new `texts` make it read words."""
        inputs = self.inputs._replace(texts={**self.inputs.texts, **(texts or {})})
        log_odds = [
            each.log_odds[self.rows]
            if each.member.kind == "words" and not texts
            else each.score_held_out(inputs, self.rows)
            for each in self.members
        ]
        return blend.scores_of(blend.summed(log_odds))


DiagnosticSample = OutOfBagSample | HeldOutSample


def bagged_sample(data: TrainingData, in_bag: NDArray[np.uint8], seed: int) -> OutOfBagSample:
    sample = out_of_bag_sample(data.matrix, data.codes, data.groups, in_bag, seed)
    if data.weights is None:
        return sample
    units = np.arange(len(data.codes)) if data.groups is None else data.groups
    class_rows = np.ceil(np.bincount(data.codes, data.weights)).astype(np.intp)
    whole = OutOfBagSample(
        data.matrix, in_bag, labels=data.codes, units=units, class_rows=class_rows
    )
    return whole.take(_draw(data.codes, data.weights, len(sample.labels), seed))


def held_out_sample(
    task: Task, members: Sequence[FittedMember], rows: Indices, groups: Any
) -> HeldOutSample:
    """Draw a sample of `rows`, which every member must have held out."""
    size = int(np.clip(_CELLS // task.inputs.matrix.n_columns, _FEWEST_ROWS, _ROWS))
    codes, weights = task.codes[rows], task.weights[rows]
    rows = rows[_draw(codes, weights, size, task.seed)]
    units = rows if groups is None else groups[rows]
    inputs, class_rows = task.inputs.take(rows), np.bincount(codes, weights, task.n_classes)
    sample = HeldOutSample(
        inputs, rows, members, labels=task.codes[rows], units=units, class_rows=class_rows
    )
    # With few trees, some rows are in every bag.
    is_scored = [~np.isnan(each.score_held_out(inputs, rows)[:, 0]) for each in members]
    return sample.take(np.flatnonzero(np.all(is_scored, axis=0)))


def _draw(codes: Ints, weights: Floats, size: int, seed: int) -> Indices:
    """Draw as `sample_by_class` does, but take each class's rows in proportion to their weights."""
    random = np.random.default_rng(seed)
    rows = sample_by_class(codes, size, random)
    for code in np.unique(codes) if np.ptp(weights) else ():
        own, places = np.flatnonzero(codes == code), codes[rows] == code
        rows[places] = random.choice(own, places.sum(), p=weights[own] / weights[own].sum())
    return rows


def permutation_importances(
    blend: Blend, sample: HeldOutSample, origins: Ints, seed: int
) -> tuple[Floats, Floats]:
    """Return how far permuting each origin lowers the true class's score, and the 95% margins.

    Classes count equally. A wide table has these for its leading columns, and NaN for the others.
    """
    falls, margins = np.full((2, origins.max() + 1), np.nan)
    if not len(sample.rows):
        return falls, margins
    measured, random = np.arange(len(falls)), np.random.default_rng(seed)
    if len(measured) > _MOST_COLUMNS:
        few = sample.thinned(_ROWS_TO_SCREEN_ON)
        sizes = np.abs(blend.contributions(few.inputs, origins, few.labels, 1).values).sum(axis=0)
        measured = np.argsort(-sizes, kind="stable")[:_MOST_COLUMNS]
    class_weights = np.minimum(np.bincount(sample.labels) / _FULL_CLASS_ROWS, 1)
    fewest = min(_FEWEST_PERMUTED, _CELLS // len(origins))
    sample = sample.take(np.arange(len(sample.rows)).repeat(1 + fewest // len(sample.rows)))
    weights = class_weights[sample.labels] / np.bincount(sample.labels)[sample.labels]
    weights = weights / weights.sum()
    units = np.unique(sample.units, return_inverse=True)[1]
    true = np.arange(len(units)), sample.labels
    before, cells = sample.scores(blend)[true], sample.inputs.matrix.cells
    chances, freedom = sample.row_weights / sample.row_weights.sum(), int(units.max())
    for done, origin in enumerate(measured):
        report_progress("Weighing columns", done, len(measured))
        donors, own = random.choice(len(units), len(units), p=chances), origins == origin
        texts = {n: [all_[d] for d in donors] for n, all_ in sample.inputs.texts.items() if own[n]}
        kept = cells[:, own]
        cells[:, own] = kept[donors]
        fall = before - sample.scores(blend, texts)[true]
        cells[:, own] = kept
        falls[origin] = (weights * fall).sum()
        margins[origin] = np.square(np.bincount(units, weights * (fall - falls[origin]))).sum()
    factor = t_quantile(0.975, freedom) * np.sqrt(1 + 1 / freedom) if freedom else np.nan
    return falls, factor * np.sqrt(_VARIANCE_FACTOR * margins)
