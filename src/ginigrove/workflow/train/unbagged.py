"""A single tree, or a forest without bags. No row is out of bag, so folds judge these."""

from dataclasses import replace

import numpy as np

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.learners.fit.task import FittedMember, Indices, Task, by_folds
from ginigrove.learners.forest import ForestMember, forest_shares
from ginigrove.learners.member import Floats
from ginigrove.runtime.progress import as_part_of
from ginigrove.runtime.text import counted
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.train.fitting import given_parameters

_DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, None)
_PATIENCE = 3
FEWEST_ROWS_TO_CHOOSE_ON = 30


def fit_unbagged_forest(rows: TrainingRows, options: TrainOptions, task: Task) -> FittedMember:
    parameters = given_parameters(options)
    return _on_folds(rows, parameters, task)._replace(member=_grow(rows, parameters))


def fit_tree(rows: TrainingRows, options: TrainOptions, task: Task) -> FittedMember:
    """Fit one tree on all rows, at the depth whose held-out scores follow the classes best.

    Their correlation decides, and not their error, since calibration will mend their scale.
    """
    textbook = {"n_estimators": 1, "bootstrap": False, "max_samples": None}
    textbook["max_features"] = options.params.get("max_features")
    start = replace(given_parameters(options), **textbook)  # type: ignore[arg-type]
    is_open = options.tune and "max_depth" not in options.params
    depths = (
        _DEPTHS if is_open and len(rows.codes) >= FEWEST_ROWS_TO_CHOOSE_ON else [start.max_depth]
    )
    truth = np.eye(task.n_classes)[task.codes]
    mean = np.average(truth, axis=0, weights=task.weights)
    fits, moments = list[FittedMember](), []
    for depth in depths:
        with as_part_of("Choosing a depth", len(fits), 0):
            fits.append(_on_folds(rows, replace(start, max_depth=depth), task))
        gaps = np.nan_to_num(forest_shares(fits[-1].log_odds) - mean)
        products = (gaps * (truth - mean)).sum(axis=1), (gaps**2).sum(axis=1)
        moments.append([np.bincount(task.parts, own * task.weights) for own in products])
        totals = np.sum(moments, axis=2, keepdims=True)
        if len(fits) - (best := _most_correlated(totals).item()) > _PATIENCE:
            break
    # A row is scored at the depth that the other parts choose, so the choice flatters nothing.
    of_parts = _most_correlated(totals - moments)
    by_depth = np.array([fit.log_odds for fit in fits])
    log_odds = by_depth[of_parts[task.parts], np.arange(len(task.parts))]
    member = _grow(rows, replace(start, max_depth=depths[best]))
    # The folds' trees have other leaves, so a cut among their scores means nothing to this tree.
    own_scale = member.log_odds(task.inputs, task.threads)
    return fits[best]._replace(member=member, log_odds=log_odds, own_scale=own_scale)


def _most_correlated(moments: Floats) -> Indices:
    """Return for each part the depth whose scores are most correlated with the classes.

    `moments` are depths by (covariance, variance) by parts. The least depth wins a tie.
    """
    return (moments[:, 0] / np.sqrt(np.maximum(moments[:, 1], 1e-300))).argmax(axis=0)


def _on_folds(rows: TrainingRows, parameters: ForestParameters, task: Task) -> FittedMember:
    of_folds = [_grow(rows, parameters, fitted) for fitted, _ in task.folds]
    depth = "any depth" if parameters.max_depth is None else f"depth {parameters.max_depth}"
    description = f"{counted(parameters.n_estimators, 'tree')} of every row, to {depth}"
    return by_folds(task, of_folds[0], of_folds, description)


def _grow(
    rows: TrainingRows, parameters: ForestParameters, some: Indices | None = None
) -> ForestMember:
    data = rows.encoded if some is None else rows.encoded.take(some)
    parameters = replace(
        parameters, oob_score=False, bagging="uniform", monotonic_cst=data.directions
    )
    fitter = data._replace(groups=None).fitter(parameters)  # Only bags need the groups.
    seeds = tree_seeds(np.random.RandomState(parameters.random_state), parameters.n_estimators)
    predictor = TreePredictor(fitter.grow(parameters, seeds).trees, data.n_classes)
    # Without its copies, the table's rows are not numbered as the user's are.
    samplings = [fitter.sampling] * len(seeds) if rows.originals is None else []
    forest = Forest(predictor, data.encoding, parameters, seeds, samplings)
    return ForestMember(forest, data.n_classes)
