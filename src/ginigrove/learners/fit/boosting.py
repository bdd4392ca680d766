"""Fitting the boosted member with scikit-learn's histogram boosting, stopped early on each fold.

Beyond two classes, each is boosted against the rest. A category enters as its levels' shares of
the class, so a tree has one order of the levels, as a forest's trees have.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from threadpoolctl import ThreadpoolController

from ginigrove.forest.nodes import ALL_VALUES, NODE, is_split, new_leaves, new_splits, split_column
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import Trees, join_trees, single_tree
from ginigrove.learners.boosted import BoostedMember
from ginigrove.learners.fit.task import FittedMember, Indices, Task, by_folds
from ginigrove.learners.fit.unknown import missing_offsets, scored_sample
from ginigrove.learners.member import Floats, count_outputs
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.sklearn_private import StoppableBooster, boosted_trees
from ginigrove.runtime.text import counted
from ginigrove.runtime.threads import map_in_threads

_MOST_ROUNDS = 300
_MOST_LEAVES = 14  # The forest is there for deep interactions.
_COLUMNS_ALWAYS_KEPT = 100
_PRIOR_ROWS = 10  # So many rows with the overall share are added to each level.
_MOST_PLAIN_LEVELS = 32  # With more levels, a share would give away the class of its few rows.
_SHARE_STEP = 2.0**-26  # A leaf's share is a multiple of this, so no sum is ever rounded.


class _Booster(NamedTuple):
    """The trees of one output on one fold."""

    output: int
    start: float  # The log odds before any tree.
    trees: list[Any]  # The nodes of each tree, as `boosted_trees` gives them.
    orders: dict[int, Floats]  # For each category column, the number for each level, or NaN.
    losses: Floats  # The loss on the held-out rows after no tree, one tree and so on.


def fit_boosted(task: Task) -> FittedMember:
    """Fit a model on each fold. The member is their mean."""
    n_outputs = count_outputs(task.n_classes)
    openmp = ThreadpoolController().select(user_api="openmp")

    def boost(output: int, fold: int) -> _Booster:
        # With one seed, all the folds would draw the same columns, and their mean would gain less.
        seed = (task.seed + fold) % 2**32
        # The limit is each thread's own. OpenMP's threads would stall on a busy machine.
        with openmp.limit(limits=1):
            return _boost(task, output, seed, *task.folds[fold])

    by_output = []
    for output in range(n_outputs):
        report_progress("Boosting", output, n_outputs)
        boosters = map_in_threads(partial(boost, output), range(len(task.folds)), task.threads)
        # All folds share a number of rounds, so that no fold's rows choose their own model.
        curves = [np.pad(b.losses, (0, 1 + _MOST_ROUNDS - len(b.losses)), "edge") for b in boosters]
        rounds = max(int(np.sum(curves, axis=0).argmin()), 1)
        by_output.append([b._replace(trees=b.trees[:rounds]) for b in boosters])
    values = (_leaves(tree)["value"] for b in chain(*by_output) for tree in b.trees)
    span = 4 * max((float(np.abs(own).max()) for own in values), default=0) or 1.0
    of_folds = [_member(boosters, span, task) for boosters in zip(*by_output, strict=True)]
    member = _with_missing_terms(_mean(of_folds), task)
    rounds = round((of_folds[-1].trees.n_trees - 1) / n_outputs)
    return by_folds(task, member, of_folds, f"histogram boosting, {counted(rounds, 'round')}")


def _pace(task: Task) -> tuple[float, int]:
    """Return the learning rate, and the number of rounds to go on without a gain."""
    # More rows and more classes need longer steps to finish in time.
    least_rate, patience = (0.1, 12) if task.n_classes == 2 else (0.2, 6)
    rate = 0.1 * (len(task.codes) * (task.n_classes - 1) / 20_000) ** 0.33
    return float(np.clip(rate, least_rate, 0.3)), patience


def _boost(task: Task, output: int, seed: int, fitted: Indices, held_out: Indices) -> _Booster:
    matrix = task.inputs.matrix
    truth = task.codes == (1 if task.n_classes == 2 else output)
    share = (task.weights[fitted] @ truth[fitted] + 0.5) / (task.weights[fitted].sum() + 1)
    if not 0 < truth[fitted].sum() < len(fitted):
        return _Booster(output, math.log(share / (1 - share)), [], {}, np.zeros(1))
    cells, orders = matrix.take_rows(slice(None)).clip(-1e300, 1e300), {}
    for column in np.flatnonzero(matrix.levels).tolist():
        orders[column] = _encode(cells[:, column], matrix.levels[column], truth, fitted, task)
    cells[:, np.isnan(cells[fitted]).all(axis=0)] = 0  # An empty column cannot be binned.
    columns = _screened(cells, truth, fitted)
    cells = cells[:, columns]
    learning_rate, patience = _pace(task)
    model = StoppableBooster(
        learning_rate=learning_rate,
        max_iter=_MOST_ROUNDS,
        max_leaf_nodes=_MOST_LEAVES,
        max_bins=int(np.clip(len(fitted) // 8, 32, 255)),
        min_samples_leaf=int(np.clip(len(fitted) // 20, 1, 20)),
        l2_regularization=1.0,
        max_features=0.8,
        monotonic_cst=task.directions[columns],
        early_stopping=True,
        n_iter_no_change=patience,
        tol=1e-3 * share * (1 - share),
        random_state=seed,
    )
    is_weighted = np.ptp(task.weights) > 0
    model.fit(
        cells[fitted],
        truth[fitted],
        task.weights[fitted] if is_weighted else None,
        X_val=cells[held_out],
        y_val=truth[held_out],
        sample_weight_val=task.weights[held_out] if is_weighted else None,
    )
    start, trees = boosted_trees(model)
    is_complete = ~np.isnan(cells[fitted]).any(axis=0)
    random = np.random.default_rng(seed)
    for tree in trees:
        _draw_missing_sides(tree, is_complete, random)
        tree["column"] = columns[tree["column"]]
    losses = -model.validation_score_ * task.weights[held_out].sum()
    return _Booster(output, start, trees, orders, losses)


def _draw_missing_sides(nodes: Any, is_complete: Any, random: np.random.Generator) -> None:
    """In the splits on complete columns, draw the side for a missing value, as the forest does."""
    goes_left = random.random(len(nodes)) * nodes["rows"] < nodes["rows"][nodes["left"]]
    is_drawn = is_complete[nodes["column"]]
    nodes["missing_goes_left"][is_drawn] = goes_left[is_drawn]


def _with_missing_terms(member: BoostedMember, task: Task) -> BoostedMember:
    """Add a term for a missing cell to each column, so that it gives the mean probability."""
    sample, nodes = scored_sample(member, task), member.trees.nodes
    used, cells = set(split_column(nodes[is_split(nodes)]).tolist()), sample.inputs.matrix.cells

    def blanked(column: int) -> Floats:
        if column not in used:
            return sample.log_odds
        values = cells[:, column].copy()
        cells[:, column] = np.nan
        log_odds = member.log_odds(sample.inputs, 1)
        cells[:, column] = values
        return log_odds

    return replace(member, missing=missing_offsets(task, sample, blanked))


def _screened(cells: Floats, truth: Any, fitted: Indices) -> Indices:
    """Return the columns to fit on: all or, in a very wide table, those most tied to the class."""
    most = max(_COLUMNS_ALWAYS_KEPT, len(fitted) // 2)
    if cells.shape[1] <= most:
        return np.arange(cells.shape[1])
    ranks = rankdata(np.nan_to_num(cells[fitted], nan=1e301), axis=0) - (len(fitted) + 1) / 2
    ranks /= ranks.std(axis=0) + 1e-9
    return np.sort(np.argsort(-np.abs(truth[fitted] @ ranks), kind="stable")[:most])


def _encode(cells: Floats, n_levels: int, truth: Any, fitted: Indices, task: Task) -> Floats:
    """Replace each level in `cells` by the class's rate in that level, and return those rates."""
    levels = np.nan_to_num(cells, nan=n_levels).astype(np.intp)
    overall = np.average(truth[fitted], weights=task.weights[fitted])

    def shares(rows: Indices) -> Floats:
        weights = task.weights[rows]
        totals, hits = (
            np.bincount(levels[rows], w, n_levels + 1) for w in (weights, weights * truth[rows])
        )
        totals[-1] = 0  # A missing cell stays missing.
        return np.where(totals > 0, (hits + _PRIOR_ROWS * overall) / (totals + _PRIOR_ROWS), np.nan)

    whole, parts = shares(fitted), task.parts[fitted]
    cells[:] = whole[levels]
    for part in np.unique(parts) if n_levels > _MOST_PLAIN_LEVELS else ():
        own = fitted[parts == part]
        cells[own] = shares(fitted[parts != part])[levels[own]]
    return whole[:-1]


def _member(boosters: Sequence[_Booster], span: float, task: Task) -> BoostedMember:
    """Join one booster for each output. A leaf's share is 1/2 plus its value over `span`."""
    n_outputs, ranks = len(boosters), np.zeros(task.inputs.matrix.levels.sum(), np.int32)
    # A lone leaf of the spare class adds nothing, and is there because boosters may have no tree.
    one = np.ones(1, np.int32)
    parts = [single_tree(new_leaves(one, one), one * n_outputs, np.ones(1), one, ranks)]
    trees = join_trees(parts + [tree for b in boosters for tree in _trees(b, span, n_outputs)])
    offsets = np.array([b.start - span / 2 * len(b.trees) for b in boosters])
    predictor = TreePredictor(trees, n_outputs + 1)
    missing = np.zeros((task.inputs.matrix.n_columns, n_outputs))
    return BoostedMember(predictor, offsets, span * trees.n_trees, missing)


def _mean(members: Sequence[BoostedMember]) -> BoostedMember:
    """Average boosted members that were built with the same `span` into one member."""
    trees, offsets = join_trees([m.trees for m in members]), np.array([m.offsets for m in members])
    scale = sum(member.scale for member in members) / len(members)
    predictor = TreePredictor(trees, offsets.shape[1] + 1)
    return BoostedMember(predictor, offsets.mean(axis=0), scale, members[0].missing)


def _leaves(nodes: Any) -> Any:
    return nodes[nodes["is_leaf"] == 1]


def _trees(booster: _Booster, span: float, n_outputs: int) -> list[Trees]:
    distinct = {n: np.unique(own[~np.isnan(own)]) for n, own in booster.orders.items()}
    ranks = [
        np.where(np.isnan(own), 0, 1 + distinct[n].searchsorted(own))
        for n, own in booster.orders.items()
    ]
    level_ranks, trees = np.concatenate([[], *ranks]).astype(np.int32), []
    for theirs in booster.trees:
        splits, leaves = theirs[theirs["is_leaf"] == 0], _leaves(theirs)
        # The children of the k-th split become the nodes 2k + 1 and 2k + 2.
        places, lefts = np.zeros(len(theirs), np.intp), 1 + 2 * np.arange(len(splits))
        places[splits["left"]], places[splits["right"]] = lefts, lefts + 1
        columns, cuts = splits["column"], splits["threshold"].clip(max=ALL_VALUES)
        for split in np.flatnonzero(np.isin(columns, list(distinct))):
            cuts[split] = distinct[columns[split]].searchsorted(cuts[split], "right") + 0.5
        nodes, rows = np.empty(len(theirs), NODE), leaves["rows"].astype(np.int32)
        nodes[places[theirs["is_leaf"] == 0]] = new_splits(
            columns, cuts, splits["missing_goes_left"] == 0, lefts
        )
        nodes[places[theirs["is_leaf"] == 1]] = new_leaves(rows, np.full(len(rows), 2))
        shares = np.rint((0.5 + leaves["value"] / span) / _SHARE_STEP) * _SHARE_STEP
        weights = np.column_stack([rows * shares, rows * (1 - shares)]).ravel()
        classes = np.tile(np.array([booster.output, n_outputs], np.int32), len(rows))
        trees.append(single_tree(nodes, classes, weights, rows.repeat(2), level_ranks))
    return trees
