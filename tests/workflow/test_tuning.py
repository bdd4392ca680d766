import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import brier_score_loss

import ginigrove
from ginigrove import RandomForestClassifier
from ginigrove.estimators.growth import Growth
from ginigrove.workflow.model.model import model_bytes
from ginigrove.workflow.train import tuning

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
    assert model_bytes(models[0]) == model_bytes(models[1])


def test_error_less_noise_is_the_error_of_a_very_large_forest():
    table = noisy(2_000)
    growth = Growth(RandomForestClassifier(random_state=0), table.drop("y"), table["y"], None)
    halves = [growth.votes(some, growth.trees(some)) for some in (range(24), range(24, 48))]
    errors, many = tuning._measure(growth, *halves), range(48, 1_548)
    scores = growth.votes(many, growth.trees(many)).means()[:, 1]
    endless = brier_score_loss(table["y"], scores) / table["y"].var(ddof=0)
    assert errors.total > endless + 0.02
    assert errors.total - errors.noise == pytest.approx(endless, abs=0.02)


@pytest.mark.parametrize("counts", [[10**6, 50], [10**6, 10**4], [6_000, 4_000], [900] * 30 + [3]])
def test_a_sample_has_its_size_and_keeps_rare_classes(counts):
    rates = tuning.class_rates(np.array(counts), 5_000)
    assert (rates * counts).sum() == pytest.approx(5_000, rel=0.01)
    assert rates[-1] * counts[-1] >= min(counts[-1], 500) and rates.max() <= 1


@pytest.mark.parametrize(("effect", "limit"), [(0, 256), (3, None)])
def test_many_levels_are_ordered_by_class_only_where_that_helps(effect, limit):
    random = np.random.default_rng(0)
    shop, x = random.integers(600, size=5_000), random.normal(size=5_000)
    y = random.logistic(size=5_000) < x + effect * random.normal(size=600)[shop]
    table = pl.DataFrame({"shop": [f"s{number}" for number in shop], "x": x, "y": y})
    forest = ginigrove.train(table, "y", trees=10, keep="shop").forest
    ranks = forest._trees.level_ranks[0]
    assert forest.max_ordered_levels == limit
    assert np.all(np.diff(ranks[ranks > 0]) == 1) == (limit is not None)
