import pytest
from sklearn import ensemble, tree
from sklearn.utils._test_common.instance_generator import _get_expected_failed_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from ginigrove import DecisionTreeClassifier, RandomForestClassifier


def excused_for_scikit_learn(_):
    return _get_expected_failed_checks(ensemble.RandomForestClassifier())


@parametrize_with_checks(
    [RandomForestClassifier(n_estimators=8)], expected_failed_checks=excused_for_scikit_learn
)
def test_check_estimator(estimator, check):
    check(estimator)


@parametrize_with_checks([DecisionTreeClassifier()])
def test_check_tree(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (RandomForestClassifier(), ensemble.RandomForestClassifier()),
        (DecisionTreeClassifier(), tree.DecisionTreeClassifier()),
    ],
)
def test_arguments_and_tags_are_scikit_learns(ours, theirs):
    assert theirs.get_params().items() <= ours.get_params().items()
    assert ours.__sklearn_tags__() == theirs.__sklearn_tags__()


def test_every_public_name_of_a_fitted_forest_exists():
    X, y = [[0], [1], [2], [3]] * 5, [0, 0, 1, 1] * 5
    ours = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    theirs = ensemble.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert [name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)] == []


def test_every_public_name_of_a_fitted_tree_exists():
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    ours, theirs = DecisionTreeClassifier().fit(X, y), tree.DecisionTreeClassifier().fit(X, y)
    assert [name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)] == []
