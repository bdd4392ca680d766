import numpy as np
import pandas as pd
import polars as pl
import pytest

from ginigrove.evaluation.costs import cost_matrix
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import find_label, match_label
from ginigrove.tables.columns.labels import read_labels, read_target
from ginigrove.tables.columns.roles import read_groups, read_scores, read_times
from ginigrove.tables.io.reading import read_table
from tests.tables.helpers import codes, save, train


def column(cells):
    return read_table(pd.DataFrame({"y": cells}))


def csv_of(folder, cells):
    return save(folder, "x,y\n" + "".join(f"0.5,{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["9", "-5", "10", "9.0"], [-5, 9, 10]),
        (["0.5", "1"], [0.5, 1.0]),
        (["TRUE", "False", "NA"], [False, True]),
        (["007", "7"], ["007", "7"]),
        (["None", "Mild", "NA", "?"], ["Mild", "NA", "None"]),
        (["yes", "Yes ", "yes", "no", "NA"], ["no", "yes"]),
        (["+", "-"], ["+", "-"]),
        (["aa", "Aa", "AA"], ["AA", "Aa", "aa"]),
    ],
    ids=str,
)
def test_classes_are_sorted_and_typed(tmp_path, cells, classes):
    assert repr(train(csv_of(tmp_path, cells * 2)).labels.classes) == repr(classes)


def test_frames_keep_their_own_label_types():
    assert read_labels(column(["20", "10"]), "y").classes == ["10", "20"]
    assert repr(read_labels(column(pd.Series([1, None, 0])), "y").classes) == "[0, 1]"


def test_unlabelled_rows_are_left_out_and_a_lone_class_is_kept(tmp_path):
    table, labels = read_target(read_table(csv_of(tmp_path, ["b", "", "a", "b"])), "y")
    assert (table.positions.tolist(), labels.codes.tolist()) == ([2, 4, 5], [1, 0, 1])
    assert codes(labels.notices) == [("missing_target", "y"), ("single_row_class", "y")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["ok", "OK"], "only one class, 'OK'.*'ok' as 'OK'.*--category"),
        ([], "no rows"),
        ([None, None], "no labels"),
        (np.linspace(0, 1, 50), "continuous"),
        ([f"id{row}" for row in range(50)], "identifier"),
        (np.arange(5005) % 1001, "limit is 1,000"),
    ],
    ids=["one", "none", "blank", "continuous", "id", "many"],
)
def test_refusals(cells, message):
    with pytest.raises(InputError, match=message):
        read_target(column(cells), "y")


def test_300_classes():
    _, labels = read_target(column(np.arange(900) % 300), "y")
    assert labels.classes == list(range(300))
    assert labels.codes.tolist() == list(range(300)) * 3


def test_later_labels_match_known_classes():
    known = ["high", "very_low"]
    assert read_labels(column(["Very Low", "NA"]), "y", known, False).codes.tolist() == [1, -1]
    assert read_labels(column(["1.0", "0"]), "y", [0, 1], False).codes.tolist() == [1, 0]
    assert read_labels(column(["a", "high"]), "y", known).classes == [*known, "a"]
    with pytest.raises(InputError, match="does not know: 'medium'"):
        read_labels(column(["medium"]), "y", known, allow_new=False)


def test_a_typed_positive_label():
    assert match_label("YES", ["No", "Yes"]) == 1
    assert match_label("7", ["007", "7"]) == 1
    assert match_label("True", [False, True]) == 1
    assert match_label("-5", [-5, 9]) == 0
    with pytest.raises(InputError, match=r"--positive 'maybe'.*'No', 'Yes'"):
        match_label("maybe", ["No", "Yes"])


@pytest.mark.parametrize(
    ("given", "classes", "index"),
    [
        ("1", [0, 1], 1),
        ("1.0", ["01", "1"], 1),
        (1, [0.5, 1.0], 1),
        (np.True_, ["False", "True"], 1),
        ("yes", [0, 1], 1),
        (" FRAUD ", ["fraud", "ok"], 0),
        ("high risk", ["High Risk", "high_risk"], 0),
        ("high-risk", ["High Risk", "high_risk"], None),
        ("Aa", ["AA", "Aa", "aa"], 1),
        ("aA", ["AA", "Aa", "aa"], None),
    ],
    ids=str,
)
def test_a_label_is_found_only_if_one_class_fits(given, classes, index):
    assert find_label(given, classes) == index


@pytest.mark.parametrize("name", ["high_risk", "High Risk", "HIGH-RISK", "high  risk."])
def test_a_cost_finds_its_class_however_it_is_spelled(name):
    costs = cost_matrix(f"cost:{name}/*=5,Low/{name}=2", ["high_risk", "low", "n/a"])
    assert costs.tolist() == [[0, 5, 5], [2, 0, 1], [1, 1, 0]]


def test_scores():
    np.testing.assert_array_equal(read_scores(column(["0,25", "NA"]), "y"), [0.25, np.nan])
    with pytest.raises(InputError, match="'high' in 'y' on row 2"):
        read_scores(column(["0.5", "high"]), "y")


def test_groups():
    assert read_groups(column(["b", None, "a", "b ", ""]), "y").tolist() == [0, 2, 1, 0, 3]


@pytest.mark.parametrize(
    "cells",
    [
        ["02/01/2024", "31/12/2023", "01/02/2024"],
        ["10", "9", "11"],
        ["2024-02", "2023-12", "2024-10"],
    ],
    ids=str,
)
def test_times_sort_by_meaning(cells):
    assert np.argsort(read_times(column(cells), "y")).tolist() == [1, 0, 2]


def test_times_must_be_complete():
    for cells, message in [([1, None], "no time in 1 row"), (["spring"], "not a number")]:
        with pytest.raises(InputError, match=message):
            read_times(column(cells), "y")


def test_a_final_full_stop_makes_no_new_class():
    table = read_table(pl.DataFrame({"y": [">50K.", "<=50K.", ">50K"]}))
    labels = read_labels(table, "y", ["<=50K", ">50K"], allow_new=False)
    assert (labels.codes.tolist(), labels.notices[0].code) == ([1, 0, 1], "matched_spelling")
