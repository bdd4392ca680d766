"""Training rows to a forest with out-of-bag scores, a batch of trees at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow, tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import TreeJoiner
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions
from ginigrove.workflow.train.tuning import BATCH_TREES, trees_needed, tune


class BaggedForest(NamedTuple):
    forest: Forest
    in_bag: NDArray[np.uint8]  # trees by training rows, in packed bits
    scores: NDArray[np.float64]  # out of bag, rows by classes; NaN for a row in every bag


def given_parameters(options: TrainOptions) -> ForestParameters:
    return ForestParameters(
        n_estimators=options.trees or UNTUNED_TREES,
        oob_score=True,
        n_jobs=options.threads or -1,
        random_state=int(options.seed),
        bagging=options.bagging,
    )


def fit_with_options(
    data: TrainingData, options: TrainOptions, grow: Grow | None = None
) -> BaggedForest:
    """Tune whatever the options leave open, and fit."""
    counted = options.tune and options.trees is None
    return fit_forest(data, given_parameters(options), grow, tuned=options.tune, counted=counted)


def fit_forest(
    data: TrainingData,
    parameters: ForestParameters,
    grow: Grow | None = None,
    *,
    tuned: bool = False,
    counted: bool = False,
) -> BaggedForest:
    """The forest that the estimator would fit. `counted` lets the data choose `n_estimators`."""
    fitter = data.fitter(parameters)
    parameters = tune(data, fitter, parameters) if tuned else parameters
    joiner, bags, votes, seeds = TreeJoiner(1 + counted), [], None, list[int]()
    wanted = BATCH_TREES if counted else parameters.n_estimators
    while (done := len(seeds)) < wanted:
        seeds = tree_seeds(np.random.RandomState(parameters.random_state), wanted)
        with as_part_of("Growing trees", done, max(wanted, 2 * BATCH_TREES * counted)):
            grown = fitter.grow(parameters, seeds[done:], grow)
        latest = fitter.votes(grown, data.matrix)
        joiner.add(grown.trees)
        bags.append(grown.in_bag)
        del grown  # or the largest batch would be in memory twice
        if counted and votes is not None:
            wanted = trees_needed(fitter, parameters, votes, latest, len(seeds))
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
    """The same forest, with its bags and out-of-bag scores numbered as the user's rows are."""
    assert forest.out_of_bag is not None
    (scores, accuracy), sampling = forest.out_of_bag, forest.samplings[0]
    rows = np.unique(originals, return_index=True)[1][sampling.rows]
    samplings = [replace(sampling, n_rows=len(originals), rows=rows)] * len(forest.seeds)
    return replace(forest, samplings=samplings, out_of_bag=(scores[originals], accuracy))
