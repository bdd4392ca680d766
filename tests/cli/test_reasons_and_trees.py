import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ginigrove
from tests.workflow.helpers import customers, quietly, three_classes, train


def test_train_ranks_by_permutation_and_gives_all_three_importances(run):
    importance = run("train rows.csv --target y --trees 60 --no-tune --json").json["importance"]
    assert [entry["column"] for entry in importance] == ["amount", "city", "age"]
    *_, city, age = importance
    # Age is noise, but its many values give it more plain Gini than the city that matters.
    assert age["gini"] > city["gini"] and age["corrected_gini"] < city["corrected_gini"]
    assert age["permutation_low"] < 0 < city["permutation"] < city["permutation_high"]
    printed = run("train rows.csv --target y --trees 60 --no-tune --details").out
    line = next(line for line in printed.splitlines() if line.startswith("  city"))
    keys = ("permutation", "permutation_low", "permutation_high", "corrected_gini", "gini")
    assert re.findall(r"[-\d.]+%", line) == [f"{city[key]:.2%}" for key in keys]


def test_show_prints_the_tree_that_was_asked_for(run):
    tree = run("show model.grove --tree 3 --depth 2 --json").json
    assert (tree["index"], max(node["depth"] for node in tree["nodes"])) == (3, 2)
    printed = run("show model.grove --tree 3 --depth 2").out
    for node in tree["nodes"]:
        assert (node["rule"] or "All rows") in printed and f"Gini {node['gini']:.3f}" in printed
    assert run("show model.grove --depth 0 --json").json["index"] == 0


@pytest.mark.parametrize(
    "line",
    [
        "show model.grove --report out.html --tree 40",
        "show model.grove --report out.html --depth -1",
        "predict model.grove new.csv -o out.csv --reasons 0",
    ],
)
def test_a_number_out_of_range_is_refused_and_nothing_is_written(run, line):
    ran = run(line)
    assert (ran.status, ran.out, line.split()[-2] in ran.err) == (2, "", True)
    assert not list(Path().glob("out.*"))


def test_reasons_quote_each_rows_own_cells_and_largest_values(run, monkeypatch):
    monkeypatch.setattr("ginigrove.workflow.predict.batches._EXPLAINED_AT_ONCE", 150)
    printed = run("predict model.grove new.csv --reasons 2 --prefix p_").out
    rows = pl.read_csv(io.StringIO(printed), infer_schema=False)
    assert rows.columns[4:] == ["p_prediction", "p_probability", "p_reason_1", "p_reason_2"]
    values = ginigrove.load("model.grove").explain("new.csv").drop("base_value")
    for row, own in zip(rows.to_dicts(), values.to_dicts(), strict=True):
        for place, name in enumerate(sorted(own, key=lambda name: -abs(own[name]))[:2], 1):
            statement, value = re.fullmatch(r"(.*) \((.*)\)", row[f"p_reason_{place}"]).groups()
            assert statement == f"{name} = {row[name]}"
            assert float(value) == pytest.approx(own[name], rel=0.05)


def test_an_input_column_named_like_a_reason_is_refused(run):
    customers().with_columns(reason_1=0).write_csv("taken.csv")
    ran = run("predict model.grove taken.csv --reasons 1")
    assert (ran.status, ran.out, "--prefix" in ran.err) == (2, "", True)


def test_explain_adds_up_to_the_raw_score_on_the_callers_index():
    model = train(three_classes())
    new = pd.DataFrame(three_classes(50, 1).to_dict(as_series=False), index=range(150, 100, -1))
    raw = model.forest.predict_proba(model.features(new))
    values = quietly(model.explain, new, label="mid")
    assert list(values) == ["amount", "age", "city", "base_value"]
    assert values.index.equals(new.index)
    np.testing.assert_allclose(values.sum(axis=1), raw[:, 1], atol=1e-9)
    predicted = quietly(model.predict, new, reasons=1)
    assert quietly(model.explain, new)["class"].equals(predicted["prediction"])
    assert predicted["reason_1"].str.startswith("amount = ").mean() > 0.5
