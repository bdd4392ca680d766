import numpy as np
import pytest

from ginigrove import RandomForestClassifier

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(200, 3)), RANDOM.permutation(200) < 20


def count_draws(forest):
    return np.array([np.bincount(bag, minlength=len(Y)) for bag in forest.estimators_samples_])


def test_rows_are_drawn_in_proportion_to_their_weight():
    weights = np.arange(200) % 5 * np.where(Y, 3, 1)
    forest = RandomForestClassifier(1500, max_depth=1, class_weight={True: 3}, random_state=0)
    drawn = count_draws(forest.fit(X, Y, np.arange(200) % 5)).sum(axis=0)
    expected = weights / weights.sum() * 200 * 1500
    assert np.all(np.abs(drawn - expected) <= 4.5 * np.sqrt(expected))


@pytest.mark.parametrize(("bagging", "common"), [("stratified", 180), ("balanced", 20)])
def test_each_class_has_its_draws_and_rare_rows_are_left_out(bagging, common):
    forest = RandomForestClassifier(200, bagging=bagging, oob_score=True, random_state=0)
    draws = count_draws(forest.fit(X, Y))
    assert set(draws[:, Y].sum(axis=1)) == {20} and set(draws[:, ~Y].sum(axis=1)) == {common}
    assert np.mean(draws[:, Y] == 0) == pytest.approx(0.95**20, abs=0.03)


@pytest.mark.parametrize("bagging", ["uniform", "stratified", "balanced"])
def test_a_group_is_drawn_whole(bagging):
    groups = np.array([f"customer {row // 4}" for row in range(200)])
    forest = RandomForestClassifier(30, bagging=bagging, random_state=0).fit(X, Y, groups=groups)
    draws = count_draws(forest).reshape(30, 50, 4)
    assert np.all(draws == draws[:, :, :1]) and 0.3 < np.mean(draws == 0) < 0.9


@pytest.mark.parametrize(("max_samples", "size"), [(None, 200), (37, 37), (0.5, 200), (1.5, 600)])
def test_the_number_of_draws(max_samples, size):
    forest = RandomForestClassifier(3, max_samples=max_samples).fit(X, Y, np.full(200, 2))
    assert {len(bag) for bag in forest.estimators_samples_} == {size}


def test_out_of_bag_scores_are_the_mean_of_the_trees_that_missed_a_row():
    cells = X.astype(np.float32)
    forest = RandomForestClassifier(40, min_samples_leaf=3, oob_score=True, random_state=0)
    missed = count_draws(forest.fit(cells, Y)) == 0
    votes = np.array([tree.predict_proba(cells)[:, 1] for tree in forest])
    expected = (votes * missed).sum(axis=0) / missed.sum(axis=0)
    np.testing.assert_allclose(forest.oob_decision_function_[:, 1], expected, atol=1e-12)
    assert forest.oob_score_ == np.mean((expected > 0.5) == Y)
