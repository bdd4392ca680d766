"""What a report says and holds, read from the file."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.runtime.text import _for_windows
from tests.report.helpers import churn, hostile, page_data, page_text, slider_counts

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

OF_SCORES = {"scores", "trade_off", "precision_recall", "roc", "beta", "cost", "calibration"}
OF_SCORES |= {"gains", "lift", "decision_curve"}
OF_FORESTS = {"trees", "importance_permutation", "importance_corrected_gini", "importance_gini"}
OF_FORESTS |= {"dependence_1", "dependence_2", "dependence_3"}


@pytest.fixture(scope="module")
def model():
    return ginigrove.train(churn(), "left", trees=30)


def text_of(subject, folder):
    subject.report(folder / "r.html")
    return page_text(folder / "r.html")


def test_it_opens_with_the_decision_then_guessing_then_the_warnings(run, tmp_path):
    rained, called = [1] * 8 + [0] * 92, [1] * 5 + [0] * 3 + [1] * 2 + [0] * 90
    pl.DataFrame({"rain": rained, "called": called}).write_csv("d.csv")
    run("evaluate", "d.csv", "--target", "rain", "--predicted", "called", "--report", "r.html")
    text = page_text(tmp_path / "r.html")
    parts = [
        "expect it to find 62.5% of the real cases and miss 37.5%",
        "Of 100 rows it flags 7: 5 rightly and 2 wrongly. It misses 3 real cases.",
        "Always 0 Real cases flagged 62.5% 0.0% Other rows flagged 2.2% 0.0% "
        "Rows it gets right 95.0% 92.0%",
        "What to do next",
        "Before you rely on it",
        "F1",
    ]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize(
    ("truth", "predicted", "sentence"),
    [
        ([1, 0, 0], [0, 0, 0], "Of 3 rows it flags none. It misses 1 real case."),
        ([1, 0, 0], [1, 1, 0], "it flags 2: 1 rightly and 1 wrongly. It misses 0 real cases."),
        ([1, 1, 0], [1, 0, 0], "Always 1 Real cases flagged 50.0% 100.0% Other rows flagged 0.0%"),
        (list("aabc"), list("abbb"), "Always a Classes ever recognised 2 1"),
    ],
)
def test_the_opening_words_fit_the_counts(truth, predicted, sentence, tmp_path):
    assert sentence in text_of(ginigrove.evaluate(truth, predicted=predicted), tmp_path)


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("f2", "more weight on missed cases"),
        ("recall:0.8", "find at least 80% of the real cases"),
        ("precision:0.999", "These rows cannot promise that"),
        ("cost:fp=1,fn=20", "a false alarm costs 1 and a missed case 20"),
        ("top:5%", "flag at most 5% of the rows"),
    ],
)
def test_the_goal_is_put_in_words(model, goal, words, tmp_path):
    assert words in text_of(model.decide(goal), tmp_path)


def test_a_saved_model_gives_the_same_report_as_training_did(run, tmp_path):
    churn().write_csv("d.csv")
    churn(300, seed=1).write_csv("test.csv")
    words = ["d.csv", "--target", "left", "--trees", 20, "--test", "test.csv", "--json"]
    trained = json.loads(run("train", *words, "-o", "m.grove", "--report", "a.html").out)
    Path("d.csv").unlink()
    run("show", "m.grove", "--report", "b.html")
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()
    data = page_data(tmp_path / "b.html")
    (slider,) = data["models"]
    assert data["figures"].keys() | slider["figures"].keys() == OF_SCORES | OF_FORESTS
    assert slider_counts(slider, slider["chosen"]) == trained["confusion"]
    assert "Inside one tree" in page_text(tmp_path / "b.html")


def test_a_model_judged_on_new_rows_offers_to_save_and_to_repeat(run, model, tmp_path):
    model.save("m.grove")
    churn(200, seed=2).write_csv("new.csv")
    run("evaluate", "new.csv", "--model", "m.grove", "--report", "r.html")
    (slider,) = page_data(tmp_path / "r.html")["models"]
    saving, repeating = (command.split()[1:] for command in slider["commands"])
    threshold, expected = slider["thresholds"][60], slider_counts(slider, 60)
    assert json.loads(run(*repeating, threshold, "--json").out)["confusion"] == expected
    run(*saving, threshold)
    again = run("evaluate", "new.csv", "--model", "m-decided.grove", "--json").out
    assert json.loads(again)["confusion"] == expected


def test_compare_reports_every_model(run, tmp_path):
    churn(150).write_csv("d.csv")
    words = ["d.csv", "--target", "left", "--trees", 10, "--json", "--report", "r.html"]
    result = json.loads(run("compare", *words).out)
    evaluations, winner = result["evaluations"], result["winner"]
    sliders = page_data(tmp_path / "r.html")["models"]
    counts = {name: e["confusion"] for name, e in evaluations.items() if name != "majority"}
    assert {own["name"]: slider_counts(own, own["chosen"]) for own in sliders} == counts
    text = page_text(tmp_path / "r.html")
    assert sliders[0]["name"] == winner and f"The rule of {winner}" in text
    assert f"{winner} winner" in text and text.count(" winner ") == 2
    assert text.index(result["command"]) < text.index("Choose the threshold")
    assert all(f"forest against {name}" in text for name in list(evaluations)[1:])


def test_rival_scores_show_the_auc_differences_of_the_command_line(tmp_path):
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.3
    good = random.normal(truth)
    scores = {"a": good, "b": good + random.normal(0, 0.6, 300)}
    rivals = ginigrove.evaluate(truth, scores=scores, goal="top:5%")
    (d,) = (d for d in rivals.differences if d.metric == "roc_auc")
    text = text_of(rivals, tmp_path)
    assert d.better == "a" and "cannot tell the models apart. By ROC AUC, &#39;a&#39; is" in text
    assert f"better, p={d.p_value:.3f} {d.value:+.3f} {d.low:+.3f} to {d.high:+.3f}" in text


def test_curves_against_the_threshold_are_the_true_steps():
    truth, scores = np.array([0, 0, 1, 0, 1, 1, 1], bool), np.array([1, 2, 2, 3, 7, 7, 20])
    recall = ginigrove.evaluate(truth, scores=scores).figures()["trade_off"].data[0]
    assert recall.line.shape == "vh"  # so a point's height holds back to the point before it
    for threshold in np.arange(0.5, 21, 0.25):
        drawn = recall.y[np.searchsorted(recall.x, threshold)]
        assert drawn == (scores[truth] >= threshold).mean()


def test_corrected_figures_are_told_apart_from_those_of_the_counts(run, model, tmp_path):
    model.save("m.grove")
    c, printed = (
        model.evaluation.confusion,
        " ".join(run("show", "m.grove", "--details").out.split()),
    )
    assert model.evaluation.metrics["recall"].value != c.recall
    faces = f"recall {c.recall:.1%} and precision {c.precision:.1%}"
    assert f"At face value, the counts give {faces}" in printed
    assert f"counts give recall {c.recall:.1%} and" in text_of(model, tmp_path)
    assert "counts give" not in text_of(model.decide(threshold=0.5), tmp_path)


def test_bidirectional_overrides_are_spelled_out_and_joiners_are_kept(run, tmp_path):
    names = {"months": "a\u202eb", "plan": "\u2067c", "noise": "d\u200ce"}
    rows = churn(200).rename(names).with_columns(left="\u202d" + pl.col("left"))
    rows.write_csv("d.csv")
    words = ["d.csv", "--target", "left", "--trees", 10, "-o", "m.grove", "--report", "r.html"]
    printed = "".join([*run("train", *words), *run("show", "m.grove", "--tree", 0)])
    figures = json.dumps(page_data(tmp_path / "r.html"), ensure_ascii=False)
    for text in (printed, page_text(tmp_path / "r.html"), figures):
        assert "\\u202eb" in text and "d\u200ce" in text
        assert not set(text) & set("\u202d\u202e\u2067")


def test_the_demo_leaves_a_report_and_can_be_run_again(run, tmp_path):
    assert "breast_cancer.html" in run("demo", "-o", "try").out
    run("demo", "-o", tmp_path / "try")
    assert "Finding malignant in diagnosis" in page_text(tmp_path / "try" / "breast_cancer.html")


def test_a_million_rows_stay_under_8_mb(tmp_path):
    random = np.random.default_rng(0)
    scores = random.beta(0.5, 5, 1_000_000)
    truth = random.random(len(scores)) < scores
    ginigrove.evaluate(truth, scores=scores).report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 8_000_000
    (slider,) = page_data(tmp_path / "r.html")["models"]
    for stop in range(0, len(slider["tp"]), 97):
        flagged = scores >= float(slider["thresholds"][stop])
        assert slider["tp"][stop] == (flagged & truth).sum()
        assert slider["fp"][stop] == (flagged & ~truth).sum()


def test_scores_by_class_are_matched_to_their_classes(tmp_path):
    random = np.random.default_rng(0)
    scores, classes = random.dirichlet([1, 1, 1], 300), ["z", "a", "m"]
    truth = np.array(classes)[scores.argmax(axis=1)]
    whole = ginigrove.evaluate(truth, scores=scores, classes=classes)
    assert set(whole.figures()["calibration"].data[1].y) == {1}
    one = ginigrove.evaluate(truth, scores=scores, classes=classes, positive="z")
    scores[:] = 0  # the evaluation must have kept its own copy
    one.report(tmp_path / "r.html")
    (slider,) = page_data(tmp_path / "r.html")["models"]
    assert slider_counts(slider, slider["chosen"]) == vars(one.confusion)


@pytest.mark.parametrize("truth", [[0, 0, 0], [1, 1, 1], [0, 1, 0]])
@pytest.mark.parametrize("scores", [[0.2, 0.4, 0.9], [0, 0, 0], [-3e300, 1, 4]])
def test_degenerate_rows_give_undefined_and_never_nan(truth, scores, tmp_path):
    text = text_of(ginigrove.evaluate(truth, scores=scores), tmp_path)
    assert " 3 rows" in text and "nan" not in text.lower()
    page = (tmp_path / "r.html").read_text(encoding="utf-8").partition("</main>")[0]
    assert "undefined" not in re.sub(r"(?s)<td.*?</td>", "", page)


def test_python_gets_the_figures_of_the_page(model, tmp_path):
    figures = model.figures()
    assert figures.keys() == OF_SCORES | OF_FORESTS
    model.report(tmp_path / "r.html")
    data = page_data(tmp_path / "r.html")
    for key, drawn in (data["figures"] | data["models"][0]["figures"]).items():
        assert json.loads(figures[key].to_json(remove_uids=False))["data"] == drawn["data"]
    c, (*_, dot) = model.evaluation.confusion, figures["precision_recall"].data
    assert (*dot.x, *dot.y) == pytest.approx((c.recall, c.precision), abs=1e-5)
    assert model.evaluation.figures().keys() >= OF_SCORES


def test_a_notebook_gets_a_short_display_with_names_as_text():
    model = ginigrove.train(hostile(), "y<br>", trees=10)
    rivals = ginigrove.evaluate([0, 1, 1], scores={"<=50K": [1, 2, 3], "</script>": [3, 2, 1]})
    for subject in (model, pickle.loads(pickle.dumps(model.evaluation)), rivals):
        html = subject._repr_html_()
        assert "&lt;=50K" in html and "&lt;/script&gt;" in html
        assert "script>" not in html and "<img" not in html and len(html) < 8_000


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("r.pdf", "ends in .html"),
        ("-", "ends in .html"),
        ("absent/r.html", "does not exist"),
        ("folder.html", "is a folder"),
        ("link.html", "also an input"),
        ("loop.html", "Cannot write"),
        ("x" * 300 + ".html", "Cannot write"),
    ],
)
@pytest.mark.parametrize("command", ["train", "compare", "evaluate", "show"])
def test_a_bad_report_path_is_refused_before_the_input_is_read(run, command, report, cause):
    Path("input").write_text("neither a table nor a model")
    Path("folder.html").mkdir()
    Path("link.html").hardlink_to("input")
    Path("loop.html").symlink_to("loop.html")
    before = sorted(Path().iterdir())
    words = [] if command == "show" else ["--target", "y"]
    assert cause in run(command, "input", *words, "--report", report, status=2).err
    assert sorted(Path().iterdir()) == before


def test_train_writes_both_files_or_neither(run, monkeypatch):
    churn(100).write_csv("d.csv")
    words = ["train", "d.csv", "--target", "left", "--trees", 10, "--report", "r.html"]
    assert "both name" in run(*words, "-o", "./r.html", status=2).err
    write = Path.write_bytes

    def nearly_full_disk(path, content):
        if len(content) > 1_000_000:
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", nearly_full_disk)
    assert "Cannot write r.html: No space" in run(*words, "-o", "m.grove", status=2).err
    assert [path.name for path in Path().iterdir()] == ["d.csv"]


def test_windows_gets_quotes_around_its_shells_operators():
    quoted = list(map(_for_windows, ["C:\\a\\m.grove", "<=50K", "a&b", 'say "x"']))
    assert quoted == ["C:\\a\\m.grove", '"<=50K"', '"a&b"', '"say ""x"""']
