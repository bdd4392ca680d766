"""A single tree, or a forest without bags. No row is out of bag, so folds judge them."""

from dataclasses import replace

import numpy as np

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.learners.fit.task import FittedMember, Rows, Task, by_folds
from ginigrove.learners.forest import ForestMember, forest_shares
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.train.fitting import given_parameters

_DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, None)
_PATIENCE = 3
_FEWEST_ROWS_TO_CHOOSE_ON = 30


def fit_unbagged_forest(rows: TrainingRows, options: TrainOptions, task: Task) -> FittedMember:
    parameters = given_parameters(options)
    return _on_folds(rows, parameters, task)._replace(member=_grow(rows, parameters))


def fit_tree(rows: TrainingRows, options: TrainOptions, task: Task) -> FittedMember:
    """Of every row and column, at the depth whose held-out Brier score is least."""
    textbook = {"n_estimators": 1, "bootstrap": False, "max_samples": None, "bagging": "uniform"}
    textbook["max_features"] = options.params.get("max_features")
    start = replace(given_parameters(options), **textbook)  # type: ignore[arg-type]
    is_open = options.tune and "max_depth" not in options.params
    depths = (
        _DEPTHS if is_open and len(rows.codes) >= _FEWEST_ROWS_TO_CHOOSE_ON else [start.max_depth]
    )
    fits, errors, n_parts = [], [], task.parts.max() + 1
    for depth in depths:
        with as_part_of("Choosing a depth", len(fits), 0):
            fits.append(_on_folds(rows, replace(start, max_depth=depth), task))
        gaps = forest_shares(fits[-1].log_odds) - np.eye(task.n_classes)[task.codes]
        errors.append(np.bincount(task.parts, np.nansum(gaps**2, axis=1) * task.weights, n_parts))
        if len(errors) - (best := int(np.sum(errors, axis=1).argmin())) > _PATIENCE:
            break
    # A row is scored at the depth that the other parts choose, so the choice flatters nothing.
    of_parts = (np.sum(errors, axis=1, keepdims=True) - errors).argmin(axis=0)
    log_odds = np.array([fit.log_odds for fit in fits])[
        of_parts[task.parts], np.arange(len(task.parts))
    ]
    member = _grow(rows, replace(start, max_depth=depths[best]))
    return fits[best]._replace(member=member, log_odds=log_odds)


def _on_folds(rows: TrainingRows, parameters: ForestParameters, task: Task) -> FittedMember:
    of_folds = [_grow(rows, parameters, fitted) for fitted, _ in task.folds]
    return by_folds(task, of_folds[0], of_folds, "")


def _grow(
    rows: TrainingRows, parameters: ForestParameters, some: Rows | None = None
) -> ForestMember:
    data = rows.encoded if some is None else rows.encoded.take(some)
    parameters = replace(parameters, oob_score=False, monotonic_cst=data.directions)
    fitter = data.fitter(parameters)
    seeds = tree_seeds(np.random.RandomState(parameters.random_state), parameters.n_estimators)
    predictor = TreePredictor(fitter.grow(parameters, seeds).trees, data.n_classes)
    # Without its copies, the table's rows are not numbered as the user's are.
    samplings = [fitter.sampling] * len(seeds) if rows.originals is None else []
    forest = Forest(predictor, data.encoding, parameters, seeds, samplings)
    return ForestMember(forest, data.n_classes)
