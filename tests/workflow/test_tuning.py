from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import brier_score_loss

import ginigrove
from ginigrove import RandomForestClassifier
from ginigrove.forest.fit import fitter
from ginigrove.forest.fit.fitter import tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.grow import bagging
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_training_rows
from ginigrove.workflow.train import tuning
from ginigrove.workflow.train.fitting import fit_forest
from tests.workflow.helpers import saved_bytes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(4, rows))
    return pl.DataFrame(x.T).with_columns(y=random.logistic(size=rows) < x[0] - 1)


def chessboard(rows):
    x = np.random.default_rng(0).random((2, rows))
    return pl.DataFrame(x.T).with_columns(y=(x * 9).astype(int).sum(axis=0) % 2)


def test_noisy_labels_get_large_leaves_few_trees_and_better_probabilities():
    tuned, plain = (ginigrove.train(noisy(3_000), "y", tune=tune) for tune in (True, False))
    assert tuned.forest.min_samples_leaf >= 8 and len(tuned.forest) < 300
    assert (plain.forest.min_samples_leaf, plain.forest.max_features) == (1, "sqrt")
    assert len(plain.forest) == 300 and not plain.evaluation.forest.tuned
    fresh = noisy(20_000, 1)
    errors = [brier_score_loss(fresh["y"], m.predict(fresh)["probability"]) for m in (tuned, plain)]
    assert errors[0] < errors[1] - 0.002


def test_fine_detail_keeps_small_leaves():
    assert ginigrove.train(chessboard(3_000), "y").forest.min_samples_leaf == 1


def test_a_few_good_columns_among_many_get_more_columns_a_split():
    x = np.random.default_rng(0).normal(size=(49, 1_500))
    table = pl.DataFrame(x.T).with_columns(y=x[0] + x[1] > 1)
    assert ginigrove.train(table, "y", trees=20).evaluation.forest.max_features >= 14


def test_the_forest_is_the_one_that_its_arguments_give():
    table = noisy(1_000)
    forest = ginigrove.train(table, "y", seed=4).forest
    again = clone(forest).fit(table.drop("y"), table["y"])
    assert np.array_equal(
        again.predict_proba(table.drop("y")), forest.predict_proba(table.drop("y"))
    )
    np.testing.assert_allclose(again.oob_decision_function_, forest.oob_decision_function_)


def test_threads_change_no_choice():
    models = [ginigrove.train(noisy(1_000), "y", threads=threads) for threads in (1, 3)]
    assert saved_bytes(models[0]) == saved_bytes(models[1])


def test_error_less_noise_is_the_error_of_a_very_large_forest():
    table = noisy(2_000)
    data = read_training_rows(table, TrainOptions(target="y")).encoded
    parameters, seeds = ForestParameters(oob_score=True), tree_seeds(np.random.RandomState(0), 1548)
    fitter = data.fitter(parameters)
    *halves, many = (
        fitter.votes(fitter.grow(parameters, some), data.matrix)
        for some in (seeds[:24], seeds[24:48], seeds[48:])
    )
    errors, scores = tuning._measure(data, parameters, *halves), many.means()[:, 1]
    endless = brier_score_loss(table["y"], scores) / table["y"].var(ddof=0)
    assert errors.total > endless + 0.02
    assert errors.total - errors.noise == pytest.approx(endless, abs=0.02)


@pytest.mark.parametrize("counts", [[10**6, 50], [10**6, 10**4], [6_000, 4_000], [900] * 30 + [3]])
def test_a_sample_has_its_size_and_keeps_rare_classes(counts):
    rates = class_rates(np.array(counts), 5_000)
    assert (rates * counts).sum() == pytest.approx(5_000, rel=0.01)
    assert rates[-1] * counts[-1] >= min(counts[-1], 500) and rates.max() <= 1


@pytest.mark.parametrize(("effect", "limit"), [(0, 256), (3, None)])
def test_many_levels_are_ordered_by_class_only_where_that_helps(effect, limit):
    random = np.random.default_rng(0)
    shop, x = random.integers(600, size=5_000), random.normal(size=5_000)
    y = random.logistic(size=5_000) < x + effect * random.normal(size=600)[shop]
    table = pl.DataFrame({"shop": [f"s{number}" for number in shop], "x": x, "y": y})
    forest = ginigrove.train(table, "y", trees=10, keep="shop").forest
    ranks = forest._forest.trees.level_ranks[0]
    assert forest.max_ordered_levels == limit
    assert np.all(np.diff(ranks[ranks > 0]) == 1) == (limit is not None)


def test_train_and_the_estimator_fit_one_forest_under_weights_and_constraints():
    table = noisy(600)
    given = {
        "class_weight": {0: 1, 1: 3}, "monotonic_cst": [1, 0, 0, -1], "criterion": "entropy",
        "max_leaf_nodes": 20, "oob_score": True, "random_state": 3,
    }  # fmt: skip
    data = read_training_rows(table, TrainOptions(target="y")).encoded
    ours = fit_forest(data, ForestParameters(**given), counted=True)
    forest = RandomForestClassifier(ours.forest.trees.n_trees, **given)
    forest.fit(table.drop("y"), table["y"].cast(int))
    assert len(forest) >= 100, "it should have grown in several batches"
    nodes = [each.trees.nodes.copy() for each in (ours.forest, forest._forest)]
    for own in nodes:  # They differ only in the side for a value that was never missing.
        own["slot"][own["child"] > 0] |= 1
    assert nodes[0].tobytes() == nodes[1].tobytes()
    np.testing.assert_allclose(ours.scores, forest.oob_decision_function_, atol=1e-12)


def test_the_parameters_are_the_estimators_with_its_defaults():
    assert vars(ForestParameters()) == RandomForestClassifier().get_params()


def test_train_ranks_once_and_draws_each_bag_once(monkeypatch):
    calls = Counter()
    rank, draw = fitter.rank_columns, bagging.Sampling.draw
    monkeypatch.setattr(fitter, "rank_columns", lambda *a: calls.update(rank_columns=1) or rank(*a))
    monkeypatch.setattr(
        bagging.Sampling, "draw", lambda *a: calls.update(bags=len(a[1])) or draw(*a)
    )
    ginigrove.train(noisy(300), "y", trees=20, tune=False, threads=1)
    assert calls == {"rank_columns": 1, "bags": 20}
    ginigrove.train(noisy(300), "y", trees=20, threads=1)
    assert calls["rank_columns"] == 2


def test_tuning_walks_down_from_large_leaves_where_detail_matters(monkeypatch):
    tried, grow = [], fitter.ForestFitter.grow

    def noting(self, parameters, *rest):
        tried.append(parameters.min_samples_leaf)
        return grow(self, parameters, *rest)

    monkeypatch.setattr(fitter.ForestFitter, "grow", noting)
    ginigrove.train(chessboard(3_000), "y", trees=20)
    assert tried[:4] == [8, 20, 3, 1] and tried[-1] == 1
