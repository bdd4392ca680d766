"""Any column that pandas or Polars can hold reaches the forest with its meaning."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ginigrove import RandomForestClassifier

DAYS = pd.date_range("2020-01-01", periods=60, freq="31D")
STEPS = np.arange(60)
ORDERED = {
    "periods": DAYS.to_period("M"),
    "date objects": pd.Series(DAYS.date),
    "zoned times": DAYS.tz_localize("Asia/Kolkata"),
    "Arrow dates": pd.Series(DAYS.date, dtype=pd.ArrowDtype(pa.date32())),
    "Arrow times": pd.Series(DAYS, dtype=pd.ArrowDtype(pa.timestamp("s", "UTC"))),
    "times of day": pd.Series([dt.time(7, minute) for minute in range(60)]),
    "durations": pd.Series([dt.timedelta(days=day) for day in range(60)], dtype=object),
    "far dates": np.datetime64("2000-01-01", "s") + STEPS * np.timedelta64(45_000, "D"),
    "decimals": pd.Series([Decimal(step) / 7 for step in range(60)]),
    "numbers as text": pd.Series(STEPS * 1.7 - 20).astype(str),
    "Arrow durations": pd.Series(DAYS - DAYS[0], dtype=pd.ArrowDtype(pa.duration("s"))),
    "Arrow times of day": pd.Series(
        pa.array(STEPS * 10**6).cast(pa.time64("us")), dtype=pd.ArrowDtype(pa.time64("us"))
    ),
    "NumPy times as objects": pd.Series(list(DAYS.to_numpy()), dtype=object),
    "declared dates": pd.Series(DAYS).astype("category"),
    "sparse": pd.arrays.SparseArray(STEPS * 1.0),
    "nullable integers": pd.array(STEPS, "Int8"),
}


def stump():
    return RandomForestClassifier(1, max_depth=1, max_features=None, bootstrap=False)


@pytest.mark.parametrize("kind", ORDERED)
def test_ordered_values_place_rows_that_training_never_saw(kind):
    X, y = pd.DataFrame({"x": ORDERED[kind], "text": "same"}), STEPS > 30
    X["x"] = X["x"].where(STEPS != 3)
    assert stump().fit(X[::3], y[::3]).predict(X[1:29]).sum() == 0
    assert stump().fit(X[::3], y[::3]).predict(X[33:]).all()


@pytest.mark.parametrize("kind", ["date objects", "zoned times", "times of day", "far dates"])
def test_pandas_and_polars_give_one_number(kind):
    X = pd.DataFrame({"x": ORDERED[kind]})
    forest = stump().fit(X, STEPS > 30)
    assert forest.predict(pl.from_pandas(X)).tolist() == (STEPS > 30).tolist()


@pytest.mark.parametrize("kind", ["periods", "zoned times", "nullable integers"])
@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, pl.from_pandas])
def test_a_converted_frame_keeps_its_order(kind, convert):
    X = pd.DataFrame({"x": pd.Series(ORDERED[kind]).where(STEPS != 3), "text": "same"})
    forest = stump().fit(convert(X[::3]), STEPS[::3] > 30)
    assert forest.predict(convert(X[33:])).all() and not forest.predict(convert(X[:29])).any()


def test_the_word_inf_is_a_level():
    X = pd.DataFrame({"dose": ["1", "2", "inf"]})
    assert stump().fit(X, [0, 0, 1]).score(X, [0, 0, 1]) == 1


@pytest.mark.parametrize("dtype", ["category", object, "interval"])
def test_intervals_are_categories(dtype):
    X = pd.DataFrame({"band": pd.Series(pd.cut(STEPS, [-1, 9, 30, 100])).astype(dtype)})
    forest = stump().fit(X, (STEPS > 9) & (STEPS <= 30))
    assert forest.score(X, (STEPS > 9) & (STEPS <= 30)) == 1


@pytest.mark.parametrize("categories", [[], ["a"], [1.5]])
@pytest.mark.parametrize("marked", [None, "from_dtype"])
def test_an_empty_category_is_a_missing_column(categories, marked):
    X = pd.DataFrame({"none": pd.Categorical([None] * 60, categories), "x": STEPS})
    assert (
        stump().set_params(categorical_features=marked).fit(X, STEPS > 30).score(X, STEPS > 30) == 1
    )


@pytest.mark.parametrize("dtype", ["category", object, "string"])
def test_a_column_that_was_empty_in_training_takes_any_later_value(dtype):
    X = pd.DataFrame({"note": pd.Series([None] * 60, dtype=dtype), "x": STEPS})
    forest = stump().fit(X, STEPS > 30)
    assert forest.is_categorical_ is None and len(forest.estimators_) == 1
    with pytest.warns(UserWarning, match="'note' has 60 cell"):
        assert forest.score(X.assign(note="late"), STEPS > 30) == 1


def test_times_of_day_are_nanoseconds_as_in_released_pickles():
    X = pl.DataFrame({"x": [dt.time(1), dt.time(3)]})
    with pytest.warns(UserWarning, match="float32"):
        assert stump().fit(X, [0, 1]).estimators_[0].tree_.threshold[0] == 2 * 3600 * 1e9


def test_numbers_as_text_are_categories_only_if_declared_or_with_a_warning():
    text, y = pl.Series("x", STEPS).cast(pl.String), STEPS > 30
    assert stump().fit(text.to_frame(), y).is_categorical_ is None
    from_dtype = stump().set_params(categorical_features="from_dtype")
    assert from_dtype.fit(text.to_frame(), y).is_categorical_ is None
    assert stump().fit(text.cast(pl.Categorical).to_frame(), y).is_categorical_.all()
    with pytest.warns(UserWarning, match="'x' is split as a category, since '\\?' is no number"):
        assert stump().fit(text.scatter(0, "?").to_frame(), y).is_categorical_.all()


def test_balanced_bagging_warns_of_a_tiny_class():
    y = np.append([2] * 3, np.arange(400) % 2)
    with pytest.warns(UserWarning, match="at most 9 of the 403 rows"):
        RandomForestClassifier(2, bagging="balanced").fit(y[:, None], y)
