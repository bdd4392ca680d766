"""The members' plain arrays against the libraries that fitted them, and the blend's weights."""

import threading
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from ginigrove.forest.matrix import Matrix
from ginigrove.learners.fit import boosting, ridge, splines, stacking
from ginigrove.learners.fit.task import Task
from ginigrove.learners.member import Inputs, class_shares
from ginigrove.runtime import threads


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """The members are fitted under this limit in `train` too."""
    with threadpool_limits(1):
        yield


def task_of(cells, levels, codes):
    parts = np.arange(len(codes)) % 5
    folds = [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(5)]
    return Task(
        Inputs(Matrix(cells, np.array(levels))), codes.astype(np.int32), 2, np.ones(len(codes)),
        np.zeros(len(levels), int), folds, parts, 0, 1,
    )  # fmt: skip


def mixed(rows=500):
    """A number, and categories of few and of many levels, all with gaps."""
    random = np.random.default_rng(0)
    cells = np.column_stack([random.normal(size=rows), *random.integers([4, 60], size=(rows, 2)).T])
    codes = random.random(rows) < expit(2 * np.sin(2 * cells[:, 0]) + (cells[:, 1:] % 2).sum(1) - 1)
    cells[random.random(cells.shape) < 0.1] = np.nan
    return task_of(cells, [0, 4, 60], codes)


def test_boosted_trees_score_as_scikit_learns(monkeypatch):
    fit, seen = HistGradientBoostingClassifier.fit, []

    def noting(model, *args, **watched):
        seen.append(list(fit(model, *args, **watched).staged_decision_function(watched["X_val"])))

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", noting)
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 10)
    task = mixed()
    fitted = boosting.fit_boosted(task)
    assert fitted.member.trees.n_trees == 5 * (10 + 1)
    for stages, (_, held_out) in zip(seen, task.folds, strict=True):
        np.testing.assert_allclose(fitted.log_odds[held_out, 0], stages[-1].ravel(), atol=1e-6)
    # The member is the mean of the folds' models.
    each = [fitted.score_held_out(task.inputs, np.full(500, fold)) for fold in range(5)]
    np.testing.assert_allclose(fitted.member.log_odds(task.inputs, 1), np.mean(each, 0), atol=1e-9)


@pytest.mark.parametrize("most_whitened", [1_000, 0])
@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_curves_score_as_scikit_learns_regression(n_classes, most_whitened, monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_STEPS", 0)
    monkeypatch.setattr(ridge, "_MOST_WHITENED_TERMS", most_whitened)
    monkeypatch.setattr(ridge, "_PLAIN_TOLERANCE", 1e-8)
    monkeypatch.setattr(ridge, "_TWO_CLASS_TOLERANCE", 1e-6)
    monkeypatch.setattr(ridge, "_MANY_CLASS_TOLERANCE", 1e-6)
    monkeypatch.setattr(splines, "_scales", lambda _: np.array([1.5, 1, 0.5]))
    random, task = np.random.default_rng(0), mixed()
    codes = task.codes * random.integers(1, n_classes, 500, np.int32)
    weights = random.uniform(0.2, 1.8, 500)
    member = splines.fit_logistic(task._replace(codes=codes, n_classes=n_classes, weights=weights))
    numbers, few, many = task.inputs.matrix.cells.T
    knots = member.member.curve(0)[0]
    line = numbers.clip(knots[0], knots[-1])
    ramps = [np.interp(numbers, ends, [0, 0.5]) for ends in pairwise(knots)]
    curve = np.column_stack([line / np.nanstd(line), *ramps])
    curve = np.column_stack([np.nan_to_num(curve - np.nanmean(curve, 0)), np.isnan(numbers)])
    design = np.hstack([1.5 * curve, indicators(few), 0.5 * indicators(many)])
    expected = LogisticRegression(C=0.1, tol=1e-9, max_iter=1_000).fit(
        np.vstack([design, np.zeros((n_classes, design.shape[1]))]),
        np.append(codes, range(n_classes)),
        np.append(weights, [0.01] * n_classes),
    )
    shares = class_shares(member.member.log_odds(task.inputs, 1))
    np.testing.assert_allclose(shares, expected.predict_proba(design), atol=1e-5)


def test_the_unit_of_a_column_does_not_change_its_term_for_a_missing_cell():
    random = np.random.default_rng(0)
    cells = random.integers(100, size=(300, 1)).astype(float)
    codes = random.random(300) < expit(cells[:, 0] / 20 - 4)
    fits = [splines.fit_logistic(task_of(cells * unit, [0], codes)) for unit in (1, 2.0**-1060)]
    np.testing.assert_allclose(fits[0].member.missing, fits[1].member.missing)


def indicators(levels):
    return np.nan_to_num(levels, nan=-1)[:, None] == np.arange(-1, np.nanmax(levels) + 1)


def test_the_terms_of_each_column_average_zero():
    task = mixed()
    member = splines.fit_logistic(task).member
    origins, outputs = np.arange(3, dtype=np.int32), np.zeros(500, np.int32)
    values = member.contributions(task.inputs, origins, outputs, 1).values
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_columns_of_noise_cost_the_curves_less_than_under_an_even_penalty(seed, monkeypatch):
    random = np.random.default_rng(seed)
    cells = random.normal(size=(600, 20))
    task = task_of(cells, [0] * 20, random.random(600) < expit(2 * np.abs(cells[:, 0]) - 2))
    adaptive = metrics.log_loss(task.codes, expit(splines.fit_logistic(task).log_odds))
    monkeypatch.setattr(splines, "_scales", np.ones_like)
    assert adaptive < metrics.log_loss(task.codes, expit(splines.fit_logistic(task).log_odds))


def test_a_curve_bends_in_the_tail_where_a_rare_class_lies():
    cells = np.random.default_rng(0).random((3_000, 1))
    task = task_of(cells, [0], (cells[:, 0] > 0.94) & (cells[:, 0] < 0.975))
    # A curve that is straight over the last eighth would put the highest values first.
    assert average_precision_score(task.codes, splines.fit_logistic(task).log_odds) > 0.8


@pytest.mark.parametrize("fit", [splines.fit_logistic, boosting.fit_boosted])
def test_a_rows_own_class_has_no_part_in_the_fit_that_scores_it(fit, monkeypatch):
    # The penalty and the number of rounds are chosen on all the folds, so they are pinned.
    monkeypatch.setattr(ridge, "_MOST_STEPS", 0)
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 1)
    task = mixed()
    flipped = task_of(task.inputs.matrix.cells, [0, 4, 60], task.codes ^ (task.parts == 0))
    first, second = fit(task).log_odds, fit(flipped).log_odds
    np.testing.assert_allclose(first[::5], second[::5], atol=1e-6)
    assert not np.allclose(first[1::5], second[1::5], atol=0.01)


@pytest.mark.parametrize("fit", [splines.fit_logistic, boosting.fit_boosted])
def test_no_label_leaks_through_many_levels_or_many_columns(fit):
    random = np.random.default_rng(0)
    cells = np.column_stack([random.integers(100, size=150), random.normal(size=(150, 300))])
    task = task_of(cells, [100] + [0] * 300, random.random(150) < 0.5)
    assert roc_auc_score(task.codes, fit(task).log_odds) < 0.62


@pytest.mark.parametrize(
    ("fit", "module", "step"),
    [
        (splines.fit_logistic, ridge, "log_loss"),
        (boosting.fit_boosted, HistGradientBoostingClassifier, "_should_stop"),
    ],
)
def test_ctrl_c_ends_each_running_fold_after_the_step_in_hand(fit, module, step, monkeypatch):
    take_step, started, steps = getattr(module, step), threading.Barrier(6, timeout=60), []

    def interrupt(futures, timeout):
        assert timeout < 1
        started.wait()
        raise KeyboardInterrupt

    def slow_step(*arguments):
        if threading.get_ident() not in steps:
            started.wait()
            threads._cancelled.get().wait(60)
        steps.append(threading.get_ident())
        return take_step(*arguments)

    monkeypatch.setattr(threads, "wait", interrupt)
    monkeypatch.setattr(module, step, slow_step)
    with pytest.raises(KeyboardInterrupt):
        fit(mixed()._replace(threads=5))
    assert len(steps) == 5


def test_weights_are_the_likeliest_and_never_negative():
    random = np.random.default_rng(0)
    log_odds = random.normal(size=(3, 20_000, 1)) * 2
    codes = (
        random.random(20_000)
        < expit(0.8 * log_odds[0] + 0.3 * log_odds[1] - log_odds[2] / 4 - 1)[:, 0]
    )
    stack = stacking.fit_stack(log_odds, np.arange(20_000), task_of(log_odds[0], [0], codes))
    expected = LogisticRegression(C=np.inf).fit(log_odds[:2, :, 0].T, codes)
    np.testing.assert_allclose(stack.weights, [*expected.coef_[0], 0], atol=0.005)
    np.testing.assert_allclose(stack.intercept, expected.intercept_, atol=0.005)
    assert stack.weights[2] == 0


def test_a_rows_own_class_has_no_part_in_the_weights_that_score_it():
    random = np.random.default_rng(0)
    log_odds, rows = random.normal(size=(3, 100, 1)), np.arange(100)
    codes = random.random(100) < expit(log_odds.sum(axis=0)[:, 0])
    first, flipped = (
        stacking.fit_stack(log_odds, rows, task_of(log_odds[0], [0], own))
        for own in (codes, codes ^ (rows % 5 == 0))
    )
    np.testing.assert_array_equal(first.log_odds[::5], flipped.log_odds[::5])
    assert not np.allclose(first.weights, flipped.weights, atol=0.05)
    assert metrics.log_loss(codes, expit(first.log_odds)) < np.log(2)
