from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables.helpers import codes, train

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public tables are absent")


def honest(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    signal = random.normal(size=rows)
    return pl.DataFrame(
        {
            "signal": signal,
            "rounded": signal.round(2),
            "place": [f"p{level}" for level in random.integers(rows // 3, size=rows)],
            "y": (signal + random.normal(size=rows) / 2 > 1.2).astype(int),
        }
    )


def guards(frame):
    return [found for found in codes(train(frame).notices) if found[0] != "identifier"]


@pytest.mark.parametrize("seed", range(10))
def test_strong_columns_and_many_levels_stay_quiet(seed):
    assert guards(honest(60 * 2 ** (seed % 7), seed)) == []


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("y") * pl.col("signal").abs(),
        pl.when(pl.col("y") == 1).then("signal"),
        pl.format("status {}", pl.col("y") ^ (pl.int_range(pl.len()) % 100 == 0).cast(pl.Int64)),
    ],
    ids=["amount", "missingness", "noisy copy"],
)
def test_leakage(leak):
    assert guards(honest().with_columns(leak=leak)) == [("leakage", "leak")]


def test_repeats_that_coarse_columns_must_have_stay_quiet():
    random = np.random.default_rng(0)
    assert guards(pl.DataFrame(random.integers(2, size=(2000, 11)), [*"abcdefghijy"])) == []


@pytest.mark.parametrize("name", ["customer_id", "who"])
def test_recurring_people_matter_only_if_their_rows_share_a_class(name):
    random = np.random.default_rng(0)
    people = random.integers(400, size=2000)
    frame = pl.DataFrame({name: [f"c{n}" for n in people], "x": random.normal(size=2000)})
    notices = train(frame.with_columns(y=(random.random(400) < 0.2)[people])).notices
    assert ("duplicates", name) in codes(notices)
    assert f"--group '{name}'" in notices[-1].message
    assert guards(frame.with_columns(y=random.random(2000) < 0.2)) == []


@needs_shared
def test_public_tables_stay_quiet():
    paths = sorted((SHARED / "tables").glob("*.parquet"))
    assert paths
    assert {path.stem: codes(n) for path in paths if (n := train(path, "target").notices)} == {}


@needs_shared
@pytest.mark.parametrize(
    ("name", "target", "rows", "classes", "kinds", "leaks"),
    [
        ("bank.csv", "y", 4521, 2, {"balance": "number"}, []),
        ("adult.data", "column_15", 12215, 2, {"column_3": "number"}, []),
        ("Telco*", "Churn", 7043, 2, {"TotalCharges": "number", "customerID": "ignored"}, []),
        ("titanic*", "Survived", 891, 2, {"Name": "ignored", "PassengerId": "ignored"}, []),
        ("korea*", "주야", 4065, 2, {"발생위치X_UTMK": "number"}, []),
        ("dry_bean*", "Class", 8176, 6, {"Perimeter": "number"}, []),
        ("credit*", "default payment next month", 15544, 2, {"ID": "ignored"}, []),
        ("user_knowledge.xls", " UNS", 258, 4, {"Attribute Information:": "ignored"}, []),
        ("biopsy*", "class", 699, 2, {"V6": "number", "column_1": "ignored"}, []),
        ("breast*", "diagnosis", 569, 2, {"id": "ignored"}, []),
        ("algerian*", "Classes", 244, 2, {"DC": "number"}, ["FFMC", "ISI"]),
        ("seattle*", "RAIN", 25548, 2, {"DATE": "date"}, ["PRCP"]),
        ("HTRU*", "class", 15412, 2, {"IP_Mean": "number"}, []),
    ],
)
def test_files_as_published(name, target, rows, classes, kinds, leaks):
    trained = train(next((SHARED / "raw").glob(name)), target)
    assert (trained.features.height, len(trained.labels.classes)) == (rows, classes)
    assert kinds.items() <= trained.schema.kinds.items()
    alarms = [found for found in codes(trained.notices) if found[0] in ("leakage", "duplicates")]
    assert alarms == [("leakage", column) for column in leaks]
