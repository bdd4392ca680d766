"""The tools that people use with scikit-learn's forest, used with ours."""

from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn import tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ginigrove import RandomForestClassifier

X, Y = make_classification(400, 6, n_redundant=0, class_sep=1.5, shuffle=False, random_state=0)
X = X.astype(np.float32)
GAPPED = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)


def new_forest(**arguments):
    return RandomForestClassifier(20, random_state=0, **arguments)


def test_a_grid_search_over_a_pipeline_on_two_processes():
    grid = {"randomforestclassifier__min_samples_leaf": [1, 150]}
    pipeline = make_pipeline(StandardScaler(), new_forest())
    one, two = (GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs).fit(X, Y) for jobs in (1, 2))
    assert two.best_params_ == {"randomforestclassifier__min_samples_leaf": 1}
    assert two.best_score_ == one.best_score_ > 0.85


def test_a_pipeline_that_hands_over_a_sparse_matrix():
    signs = np.sign(X)
    assert make_pipeline(OneHotEncoder(), new_forest()).fit(signs, Y).score(signs, Y) > 0.85


def test_calibration_and_column_selection():
    calibrated = CalibratedClassifierCV(new_forest(), cv=3).fit(X, Y)
    assert calibrated.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.03)
    selected = SelectFromModel(new_forest(), max_features=2, threshold=0).fit(X, Y)
    assert selected.get_support(indices=True).tolist() == [0, 1]


def test_metadata_routing():
    extra = {"sample_weight": 1.0 * Y, "groups": np.arange(400) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        forest = new_forest().set_fit_request(sample_weight=True)
        forest.set_score_request(sample_weight=False)
        result = cross_validate(forest, X, Y, cv=GroupKFold(2), params=extra, return_estimator=True)
    assert all(fitted.predict(X).all() for fitted in result["estimator"])


@pytest.mark.parametrize("cells", [X, GAPPED])
def test_shap(cells):
    import shap

    forest = new_forest().fit(cells, Y)
    explained = shap.TreeExplainer(forest)(cells[:30])
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, forest.predict_proba(cells[:30]), atol=1e-6)


def test_treelite():
    import treelite

    forest = new_forest().fit(GAPPED, Y)
    shares = treelite.gtil.predict(treelite.sklearn.import_model(forest), GAPPED)
    np.testing.assert_allclose(shares[:, 0], forest.predict_proba(GAPPED), atol=1e-6)


def test_converting_names_the_columns_that_skl2onnx_would_get_wrong():
    cells = np.column_stack([X[:, 0], GAPPED[:, 1]])
    forest = new_forest().fit(cells, Y)
    with pytest.warns(UserWarning, match=r"column\(s\) 1 go.*skl2onnx"):
        converted = forest.to_sklearn()
    np.testing.assert_allclose(converted.predict_proba(cells), forest.predict_proba(cells))


def test_drawing_and_printing_a_tree():
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    first = new_forest(max_depth=2).fit(X, Y)[0]
    assert (
        f"feature_{first.tree_.feature[0]} <= {first.tree_.threshold[0]:.2f}"
        in tree.export_text(first)
    )
    boxes = tree.plot_tree(first, ax=FigureCanvasAgg().figure.subplots())
    assert f"gini = {round(first.tree_.impurity[0], 3)}" in boxes[0].get_text()


def test_partial_dependence():
    forest = new_forest().fit(X, Y)
    result = partial_dependence(forest, X, [0], grid_resolution=3)
    for value, average in zip(result["grid_values"][0], result["average"][0], strict=True):
        fixed = np.column_stack([np.full(400, value, np.float32), X[:, 1:]])
        assert average == pytest.approx(forest.predict_proba(fixed)[:, 1].mean())


def test_the_notebook_display_builds_no_trees():
    forest = new_forest().fit(X, Y)
    assert "RandomForestClassifier" in forest._repr_html_()
    assert "_converted" not in vars(forest)


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    exec("".join(part.partition("```")[0] for part in page.split("```python\n")[1:]), names := {})
    assert names["tree"].get_depth() == 2 and names["values"].shape == (50, 30)
    assert names["forest"].oob_score_ > 0.94 and names["screening"].source_ == "oob"
