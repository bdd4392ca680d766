"""How the rows were sampled, by weight and in groups, and how much evidence a rate then has."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import wilson
from ginigrove.metrics.confusion import cell_of_rows
from ginigrove.metrics.formulas import RATES, Counts, ratio
from ginigrove.metrics.inputs import Array

_OUTCOMES = RATES | {"positive_rate": lambda c: (c.tp + c.fn, c.fp + c.tn)}


class Rate(NamedTuple):
    """The summed weights of successes and of failures, and what one row of each kind weighs.

    Dividing the sums by `units` gives counts of independent rows. Their odds differ from the
    weighted odds by a fixed factor, so a binomial bound on the one is a bound on the other.
    """

    successes: Any
    failures: Any
    success_weight: Any
    failure_weight: Any
    design_effect: Any
    """The factor by which groups multiply the variance."""

    @property
    def value(self) -> Any:
        return ratio(self.successes, self.successes + self.failures)

    @property
    def units(self) -> tuple[Any, Any]:
        return self.success_weight * self.design_effect, self.failure_weight * self.design_effect

    def at(self, level: Any) -> "Rate":
        return Rate(*(each[level] for each in self))

    def effective(self, value: Any = None) -> tuple[Any, Any]:
        """Return the effective successes and failures, as observed or at the rate `value`."""
        value = self.value if value is None else value
        total, (success, failure) = self.successes + self.failures, self.units
        return value * total / success, (1 - value) * total / failure

    def bounds(self, z: Any, value: Any = None) -> tuple[Any, Any]:
        """Return the limits of Wilson's interval, as observed or around the rate `value`."""
        (won, lost), odds = self.effective(value), self.success_weight / self.failure_weight
        low, high = wilson(won / (won + lost), won + lost, z)
        return shifted(low, odds), shifted(high, odds)


def shifted(share: Any, factor: Any) -> Any:
    """Return the share whose odds are `factor` times the odds of `share`."""
    return share * factor / (share * factor + (1 - share))


@dataclass(frozen=True, eq=False)
class Sample:
    """The sampling design of the evaluated rows: their groups, weights and any merged `repeats`."""

    groups: Groups
    weights: Array | None = None
    repeats: Array | None = None

    @cached_property
    def mass(self) -> Array | None:
        """Each row's weight times its repeats, or None if the rows have neither."""
        if self.weights is None or self.repeats is None:
            return self.repeats if self.weights is None else self.weights
        return self.weights * self.repeats

    @property
    def is_simple(self) -> bool:
        """Whether the rows are unweighted and independent, so that counts describe them fully."""
        return self.weights is None and not len(self.groups.shared)

    @property
    def special(self) -> Array | slice:
        """The rows that counts do not fully describe: grouped rows, or all rows under weights."""
        return self.groups.shared if self.weights is None else slice(None)

    def weighed(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.mass))

    def variance(self, influence: Array) -> float:
        """Return a figure's variance, from each row's weighted influence on that figure."""
        squares = influence**2 if self.repeats is None else influence**2 * self.repeats
        return self.groups.variance(squares.sum(), influence[self.groups.shared])

    def mean_and_variance(self, values: Array) -> tuple[float, float]:
        """Return the mean of the values, and the variance of that mean."""
        mean, total = self.mean(values), len(values) if self.mass is None else self.mass.sum()
        return mean, self.variance(self.weighed(values - mean)) / total**2

    def kish_size(self, members: Array) -> float:
        """Return the effective number of the `members`, if the rows of a group move as one."""
        if self.mass is None:
            total = squares = np.count_nonzero(members)
        else:
            total, squares = self.mass[members].sum(), self.weighed(self.mass)[members].sum()
        cross = self.groups.cross_products(self.weighed(members)[self.groups.shared] * 1.0)
        return float(ratio(float(total) ** 2, squares + cross))

    def restated(self, is_positive: Array, prevalence: float | None) -> "Sample":
        """Reweigh the two classes, so that positives have the share `prevalence`."""
        if prevalence is None:
            return self
        share = self.mean(is_positive)
        factors = np.where(is_positive, prevalence / share, (1 - prevalence) / (1 - share))
        return replace(self, weights=self.weighed(factors))

    @cached_property
    def whole(self) -> "SampleByLevel":
        return SampleByLevel(self)

    def rates(self, is_positive: Array, flagged: Array, counts: Counts | None = None) -> "Rates":
        """Return the rates of all rows. With `counts`, the masks cover only the `special` rows."""
        cells = cell_of_rows(is_positive, flagged)
        if counts is None or self.weights is not None:
            return self.whole.rates(cells)
        sums = np.array(counts, dtype=np.float64)[:, None]
        return Rates(self.whole, sums, sums, sums, cells)


class SampleByLevel:
    """A sample split into `size` levels, by each row's code. Results have an entry a level."""

    def __init__(self, sample: Sample, codes: Array | None = None, size: int = 1) -> None:
        self.sample, self.codes, self.size = sample, codes, size
        # A cluster is the rows of one group in one level.
        self.cluster_of_row = sample.groups.shared_codes
        self.level_of_cluster = np.zeros(self.cluster_of_row.max(initial=-1) + 1, np.intp)
        if codes is not None:
            pairs = self.cluster_of_row * size + codes[sample.groups.shared]
            distinct, self.cluster_of_row = np.unique(pairs, return_inverse=True)
            self.level_of_cluster = distinct % size

    def over_clusters(self, values: Array) -> Array:
        return np.bincount(self.level_of_cluster, values, self.size)

    def means(self, values: Array) -> tuple[Array, Array]:
        """Each level's mean, and the variance of that mean."""
        assert self.codes is not None
        codes, sample, shared = self.codes, self.sample, self.sample.groups.shared
        totals = np.bincount(codes, sample.weights, self.size)
        means = ratio(np.bincount(codes, sample.weighed(values), self.size), totals)
        deviations = sample.weighed(values - means[codes])
        clustered = np.bincount(self.cluster_of_row, deviations[shared]) ** 2
        deviations[shared] = 0
        squares = np.bincount(codes, deviations**2, self.size) + self.over_clusters(clustered)
        return means, ratio(squares * (1 + 1 / self.degrees), totals**2)

    @cached_property
    def degrees(self) -> Array:
        """Each level's degrees of freedom: one less than its groups, and at least 1."""
        assert self.codes is not None
        alone = np.bincount(np.delete(self.codes, self.sample.groups.shared), minlength=self.size)
        return np.maximum(alone + np.bincount(self.level_of_cluster, minlength=self.size) - 1, 1)

    def rates(self, cells: Array) -> "Rates":
        """Return each level's rates, from each row's index into tp, fp, fn, tn."""
        sample = self.sample
        places = cells if self.codes is None else cells.astype(np.intp) * self.size + self.codes

        def summed(values: Array | None) -> Array:
            return np.bincount(places, values, 4 * self.size).reshape(4, -1).astype(np.float64)

        rows = sums = squares = summed(sample.repeats if sample.weights is None else None)
        if sample.weights is not None and sample.mass is not None:
            rows = summed(sample.weights > 0)
            sums, squares = summed(sample.mass), summed(sample.weighed(sample.mass))
        return Rates(self, rows, sums, squares, cells[sample.groups.shared])


@dataclass(frozen=True, eq=False)
class Rates:
    """The rows, weights and squared weights in each of the four cells (first axis), by level."""

    levels: SampleByLevel
    rows: Array
    sums: Array
    squares: Array
    shared_cells: Array
    """The cell of each row that is not alone in its group."""

    def __getitem__(self, name: str) -> Rate:
        return self.by_level(name).at(0)

    def by_level(self, name: str) -> Rate:
        won, lost = (side[:, None] for side in _OUTCOMES[name](Counts(*np.eye(4))))
        successes, failures = (self.sums * won).sum(axis=0), (self.sums * lost).sum(axis=0)
        design_effect = self._design_effect(won, lost, ratio(successes, successes + failures))
        return Rate(successes, failures, self._weight(won), self._weight(lost), design_effect)

    def cautious_units(self, name: str) -> tuple[float, float]:
        """Return a rate's `units`, taking no row to be lighter than is typical of its class.

        A floor looks met just when the few failures happen to be light, so it must not trust them.
        """
        rate, sides = self[name], _OUTCOMES[name](Counts(*np.eye(4)))
        least = [self._typical(side) * rate.design_effect for side in sides]
        return float(max(rate.units[0], least[0])), float(max(rate.units[1], least[1]))

    def _weight(self, cells: Array) -> Array:
        """Return the mean weight of the rows in these cells, with each row counted by its weight.

        A few rows may all be light by chance, so one row typical of their class is added.
        """
        added = self._typical(cells[:, 0])
        sums, squares = (self.sums * cells).sum(axis=0), (self.squares * cells).sum(axis=0)
        return (squares + added**2) / (sums + added)

    def _typical(self, cells: Array) -> float:
        """Return the typical weight of a row in these cells' class, or in the heavier of two."""
        sums, squares = (
            each.reshape(2, 2, -1).sum(axis=(0, 2)) for each in (self.sums, self.squares)
        )
        by_class = np.where(sums > 0, ratio(squares, sums), squares.sum() / sums.sum())
        return float((np.tile(by_class, 2) * cells).max())

    def _design_effect(self, won: Array, lost: Array, share: Array) -> Array:
        levels, tried = self.levels, won + lost
        if not len(self.shared_cells):
            return np.ones(levels.size)
        rows, sums, squares = self._by_cluster
        rows = (rows * tried).sum(axis=0)
        merged = levels.over_clusters(np.maximum(rows - 1, 0))
        groups = (self.rows * tried).sum(axis=0) - merged
        # Where nothing shows how alike a group's rows are, assume that they move as one.
        shown = (share > 0) & (share < 1) & (groups > 1)
        deviations = np.where(shown, won - share * tried, tried)
        own = deviations[:, levels.level_of_cluster]
        products = (sums * own).sum(axis=0) ** 2 - (squares * own**2).sum(axis=0)
        effect = 1 + ratio(levels.over_clusters(products), (self.squares * deviations**2).sum(0))
        effect = effect * np.where(shown, groups / np.maximum(groups - 1, 1), 1)
        return np.where(merged > 0, np.maximum(effect, 1), 1)

    @cached_property
    def _by_cluster(self) -> list[Array]:
        levels, sample = self.levels, self.levels.sample
        size = len(levels.level_of_cluster)
        places = self.shared_cells.astype(np.intp) * size + levels.cluster_of_row
        if sample.weights is None:
            return [np.bincount(places, minlength=4 * size).reshape(4, size)] * 3
        weights = sample.weights[sample.groups.shared]
        moments = (weights > 0, weights, weights**2)
        return [np.bincount(places, each, 4 * size).reshape(4, size) for each in moments]
