"""What the terminal and the page say of weights, costs, bands, subgroups and rivals."""

import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ginigrove
from tests.report.helpers import churn, page_data, page_text, slider_counts

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

SCORED = ["evaluate", "s.csv", "--target", "y", "--score", "p"]


@pytest.fixture
def rows(run):
    """Honest probabilities, but for one region, whose real cases score as the others do."""
    random = np.random.default_rng(0)
    p, region = random.beta(1, 3, 900), random.choice(["<b>", "서울", "west"], 900)
    y = random.random(900) < np.where(region == "<b>", 0.6, p)
    extras = {"w": random.uniform(0.5, 9, 900), "amount": random.integers(1, 90, 900)}
    table = pl.DataFrame({"y": y, "p": p, "region": region} | extras)
    table.write_csv("s.csv")
    return table


@pytest.fixture
def told(run, tmp_path):
    """A command's text in the terminal, and in its page."""

    def texts(*words):
        printed = run(*words, "--report", "r.html").out
        return " ".join(printed.split()), page_text(tmp_path / "r.html")

    return texts


def test_weighted_counts_are_the_same_in_the_terminal_the_slider_and_its_command(
    rows, told, run, tmp_path
):
    printed, page = told(*SCORED, "--weight", "w", "--threshold", 0.3)
    found = rows.filter("y", pl.col("p") >= 0.3)["w"].sum()
    missed = rows.filter("y", pl.col("p") < 0.3)["w"].sum()
    assert f"{missed:,.0f} {found:,.0f}" in printed and f"{found:,.0f} found" in page
    assert "They are weighted" in printed and "They are weighted" in page
    (slider,) = page_data(tmp_path / "r.html")["models"]
    again = run(*slider["commands"][0].split()[1:], slider["thresholds"][200], "--json").out
    assert slider_counts(slider, 200) == pytest.approx(json.loads(again)["weighted"]["confusion"])
    auc = roc_auc_score(rows["y"], rows["p"], sample_weight=rows["w"])
    curve = slider["figures"]["roc"]["data"][1]
    assert curve["name"].startswith(f"AUC {auc:.3f}")
    assert -np.trapezoid(curve["y"], curve["x"]) == pytest.approx(auc, abs=0.001)


@pytest.mark.parametrize(
    ("goal", "rule"),
    [
        ("top:50", "if it is among the 50 rows of its table with the highest"),
        ("cost:fp=5,fn=0.5*amount", "when its expected saving is above 0"),
        ("top:50,cost:fp=5,fn=amount", "highest expected saving, and that is above 0"),
    ],
)
def test_a_decision_that_is_no_threshold_gets_no_slider_and_no_command(
    rows, told, tmp_path, goal, rule
):
    printed, page = told(*SCORED, "--goal", goal)
    assert rule in printed and rule in page
    assert "Threshold" not in printed and "Choose the threshold" not in page
    data = page_data(tmp_path / "r.html")
    assert not data["models"] and "roc" in data["figures"]
    assert not data["figures"]["scores"]["layout"]["shapes"]


def test_costs_and_bands_are_those_of_the_rows(rows, told):
    y, p, amount = (rows[name].to_numpy() for name in ("y", "p", "amount"))
    flagged = p * amount > (1 - p) * 5
    total = 5 * (flagged & ~y).sum() + amount[y & ~flagged].sum()
    for text in told(*SCORED, "--goal", "cost:fp=5,fn=amount"):
        assert f"This decision {total:,} " in text and f"Flag no row {amount[y].sum():,} " in text
        assert f"Flag all {5 * (~y).sum():,} " in text
    for text in told(*SCORED, "--threshold", 0.5, "--review", "top:40%"):
        assert f"flag {(p >= 0.5).sum()} " in text and f"review {360 - (p >= 0.5).sum()} " in text
        assert "clear 540 " in text


def test_a_gap_is_named_and_marked_and_its_level_stays_text(rows, told, tmp_path):
    printed, page = told(*SCORED, "--threshold", 0.3, "--by", "region")
    own = rows.filter("y", pl.col("region") == "<b>").select(pl.col("p") >= 0.3)["p"].mean()
    assert f"Recall is lower for '<b>' than for the rest: {own:.1%}" in printed
    assert f"*{own:.3f}" in printed
    assert f"Recall is lower for &#39;&lt;b&gt;&#39; than for the rest: {own:.1%}" in page
    figure = page_data(tmp_path / "r.html")["figures"]["by_1_figures"]
    place = figure["layout"]["yaxis"]["ticktext"].index("&#60;b&#62;")
    recall = figure["data"][0]
    assert recall["x"][place] == pytest.approx(own, abs=1e-5)
    assert recall["marker"]["symbol"][place] == "diamond"


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_the_decision_curve_is_the_net_benefit(rows, prevalence):
    y, p = rows["y"].to_numpy(), rows["p"].to_numpy()
    evaluation = ginigrove.evaluate(y, scores=p, threshold=0.5, prevalence=prevalence)
    model, everyone, _ = evaluation.figures()["decision_curve"].data
    rate = prevalence or y.mean()
    odds = p / (1 - p) * (rate / (1 - rate)) / (y.mean() / (1 - y.mean()))
    for risk, benefit, of_all in zip(model.x, model.y, everyone.y, strict=True):
        flagged = odds >= (price := risk / (1 - risk))
        expected = rate * flagged[y].mean() - (1 - rate) * flagged[~y].mean() * price
        assert (benefit, of_all) == pytest.approx((expected, rate - (1 - rate) * price), abs=1e-4)


def test_four_counts_give_the_diagnostic_table(told):
    for text in told("evaluate", "--counts", "tp=26,fp=14,fn=15,tn=58"):
        assert "ensitivity" in text and f"{(26 / 41) / (14 / 72):.3f}" in text
        assert f"{26 * 58 / (14 * 15):.3f}" in text


def test_rival_labels_get_mcnemars_test(told):
    second = [1] * 12 + [0] * 9 + [0] * 19
    pl.DataFrame({"y": [1] * 21 + [0] * 19, "a": [0] + [1] * 20 + [0] * 19, "b": second}).write_csv(
        "d.csv"
    )
    printed, page = told(
        "evaluate", "d.csv", "--target", "y", "--predicted", "a", "--predicted", "b"
    )
    assert f"9 1 p={22 / 1024:.3f}" in printed and f"9 1 p={22 / 1024:.3f}" in page
    assert "ROC AUC" not in printed


def test_labels_for_flagged_rows_alone_claim_nothing_of_missed_cases(rows, told):
    rows.with_columns(y=pl.when(pl.col("p") >= 0.4).then("y")).write_csv("s.csv")
    for text in told(*SCORED, "--threshold", 0.4):
        assert "What it missed is unknown" in text
        assert "0 missed" not in text and "are found" not in text and "Confusion" not in text


def test_a_model_says_what_made_it(told, run):
    churn(300).write_csv("d.csv")
    words = ["--trees", 10, "--no-tune", "--decreasing", "months", "--param", "max_depth=4"]
    trained = run("train", "d.csv", "--target", "left", *words, "-o", "m.grove").out
    made = ginigrove.load("m.grove").provenance
    assert "max_depth=4" in trained and made["time"] not in trained
    for text in told("show", "m.grove"):
        assert made["time"] in text and made["digests"]["training"] in text
        assert "the probability never rises with" in text


def test_the_logistic_learner_shows_its_odds_ratios(told, tmp_path):
    churn(400).write_csv("d.csv")
    printed, page = told("train", "d.csv", "--target", "left", "--learner", "logistic")
    curves = page_data(tmp_path / "r.html")["figures"]
    (bars,) = (
        c["data"][0] for k, c in curves.items() if "effect" in k and c["data"][0]["type"] == "bar"
    )
    log_odds = dict(zip(bars["customdata"], bars["x"], strict=True))
    level, against, ratio = re.search(r"Odds ratio plan (\w+) (\w+) ([\d.]+)", printed).groups()
    assert float(ratio) == pytest.approx(np.exp(log_odds[level] - log_odds[against]), abs=1e-3)
    assert f"plan {level} against {against} {ratio}" in page
    assert "Gini" not in printed and "Gini" not in page
