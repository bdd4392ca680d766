"""ThresholdClassifier, against brute force and scikit-learn's own cross-validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, recall_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.threshold import ThresholdClassifier

FORESTS = [RandomForestClassifier, ensemble.RandomForestClassifier]


def make_table(rows=300, shares=(0.85,), **options):
    return make_classification(rows, 6, n_informative=4, weights=shares, random_state=0, **options)


def assert_best_f2(threshold, is_positive, scores, weights=None):
    def f2(cut):
        flagged, mass = scores >= cut, np.ones(len(scores)) if weights is None else weights
        return 5 * mass[flagged & is_positive].sum() / (4 * mass @ is_positive + mass @ flagged)

    assert f2(threshold) == pytest.approx(max(map(f2, np.unique(scores))))


@pytest.mark.parametrize("forest", FORESTS)
def test_a_forest_is_fitted_once_and_cut_on_its_oob_scores(forest, monkeypatch):
    X, y = make_table()
    fits, fit = [], forest.fit
    monkeypatch.setattr(forest, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    given = forest(30, random_state=0)
    tuned = ThresholdClassifier(given, goal="f2").fit(X, y)
    assert (len(fits), tuned.source_, given.oob_score) == (1, "oob", False)
    assert_best_f2(tuned.threshold_, y == 1, tuned.estimator_.oob_decision_function_[:, 1])
    new = X + 0.5
    np.testing.assert_array_equal(
        tuned.predict(new), tuned.predict_proba(new)[:, 1] >= tuned.threshold_
    )


def test_rows_that_scikit_learn_leaves_at_zero_are_not_scores():
    X, y = make_table(2000, flip_y=0)
    X[:, 0] = y
    forest = ensemble.RandomForestClassifier(9, max_features=None, random_state=0)
    tuned = ThresholdClassifier(forest, goal="recall>=1", confidence=None).fit(X, y)
    scores = tuned.estimator_.oob_decision_function_
    scored = scores.any(axis=1)
    assert tuned.source_ == "oob" and y[~scored].any()
    assert 0 < tuned.threshold_ <= scores[scored & (y == 1), 1].min()


@pytest.mark.parametrize("forest", FORESTS)
def test_a_class_that_is_in_every_bag_forces_cross_validation(forest):
    X, y = make_table(shares=(0.97,))
    with pytest.warns(UserWarning, match="cross-validated"):
        tuned = ThresholdClassifier(forest(10, class_weight="balanced", random_state=0)).fit(X, y)
    assert tuned.source_ == "cv"


def test_weights_reach_both_the_folds_and_the_goal():
    X, y = make_table()
    weights = np.random.default_rng(0).exponential(size=len(y)) * (1 + 4 * (y == 0))
    tuned = ThresholdClassifier(LogisticRegression(), goal="f2", cv=KFold(3)).fit(X, y, weights)
    scores = cross_val_predict(
        LogisticRegression(), X, y, cv=KFold(3), method="predict_proba",
        params={"sample_weight": weights},
    )  # fmt: skip
    assert_best_f2(tuned.threshold_, y == 1, scores[:, 1], weights)
    np.testing.assert_allclose(
        tuned.estimator_.coef_, LogisticRegression().fit(X, y, weights).coef_
    )


def test_a_margin_points_to_the_rarer_class_even_when_it_sorts_first():
    X, y = make_table()
    labels, svm = np.where(y, "fraud", "ok"), make_pipeline(StandardScaler(), LinearSVC())
    tuned = ThresholdClassifier(svm, goal="f2", cv=KFold(3)).fit(X, labels)
    margins = cross_val_predict(svm, X, labels, cv=KFold(3), method="decision_function")
    assert tuned.positive_ == "fraud" and not hasattr(tuned, "predict_proba")
    assert_best_f2(tuned.threshold_, y == 1, -margins)
    assert fbeta_score(labels, tuned.predict(X), beta=2, pos_label="fraud") > 0.5


@pytest.mark.filterwarnings("ignore:The best threshold")
@pytest.mark.parametrize(("forest", "source"), list(zip(FORESTS, ["oob", "cv"], strict=True)))
def test_copies_of_a_row_do_not_score_each_other(forest, source):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 6)
    X, y = random.normal(size=(80, 3))[groups], (random.random(80) < 0.3)[groups]
    tuned = ThresholdClassifier(forest(20, random_state=0), goal="recall>=0.7", confidence=None)
    # The labels are noise, so an honest recall of 0.7 means flagging about 70% of new rows.
    new = random.normal(size=(500, 3))
    assert clone(tuned).fit(X, y).predict(new).mean() < 0.4
    assert tuned.fit(X, y, groups=groups.astype(str)).predict(new).mean() > 0.55
    assert tuned.source_ == source


def test_confidence_buys_a_margin_and_an_unsupported_floor_warns():
    X, y = make_table(1000)
    sure, bare = (
        ThresholdClassifier(LogisticRegression(), goal="recall>=0.8", confidence=level).fit(X, y)
        for level in (0.95, None)
    )
    assert recall_score(y, sure.predict(X)) > recall_score(y, bare.predict(X)) + 0.03
    with pytest.warns(UserWarning, match="cannot support recall>=0.999"):
        sure.set_params(goal="recall>=0.999").fit(X, y)


def test_a_floor_counts_groups_as_its_evidence():
    X, y = make_table(200, shares=(0.7,))
    groups = np.repeat(np.arange(len(y)), 20)
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    tuned = ThresholdClassifier(frozen, goal="recall>=0.8")
    as_rows = clone(tuned).fit(X[groups], y[groups])
    tuned.fit(X[groups], y[groups], groups=groups)
    assert recall_score(y, tuned.predict(X)) > recall_score(y, as_rows.predict(X)) + 0.03


def test_beyond_two_classes():
    X, y = make_table(shares=(0.6, 0.3), n_classes=3)
    model = LogisticRegression().fit(X, y)
    probabilities = model.predict_proba(X)
    plain = ThresholdClassifier(model).fit(X, y)
    assert plain.threshold_ is None
    np.testing.assert_array_equal(plain.predict(X), model.predict(X))

    costly = ThresholdClassifier(model, goal="cost:2/*=9").fit(X, y)
    costs = np.array([[0, 1, 1], [1, 0, 1], [9, 9, 0]])
    np.testing.assert_array_equal(costly.predict(X), (probabilities @ costs).argmin(axis=1))

    named = ThresholdClassifier(model, goal="f2", positive=2).fit(X, y)
    flagged = probabilities[:, 2] >= named.threshold_
    expected = np.where(flagged, 2, probabilities[:, :2].argmax(axis=1))
    np.testing.assert_array_equal(named.predict(X), expected)


def test_frames_with_text_and_folds_that_skip_rows():
    X, y = make_table()
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    forest = RandomForestClassifier(10, random_state=0)
    tuned = ThresholdClassifier(forest, cv=TimeSeriesSplit(3)).fit(frame, y)
    assert tuned.source_ == "cv" and 0 < tuned.threshold_ < 1
    assert tuned.feature_names_in_.tolist() == ["size", "kind"]


@pytest.mark.parametrize(
    ("estimator", "options", "labels", "message"),
    [
        (LogisticRegression(), {"goal": "best"}, [0, 1] * 6, "Choose from: f1"),
        (LogisticRegression(), {"positive": "x"}, [0, 1] * 6, "Choose from 0, 1"),
        (LogisticRegression(), {"confidence": 95}, [0, 1] * 6, "confidence"),
        (LogisticRegression(), {"goal": "f2"}, [0, 1, 2] * 4, "needs a positive class"),
        (LogisticRegression(), {}, [0] * 12, "only one class"),
        (LogisticRegression(), {}, [0] * 11 + [1], "at least two rows"),
        (LinearSVC(), {"goal": "cost:0/1=2"}, [0, 1, 2] * 4, "predict_proba"),
        (SVC(decision_function_shape="ovo"), {}, [0, 1, 2, 3] * 3, "one score for each class"),
        (StandardScaler(), {}, [0, 1] * 6, "'estimator' parameter"),
    ],
)
def test_bad_input_names_the_cause(estimator, options, labels, message):
    X = np.arange(12.0)[:, None]
    with pytest.raises(ValueError, match=message):
        ThresholdClassifier(estimator, **options).fit(X, labels).predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), RandomForestClassifier(15, random_state=0)]
)
def test_estimator_checks(estimator):
    excused = {  # as they are for TunedThresholdClassifierCV
        "check_classifiers_train": "the threshold is not 0.5",
        "check_sample_weight_equivalence_on_dense_data": "folds and bags depend on the rows",
        "check_sample_weight_equivalence_on_sparse_data": "folds and bags depend on the rows",
    }
    results = check_estimator(
        ThresholdClassifier(estimator), expected_failed_checks=excused, on_fail=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_synonyms_choose_the_same_cut_and_goals_with_no_threshold_are_refused():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] + X[::-1, 1] > 0

    def cut(goal):
        return ThresholdClassifier(LogisticRegression(), goal=goal, cv=2).fit(X, y).threshold_

    assert cut("sensitivity>=0.8") == cut("recall:0.8") != cut("ppv:0.7") == cut("precision:0.7")
    assert cut("youden") == cut("balanced-accuracy")
    for goal in ("top:20", "cost:fp=1,fn=amount"):
        with pytest.raises(ValueError, match=r"no threshold can do\. Use ginigrove\.train"):
            cut(goal)


def test_balanced_accuracy_divides_each_probability_by_its_class_size():
    random = np.random.default_rng(0)
    y = random.choice(3, 300, p=[0.8, 0.15, 0.05])
    X = y[:, None] + random.normal(size=(300, 1))
    fitted = ThresholdClassifier(LogisticRegression(), goal="balanced-accuracy").fit(X, y)
    expected = (fitted.predict_proba(X) / np.bincount(y)).argmax(axis=1)
    np.testing.assert_array_equal(fitted.predict(X), expected)
    assert (expected != fitted.estimator_.predict(X)).any()
