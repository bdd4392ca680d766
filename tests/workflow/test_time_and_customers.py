"""Late labels are left out, returning customers are grouped, and reported figures hold."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import ginigrove
from benchmarks import honesty
from ginigrove.evaluation.matching import matched_quantiles
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_training_rows
from tests.workflow.helpers import codes, customers, train

DATED = customers(400).with_columns(day=pl.date_range(date(2024, 1, 1), date(2025, 2, 3)))


def read(table, **options):
    return read_training_rows(table, TrainOptions(target="y", **options))


def test_rows_whose_labels_may_be_late_have_no_part_in_anything():
    spoiled = DATED.with_columns(
        y=pl.when(pl.int_range(400) < 370).then("y").otherwise(pl.lit("ok"))
    )
    model = train(spoiled, time="day", gap="30d")
    expected = train(DATED[:370], time="day", gap=timedelta(30), as_of="2025-02-03")
    assert model.evaluation.metrics == expected.evaluation.metrics
    assert model.predict(customers(seed=1)).equals(expected.predict(customers(seed=1)))
    assert [n.count for n in model.evaluation.warnings if n.code == "late_labels"] == [30]
    assert "late_labels" not in codes(expected)


def test_the_tail_is_counted_from_the_last_row_even_if_that_has_no_label():
    unlabelled = DATED.with_columns(y=pl.when(pl.int_range(400) < 380).then("y"))
    assert len(read(unlabelled, time="day", gap="30d").codes) == 370
    assert len(read(DATED, time="day", gap="30d", as_of=date(2025, 1, 24)).codes) == 360


def test_late_test_rows_are_left_out_too():
    assert train(DATED[:300], time="day", gap="30d", test=DATED[300:]).evaluation.rows == 70
    with pytest.raises(ginigrove.InputError, match="--as-of"):
        train(DATED[:300], time="day", gap="30d", test=DATED[380:])
    with pytest.raises(ginigrove.InputError, match="--as-of needs --gap"):
        train(DATED, time="day", as_of="2025-02-03")


def visits(name, spelling="c{}"):
    people = customers(150).with_columns(pl.format(spelling, pl.int_range(150) * 7).alias(name))
    table = people[np.random.default_rng(0).integers(150, size=600)]
    return table.with_columns(spent=np.random.default_rng(1).random(600))


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("customer_id", "c{}"), ("ID", "{}"), ("patient", "Kim {}"), ("k", "x{}")],
)
def test_a_recurring_id_gives_the_model_of_naming_it_as_the_group(name, spelling):
    table = visits(name, spelling)
    model, expected = train(table), train(table, group=name)
    assert model.evaluation.metrics == expected.evaluation.metrics
    assert (
        model.evaluation.columns[name] == "group" and model.provenance["options"]["group"] == name
    )
    assert [n.column for n in model.evaluation.warnings if n.code == "grouped"] == [name]


def test_a_dropped_id_groups_too_and_so_does_a_customers_own_amount():
    table = visits("customer_id")
    assert read(table, drop="customer_id").group_names.name == "customer_id"
    rows = read(table.drop("customer_id"))
    assert rows.group_names.name == "amount" and rows.columns["amount"] == "number"


def test_time_or_the_user_turns_the_grouping_off():
    table = visits("customer_id")
    assert read(table, group=False).groups is None
    assert read(table, time="spent").groups is None
    assert read(table.drop("amount"), reading=ReadOptions(keep="customer_id")).groups is None


def test_products_row_numbers_and_a_placeholder_make_no_groups():
    table = customers(600)
    for name in ("product_id", "Unnamed: 0"):
        assert read(table.with_columns((pl.int_range(600) % 200).alias(name))).groups is None
    guests = pl.when(pl.int_range(600) < 300).then(pl.int_range(600) // 2).otherwise(-1)
    assert np.bincount(read(table.with_columns(user_id=guests)).groups).max() == 2


@pytest.mark.parametrize("seed", range(5))
def test_matched_scores_keep_their_order_and_take_the_other_values(seed):
    random = np.random.default_rng(seed)
    scores, reference = random.random((200, 3)), random.random((200, 3)).round(1)
    matched = matched_quantiles(scores, reference, random.integers(3, size=200), None, seed)
    places = rankdata(scores, axis=0).astype(int) - 1
    np.testing.assert_array_equal(matched, np.take_along_axis(np.sort(reference, 0), places, 0))
    weights = random.lognormal(size=200)
    weighted = matched_quantiles(scores, reference, random.integers(3, size=200), weights, seed)
    assert weights @ weighted == pytest.approx(weights @ reference, rel=0.01)


def test_parting_ties_leaves_the_ranking_figures_as_they_are():
    random = np.random.default_rng(0)
    scores = random.integers(3, size=(2000, 1)) / 2
    truth = (random.random(2000) < 0.1 + 0.3 * scores[:, 0]).astype(int)
    matched = matched_quantiles(scores, random.random((2000, 1)), truth, None, 0)
    expected = roc_auc_score(truth, scores[:, 0])
    assert roc_auc_score(truth, matched[:, 0]) == pytest.approx(expected, abs=0.001)


# The forest meets every design. Each other learner meets those that take another path for it.
SLICE = [(design, "forest") for design in honesty.DESIGNS]
SLICE += [("plain", "tree"), ("drift", "tree"), ("drift", "logistic"), ("drift", "boosted")]


@pytest.mark.parametrize(("design", "learner"), SLICE)
def test_reported_figures_hold_on_fresh_rows(design, learner):
    summary = honesty.summarise([honesty.one_run(design, learner, seed) for seed in range(4)])
    # Four runs give only a rough standard error, so three of them are allowed.
    assert honesty.misses(summary, errors=3) == []
