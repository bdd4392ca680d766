"""The same awkward tables give the same column kinds and warnings through every command."""

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.cluster import evaluating
from ginigrove.workflow.compare import learners
from tests.cluster.helpers import payments, save_parts
from tests.workflow.helpers import customers, dated, quietly

distributed = pytest.importorskip("distributed")

OPTIONS = {"trees": 40, "tune": False, "threads": 1}


@pytest.fixture(scope="module")
def client():
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, **local) as client:
        yield client


def awkward(seed):
    """With an id, a code, a date, money as text, a slip, a misspelling and a row of no label."""
    row = pl.int_range(500)
    return customers(500, seed).with_columns(
        order_id=row + 1000 * seed,
        zip=pl.format("0{}", row % 3 + 10),
        opened=pl.format("{}/03/2024", row % 15 + 13),
        paid=pl.when(row == 7).then(pl.lit("see note")).otherwise(pl.format("${}.50", row % 90)),
        city=pl.when(row == 3).then(pl.lit("ANT ")).otherwise("city"),
        y=pl.when(row > 0).then("y"),
        site=row % 6 + 10 * seed,
        w=np.random.default_rng(seed).integers(1, 4, 500),
    )


def only_high(table):
    return table.with_columns(y=pl.when(pl.col("amount") > 1.3).then("y"))


CASES = {
    "messy cells": (awkward(1), {}),
    "few groups and weights": (awkward(1), {"group": "site", "weight": "w"}),
    "few positives and no weights": (awkward(1)[:70].drop("w"), {"weight": "w"}),
    "training rows again": (awkward(0), {}),
    "labels only where scores are high": (only_high(awkward(1)), {}),
}
EXPECTED = {
    "messy cells": {"identifier", "unparsed_value", "matched_spelling", "missing_target"},
    "few groups and weights": {"few_groups"},
    "few positives and no weights": {"few_positives", "unweighted"},
    "training rows again": {"duplicates"},
    "labels only where scores are high": {"selective_labels"},
}


def told(result):
    return {(notice.code, notice.column) for notice in result.warnings}


@pytest.mark.parametrize("case", CASES)
def test_train_compare_evaluate_and_the_cluster_agree(case, client, tmp_path, monkeypatch):
    monkeypatch.setattr(learners, "baselines", dict)
    (test, options), old, new = CASES[case], tmp_path / "old.csv", tmp_path / "new.csv"
    awkward(0).write_csv(old)
    test.write_csv(new)
    options = OPTIONS | options
    model = quietly(ginigrove.train, old, "y", test=new, **options)
    trained, untested = model.evaluation, quietly(ginigrove.train, old, "y", **options).evaluation
    compared = quietly(ginigrove.compare, old, "y", test=new, **options)
    remote = quietly(ginigrove.cluster.train, old, "y", test=new, client=client, **options)
    assert EXPECTED[case] <= {code for code, _ in told(trained)}
    for other in (compared.evaluations["forest"], remote.evaluation):
        assert (other.columns, told(other)) == (trained.columns, told(trained))
    assert told(trained) <= told(compared)
    evaluated = quietly(ginigrove.evaluate, new, model=model)
    assert quietly(ginigrove.cluster.evaluate, new, model=model, client=client) == evaluated
    monkeypatch.setattr(evaluating, "MOST_COLLECTED_CELLS", 5 * test.width * len(test) // 6)
    large = quietly(ginigrove.cluster.evaluate, new, model=model, client=client)
    assert (told(large), large.matrix) == (told(evaluated), evaluated.matrix)
    if trained.source == "test":
        assert told(evaluated) | told(untested) == told(trained)
        assert evaluated.metrics["precision"].value == trained.metrics["precision"].value
    else:
        assert ("selective_labels", "y") in told(evaluated)


def judged_as_large(table, folder, client, monkeypatch, **asked):
    """The result of the path for large tables, which must agree with that of one machine."""
    monkeypatch.setattr(evaluating, "MOST_COLLECTED_CELLS", table.width * len(table) // 4)
    large = quietly(ginigrove.cluster.evaluate, save_parts(table, folder), client=client, **asked)
    local = quietly(ginigrove.evaluate, table, **asked)
    counts = [{(n.code, n.column, n.count) for n in own.warnings} for own in (large, local)]
    assert counts[0] == counts[1]
    assert (large.rows, large.matrix, large.groups) == (local.rows, local.matrix, local.groups)
    assert large.metrics["precision"].value == pytest.approx(local.metrics["precision"].value)
    return large


@pytest.mark.parametrize("roles", [{"count": "n"}, {"count": "n", "weight": "w", "group": "shop"}])
def test_a_large_table_takes_the_columns_with_a_role(roles, client, tmp_path, monkeypatch):
    row = pl.int_range(400)
    old, new = (
        payments(400, seed, base=-1).with_columns(n=row % 3, w=1 + row % 5, shop=row // 8)
        for seed in (0, 1)
    )
    model = quietly(ginigrove.train, old, "y", **OPTIONS, **roles)
    scores = {"target": "y", "scores": "amount", "positive": "fraud", "threshold": 0.5}
    for name, asked in {"model": {"model": model}, "scores": scores | roles}.items():
        large = judged_as_large(new, tmp_path / name, client, monkeypatch, **asked)
        assert large.rows == new["n"].sum() and (large.weighted is None) == ("weight" not in roles)


def test_a_large_table_gets_the_warnings_that_need_every_row(client, tmp_path, monkeypatch):
    old, new = (payments(1_200, seed, base=-1) for seed in (0, 1))
    model = quietly(ginigrove.train, old, "y", **OPTIONS)

    def codes(name, table, **asked):
        large = judged_as_large(table, tmp_path / name, client, monkeypatch, **asked)
        return {notice.code for notice in large.warnings}

    assert "duplicates" in codes("again", old, model=model)
    subset = new.filter(pl.col("amount") > 0).with_columns(w=1 + (pl.col("y") == "fine"))
    assert "drift" in codes("subset", subset, model=model)
    assert "drift" not in codes("weighted", subset, model=model, weight="w")
    # Labels are only rarer among the low scores, and a sample of the unlabelled rows must show it.
    monkeypatch.setattr(evaluating, "MOST_UNLABELLED_ROWS", 150)
    is_checked = (pl.col("amount") > 0.5) | (pl.int_range(1_200) % 2 == 0)
    uneven = new.with_columns(y=pl.when(is_checked).then("y"))
    even = new.with_columns(y=pl.when(pl.int_range(1_200) % 2 == 0).then("y"))
    scores = {"target": "y", "scores": "amount", "positive": "fraud", "threshold": 0.5}
    assert "selective_labels" in codes("model", uneven, model=model)
    assert "selective_labels" in codes("scores", uneven, **scores)
    assert "selective_labels" not in codes("even", even, **scores)


def test_a_monthly_budget_an_old_model_and_what_if_values_are_as_on_one_machine(client, tmp_path):
    rows = dated(600, 1)
    folder = save_parts(rows, tmp_path / "rows")
    old = quietly(ginigrove.train, dated(600), "y", time="day", goal="top:7/month", **OPTIONS)
    new = quietly(ginigrove.cluster.train, folder, like=old, goal="f2", client=client)
    assert new.threshold == quietly(ginigrove.train, rows, like=old, goal="f2").threshold
    asked = {"against": new.decide("f1"), "reasons": 1, "what_if": ["amount", "city"]}
    for model, options in (old, {}), (new, asked):
        quietly(
            ginigrove.cluster.predict,
            model,
            folder,
            tmp_path / "out.parquet",
            client=client,
            **options,
        )
        expected = quietly(model.predict, rows, **options)
        assert pl.read_parquet(tmp_path / "out.parquet").select(expected.columns).equals(expected)
    found = quietly(ginigrove.cluster.evaluate, folder, model=old, client=client)
    assert found.confusion == quietly(ginigrove.evaluate, rows, model=old).confusion
