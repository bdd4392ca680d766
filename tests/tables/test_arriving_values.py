"""Limits, missing codes, bytes, and the rarer spellings of dates and periods."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ginigrove import InputError
from ginigrove.tables.columns.dates import parse_dates
from ginigrove.tables.columns.roles import read_scores, read_subgroups, read_times
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.io.reading import read_table
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.periods import read_periods
from tests.tables.helpers import apply, codes, save, train, typed_column


def earlier(schema):
    """The schema as a model of format 1 or 2 stored it."""
    stored = schema.to_dict()
    for column in stored["columns"]:
        column.pop("revision", None)
    return Schema.from_dict(stored)


def later(schema, cells):
    return apply(schema, pl.DataFrame({"x": cells, "other": [0.5] * len(cells)}), 1 << 20)


def test_limits_lie_just_beyond_their_bounds():
    cells = ["<-2", "-2", "<0", "0", "> 0", "<0.01", "0.01", "1", ">1", "≥5", "<=6", ">1,000.5"]
    typed = typed_column(cells)
    values = typed.features["x"].to_numpy()
    assert np.all(np.diff(values.astype(np.float32)) > 0)
    assert values == pytest.approx([-2, -2, 0, 0, 0, 0.01, 0.01, 1, 1, 5, 6, 1000.5], 1e-5, 1e-9)
    assert codes(typed.notices) == [("assumed_format", "x")]
    for cell, value in zip(cells, values, strict=True):
        assert later(typed.schema, [cell])[0]["x"][0] == value


def test_limits_with_units_and_decimal_commas():
    values = typed_column(["<0,5 mg", "0,5 mg", "2,5 mg", ">10 mg"]).features["x"]
    assert 0.4999 < values[0] < values[1] == 0.5 and 10 < values[3] < 10.001


@pytest.mark.parametrize("bands", [["<30", ">30"], ["<18", "18-65", ">65"], ["<=50K", ">50K"]])
def test_bands_stay_categories(bands):
    assert typed_column(bands * 9).schema.kinds["x"] == "category"


def test_a_limit_is_no_score():
    with pytest.raises(InputError, match=r"'<0\.1'.* row 2 .*not a number"):
        read_scores(read_table(pl.DataFrame({"s": ["0.5", "<0.1"]})), "s")


def test_the_missing_codes_of_stata_and_sas():
    typed = typed_column([*map(str, range(20, 60, 3)), ".a", ".d", ".I", ".z", "._"] * 2)
    assert (typed.schema.kinds["x"], typed.features["x"].null_count()) == ("number", 10)
    assert typed_column([".c", ".h", ".py"] * 5).schema.columns[0].levels == (".c", ".h", ".py")


def test_bytes_are_text():
    frame = pd.DataFrame({"x": [b"caf\xc3\xa9", b"\xff"] * 5, "y": [b"bad", b"good"] * 5})
    trained = train(frame)
    assert trained.labels.classes == ["bad", "good"]
    assert trained.schema.columns[0].levels == ("\\xff", "café")
    assert apply(trained.schema, [{"x": b"caf\xc3\xa9"}])[0]["x"].to_list() == ["café"]


def test_an_earlier_model_reads_as_it_was_trained(tmp_path):
    numbers = earlier(typed_column(["0.5", "1.5"]).schema)
    assert later(numbers, ["<0.01", "2"])[0]["x"].to_list() == [None, 2]
    dates = earlier(typed_column(["2024-01-01", "2024-02-01"]).schema)
    assert later(dates, ["2024-01", "2024-03-05"])[0]["x (month)"].to_list() == [None, 3]
    literals = earlier(typed_column(["b'bad'", "b'good'"] * 3).schema)
    assert apply(literals, [{"x": b"good", "other": 1}])[0]["x"].to_list() == ["b'good'"]
    words = ["città", "20°C", "naïve"] * 3
    text = "x,other\n" + "".join(f"{word},1\n" for word in words)
    western = earlier(typed_column(words).schema)
    assert apply(western, save(tmp_path, text, encoding="cp1252"))[0]["x"].to_list() == words


def half_day(t, morning, afternoon):
    return f"{afternoon if t.hour >= 12 else morning} {t.hour % 12 or 12}"


SPELLINGS = [
    ("h", lambda t: f"{t.year}년 {t.month}월 {t.day}일 {t:%H}시"),
    (
        "m",
        lambda t: (
            f"{t.year}년 {t.month}월 {t.day}일 금요일 {half_day(t, '오전', '오후')}시 {t:%M}분"
        ),
    ),
    ("s", lambda t: f"{t.year}. {t.month}. {t.day}. {half_day(t, '오전', '오후')}:{t:%M:%S}"),
    ("s", lambda t: f"{t:%Y/%m/%d} {half_day(t, '上午', '下午')}:{t:%M:%S}"),
    ("D", lambda t: f"{t.year}年{t.month}月{t.day}日(水)"),
    ("s", lambda t: f"{t.year}年{t.month}月{t.day}日{t.hour}時{t.minute}分{t.second}秒"),
    ("D", lambda t: f"{t:%d%b%Y}".lower()),
    ("s", lambda t: f"{t:%d%b%y:%H:%M:%S}".upper()),
    ("s", lambda t: f"{t:%d%b%Y %H:%M:%S}"),
    ("s", lambda t: f"{t:%d/%b/%Y:%H:%M:%S} +0000"),
    ("s", lambda t: f"{t:%d-%b-%y %I.%M.%S %p}"),
    ("s", lambda t: t.ctime()),
    ("s", lambda t: f"{t:%Y%m%dT%H%M%S}Z"),
    ("h", lambda t: f"{t:%B %d, %Y %I %p}"),
    ("M", lambda t: f"{t:%b-%Y}"),
    ("M", lambda t: f"{t:%Y-%m}"),
    ("M", lambda t: f"{t:%m/%Y}"),
    ("M", lambda t: f"{t:%b-%y}"),
    ("M", lambda t: f"{t.year}년 {t.month}월"),
    ("M", lambda t: f"{t.year}m{t.month}"),
]


@pytest.mark.parametrize(("unit", "spell"), SPELLINGS)
def test_each_spelling_gives_its_moment(unit, spell):
    seconds = np.random.default_rng(0).integers(9e8, 17e8, 60).astype("M8[s]")
    moments = seconds.astype(f"M8[{unit}]").astype("M8[us]").tolist()
    texts = list(map(spell, moments))
    typed = typed_column(texts)
    assert typed.features.equals(typed_column(moments).features) and not typed.notices
    assert read_times(read_table(pl.DataFrame({"x": texts})), "x").to_list() == moments


@pytest.mark.parametrize(
    "text",
    ["{} März 2021", "令和3年3月{}日", "2021-03-{:02} 10:00 KST", "Nov-{:02}", "2021-W{:02}"],
)
def test_dates_that_are_not_read_are_named(text):
    typed = typed_column([text.format(day) for day in range(1, 21)] * 5)
    assert ("assumed_format", "x") in codes(typed.notices)


@pytest.mark.parametrize("text", ["1.2.{}", "A-{}", "10-{}", "{} years", "Model {}", "555-01{}"])
def test_other_text_is_not_called_dates(text):
    typed = typed_column([text.format(n) for n in range(1, 21)] * 5)
    assert typed.schema.kinds["x"] != "date"
    assert ("assumed_format", "x") not in codes(typed.notices)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_times_are_dates_to_a_model(unit):
    frame = pd.DataFrame({"x": pd.date_range("2019-01-01", periods=40, freq="1001h"), "other": 0.5})
    typed = typed_column(frame["x"].dt.to_pydatetime().tolist())
    counts = frame["x"].to_numpy().astype(f"M8[{unit}]").astype(np.int64)
    records = json.loads(frame.assign(x=counts).to_json(orient="records"))
    assert apply(typed.schema, records)[0].equals(typed.features)


def test_numbers_that_could_be_dates_are_named():
    days = [n * 3 % 28 + 1 for n in range(60)]
    for start, is_named in [(45_300, True), (20_240_100, True), (20_240_150, False), (500, False)]:
        typed = typed_column([start + day for day in days])
        assert typed.schema.kinds["x"] == "number"
        assert (("assumed_format", "x") in codes(typed.notices)) == is_named


def test_numbers_near_1970_and_far_from_the_training_years():
    days = [-9_000, -30, -1, 0, 1, 90, 200, 9_000]
    births = typed_column([datetime.date(1970, 1, 1) + datetime.timedelta(n) for n in days])
    assert later(births.schema, [n * 86_400_000 for n in days])[0]["x (date)"].to_list() == days
    recent = typed_column(["2024-01-01", "2024-06-01"]).schema
    features, notices = later(recent, [0, 123, 10**11, 20240305120000, 202403051200, 2024030512])
    assert features["x (date)"].to_list() == [None] * 3 + [19_787.5] * 3
    assert codes(notices) == [("unparsed_value", "x")]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([20240131, 20231201, 20240102], ["2023-12", "2024-01"]),
        (["Jan-2024", "Dec-2023", "Jan-2024"], ["2023-12", "2024-01"]),
        (["Q1 2024", "Q4 2023", "Q1 2024"], ["2023Q4", "2024Q1"]),
        (["2024Q1", "2023-Q4", "2024년 1분기"], ["2023Q4", "2024Q1"]),
    ],
)
def test_periods_are_in_the_order_of_time(cells, levels):
    table = read_table(pl.DataFrame({"x": cells}))
    labels, rows = read_subgroups(table, "x")
    assert (labels, rows.tolist()) == (levels, [1, 0, 1])
    assert read_times(table, "x").arg_min() == 1
    cutoff = "2024Q1" if "Q" in levels[0] else "Jan 2024"
    (fold,) = read_periods(table, "x", TrainOptions(target="y", time="x", cutoff=cutoff)).folds
    assert fold.held_out.tolist() == [0, 2]


@pytest.mark.parametrize("zone", ["Asia/Seoul", "America/New_York", "+05:30"])
def test_a_zoned_time_falls_in_its_own_month(zone):
    clocks = pd.to_datetime(["2023-12-31 23:30", "2024-01-01 00:00", "2024-07-01 00:10"])
    frame = pd.DataFrame({"x": clocks.tz_localize(zone)})
    records = [{"x": moment.to_pydatetime()} for moment in frame["x"]]
    for source in (frame, frame.astype(str), pa.table(frame), records):
        table = read_table(source)
        assert read_subgroups(table, "x")[0] == ["2023-12", "2024-01", "2024-07"]
        assert parse_dates(table, "x").values.to_list() == list(frame["x"].dt.tz_convert(None))
        for cutoff in ("2024-01-01", frame["x"][1]):
            periods = read_periods(table, "x", TrainOptions(target="y", time="x", cutoff=cutoff))
            assert periods.labels == ["2024-01-01 to 2024-07-01 00:10:00"]
