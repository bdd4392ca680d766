"""Inputs that have one right reading, or else a refusal, and never a silent wrong one."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ginigrove
from ginigrove import InputError
from tests.workflow.helpers import customers, quietly, train

QUICK = {"trees": 10, "tune": False, "threads": 1}


def frame(rows=200, seed=0, index=None):
    table = pd.DataFrame(customers(rows, seed, (0, 1)).to_dict(as_series=False), index=index)
    return table.assign(shop=pd.Categorical(np.arange(rows) % 20), w=1.0 + table.age % 3)


def shuffled(values, seed=1):
    return values.sample(frac=1, random_state=seed)


def figures(data, **keywords):
    return quietly(ginigrove.evaluate, data, **keywords).to_dict()


def warned(work, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work(*arguments)
    return {each.message.code: each.message.count for each in caught}


INDEXES = {
    "row numbers": None,
    "text": [f"id{n}" for n in range(200, 0, -1)],
    "two levels": pd.MultiIndex.from_product([range(20), range(10)]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_evaluate_pairs_every_pandas_argument_by_its_index(index):
    d = frame(index=index)
    risk = 1 / (1 + np.exp(-d.amount))

    def calls(move):
        yield {"scores": move(d.amount, 1), "weight": move(d.w, 2), "group": move(d.age, 3)}
        yield {"scores": {"a": move(d.amount, 1)}, "low_scores": {"b": move(d.age, 2)}}
        yield {"predicted": move((d.amount > 1) * 1, 1), "by": move(d[["city"]], 2)}
        yield {"scores": move(risk, 1), "goal": "cost:fp=1,fn=w", "costs": {"w": move(d.w, 2)}}

    for moved, plain in zip(calls(shuffled), calls(lambda values, _: values), strict=True):
        assert figures(d.y, **moved) == figures(d.y, **plain)


def test_train_and_splits_pair_every_pandas_argument_by_its_index():
    d, new = frame(index=INDEXES["text"]), frame(seed=1, index=INDEXES["text"])
    X = d[["amount", "city"]]
    plain = train(X, d.y, weight=d.w, group=d.age, test=(new, new.y), **QUICK)
    others = {"weight": shuffled(d.w, 2), "group": shuffled(d.age, 3)}
    moved = train(X, shuffled(d.y), test=(new, shuffled(new.y)), **others, **QUICK)
    assert moved.evaluation.to_dict() == plain.evaluation.to_dict()
    found = [quietly(ginigrove.splits, X, y).to_dict() for y in (d.y, shuffled(d.y))]
    assert found[0] == found[1]


def test_indexes_that_allow_two_pairings_are_refused():
    d = shuffled(frame())
    with pytest.raises(InputError, match="scores= may only number its rows"):
        ginigrove.evaluate(d.y, scores=pd.Series(d.amount.to_numpy()))
    with pytest.raises(InputError, match="the table may only number its rows"):
        ginigrove.train(pd.DataFrame(d[["amount"]].to_numpy()), d.y)
    with pytest.raises(InputError, match="the target may only number its rows"):
        ginigrove.compare(d[["amount"]], pd.Series(d.y.to_numpy()))
    with pytest.raises(InputError, match="share only some labels"):
        ginigrove.evaluate(d.y[:100], scores=d.amount[50:150])
    d.index = d.index // 2
    with pytest.raises(InputError, match="repeat labels"):
        ginigrove.evaluate(d.y, scores=shuffled(d.amount))


def test_labels_that_say_nothing_of_the_order_and_the_metrics_go_by_position():
    d = shuffled(frame())[:100]
    right = roc_auc_score(d.y, d.amount)
    for index in (None, d.index + 1000):
        result = figures(d.y, scores=pd.Series(d.amount.to_numpy(), index))
        assert result["metrics"]["roc_auc"]["value"] == pytest.approx(right)
    moved = shuffled(d.amount)
    assert ginigrove.metrics.roc_auc_score(d.y, moved) == pytest.approx(roc_auc_score(d.y, moved))


def test_a_category_of_numbers_stays_one_beside_arrays():
    d = frame()
    X = d[["amount", "shop"]]
    assert train(X, d.y, **QUICK).evaluation.columns["shop"] == "category"
    assert train(X.assign(y=d.y), weight=d.w, **QUICK).evaluation.columns["shop"] == "category"
    assert quietly(ginigrove.splits, X[["shop"]], d.y)[0].by_level
    of_table = figures(d, target="y", scores="amount", by="shop")["by"]
    assert figures(d.y, scores=d.amount, by=d.shop)["by"] == of_table


@pytest.mark.parametrize("kind", [np.float32, np.float16])
@pytest.mark.parametrize("cut", [0.1, 0.7])  # float32 rounds one up, and the other down
def test_a_narrow_score_meets_the_threshold_that_it_is_written_as(kind, cut):
    y, scores = np.array([0, 1, 1] * 9), np.array([0.05, cut, 0.9] * 9, kind)
    for given in (scores, pd.Series(scores), list(scores), np.column_stack([1 - scores, scores])):
        for threshold in (cut, kind(cut)):
            assert figures(y, scores=given, threshold=threshold)["confusion"]["tp"] == 18
    assert figures(1 - y, low_scores=scores, threshold=cut)["confusion"]["fp"] == 9
    rivals = figures(y, scores={"a": scores, "b": scores}, threshold={"a": cut, "b": 0.9})
    assert [each["confusion"]["tp"] for each in rivals["evaluations"].values()] == [18, 9]
    below = np.where(scores == cut, np.nextafter(kind(cut), kind(0)), scores)
    assert figures(y, scores=below, threshold=cut)["confusion"]["tp"] == 9


def test_a_float32_threshold_is_read_as_a_float32_column_is():
    table = pd.DataFrame({"y": [0, 1] * 9, "s": np.array([0.05, 0.1] * 9, np.float32)})
    assert figures(table, target="y", scores="s", threshold=table.s[1])["confusion"]["tp"] == 9


@pytest.mark.parametrize("column", ["amount", "city"])
def test_a_dict_of_columns_never_gets_one_decision(column, tmp_path):
    model, new = train(frame()[[column, "y"]], **QUICK), frame(9, 1)[[column]]
    new.to_json(tmp_path / "columns.json")
    tables = [new.to_dict(how) for how in ("dict", "list", "series")]
    tables += [new.to_dict() | {"batch": 7}, [new.to_dict()], {column: range(9)}]
    for table in [*tables, tmp_path / "columns.json"]:
        for method in (model.predict, model.predict_proba, model.explain):
            with pytest.raises(InputError, match="holds a list of values"):
                method(table)
    record = new.iloc[0].to_dict()
    assert model.predict(record | {"tags": {"a": 1, "b": 2}}) == model.predict(record)


def test_a_budget_refuses_a_lone_record_and_decide_is_the_remedy():
    model, new = train(customers(), goal="top:20", **QUICK), customers(50, 1)
    record = new.row(0, named=True) | {"amount": -3.0, "city": "ant"}
    for lone in (record, [record], record | {"amount": "$1"}, new.head(1), frame()[:1]):
        with pytest.raises(InputError, match=r"lone record.*ginigrove decide"):
            model.predict(lone)
    assert (quietly(model.predict, new)["prediction"] == "fraud").sum() == 20
    assert model.predict_proba(record).shape == (2,)
    assert quietly(model.decide, "top:5%").predict(record)["prediction"] == "ok"


def test_predict_counts_the_training_rows_wherever_they_lie(tmp_path):
    old, new = customers(), customers(3000, 1).with_columns(pl.col("amount") + 1e-6)
    model = train(old, **QUICK)
    old.write_csv(tmp_path / "old.csv")
    for method in (model.predict, model.predict_proba):
        assert warned(method, old) == warned(method, tmp_path / "old.csv") == {"training_rows": 400}
        assert warned(method, old.head(5)) == {"training_rows": 5}
        assert warned(method, pl.concat([new, old]))["training_rows"] == 400
        assert "training_rows" not in warned(method, new)


def test_rows_that_match_by_chance_are_not_called_training_rows():
    old, new = (customers(400, seed).with_columns(pl.col("amount").round()) for seed in (0, 1))
    assert "training_rows" not in warned(train(old, **QUICK).predict, new)
