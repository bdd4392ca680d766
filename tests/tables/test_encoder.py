import numpy as np
import polars as pl
import pytest

from ginigrove.runtime.errors import InputError
from tests.tables.helpers import apply, codes, save, train, typed_column


def later(cells, name="x"):
    return pl.DataFrame({"extra": 1, "other": 0.5, name: pl.Series(cells)})


def sample(seed, rows):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "mass": random.lognormal(size=rows),
            "gain": random.exponential(100, rows) * (random.random(rows) < 0.3),
            "plan": random.choice(["a", "b", "c"], rows, p=[0.7, 0.2, 0.1]),
            "y": random.integers(2, size=rows),
        }
    )


SCHEMA = train(sample(0, 2000)).schema


def test_levels_are_fixed_by_the_schema_and_unseen_ones_are_counted_over_batches():
    schema = typed_column(["ant", "bee", "cat"]).schema
    assert apply(schema, later(["cat"]))[0]["x"].to_physical().to_list() == [2]
    features, notices = apply(schema, later(["dog", "cat", "NA"] * 5), batch_bytes=24)
    assert features["x"].to_list() == [None, "cat", None] * 5
    assert [(notice.code, notice.count) for notice in notices] == [("unseen_category", 5)]


def test_other_spellings_match_with_a_note_and_exact_ones_win():
    schema = typed_column(["very_low", "high"], "tenure").schema
    features, notices = apply(schema, later(["Very Low"], "Tenure"))
    assert features.columns == ["tenure", "other"] and features.item(0, 0) == "very_low"
    assert codes(notices) == [("matched_column", "Tenure"), ("matched_spelling", "tenure")]
    schema = typed_column(["ab", "AB", "007", "7", "012"], category="x").schema
    features, _ = apply(schema, later(["AB", "ab", "Ab", "7", "12.0"]))
    assert features["x"].to_list() == ["AB", "ab", None, "7", "012"]


def test_one_column_never_stands_for_two():
    schema = train(pl.DataFrame({"a": [1, 2], "A": [3, 4], "y": [0, 1]})).schema
    with pytest.raises(InputError, match="lacks: 'A'"):
        apply(schema, pl.DataFrame({"a": [1]}))


def test_unparsed_cells_are_counted_and_another_unit_is_one():
    schema = typed_column(["1 kg", "2 kg", "5 kg"]).schema
    features, notices = apply(schema, later(["3 kg", "4", "9 lb", "n/a"]))
    assert features["x"].to_list() == [3, 4, None, None]
    assert [(notice.code, notice.count) for notice in notices] == [("unparsed_value", 1)]


def test_truth_and_one_or_zero_stand_for_each_other():
    assert apply(typed_column([0, 1]).schema, later(["True"]))[0]["x"].to_list() == [1]
    assert apply(typed_column([False, True]).schema, later([1]))[0]["x"].to_list() == ["true"]


def test_ambiguous_dates_follow_the_file_then_training_and_are_otherwise_refused():
    day_first = typed_column(["31/01/2024"]).schema
    features, notices = apply(day_first, later(["03/04/2024"]))
    assert (features["x (month)"][0], codes(notices)) == (4, [("assumed_format", "x")])
    features, notices = apply(day_first, later(["03/24/2024", "03/04/2024"]), batch_bytes=1)
    assert (features["x (month)"].to_list(), notices) == ([3, 3], [])
    with pytest.raises(InputError, match="--date-order"):
        apply(day_first, later(["03/04/2024", "03/24/2024"]), batch_bytes=1)
    with pytest.raises(InputError, match="--date-order"):
        apply(typed_column(["2024-01-31"]).schema, later(["03/04/2024"]))
    assert apply(day_first, later([45322, 20240131]))[0]["x (day)"].to_list() == [31, 31]


@pytest.mark.parametrize(
    ("trained", "cells", "numbers"),
    [
        (["0,5", "1.234,5"], ["1.234", "1,234", "0,5", "7", "?!"], [1234, 1.234, 0.5, 7, None]),
        (["0.5", "1,234.5"], ["1.234", "1,234", "0.5", "2.5", "3,5"], [1.234, 1234, 0.5, 2.5, 3.5]),
        ([2**60, 2**60], [str(2**60 + 1), "1.75", "1e30"], [2**60 + 1, 2, None]),
        ([0.5, 1.5], [str(2**60), "8:30", "true"], [2**60, 30600, 1]),
    ],
    ids=["commas", "points", "large", "large among clocks"],
)
def test_a_number_is_read_alike_alone_and_among_others(trained, cells, numbers):
    schema = typed_column(trained).schema
    assert apply(schema, later(cells), 10_000)[0]["x"].to_list() == numbers
    assert [apply(schema, later([cell]))[0].item(0, "x") for cell in cells] == numbers


def test_decimal_commas_between_commas_are_remembered(tmp_path):
    schema = train(save(tmp_path, 'x,y\n"0,5",a\n"1,234",b\n')).schema
    features, notices = apply(schema, save(tmp_path, 'x,z\n"1,234",a\n'))
    assert (features.item(), codes(notices)) == (1.234, [("assumed_format", "x")])
    assert apply(schema, save(tmp_path, "x,z\n1.234,a\n"))[0].item() == 1.234


def test_a_decimal_mark_that_shows_only_in_a_later_batch_stops_the_run():
    schema = typed_column([0.5, 1.5]).schema
    with pytest.raises(InputError, match=r"from row 2.*--decimal"):
        apply(schema, later(["1.234", "1.000,5"]), batch_bytes=1)
    assert apply(schema, later(["n.k.", "0,5"]), batch_bytes=1)[0]["x"].to_list() == [None, 0.5]


def test_a_file_of_no_rows_gives_no_features(tmp_path):
    features, notices = apply(SCHEMA, save(tmp_path, "mass,gain,plan\n"))
    assert (features.shape, notices) == ((0, 3), [])


def test_rows_from_the_same_source_raise_no_drift():
    for seed in range(1, 40):
        assert apply(SCHEMA, sample(seed, 5 * seed), 10_000)[1] == []


def test_only_values_outside_the_training_range_put_the_units_in_doubt():
    rows = sample(1, 2000)
    for subset in (pl.col("mass").is_between(1, 2), pl.col("mass") < 0.4, pl.col("plan") == "c"):
        (notice,) = apply(SCHEMA, rows.filter(subset), 10_000)[1]
        assert "subset" in notice.message and "units" not in notice.message
    (notice,) = apply(SCHEMA, rows.with_columns(pl.col("mass") * 1000), 10_000)[1]
    assert "units" in notice.message


@pytest.mark.parametrize(
    "change",
    [
        pl.col("mass") * 10,
        pl.col("gain") * 100,
        pl.when(pl.col("y") == 0).then("mass"),
        pl.col("plan").replace({"a": "c", "c": "a"}),
    ],
    ids=["scaled", "scaled with many zeros", "half missing", "recoded"],
)
def test_drift(change):
    _, notices = apply(SCHEMA, sample(1, 600).with_columns(change), 1000)
    assert codes(notices) == [("drift", change.meta.output_name())]
