import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.schema import Schema
from tests.tables.helpers import apply, codes, save, train, typed_column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "12,34,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
        (["$5.50", "-$2", "($3.25)", "4 €"], [5.5, -2, -3.25, 4]),
        (["7.3%", "100 %"], [0.073, 1]),
        (["\N{MINUS SIGN}5", "6-", "\N{FULLWIDTH DIGIT SEVEN}", "1E-3"], [-5, -6, 7, 0.001]),
        (["5 kg", "6.5 kg", "80 kg"], [5, 6.5, 80]),
        (["8:30", "00:00:10"], [30600, 10]),
        ([decimal.Decimal("0.10"), None], [0.1, None]),
        (np.array([0.1, np.nan], dtype=np.float32), [0.1, None]),
        ([*map(str, range(5000)), "2.6"], [*range(5000), 2.6]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_numbers_as_written(cells, numbers):
    feature = typed_column(cells).features["x"]
    assert (feature.dtype, feature.to_list()) == (pl.Float64, numbers)


def test_texts_that_a_sample_of_the_rows_misses_are_read_too():
    amounts = np.random.default_rng(0).integers(50_000, size=12_000) + 0.5
    typed = typed_column([None, *(f"${amount}" for amount in amounts)])
    assert typed.features["x"].to_list() == [None, *amounts]


def test_markers_among_numbers_are_missing_and_counted():
    typed = typed_column(["1.5", " ", "?", "NA", "#DIV/0!", "2", None])
    assert typed.features["x"].to_list() == [1.5, None, None, None, None, 2, None]
    assert [(notice.code, notice.count) for notice in typed.notices] == [("missing_value", 4)]


@pytest.mark.parametrize(
    "cells",
    [["NA", "US", "None"], ["007", "7", "12"], ["0", "1", "2", "3+"], ["1.2.10", "1.2.11"]],
    ids=str,
)
def test_text_stays_text_and_distinct(cells):
    feature = typed_column(cells * 3).features["x"]
    assert (feature.dtype, feature.to_list()) == (pl.Enum(sorted(cells)), cells * 3)


@pytest.mark.parametrize(
    "cells",
    [
        ["017xx", "208xx", "860xx"],
        ["208 XX", "309 XX", "860 XX"],
        ["017nn", "208nn", "860nn"],
        ["902xx", "1001x", "606**", *map(str, range(10_001, 10_060, 3))],
        ["20s", "30s", "40s"],
        ["7d", "14d", "1m", "3m", "6m"],
        ["AA", "Aa", "aa"],
        ["AA", "aa"],
        ["AaBb", "AABB", "aabb", "unknown"],
        ["AAA", "Aaa", "AA", "Aa", "Baa"],
    ],
    ids=lambda cells: " ".join(cells[:5]),
)
def test_masked_codes_terms_genotypes_and_ratings_stay_levels(cells):
    typed = typed_column(cells * 3)
    assert (typed.features["x"].to_list(), typed.notices) == (cells * 3, [])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Yes", "yes", "YES", "No"], 2),
        (["M", "m", "F", "f"], 2),
        (["AA", "aa", "AAA", "aaa"], 2),
        (["AA", "Aa", "UA", "DL"], 3),
    ],
    ids=str,
)
def test_other_differences_of_case_merge_with_the_remedy(cells, levels):
    typed = typed_column(cells * 3)
    assert len(typed.schema.columns[0].levels) == levels
    assert "--category 'x'" in typed.notices[0].message


@pytest.mark.parametrize("name", ["__index_level_0__", "__null_dask_index__"])
def test_the_index_of_a_saved_frame_is_left_out(name):
    assert codes(typed_column([7, 3, 3, 90], name).notices) == [("identifier", name)]
    assert typed_column([7, 3, 3, 90], name, keep=name).schema.kinds[name] == "number"


def test_a_code_list_is_a_category_but_a_slip_is_not():
    numbers = [str(250 + row % 60) for row in range(300)]
    assert typed_column([*numbers, "V57", "E878", "V45"]).schema.kinds["x"] == "category"
    slipped = typed_column([*numbers, "about 12"])
    assert slipped.schema.kinds["x"] == "number"
    assert codes(slipped.notices) == [("unparsed_value", "x")]


def test_spellings_merge_with_a_note_unless_the_column_is_forced():
    cells = ["yes", "Yes ", "yes", "no"]
    merged = typed_column(cells)
    assert merged.features["x"].to_list() == ["yes", "yes", "yes", "no"]
    assert codes(merged.notices) == [("matched_spelling", "x")]
    assert typed_column(cells, category="x").schema.columns[0].levels == ("Yes", "no", "yes")


def test_overrides():
    assert typed_column([1.0, 2.0, 1.0], category="X").schema.columns[0].levels == ("1", "2")
    assert typed_column(["007", "x", "y"], number="x").features["x"].to_list() == [7, None, None]
    assert typed_column(list(range(50)), keep="x").schema.kinds["x"] == "number"
    for cells in ([-999, 3], ["-999.0", "3"]):
        typed = typed_column(cells, missing="-999")
        assert typed.features["x"].to_list() == [None, 3]
        later = pl.DataFrame({"x": [-999.0], "other": [1]})
        assert apply(typed.schema, later)[0]["x"].to_list() == [None]


@pytest.mark.parametrize("kind", [int, str])
def test_large_whole_numbers_stay_distinct(kind):
    values = [2**60, 2**60 + 1, 2**60]
    typed = typed_column([kind(value) for value in values])
    assert typed.features["x"].to_list() == values
    later, _ = apply(typed.schema, pl.DataFrame({"x": [str(2**60 + 1), "5"], "other": [1, 2]}))
    assert (later["x"].dtype, later["x"].to_list()) == (pl.Int64, [2**60 + 1, 5])


def test_whole_numbers_too_large_for_any_type_are_codes():
    cells = pl.Series([2**64 - 1, 2**64 - 2] * 2, dtype=pl.UInt64)
    assert typed_column(cells).schema.columns[0].levels == (str(2**64 - 2), str(2**64 - 1))


@pytest.mark.parametrize("cells", [[1.0, np.inf], ["1", "-inf"], ["1", "1e999"]], ids=str)
def test_infinity_is_refused_with_an_option_that_works(cells):
    with pytest.raises(InputError, match=r"'x' is infinite on row 2.*--missing"):
        typed_column(cells)
    assert typed_column(cells, missing=cells[1]).features["x"].to_list() == [1, None]


def test_an_ambiguous_number_is_refused_unless_the_file_settles_it(tmp_path):
    path = save(tmp_path, "x;y\n12;a\n1.234;b\n")
    with pytest.raises(InputError, match=r"'1.234' in 'x' on line 3.*--decimal"):
        train(path)
    assert train(path, decimal=",").features["x"][1] == 1234
    assert train(path, decimal=".").features["x"][1] == 1.234
    assert train(save(tmp_path, "x;z;y\n12;0,5;a\n1.234;1;b\n")).features["x"][1] == 1234
    assert train(save(tmp_path, 'x,y\n12,a\n"1,234",b\n')).features["x"][1] == 1234


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31 18:30:00",
        "2024-01-31T20:30:00+02:00",
        "31/01/2024 18:30",
        "1/31/24 6:30 PM",
        "31.01.2024 18:30",
        "31-Jan-24 18:30",
        "Wednesday, January 31st, 2024 18:30",
        "2024년 1월 31일 18:30",
        datetime.datetime(2024, 1, 31, 18, 30, tzinfo=datetime.UTC),
    ],
    ids=str,
)
def test_dates_become_parts(written):
    typed = typed_column([written, None])
    days = (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
    assert typed.features.row(0)[:5] == (pytest.approx(days + 18.5 / 24, abs=1e-9), 1, 31, 3, 18)
    assert list(typed.schema.origins.values()) == ["x"] * 5 + ["other"]


@pytest.mark.parametrize(
    "written", ["2 Sept 2024 0:00", "1 Sep 2024 24:00", "2024-09-01 24:00:00", "9/2/2024 0:00 AM"]
)
def test_dates_that_polars_formats_refuse(written):
    assert typed_column([written], date_order="mdy").features.row(0)[1:3] == (9, 2)


def test_ambiguous_and_contradictory_dates_are_refused():
    cells = ["01/02/2024", "03/02/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*row 1.*--date-order"):
        typed_column(cells)
    assert typed_column(cells, date_order="dmy").features["x (month)"].to_list() == [2, 2]
    assert typed_column(cells, date_order="mdy").features["x (month)"].to_list() == [1, 3]
    with pytest.raises(InputError, match="other way round"):
        typed_column(["13/02/2024", "02/13/2024"])


def test_identifiers_are_left_out_but_measurements_and_many_levels_are_not():
    random = np.random.default_rng(0)
    rows = 3000
    frame = pl.DataFrame(
        {
            "n": np.arange(rows),
            "serial": random.permutation(4000)[:rows],
            "customerID": random.integers(10**9, size=rows),
            "code": [f"{row:x}-K" for row in range(rows)],
            "remark": [f"the caller asked about order {row % 2000} again" for row in range(rows)],
            "mass": random.normal(size=rows),
            "income": random.choice(10**8, rows, replace=False),
            "plane": [f"N{level}A" for level in random.integers(1000, size=rows)],
            "store_id": random.integers(40, size=rows),
            "y": random.integers(2, size=rows),
        }
    )
    trained = train(frame)
    assert trained.features.columns == ["mass", "income", "plane", "store_id"]
    assert codes(trained.notices) == [("identifier", name) for name in frame.columns[:5]]


def test_names_that_look_like_patterns_are_plain_names(tmp_path):
    path = save(tmp_path, "*,^a.*$,ab,^b$,y\n1,NA,2,u,0\n3,4, 5,v,1\n")
    trained = train(path, missing="-1")
    assert trained.features.rows() == [(1, None, 2, "u"), (3, 4, 5, "v")]
    assert apply(trained.schema, path)[0].equals(trained.features)


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match="--keep"):
        train(pl.DataFrame({"id": range(10), "tags": [[1]] * 10, "y": [0, 1] * 5}))


def stored_schema():
    frame = {"x": [1.5, 1.7e308], "c": ["b", "a"], "d": ["2024-01-31"] * 2, "e": [None] * 2}
    schema = train(pl.DataFrame(frame | {"y": [0, 1]}), missing="-1").schema
    return schema, json.loads(json.dumps(schema.to_dict(), allow_nan=False))


def test_the_schema_imports_no_polars():
    script = "import sys, ginigrove.tables.columns.schema; sys.exit('polars' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_schema_survives_strict_json():
    schema, stored = stored_schema()
    assert Schema.from_dict(stored) == schema
    assert schema.kinds == {"x": "number", "c": "category", "d": "date", "e": "ignored"}


@pytest.mark.parametrize(
    ("index", "change"),
    [
        (0, {"kind": "colour"}),
        (0, {"name": "c"}),
        (0, {"counts": [1]}),
        (0, {"cuts": None}),
        (0, {"convention": "dmy"}),
        (1, {"large": True}),
        (3, {"kind": "number"}),
        (1, {"levels": ["b", "a"]}),
        (1, {"levels": [1, 2]}),
        (2, {"parts": ["century"]}),
        (2, {"years": [2024, 1990]}),
    ],
    ids=str,
)
def test_a_malformed_schema_is_refused(index, change):
    _, stored = stored_schema()
    stored["columns"][index] |= change
    with pytest.raises(InputError, match="damaged"):
        Schema.from_dict(stored)
