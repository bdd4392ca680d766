"""`evaluate(model=...)` on a fitted scikit-learn classifier gives that classifier's own figures."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import ginigrove
from ginigrove import InputError, RandomForestClassifier, ThresholdClassifier
from tests.workflow.helpers import customers, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def encoded(last):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough"), last
    )


CLASSIFIERS = {
    "ties at one half": RandomForestClassifier(2, random_state=0),
    "own threshold": ThresholdClassifier(RandomForestClassifier(20, random_state=0), goal="f2"),
    "a fixed threshold": encoded(FixedThresholdClassifier(LogisticRegression(), threshold=0.9)),
    "margins": encoded(SVC(kernel="linear", C=0.01, class_weight="balanced")),
    "labels alone": encoded(VotingClassifier([("a", LogisticRegression(max_iter=500))])),
}


@pytest.mark.parametrize("source", ["pandas", "csv"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_the_matrix_is_that_of_its_predict(kind, source, tmp_path):
    old, new = customers().to_pandas(), customers(seed=1).to_pandas()
    fitted = CLASSIFIERS[kind].fit(old.drop(columns="y"), old["y"])
    expected = confusion_matrix(new["y"][1:], fitted.predict(new.drop(columns="y"))[1:])
    new.loc[0, "y"] = None
    data = new.assign(extra=1).iloc[:, ::-1]
    data.to_csv(tmp_path / "new.csv", index=False)
    data = data if source == "pandas" else tmp_path / "new.csv"
    assert np.array_equal(ginigrove.evaluate(data, target="y", model=fitted).matrix, expected)


def test_several_classes_and_a_goal():
    old, new = three_classes(), three_classes(seed=1)
    fitted = RandomForestClassifier(20, random_state=0).fit(old.drop("y"), old["y"])
    found = ginigrove.evaluate(new, target="y", model=fitted)
    assert np.array_equal(found.matrix, confusion_matrix(new["y"], fitted.predict(new.drop("y"))))
    found = ginigrove.evaluate(new, target="y", model=fitted, positive="top", goal="f2")
    expected = roc_auc_score(new["y"] == "top", fitted.predict_proba(new.drop("y"))[:, 2])
    assert found.corrected and found.metrics["roc_auc"].value == pytest.approx(expected)


@pytest.mark.parametrize(("model", "said"), [(LogisticRegression(), "fitted"), (7, "cannot be 7")])
def test_anything_else_is_refused(model, said):
    with pytest.raises(InputError, match=said):
        ginigrove.evaluate(customers(), target="y", model=model)
