import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.schema import Schema
from tests.tables.helpers import apply, codes, typed_column

NOW = datetime.date.today().year
EPOCH = datetime.date(1970, 1, 1)


def later(cells, name="x"):
    return pl.DataFrame({name: pl.Series(cells), "other": 0.5})


def years_of(features):
    return [(EPOCH + datetime.timedelta(days)).year for days in features.to_series()]


def short(years):
    return [f"16-Mar-{year % 100:02}" for year in years]


@pytest.mark.parametrize(
    ("name", "years", "is_guess"),
    [
        ("joined", range(NOW - 40, NOW + 1), False),
        ("expires", range(NOW - 3, NOW + 8), False),
        ("opened", [NOW - 56, NOW - 2, NOW - 1], False),
        ("DOB", range(NOW - 91, NOW - 40), False),
        ("birth_date", range(NOW - 3, NOW + 1), False),
        ("birth_date", range(NOW - 98, NOW - 70), True),
        ("birth_date", range(NOW - 99, NOW + 1), True),
        ("since", range(NOW - 91, NOW - 40), True),
        ("since", range(NOW - 98, NOW - 20), True),
        ("matures", range(NOW - 2, NOW + 30), True),
    ],
    ids=str,
)
def test_the_century_comes_from_the_column_and_holds_for_each_row_later(name, years, is_guess):
    typed = typed_column(short(years), name)
    assert years_of(typed.features) == list(years)
    assert codes(typed.notices) == [("assumed_format", name)] * is_guess
    schema = Schema.from_dict(typed.schema.to_dict())
    for year in (years[0], years[-1]):
        features, notices = apply(schema, later(short([year]), name))
        assert (years_of(features), notices) == ([year], [])


def test_four_digit_years_settle_the_century_and_stand_ins_do_not():
    cells = ["1900-01-01", "9999-12-31", *(f"{year}-03-16" for year in range(1921, 1960, 4))]
    assert years_of(typed_column([*cells, *short([1925])]).features)[-1] == 1925
    assert years_of(typed_column([cells[0], *short([2005])]).features) == [1900, 2005]
    schema = typed_column(cells).schema
    features, notices = apply(schema, later(short([1919, 1939, 1965])))
    assert (years_of(features), notices) == ([1919, 1939, 1965], [])
    assert codes(apply(schema, later(short([1995])))[1]) == [("assumed_format", "x")]


def test_a_date_is_read_alike_alone_and_among_others():
    schema = typed_column(["31-1-24", "1-12-23"]).schema
    cells = ["10-8-24", "15-10-24", "10-08-24", "31-02-24", "2024-08-10", "1-10-1", "soon", "45322"]
    cells += ["2024-08-10 1:2:3", "2024-08-10 01:02:03.0000019", "infinity"]
    together, _ = apply(schema, later(cells), 10_000)
    assert together.rows() == [apply(schema, later([cell]))[0].row(0) for cell in cells]
    assert together["x (month)"].to_list() == [8, 10, 8, None, 8, None, None, 1, 8, 8, 12]


def test_an_order_that_rests_on_one_date_is_reported():
    cells = [f"{day:02}/{month:02}/2024" for day in range(1, 13) for month in (1, 2, 3)]
    schema = typed_column(["31/01/2024"]).schema
    for notices in (
        typed_column([*cells, "01/31/2024"]).notices,
        apply(schema, later([*cells, "01/31/2024"]), 10_000)[1],
    ):
        assert codes(notices) == [("assumed_format", "x")]
        assert "'01/31/2024'" in notices[0].message


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series([2**31 - 1, 1 - 2**31, 0, None], dtype=pl.Int32).cast(pl.Date),
        pl.Series([2**63 - 1, 1 - 2**63, 0, None]).cast(pl.Datetime("ms")),
        pl.Series([2**63 - 1, 1 - 2**63, 0, None]).cast(pl.Datetime("us", "Asia/Seoul")),
        pl.Series([datetime.date.max, datetime.date.min, EPOCH, None]),
        ["9999-12-31", "0001-01-01", "1970-01-01", None],
        ["infinity", "-infinity", "1970-01-01", None],
    ],
    ids=["days", "ms", "zoned", "dates", "text", "words"],
)
def test_far_and_infinite_dates_are_the_ends_of_the_calendar(cells):
    typed = typed_column(cells)
    ends = [(end - EPOCH).days for end in (datetime.date.max, datetime.date.min)]
    assert typed.features["x (date)"].to_list() == [*ends, 0, None]
    assert typed.features["x (month)"].to_list() == [12, 1, 1, None]
    assert typed_column(cells, category="x").features["x"].n_unique() == 4


def spellings_of(durations, folder):
    series = pl.Series("x", durations)
    path = folder / "pandas.csv"
    pd.DataFrame({"x": durations, "other": 0.5}).to_csv(path, index=False)
    texts = [
        series.dt.to_string("iso"),
        series.dt.to_string("polars"),
        pl.read_json(series.to_frame().write_json().encode())["x"],
        [pd.Timedelta(each).isoformat() for each in durations],
        [str(each) for each in durations],
    ]
    return [later(series), later(series.cast(pl.Duration("ns"))), path, *map(later, texts)]


@pytest.mark.parametrize(
    ("step", "low", "high"),
    [("days", -3, 60), ("hours", 1, 23), ("minutes", 1, 59), ("milliseconds", -(10**9), 10**9)],
)
def test_every_spelling_of_a_duration_gives_one_unit(tmp_path, step, low, high):
    counts = np.random.default_rng(0).integers(low, high, 15).tolist()
    sources = spellings_of([datetime.timedelta(**{step: n}) for n in counts], tmp_path)
    seconds = [datetime.timedelta(**{step: n}).total_seconds() for n in counts]
    for source in sources:
        typed = typed_column((pl.read_csv(source) if source is sources[2] else source)["x"])
        size = {"days": 86_400, "d": 86_400, "h": 3_600, "m": 60}.get(typed.schema.used[0].unit, 1)
        assert (typed.features["x"] * size).to_list() == pytest.approx(seconds, rel=1e-14)
        for other in sources[1:3]:
            features, notices = apply(typed.schema, other, 10_000)
            assert (features["x"].to_list(), notices) == (typed.features["x"].to_list(), [])


def test_durations_are_converted_only_to_units_of_time():
    hours = typed_column(["1 hrs", "2 hrs", "5 hrs"]).schema
    features, _ = apply(hours, later(["90 min", "1 day", "3", "P1M"]))
    assert features["x"].to_list() == [1.5, 24, 3, None]
    for cells in (["1 kg", "2 kg", "5 kg"], [1, 30, 90]):
        features, notices = apply(typed_column(cells).schema, later(["37 days", "5m"]))
        assert (features["x"].count(), codes(notices)) == (0, [("unparsed_value", "x")])
    with pytest.raises(InputError, match="numbers of 'Tage'"):
        apply(typed_column(["1 Tage", "2 Tage", "5 Tage"]).schema, later([datetime.timedelta(1)]))


def released(name, kind, **keys):
    """A column as the first release stored it."""
    column = {"name": name, "kind": kind, "cuts": [], "counts": [9, 0]} | keys
    return Schema.from_dict({"columns": [column], "missing": []})


def test_format_1_columns_keep_their_meaning():
    stay = [datetime.timedelta(37)]
    of_frame = released("x", "number", cuts=[86_400.0, 5e6], counts=[0, 9, 0, 0])
    of_csv = released("x", "number", unit="days")
    for cells in (stay, ["37 days"], ["37 days 00:00:00"], ["P37D"]):
        assert apply(of_frame, later(cells))[0].item() == 37 * 86_400
        assert apply(of_csv, later(cells))[0].item() == 37
    assert apply(of_csv, later(["37"]))[0].item() == 37
    assert apply(released("x", "number", unit="xx"), later(["017xx"]))[0].item() == 17
    features, _ = apply(released("x", "date", parts=["date"]), later(short([39, 68, 69])))
    assert years_of(features) == [2039, 2068, 1969]
