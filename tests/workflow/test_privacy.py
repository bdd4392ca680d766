"""What is shared holds no people: a report, a model file and a pickle."""

import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.learners import words
from ginigrove.learners.fit import text
from ginigrove.tables.columns.rare import with_round_ends
from ginigrove.tables.columns.schema import Profile
from ginigrove.workflow.inputs.metadata import Levels, Metadata
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.storage import pack, unpack
from ginigrove.workflow.model.stored_rows import anonymous, rows_to_arrays
from ginigrove.workflow.results.anonymous import rounded_amounts
from ginigrove.workflow.results.scored import ScoredRows
from tests.released.format_2 import make as format_2
from tests.workflow.helpers import saved_bytes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

RELEASED = Path(format_2.__file__).parent
PERSON = re.compile(r"(?i)person[a-z]{2}|secret")
PEOPLE = [f"Person{first}{second}" for first in "abcdefghij" for second in "abcdef"]


def visits(rows=600, seed=0):
    """Half of the rows are of two clinics, and the others of 60 people with five rows each."""
    random = np.random.default_rng(seed)
    who = random.permutation([*np.resize(np.arange(60), rows // 2), *[60, 61] * (rows // 4)])
    is_ill, x = np.arange(62) % 2 == 0, random.normal(size=rows)
    return pl.DataFrame(
        {
            "who": np.array([*PEOPLE, "Northside", "Southside"])[who],
            "x": x,
            "balance": random.lognormal(8, 1, rows).round(2),
            "w": random.uniform(1, 9, rows).round(4),
            "y": 2 * is_ill[who] + x + random.normal(size=rows) > 1.5,
        }
    )


def untidy(rows):
    """The rows with cells that warnings quote: a stray text, a new level and another spelling."""
    x = rows["x"].cast(pl.String).scatter(3, "Mr O'Secret")
    return rows.with_columns(x, rows["who"].clone().scatter([1, 2], ["Secret", "PERSONAA"]))


def page_of(result, folder):
    """The report without Plotly's own script."""
    result.report(path := folder / "report.html")
    page = path.read_text("utf-8")
    return page.replace(max(re.findall(r"(?s)<script>.*?</script>", page), key=len), "")


def opened(content, folder):
    (path := folder / "model.grove").write_bytes(content)
    return ginigrove.load(path)


@pytest.fixture(scope="module")
def priced():
    options = {"goal": "cost:fp=900,fn=balance", "weight": "w", "by": "who", "tune": False}
    return train(visits(), drop=["who", "balance"], **options)


@pytest.mark.parametrize("learner", ["forest", "tree", "logistic"])
def test_a_report_names_common_levels_and_no_rare_one(learner, tmp_path):
    options = {"by": "who", "keep": "who", "test": untidy(visits(seed=1)), "tune": False}
    model = train(
        untidy(visits()), learner=learner, trees=None if learner != "forest" else 20, **options
    )
    assert PERSON.search(json.dumps(model.evaluation.to_dict()["warnings"]))
    assert PERSON.search(json.dumps(model.evaluation.to_dict()["by"]))
    description, arrays = unpack(saved_bytes(model), "")
    for part in ("evaluation", "training", "insight", "validation", "test"):
        assert not PERSON.search(json.dumps(description[part])), part
    # Format 2 does not record which levels are common.
    for column in description["schema"]["columns"]:
        column.pop("common", None)
    arrays.pop("~sha256")
    earlier = opened(pack(description | {"format": 2}, arrays), tmp_path)
    for each in (model, earlier):
        page = page_of(each, tmp_path)
        assert not PERSON.search(page + each._repr_html_())
        assert "Northside" in page and "(rare levels)" in page
        assert "In the test rows: &#39;x&#39; has 1 cell that could not be read" in page
    if learner == "tree":
        assert re.search(r"in \d+ rare levels", page) and PERSON.search(ginigrove.tree_text(model))


def test_the_curves_of_an_earlier_file_lose_their_rare_levels(tmp_path):
    model = train(visits(), learner="logistic", trees=None, keep="who")
    description, arrays = unpack(saved_bytes(model), "")
    arrays.pop("~sha256")
    (curve,) = (own for own in description["insight"]["dependence"] if own["column"] == "who")
    assert curve["labels"] == ["Northside", "Southside"] and curve["levels_left_out"] == 60
    curve["labels"][0] = PEOPLE[0]
    earlier = opened(pack(description | {"format": 2}, arrays), tmp_path)
    assert not PERSON.search(page_of(earlier, tmp_path))


def test_the_reports_of_evaluate_and_monitor_name_no_rare_level(tmp_path):
    model, new = train(visits(), keep="who", tune=False), untidy(visits(seed=1))
    results = [
        ginigrove.evaluate(new, model=model, by="who"),
        ginigrove.evaluate(visits(), target="y", scores=["x", "w"], by="who"),
        model.monitor(new, by="who"),
    ]
    for result in results:
        assert PERSON.search(json.dumps(result.to_dict()))
        page = page_of(result, tmp_path)
        assert "Southside" in page and not PERSON.search(page)


def test_a_page_is_the_same_for_any_order_of_the_rows(tmp_path):
    rows = visits(200)
    pages = [
        page_of(ginigrove.evaluate(each, target="y", scores="x", by="who"), tmp_path)
        for each in (rows, rows.sort("w"))
    ]
    assert pages[0] == pages[1]


@pytest.mark.parametrize("seed", range(6))
def test_the_stored_rows_are_the_same_for_any_order_and_any_numbering_of_groups(seed):
    random, size = np.random.default_rng(seed), 300
    scores = random.integers(0, 5, (size, 3) if seed % 3 else size) / 4
    by = {"who": Levels(PEOPLE[:3], random.integers(0, 3, size))}
    extra = Metadata(
        random.integers(1, 3, size) * 1.0, {"c": random.integers(0, 40, size) * 1.0}, by
    )
    codes, groups = random.integers(0, 2, size), random.integers(0, 90, size) if seed % 2 else None
    order, renumbered = random.permutation(size), random.permutation(90)
    other_groups = None if groups is None else renumbered[groups][order]
    first = anonymous(ScoredRows(codes, scores, groups, metadata=extra))
    second = anonymous(
        ScoredRows(codes[order], scores[order], other_groups, metadata=extra.take(order))
    )
    np.testing.assert_equal(rows_to_arrays(first), rows_to_arrays(second))

    def rows_by_group(rows):
        values = np.column_stack([rows.codes, rows.scores, rows.metadata.by["who"].codes])
        own = np.zeros(size) if groups is None else rows.groups
        return sorted(sorted(values[own == group].tolist()) for group in np.unique(own))

    assert rows_by_group(first) == rows_by_group(ScoredRows(codes, scores, groups, metadata=extra))


def test_tied_rows_are_not_sorted_by_class():
    """A budget takes the first of tied rows."""
    stored = anonymous(ScoredRows(np.arange(2000) // 1000, np.full(2000, 0.5), None))
    assert 0.4 < stored.codes[:400].mean() < 0.6


def test_only_an_amount_that_many_share_stays_exact():
    rare = np.random.default_rng(0).lognormal(0, 9, 500)
    amounts = np.concatenate([rare, [1, 2, 1000, 0], [9.99] * 20])
    rounded = rounded_amounts(amounts)
    assert (rounded == amounts).tolist() == [False] * 503 + [True] * 21
    np.testing.assert_allclose(rounded, amounts, rtol=0.0055)
    np.testing.assert_array_equal(rounded_amounts(rounded), rounded)
    assert 9.99 not in rounded_amounts(np.full(30, 9.99), groups=np.arange(30) % 2)


def test_a_file_and_a_pickle_hold_no_column_and_no_exact_amount(priced):
    rows = visits()
    for content in (saved_bytes(priced), pickle.dumps(priced), pickle.dumps(priced.evaluation)):
        assert rows["y"].to_numpy()[:60].tobytes() not in content
        assert not any(v.tobytes() in content for v in rows["balance", "w"].to_numpy().ravel())
    assert not PERSON.search(saved_bytes(priced).decode("latin-1"))
    assert not any(
        repr(end).encode() in saved_bytes(priced) for end in (rows["x"].min(), rows["x"].max())
    )
    assert len(pickle.dumps(priced)) < len(saved_bytes(priced)) + 300


def test_a_pickled_result_holds_no_rows_in_table_order():
    rows = visits()
    result = ginigrove.evaluate(rows, target="y", scores="x")
    content = pickle.dumps(result)
    assert rows["x"].to_numpy()[:3].tobytes() not in content
    assert pickle.loads(content).figures()["roc"] == result.figures()["roc"]


def test_decide_is_the_same_after_saving_and_close_to_training(priced, tmp_path):
    loaded = opened(saved_bytes(priced), tmp_path)
    for goal in ("f1", "recall:0.8", "top:50", priced.evaluation.goal):
        decided = loaded.decide(goal).evaluation
        assert decided == priced.decide(goal).evaluation
    exact = priced.evaluation.total_cost.decision.value
    assert decided.total_cost.decision.value == pytest.approx(exact, rel=0.011)
    levels = {each.level: each.rows for each in decided.by["who"].levels}
    assert levels == {"Northside": 150, "Southside": 150, "(rare levels)": 300}


def test_a_released_model_is_saved_and_pickled_without_its_table_order():
    classes = format_2.table(150, 0)["y"].to_numpy()[:40].tobytes()
    pickled = pickle.loads((RELEASED / "objects.pickle").read_bytes())["model"]
    assert classes in (RELEASED / "blend.grove").read_bytes()
    assert classes in (RELEASED / "objects.pickle").read_bytes()
    assert classes not in saved_bytes(ginigrove.load(RELEASED / "blend.grove"))
    assert classes not in pickle.dumps(pickled)
    assert len(pickled.forest.oob_decision_function_) == 150
    assert not hasattr(pickle.loads(pickle.dumps(pickled)).forest, "oob_decision_function_")


def test_the_ends_of_a_histogram_are_rounded_outward_once():
    cuts = (-3.217, -1.0, 0.25, 1.5, 7.123, float(np.nextafter(7.123, 8)))
    profile = Profile(cuts, (0, 30, 30, 30, 29, 1, 0, 5), (0, 1, 2, 3, 4, 1, 0, 0))
    rounded = with_round_ends(profile)
    assert rounded.cuts[:-1] == (-3.3, -1.0, 0.25, 1.5, 7.2)
    assert rounded.counts == (0, 30, 30, 30, 30, 0, 0, 5) and rounded.positives[4:6] == (5, 0)
    assert with_round_ends(rounded) == rounded
    capped = replace(profile, counts=(0, 30, 30, 30, 29, 40, 0, 5))
    assert with_round_ends(capped).cuts[-2:] == cuts[-2:]


def notes():
    """Each of 30 customers has six notes. Card numbers recur in ten rows, and each code in one."""
    row = np.arange(180)
    y = np.random.default_rng(0).random(180) < 0.4
    texts = [
        f"{PEOPLE[n // 6]} card {4111_0000 + n % 18} secret{n} was {'angry' if y[n] else 'fine'}"
        for n in row
    ]
    return pl.DataFrame({"note": texts, "customer": row // 6, "y": y})


def terms_in(model):
    return unpack(saved_bytes(model), "")[1]["words.0.terms"].tobytes().decode().split("\n")


def test_no_term_of_few_rows_or_of_one_customer_is_kept():
    model = train(notes(), text="note", group="customer", learner="logistic", trees=None)
    assert sorted(terms_in(model)) == ["angry", "card", "fine", "was", "was angry", "was fine"]


def test_the_rare_terms_of_an_earlier_model_are_hashed_and_predict_as_they_did(
    monkeypatch, tmp_path
):
    def every_term(texts, parts, most):
        """As format 2 chose them."""
        found = [set(words.terms_of(each)) for each in texts]
        terms = sorted(set().union(*found))
        rows = np.array([*(sum(term in own for own in found) for term in terms), 1])
        return words.Vocabulary(terms, 1 + np.log((1 + len(texts)) / (1 + rows)))

    monkeypatch.setattr(text, "_vocabulary", every_term)
    rows = notes().drop("customer")
    earlier = train(rows, text="note", learner="logistic", trees=None)
    assert "secret7" in state_of(earlier).predictor.blend.members[-1].columns[0].vocabulary.terms
    assert not re.search(rb"secret|4111000", pickle.dumps(earlier)) and "angry" in terms_in(earlier)
    again = opened(saved_bytes(earlier), tmp_path)
    assert again.predict(rows, reasons=1).equals(earlier.predict(rows, reasons=1))
    assert saved_bytes(again) == saved_bytes(earlier)
