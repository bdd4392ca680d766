"""Fitting a forest to the training rows, with held-out scores: out of bag, by folds or by time."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.matching import matched_quantiles
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow, poorly_scored_classes, tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import TreeJoiner
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.progress import as_part_of
from ginigrove.runtime.text import counted, quote_some
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import splits_of
from ginigrove.workflow.model.decision import TrainingRecord
from ginigrove.workflow.results.scored import ScoredRows, scored_rows
from ginigrove.workflow.train.tuning import BATCH_TREES, trees_needed, tune

_WEIGHTED_LEAF_ROWS = 8


class BaggedForest(NamedTuple):
    forest: Forest
    in_bag: NDArray[np.uint8]  # Trees by training rows, in packed bits.
    # The out-of-bag scores, as rows by classes, with NaN for a row in every bag.
    scores: NDArray[np.float64]


def given_parameters(options: TrainOptions) -> ForestParameters:
    # A leaf of one row has nothing to weigh it against. Tuning finds that out by itself.
    needs_leaves = options.weight is not None and not options.tune and options.learner != "tree"
    return ForestParameters(
        n_estimators=options.trees or UNTUNED_TREES,
        oob_score=True,
        n_jobs=options.threads or -1,
        random_state=int(options.seed),
        bagging=options.bagging,
        **{"min_samples_leaf": _WEIGHTED_LEAF_ROWS if needs_leaves else 1} | options.params,
    )


def fit_with_options(
    data: TrainingData, options: TrainOptions, grow: Grow | None = None
) -> BaggedForest:
    """Tune whatever the options leave open, and fit."""
    counted = options.tune and options.trees is None
    fixed = options.params if options.tune else None
    return fit_forest(data, given_parameters(options), grow, untuned=fixed, counted=counted)


def fit_forest(
    data: TrainingData,
    parameters: ForestParameters,
    grow: Grow | None = None,
    *,
    untuned: Container[str] | None = None,
    counted: bool = False,
) -> BaggedForest:
    """Fit the forest that the estimator would. With `counted`, the data choose `n_estimators`.

    If `untuned` is given, all settings but those that it names are tuned.
    """
    parameters = replace(parameters, monotonic_cst=data.directions or parameters.monotonic_cst)
    fitter = data.fitter(parameters)
    parameters = parameters if untuned is None else tune(data, fitter, parameters, untuned)
    joiner = TreeJoiner(2 if counted else 1)
    bags, seeds = [], list[int]()
    votes = None
    wanted = BATCH_TREES if counted else parameters.n_estimators
    while (done := len(seeds)) < wanted:
        seeds = tree_seeds(np.random.RandomState(parameters.random_state), wanted)
        total = max(wanted, 2 * BATCH_TREES) if counted else wanted
        with as_part_of("Growing trees", done, total):
            grown = fitter.grow(parameters, seeds[done:], grow)
        latest = fitter.votes(grown, data.matrix)
        joiner.add(grown.trees)
        bags.append(grown.in_bag)
        del grown  # Otherwise the largest batch would be in memory twice.
        if counted and votes is not None:
            wanted = trees_needed(data, parameters, votes, latest, len(seeds))
        elif counted:
            wanted += BATCH_TREES
        votes = latest if votes is None else votes.plus(latest)
    assert votes is not None
    scores, is_scored = votes.means(), votes.voters > 0
    is_right = (scores.argmax(axis=1) == data.codes)[is_scored]
    forest = Forest(
        TreePredictor(joiner.close(), data.n_classes),
        data.encoding,
        replace(parameters, n_estimators=len(seeds)),
        seeds,
        [fitter.sampling] * len(seeds),
        (scores, float(is_right.mean()) if is_scored.any() else np.nan),
    )
    return BaggedForest(forest, np.concatenate(bags), scores)


def with_copies(forest: Forest, originals: NDArray[np.intp]) -> Forest:
    """Return the forest with its bags and out-of-bag scores numbered to include copied rows."""
    assert forest.out_of_bag is not None
    scores, accuracy = forest.out_of_bag
    sampling = forest.samplings[0]
    rows = np.unique(originals, return_index=True)[1][sampling.rows]
    samplings = [replace(sampling, n_rows=len(originals), rows=rows)] * len(forest.seeds)
    return replace(forest, samplings=samplings, out_of_bag=(scores[originals], accuracy))


def fit_and_validate(
    rows: TrainingRows, options: TrainOptions, grow: Grow | None
) -> tuple[BaggedForest, ScoredRows, TrainingRecord]:
    """Return the forest of all rows, every class's held-out scores, and where those came from."""
    data = rows.encoded
    if rows.times is None:
        bagged = fit_with_options(data, options, grow)
        return bagged, *_out_of_bag(bagged, rows, options, grow)
    scores, later = np.zeros((len(rows.codes), data.n_classes)), rows.times.held_out
    for earlier, held_out in splits_of(rows, options.seed):
        forest = fit_with_options(data.take(earlier), options, grow).forest
        scores[held_out], parameters = _scores(forest, data, held_out), forest.parameters
        del forest
    basis = f"{rows.times.describe('forest')} (the saved forest then learned from all)"
    # Bags by class cannot keep a block of time whole.
    units = rows.times.units(options.bagging == "uniform", options.seed)
    is_counted = options.tune and options.trees is None
    bagged = fit_forest(data._replace(groups=units), parameters, grow, counted=is_counted)
    weights = None if data.weights is None else data.weights[later]
    matched = matched_quantiles(
        scores[later], bagged.scores[later], data.codes[later], weights, options.seed
    )
    validation = scored_rows(rows, matched, later)
    return bagged, validation, TrainingRecord("test", basis, len(rows.codes))


def _scores(forest: Forest, data: TrainingData, some: NDArray[np.intp]) -> NDArray[np.float64]:
    return forest.predictor.probabilities(data.take(some).matrix, forest.threads)


def _out_of_bag(
    bagged: BaggedForest, rows: TrainingRows, options: TrainOptions, grow: Grow | None
) -> tuple[ScoredRows, TrainingRecord]:
    data, is_scored = rows.encoded, ~np.isnan(bagged.scores[:, 0])
    scored, unscored = np.flatnonzero(is_scored), int(np.count_nonzero(~is_scored))
    whose = "it" if rows.groups is None else "its group"
    if len(poor := poorly_scored_classes(rows.codes, is_scored, data.weights)):
        splits, scores = splits_of(rows, options.seed), np.zeros_like(bagged.scores)
        for fitted, held_out in splits:
            forest = fit_forest(data.take(fitted), bagged.forest.parameters, grow).forest
            scores[held_out] = _scores(forest, data, held_out)
        share = "too many rows" if np.isin(rows.codes[scored], poor).any() else "every row"
        message = (
            f"Every tree learned from {share} of {quote_some(rows.classes[c] for c in poor)}, "
            "which leaves no out-of-bag score, so the threshold and the figures come from "
            "cross-validation instead."
        )
        basis = (
            f"{len(splits)}-fold cross-validation on {counted(len(scores), 'row')}, each scored "
            f"by a forest that never saw {whose}"
        )
        notices = [Notice(Code.CROSS_VALIDATED, message, count=unscored)]
        record = TrainingRecord("cv", basis, len(scores), tuple(notices))
        return scored_rows(rows, scores), record
    basis = (
        f"{counted(len(scored), 'training row')}, each scored out of bag (OOB), by the trees "
        f"that never saw {whose}"
    )
    message = (
        f"The figures leave out {counted(unscored, 'row')} that every tree learned from. "
        "More --trees would score them."
    )
    notices = [Notice(Code.UNSCORED_ROWS, message, count=unscored)] if unscored else []
    record = TrainingRecord("oob", basis, len(rows.codes), tuple(notices))
    return scored_rows(rows, bagged.scores[scored], scored), record
