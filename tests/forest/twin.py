"""A naive twin of tree growth. It replays the column draws, and scores every cut by brute force."""

import numpy as np

from ginigrove.forest.grow.levels import MOST_LEVELS_TRIED, SMOOTHING_ROWS
from ginigrove.runtime.random import new_stream

TOLERANCE = 1e-9
TIE = 1e-14


def split_mix(state):
    while True:
        state = word = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield ((word ^ word >> 31) >> 11) / 2**53


def draw_columns(columns, n_constant, max_features, is_constant, uniforms):
    """The varying columns that a node draws, and how many are then known to be constant."""
    drawn, known, end, spent = [], n_constant, len(columns), 0
    while n_constant < end and (spent < max_features or not drawn):
        spent += 1
        pick = int(next(uniforms) * (known + end - n_constant))
        if pick < known:
            known -= 1
            continue
        place = n_constant + pick - known
        if is_constant(columns[place]):
            other, n_constant = n_constant, n_constant + 1
        else:
            drawn.append(columns[place])
            other = end = end - 1
        columns[place], columns[other] = columns[other], columns[place]
    return drawn, n_constant


def every_cut(values):
    """Cuts by rows: who goes left. Missing on the right comes first, and then the lowest cut."""
    missing = np.isnan(values)
    below = values <= np.unique(values[~missing])[:, None]
    return np.vstack([below, missing, below | missing]) if missing.any() else below


def check_level_order(codes, ranks, class_weights, sees_all):
    """`class_weights` is the bag's rows by classes."""
    present = np.unique(codes[~np.isnan(codes)]).astype(int)
    assert sorted(ranks[present]) == list(range(1, len(present) + 1))
    assert np.count_nonzero(ranks) == len(present)
    present = present[np.argsort(ranks[present])]
    weights = (codes == present[:, None]) @ class_weights
    if sees_all and weights.shape[1] > 2 and len(present) <= MOST_LEVELS_TRIED:
        return  # tests/estimators/test_tree.py holds this order to brute force
    smoothed = weights + class_weights.mean(axis=0) * (0 if sees_all else SMOOTHING_ROWS)
    shares, sizes = smoothed / smoothed.sum(axis=1, keepdims=True), weights.sum(axis=1)
    scores = shares[:, -1]
    if shares.shape[1] > 2 and len(present) > 1:
        centred = shares - np.average(shares, axis=0, weights=sizes)
        _, spreads, axes = np.linalg.svd(centred * np.sqrt(sizes)[:, None])
        if spreads[1] > 0.99 * spreads[0]:
            return  # two components tie, so either is right
        scores = shares @ axes[0]
        scores *= np.sign(scores[-1] - scores[0])
    assert np.all(np.diff(scores) >= -1e-4)


class Twin:
    def __init__(self, forest, index, X, y, sample_weight=None):
        self.forest, self.tree = forest, forest._forest.trees.tree(index)
        self.settings = forest._forest.parameters.settings(*X.shape)
        seed, sampling = forest._forest.seeds[index], forest._forest.samplings[-1]
        stream = new_stream(seed)
        if forest.bootstrap:
            sampling.draw(stream)
            weights = np.bincount(forest.estimators_samples_[index], minlength=len(X)) * 1.0
        else:
            weights = np.ones(len(X)) if sample_weight is None else sample_weight
        outputs = [own[:, None] == np.unique(own) for own in y.reshape(len(y), -1).T]
        if forest.class_weight == "balanced_subsample":
            totals = weights @ outputs[0]
            weights = weights * (outputs[0] @ (totals.sum() / (totals > 0).sum() / totals.clip(1)))
        self.uniforms, self.n_outputs = split_mix(int(stream[0])), len(outputs)
        self.weights = weights[weights > 0]
        # Elsewhere rounding can break a tie.
        self.has_exact_ties = forest.criterion == "gini" and np.all(weights % 1 == 0)
        self.class_weights = (np.hstack(outputs) * weights[:, None])[weights > 0]
        self.cells = self.rank_levels(np.array(forest._encode(X).cells, float)[weights > 0])

    def rank_levels(self, cells):
        levels = self.forest._forest.encoding.level_counts
        sees_all = not self.forest.bootstrap and self.settings.max_features >= len(levels)
        for column, ranks in enumerate(np.split(self.tree.level_ranks[0], np.cumsum(levels)[:-1])):
            if len(ranks):
                known = ~np.isnan(cells[:, column])
                check_level_order(cells[:, column], ranks, self.class_weights, sees_all)
                cells[known, column] = ranks[cells[known, column].astype(int)]
        return cells

    def disorder(self, counts):
        """Weight times impurity, as a mean over the outputs."""
        weight = counts.sum(axis=-1, keepdims=True) / self.n_outputs
        shares = np.where(counts > 0, counts / np.maximum(weight, 1e-300), 1)
        terms = 1 - shares if self.forest.criterion == "gini" else -np.log2(shares)
        return (counts * terms).sum(axis=-1) / self.n_outputs

    def decreases(self, lefts, rows, column, bounds):
        """As a share of the tree's weight; -inf for a cut that is not allowed."""
        sides = [side @ self.class_weights[rows] for side in (lefts, ~lefts)]
        fall = self.disorder(sides[0] + sides[1]) - sum(map(self.disorder, sides))
        is_legal = np.ones(len(lefts), bool)
        for side in (lefts, ~lefts):
            is_legal &= side.sum(axis=1) >= self.settings.min_leaf_rows
            is_legal &= (
                side @ self.weights[rows] >= self.settings.min_leaf_share * self.weights.sum()
            )
        if direction := self.direction(column):
            low, high = (side[:, 1] / np.maximum(side.sum(axis=1), 1e-300) for side in sides)
            is_legal &= (high - low) * direction >= 0
            is_legal &= (np.minimum(low, high) >= bounds[0]) & (np.maximum(low, high) <= bounds[1])
        return np.where(is_legal, fall / self.weights.sum(), -np.inf)

    def direction(self, column):
        return 0 if self.forest.monotonic_cst is None else self.forest.monotonic_cst[column]

    def check(self):
        """Assert that each node is as it should be, and return the number of splits."""
        columns, settings = list(range(self.cells.shape[1])), self.settings
        pending, n_splits = [(0, np.arange(len(self.cells)), 0, 0, (0, 1))], 0
        while pending:
            place, rows, depth, n_constant, bounds = pending.pop()
            node, cells, best, drawn = self.tree.nodes[place], self.cells[rows], -np.inf, []
            is_mixed = np.count_nonzero(self.class_weights[rows].sum(axis=0)) > self.n_outputs
            if is_mixed and len(rows) >= settings.min_split_rows and depth < settings.max_depth:
                drawn, n_constant = draw_columns(
                    columns, n_constant, settings.max_features,
                    lambda column, cells=cells: len(np.unique(cells[:, column])) == 1,
                    self.uniforms,
                )  # fmt: skip
                for column in drawn:
                    cuts = every_cut(cells[:, column])
                    decreases = self.decreases(cuts, rows, column, bounds)
                    if decreases.max() > best + TIE:
                        first_best = column, cuts[np.argmax(decreases >= decreases.max() - TIE)]
                    best = max(best, decreases.max())
            if node["child"] < 0:
                assert best < settings.min_decrease + (TOLERANCE if settings.min_decrease else -1)
                self.check_leaf(node, rows, bounds)
                continue
            column, missing_right = divmod(int(node["slot"]), 2)
            values = cells[:, column]
            left = np.where(np.isnan(values), not missing_right, values <= node["value"])
            assert column in drawn and best >= settings.min_decrease - TOLERANCE
            assert self.decreases(left[None], rows, column, bounds)[0] >= best - TOLERANCE
            if self.has_exact_ties:
                assert (column, left.tolist()) == (first_best[0], first_best[1].tolist())
            if not np.isnan(values).any():
                assert missing_right == (left.sum() <= (~left).sum())
                assert np.isclose(node["value"], (values[left].max() + values[~left].min()) / 2)
            for side, own in enumerate(self.child_bounds(rows, left, column, bounds)):
                child_rows = rows[left != side]
                pending.append((node["child"] + side, child_rows, depth + 1, n_constant, own))
            n_splits += 1
        return n_splits

    def child_bounds(self, rows, left, column, bounds):
        if not self.direction(column):
            return bounds, bounds
        sides = rows[left], rows[~left]
        middle = sum(self.class_weights[s, 1].sum() / self.weights[s].sum() for s in sides) / 2
        return [(bounds[0], middle), (middle, bounds[1])][:: self.direction(column)]

    def check_leaf(self, node, rows, bounds):
        entries = slice(node["slot"], node["slot"] - node["child"])
        expected = self.class_weights[rows].sum(axis=0) / self.weights[rows].sum()
        if self.forest.monotonic_cst is not None:
            expected = np.array([1, 0]) + np.clip(expected[1], *bounds) * np.array([-1, 1])
        found = np.zeros_like(expected)
        found[self.tree.entry_class[entries]] = self.tree.entry_weight[entries] / node["value"]
        np.testing.assert_allclose(found, expected, atol=1e-12)
        assert self.tree.entry_rows[entries].sum() == len(rows) * self.n_outputs
