"""Records as services get them: nested, in columns, or holding anything that JSON allows."""

import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ginigrove
from ginigrove.tables.columns.schema import Column, Schema
from tests.tables.helpers import apply, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

ROWS = [
    {
        "customer": {"months": n % 17 + 0.5, "home": {"city": "ab"[n % 2]}},
        "opened": f"2024-0{n % 9 + 1}-11",
        "note": f"paid {'late' if n % 3 else 'early'} again",
        "y": "yes" if n % 17 + n % 5 > 11 else "no",
    }
    for n in range(200)
]
FLAT = pd.json_normalize(ROWS)


@pytest.fixture(scope="module")
def model():
    return ginigrove.train(ROWS, "y", text="note", trees=20, tune=False, threads=1)


def test_nested_objects_are_read_as_their_fields(tmp_path):
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, ROWS)))
    expected = train(FLAT).features
    for source in (ROWS, tmp_path / "rows", pd.DataFrame(ROWS), pl.DataFrame(ROWS)):
        trained = train(source)
        assert trained.features[expected.columns].equals(expected)
        assert trained.features.width == expected.width
        assert "customer" not in trained.schema.kinds


def test_objects_that_recur_are_not_taken_for_customers(model):
    assert model.evaluation.columns["customer.months"] == "number"
    assert "grouped" not in [warning.code for warning in model.evaluation.warnings]


def test_a_model_that_knows_the_json_text_still_gets_it():
    schema = Schema((Column("a", "category", ('{"b": 1}',)),))
    assert apply(schema, [{"a": {"b": 1}}])[0]["a"].to_list() == ['{"b": 1}']


def test_every_form_of_the_rows_gets_the_same_answer(model):
    expected = model.predict(FLAT.head(20).to_dict("records"))
    assert model.predict(ROWS[:20]) == expected
    assert model.predict(ROWS[:20], decimal=".") == expected
    assert model.predict({name: cells.to_numpy() for name, cells in FLAT[:20].items()}) == expected
    assert model.predict(FLAT.iloc[3]) == expected[3]
    assert np.array_equal(model.predict_proba(FLAT.iloc[3]), model.predict_proba(ROWS[3]))
    assert len(model.predict_proba({name: cells.to_numpy() for name, cells in FLAT.items()})) == 200


def test_the_answers_to_a_frame_are_valid_json():
    chance = np.random.default_rng(0)
    frame = pd.DataFrame({"x": chance.normal(size=600)})
    frame["y"] = np.where(frame["x"] + chance.normal(size=600) / 2 > 0, "yes", "no")
    model = ginigrove.train(frame, "y", trees=20, tune=False, threads=1, abstain="accuracy:0.92")
    answers = model.predict(frame).to_dict("records")
    assert json.loads(json.dumps(answers, allow_nan=False)) == model.predict(
        frame.to_dict("records")
    )
    assert any(answer["prediction"] is None for answer in answers)


@pytest.mark.filterwarnings("error:.missing_key:ginigrove.DataWarning")
def test_a_null_object_has_null_fields(model):
    blank = {"customer.months": None, "customer.home.city": None}
    rest = {"opened": "2024-01-11", "note": ""}
    assert model.predict({"customer": None} | rest) == model.predict(blank | rest)


def test_half_an_emoji_is_one_unknown_character(model):
    for reading in ({}, {"decimal": "."}):
        cut, whole = (ROWS[0] | {"note": f"late {mark}", mark: mark} for mark in "\ud83d\ufffd")
        assert model.predict(cut, reasons=3, **reading) == model.predict(
            whole, reasons=3, **reading
        )


KEYS = [*FLAT.columns, "customer", "months", "", " ", "\ud83d", "*", "^a$", "Opened", "\0", "0"]
LEAVES = [None, True, 0, -1, 2**63, -(10**30), 10**400, 1e308, 5e-324, 1.7e12, 1.234, 45322]
LEAVES += ["", "a", "\ud83d", "\0", "$5", "<1e999", ">", "inf", "1,5", "1,234", "٣", "Nov-19"]
LEAVES += ["0000-00-00", "9999-12-31T23:59:59-23:59", "01/02/03", "99999년 1월 1일", "9" * 5_000]


def any_json(chance, depth=0):
    shape = chance.random()
    if depth > 2 or shape < 0.75:
        return chance.choice(LEAVES)
    items = [any_json(chance, depth + 1) for _ in range(chance.randrange(3))]
    return items if shape < 0.85 else {chance.choice(KEYS): item for item in items}


def any_record(chance):
    changes = {chance.choice(KEYS): any_json(chance) for _ in range(chance.randrange(4))}
    return chance.choice([{}, ROWS[0], FLAT.iloc[0].to_dict()]) | changes


def answer_or_refuse(model, body, **options):
    """Whether the model answered. Either way, a service must be able to send the result."""
    try:
        result = model.predict(body, **options)
    except ginigrove.InputError as error:
        result = str(error)
    json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
    return not isinstance(result, str)


def test_any_json_is_answered_or_refused(model):
    chance, answered = random.Random(0), 0
    for _ in range(120):
        body = chance.choice([any_record(chance), [any_record(chance), any_record(chance)]])
        answered += answer_or_refuse(model, body, reasons=chance.choice([None, 2]))
        if isinstance(other := any_json(chance), dict | list):
            answer_or_refuse(model, other)
    assert 30 < answered < 120
    deep = {}
    for _ in range(990):
        deep = {"customer": deep}
    answer_or_refuse(model, ROWS[0] | deep | {"opened": deep})
