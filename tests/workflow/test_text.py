"""`--text`: from a column's words to scores, reasons and the saved file."""

import functools

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import ginigrove
from ginigrove.learners.fit.text import _vocabulary
from ginigrove.learners.words import terms_of
from ginigrove.workflow.model.storage import pack, unpack

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def tickets(rows, seed=0, korean=False):
    """Most refund requests say so. In Korean the word never stands alone, or twice alike."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.3
    syllables = [chr(0xAC00 + 28 * n) for n in range(200)] if korean else list("bcdfgh")

    def word():
        return "".join(random.choice(syllables, 3))

    def note(says):
        telling = (
            ("환불" if says else "배송") + word() if korean else "Refund!" if says else "parcels"
        )
        return " ".join(random.permutation([telling, *(word() for _ in range(7))]))

    notes = [note(says) for says in y ^ (random.random(rows) < 0.05)]
    return pl.DataFrame({"note": notes, "x": random.normal(size=rows) + y, "y": y})


@functools.cache
def trained(korean=False):
    return ginigrove.train(tickets(400, korean=korean), "y", text="note", trees=30, threads=1)


def test_terms():
    assert terms_of("Don’t PAY €5, Ｏk") == [  # noqa: RUF001
        "don", "t", "pay", "€", "5", "ok", "don t", "t pay", "pay €", "€ 5", "5 ok",
    ]  # fmt: skip
    assert terms_of("ATM환불해") == ["atm", "환", "불", "해", "환불", "불해", "환불해"]
    assert "返金" in terms_of("すぐに返金してください。")
    assert terms_of("पैसे वापस") == ["पैसे", "वापस", "पैसे वापस"]
    assert terms_of(None) == terms_of("...") == []


def test_the_weights_are_scikit_learns():
    texts = [*tickets(60)["note"], "refund refund refund", ""]
    # scikit-learn leaves unknown terms out of a row's length, so here every term is common.
    texts *= 5
    vocabulary = _vocabulary(texts, np.arange(len(texts)) % 5, 10_000)
    theirs = TfidfVectorizer(analyzer=terms_of, sublinear_tf=True, vocabulary=vocabulary.terms)
    expected, (rows, terms, values) = theirs.fit_transform(texts), vocabulary.weigh(texts)
    assert expected.nnz == len(values)
    np.testing.assert_allclose(expected.toarray()[rows, terms], values)


@pytest.mark.parametrize(("korean", "word"), [(False, "refund"), (True, "환불")])
def test_words_count_and_reasons_name_them(korean, word):
    model, new = trained(korean), tickets(300, 1, korean)
    predicted = model.predict(new, reasons=1)
    assert roc_auc_score(new["y"], predicted["probability"]) > 0.93
    assert model.evaluation.columns["note"] == "text" and model.importance[0]["column"] == "note"
    scores = model._state.predictor.raw_scores(model.features(new))[:, 1]
    np.testing.assert_allclose(model.explain(new).sum_horizontal(), logit(scores), atol=1e-7)
    inputs = model._state.predictor.inputs(model.features(new.filter(predicted["prediction"])))
    named = model._state.predictor.blend.words(inputs, 0, np.ones(inputs.matrix.n_rows, np.int32))
    assert (
        np.mean(
            [words[0][1] > 0 and (word in words[0][0] or words[0][0] == "!") for words in named]
        )
        > 0.9
    )


def test_how_a_note_was_saved_changes_nothing(tmp_path):
    model, new = trained(), tickets(20, 1)
    new[0, "note"], new[1, "note"] = None, "nothing known"
    model.save(tmp_path / "model.grove")
    untidy = pl.col("note").str.replace(" ", " \r\n").fill_null("#N/A") + " "
    new.with_columns(untidy).write_csv(tmp_path / "new.csv")
    loaded, expected = ginigrove.load(tmp_path / "model.grove"), model.predict(new)
    assert loaded.predict(tmp_path / "new.csv").equals(expected)
    records = [loaded.predict(row)["probability"] for row in new.with_columns(untidy).to_dicts()]
    assert records == expected["probability"].to_list()


def test_damaged_words_are_refused(tmp_path):
    trained().save(path := tmp_path / "model.grove")
    description, arrays = unpack(path.read_bytes(), path)
    moved = {name.replace("words.0.", "words.1."): array for name, array in arrays.items()}
    for parts in (
        (description | {"words": {"columns": [1]}}, moved),
        (description, arrays | {"words.0.terms": arrays["words.0.terms"][:20]}),
    ):
        path.write_bytes(pack(*parts))
        with pytest.raises(ginigrove.InputError, match="damaged"):
            ginigrove.load(path)


def test_the_warning_names_the_option_and_text_alone_is_enough():
    rows = tickets(150)
    (warning,) = [
        w for w in ginigrove.train(rows, "y", trees=10).evaluation.warnings if w.column == "note"
    ]
    assert "--text 'note'" in warning.message
    alone = ginigrove.train(rows.drop("x"), "y", text="note", learner="logistic")
    assert alone.evaluation.metrics["roc_auc"].value > 0.85
    with pytest.raises(ginigrove.InputError, match="--text and another kind"):
        ginigrove.train(rows, "y", text="note", category="note")


def test_text_in_which_no_word_recurs_leaves_its_length():
    rows = tickets(60).with_columns(note=pl.int_range(60).cast(pl.String) + "th")
    assert ginigrove.train(rows, "y", text="note", trees=10).evaluation.learner.scale == "share"
