"""The lone tree against scikit-learn's and brute force, and SHAP values against shap's."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, tree

from ginigrove import DecisionTreeClassifier, RandomForestClassifier

NODE_ARRAYS = (
    "children_left children_right feature threshold impurity value n_node_samples "
    "weighted_n_node_samples missing_go_to_left"
)


def make_table(n_classes=3, missing=0.0, seed=0):
    """With weights that are all different, so that splits do not tie."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 4)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    X[random.random(X.shape) < missing] = np.nan
    return X, np.digitize(signal, np.linspace(-1, 1, n_classes + 1)[1:-1]), 1 + random.random(300)


def colours():
    X, y, _ = make_table()
    shades = np.array(["red", "green", "blue"])[(y + (X[:, 3] > 0)) % 3]
    return pd.DataFrame({"size": X[:, 0], "colour": shades}), y


@pytest.mark.parametrize(
    ("n_classes", "missing", "arguments"),
    [
        (2, 0, {}),
        (3, 0.1, {"max_depth": 3}),
        (3, 0, {"criterion": "entropy", "min_samples_split": 0.2}),
        (3, 0, {"class_weight": {0: 3, 1: 1, 2: 2}, "ccp_alpha": 0.01}),
        (2, 0, {"min_impurity_decrease": 0.01, "min_weight_fraction_leaf": 0.05}),
    ],
)
def test_it_grows_scikit_learns_tree(n_classes, missing, arguments):
    X, y, weights = make_table(n_classes, missing)
    labels, new = np.array(list("abc"))[y], make_table(missing=missing, seed=1)[0]
    if "class_weight" in arguments:
        labels = y
    ours, theirs = (
        kind(min_samples_leaf=15, random_state=0, **arguments).fit(X, labels, weights)
        for kind in (DecisionTreeClassifier, tree.DecisionTreeClassifier)
    )
    splits = theirs.tree_.feature >= 0
    for name in NODE_ARRAYS.split():
        some = splits if name == "missing_go_to_left" else slice(None)
        found, expected = (getattr(each.tree_, name)[some] for each in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=name)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert ours.get_depth() > 1 and ours.max_features_ == theirs.max_features_
    np.testing.assert_array_equal(ours.apply(new), theirs.apply(new), strict=True)
    assert (ours.decision_path(new) != theirs.decision_path(new)).nnz == 0
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert tree.export_text(ours, show_weights=True) == tree.export_text(theirs, show_weights=True)
    assert tree.export_graphviz(ours) == tree.export_graphviz(theirs).replace("-0.0\\n", "0.0\\n")
    paths = [each.cost_complexity_pruning_path(X, labels, weights) for each in (ours, theirs)]
    for name in ("ccp_alphas", "impurities"):
        np.testing.assert_allclose(paths[0][name], paths[1][name], atol=1e-12)
    converted = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(converted) is tree.DecisionTreeClassifier
    assert converted.get_params() == theirs.get_params()
    np.testing.assert_array_equal(converted.predict(new), theirs.predict(new))


@pytest.mark.parametrize("table", [make_table()[:2], colours()])
def test_each_alpha_of_the_path_prunes_to_its_impurity(table):
    X, y = table
    path = DecisionTreeClassifier(random_state=0).cost_complexity_pruning_path(X, y)
    is_last_of_a_tie = np.diff(path.ccp_alphas, append=1) > 1e-12
    for alpha, impurity in np.column_stack(list(path.values()))[is_last_of_a_tie]:
        pruned = DecisionTreeClassifier(random_state=0, ccp_alpha=alpha).fit(X, y)
        assert 1 - (pruned.predict_proba(X) ** 2).sum(axis=1).mean() == pytest.approx(impurity)
    assert pruned.get_n_leaves() == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_root_divides_a_categorys_levels_as_brute_force_does(n_classes):
    def impurity(y, sides):
        groups = [y[sides == side] for side in np.unique(sides)]
        return sum(len(own) - (np.bincount(own) ** 2).sum() / len(own) for own in groups)

    for seed in range(30):
        random = np.random.default_rng(seed)
        codes = random.choice(6, 50, p=random.dirichlet(np.ones(6)))
        y = random.integers(n_classes, size=50)
        X = np.array([*"abcde", None if seed % 2 else "f"], object)[codes, None]
        divisions = itertools.product([0, 1], repeat=6)
        best = min(impurity(y, np.array(sides)[codes]) for sides in divisions)
        stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
        assert impurity(y, stump.apply(X)) == pytest.approx(best), seed


def test_it_serves_in_scikit_learns_ensembles_and_plots():
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    X, y, _ = make_table(2)
    ours, theirs = (
        ensemble.AdaBoostClassifier(kind(max_depth=1), n_estimators=5).fit(X, y)
        for kind in (DecisionTreeClassifier, tree.DecisionTreeClassifier)
    )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X))
    bagged = ensemble.BaggingClassifier(DecisionTreeClassifier(), 5, random_state=0).fit(X, y)
    assert bagged.score(X, y) > 0.9
    drawn = [tree.plot_tree(each[0], ax=FigureCanvasAgg().figure.gca()) for each in (ours, theirs)]
    assert [box.get_text() for box in drawn[0]] == [box.get_text() for box in drawn[1]]


def test_a_refit_forgets_the_old_nodes_and_the_random_splitter_is_refused():
    X, y, _ = make_table()
    fitted = DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert fitted.tree_.max_depth == 1
    assert fitted.set_params(max_depth=2).fit(X, y).tree_.max_depth == 2
    with pytest.raises(ValueError, match=r"'splitter'.*no thresholds at random"):
        fitted.set_params(splitter="random").fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(5)])
def test_shap_values_are_shaps(model, n_classes):
    import shap

    X, y, _ = make_table(n_classes, missing=0.1)
    explainer = shap.TreeExplainer(model.set_params(random_state=0).fit(X, y))
    np.testing.assert_allclose(model.shap_values(X[:20]), explainer.shap_values(X[:20]), atol=1e-9)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value)


def test_shap_values_add_up_with_categories_sparse_rows_and_several_outputs():
    (frame, y), numbers = colours(), sparse.csr_array(make_table()[0].round())
    for X in (frame, numbers):
        forest = RandomForestClassifier(4, random_state=0).fit(X, np.column_stack([y, y == 1]))
        outputs = forest.shap_values(X), forest.expected_value_, forest.predict_proba(X)
        for values, base, shares in zip(*outputs, strict=True):
            np.testing.assert_allclose(values.sum(axis=1) + base, shares, atol=1e-9)


def test_with_categories_the_tools_say_what_to_call_and_the_trees_still_predict():
    import shap

    X, y = colours()
    forest = RandomForestClassifier(4, random_state=0).fit(X, y)
    lone, advice = DecisionTreeClassifier().fit(X, y), r"'colour'.*tree_text.*shap_values"
    for model in (forest, lone):
        with pytest.raises(ValueError, match=advice):
            shap.TreeExplainer(model)
    for model in (forest[0], lone):
        with pytest.raises(ValueError, match=advice):
            tree.export_text(model)
    each = np.array([own.predict_proba(X) for own in forest.estimators_])
    np.testing.assert_allclose(each.mean(axis=0), forest.predict_proba(X))
    forest.estimators_ = forest.estimators_[1:3]
    np.testing.assert_allclose(each[1:3].mean(axis=0), forest.predict_proba(X))
