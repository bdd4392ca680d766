"""The report and its figures are scikit-learn's, to the character."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from ginigrove import InputError, metrics
from tests.metrics.test_against_sklearn import SEEDS, Case

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_labels(seed):
    case = Case(seed, 2 + seed // 4 % 2 * 2)
    chosen = [None, case.labels[:0:-1], [*case.labels, case.labels[-1] * 7]][seed // 8]
    weights = np.arange(len(case.truth)) + 1 if seed % 6 == 1 else case.weights
    options = {"labels": chosen, "sample_weight": weights}
    options["zero_division"] = ["warn", 0, 1, np.nan][seed // 2 % 4]

    def both(name, **more):
        given = options | more
        return [getattr(m, name)(case.truth, case.predicted, **given) for m in (metrics, reference)]

    for average in [None, "macro", "micro", "weighted"] + ["binary"] * (len(case.labels) == 2):
        more = {"average": average, "beta": [1, 0, 2][seed % 3], "pos_label": case.labels[1]}
        for ours, theirs in zip(*both("precision_recall_fscore_support", **more), strict=True):
            assert type(ours) is type(theirs)
            assert theirs is None or ours == pytest.approx(theirs, abs=1e-12, nan_ok=True)
    names = [f"a rather long name {label}" for label in chosen or case.labels] if seed % 2 else None
    ours, theirs = both("classification_report", target_names=names, digits=3 + seed % 3)
    assert ours == theirs
    ours, theirs = both("classification_report", output_dict=True)
    assert list(ours) == list(theirs)
    for key in theirs:
        assert ours[key] == pytest.approx(theirs[key], abs=1e-12, nan_ok=True)


def test_warnings_and_names_that_do_not_fit():
    with pytest.warns(UserWarning, match="precision is undefined") as caught:
        metrics.classification_report([0, 1], [0, 0])
    assert [each.filename for each in caught] == [__file__]
    with pytest.warns(UserWarning, match="recall is undefined") as caught:
        metrics.precision_recall_fscore_support([0, 1], [0, 2], warn_for=["recall"])
    assert len(caught) == 1
    with pytest.raises(InputError, match="2 classes, but 1 target_names"):
        metrics.classification_report([0, 1], [0, 1], target_names=["only"])


def test_a_split_into_three_children():
    """Outlook in the play-tennis table, where the overcast days lack a class."""
    days = ["no no no yes yes", "yes yes yes yes", "yes yes yes no no"]
    children = [pd.Series(own.split()).value_counts() for own in days]
    assert metrics.gini_decrease(*children) == pytest.approx(45 / 98 - 12 / 35)
    assert metrics.gini_decrease(left=[3, 2], right=[2, 7]) == metrics.gini_decrease([3, 2], [2, 7])
    with pytest.raises(InputError, match="differ in shape"):
        metrics.gini_decrease([3, 2], [0, 4], [5])
