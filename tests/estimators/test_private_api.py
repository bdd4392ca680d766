"""What stands in for scikit-learn's private functions, and what is left when they go."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import ginigrove
from ginigrove import RandomForestClassifier, ThresholdClassifier

WITHOUT_PRIVATE_API = """
import builtins, sys
import numpy as np, sklearn.ensemble

def public_only(name, caller=None, _=None, names=(), level=0, real=builtins.__import__):
    parts = [*name.split("."), *(names or ())]
    is_ours = (caller or {}).get("__name__", "").startswith("ginigrove")
    if is_ours and parts[0] == "sklearn" and any(part[0] == "_" for part in parts):
        raise ImportError(name)
    return real(name, caller, _, names, level)

builtins.__import__, before = public_only, set(sys.modules)
X, y = np.arange(40.0)[:, None], np.arange(40) > 25
from ginigrove import RandomForestClassifier
forest = RandomForestClassifier(5, random_state=0).fit(X, y, np.ones(40))
assert forest.score(X, y) > 0.9
print(*set(sys.modules) - before)

from ginigrove import ThresholdClassifier
assert forest.apply(X).shape == (40, 5) and forest.decision_path(X)[0].shape[0] == 40
assert ThresholdClassifier(forest, cv=2).fit(X, y, np.ones(40)).score(X, y) > 0.8
try:
    forest.estimators_
except ImportError:
    sys.exit(0)
sys.exit("the imports were not blocked")
"""


def test_fit_and_predict_need_no_private_import_and_no_other_layer():
    imported = subprocess.check_output([sys.executable, "-c", WITHOUT_PRIVATE_API], text=True)
    folders = ("evaluation", "export", "metrics", "report", "tables.io", "workflow.train")
    unneeded = ("polars", "rich", "msgspec", *(f"ginigrove.{name}." for name in folders))
    assert [name for name in imported.split() if name.startswith(unneeded)] == []


def test_one_module_imports_every_private_name_and_reads_the_boosters_trees():
    private = re.compile(r"(from|import) sklearn[\w.]*(\.| import )_|\._predictors|\._baseline")
    sources = Path(ginigrove.__file__).parent.rglob("*.py")
    found = [path.name for path in sources if private.search(path.read_text("utf-8"))]
    assert found == ["sklearn_private.py"]


VALUES = [
    *(None, True, np.False_, -1, 0, 1, 2, np.int8(3), 2**32, -0.5, 0.0, 0.3, np.float64(0.5), 1.0),
    *(1.5, np.inf, np.nan, "gini", "sqrt", "balanced", "other", [0], np.zeros(1), {0: 1}, max),
    np.random.RandomState(0),
]


@pytest.mark.parametrize("name", ensemble.RandomForestClassifier().get_params())
def test_the_same_arguments_are_invalid_as_in_scikit_learn(name):
    def is_refused(kind, value):
        try:
            kind(**{name: value}).fit(None, None)
        except (ValueError, TypeError, AttributeError) as error:  # the last is from X being None
            return isinstance(error, TypeError) and f"The {name!r} parameter of" in str(error)
        raise AssertionError("there is no data to fit")

    for value in VALUES:
        theirs = is_refused(ensemble.RandomForestClassifier, value)
        assert is_refused(RandomForestClassifier, value) == theirs, value


def frame(X):
    return pd.DataFrame(X, index=np.arange(len(X))[::-1], columns=["a", "b"])


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.coo_array,
        frame,
        pl.DataFrame,
        lambda X: pa.table(list(X.T), ["a", "b"]),
    ],
)
def test_folds_take_the_same_rows_of_any_container(convert):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 2))
    y, half = X[:, 0] + random.normal(size=60) > 0, np.arange(60) % 2 == 0
    tuner = ThresholdClassifier(LogisticRegression(), cv=[(half, ~half), (~half, half)])
    assert tuner.fit(convert(X), y).threshold_ == pytest.approx(tuner.fit(X, y).threshold_)


def test_folds_cut_a_precomputed_kernel_both_ways():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X[:, 0] + X[::-1, 1] > 0
    linear = ThresholdClassifier(SVC(kernel="linear")).fit(X, y)
    given = ThresholdClassifier(SVC(kernel="precomputed")).fit(X @ X.T, y)
    assert given.threshold_ == pytest.approx(linear.threshold_)
