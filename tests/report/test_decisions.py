"""What the terminal and the page say of weights, costs, bands, subgroups and rivals."""

import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ginigrove
from ginigrove.report.words import amount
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
        printed = run(*words, "--details", "--report", "r.html").out
        return " ".join(printed.split()), page_text(tmp_path / "r.html")

    return texts


def test_weighted_counts_are_the_same_in_the_terminal_the_slider_and_its_command(
    rows, told, run, tmp_path
):
    printed, page = told(*SCORED, "--weight", "w", "--threshold", 0.3)
    found = rows.filter("y", pl.col("p") >= 0.3)["w"].sum()
    missed = rows.filter("y", pl.col("p") < 0.3)["w"].sum()
    assert (
        f"{found:,.0f} found (TP) {missed:,.0f} missed" in printed and f"{found:,.0f} found" in page
    )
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
    y, p, price = (rows[name].to_numpy() for name in ("y", "p", "amount"))
    flagged = p * price > (1 - p) * 5
    total = 5 * (flagged & ~y).sum() + price[y & ~flagged].sum()
    for text in told(*SCORED, "--goal", "cost:fp=5,fn=amount"):
        assert f"This decision {total:,} " in text and f"Flag no row {price[y].sum():,} " in text
        assert f"Flag all {5 * (~y).sum():,} " in text
    for text in told(*SCORED, "--threshold", 0.5, "--review", "top:40%"):
        assert f"flag {(p >= 0.5).sum()} " in text and f"review {360 - (p >= 0.5).sum()} " in text
        assert "clear 540 " in text


def test_a_gap_is_named_and_marked_and_its_level_stays_text(rows, told, tmp_path):
    printed, page = told(*SCORED, "--threshold", 0.3, "--by", "region")
    own = rows.filter("y", pl.col("region") == "<b>").select(pl.col("p") >= 0.3)["p"].mean()
    assert f"Recall is lower for '<b>' than for the rest: {own:.1%}" in printed
    assert f"*{own:.1%}" in printed
    assert f"Recall is lower for &lt;b&gt; than for the rest: {own:.1%}" in page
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
    assert "ROC AUC Difference" not in printed


def test_labels_for_flagged_rows_alone_claim_nothing_of_missed_cases(rows, told):
    rows.with_columns(y=pl.when(pl.col("p") >= 0.4).then("y")).write_csv("s.csv")
    for text in told(*SCORED, "--threshold", 0.4):
        assert "What it missed is unknown" in text
        assert "0 missed" not in text and "are found" not in text and "(FN)" not in text


def test_a_model_says_what_made_it(told, run):
    churn(300).write_csv("d.csv")
    words = ["--trees", 10, "--no-tune", "--decreasing", "months", "--param", "max_depth=4"]
    run("train", "d.csv", "--target", "left", *words, "-o", "m.grove")
    made = ginigrove.load("m.grove").provenance
    for text in told("show", "m.grove"):
        assert made["time"] in text and made["digests"]["training"] in text
        assert "the probability never rises with" in text and "max_depth=4" in text


def test_the_logistic_learner_shows_its_odds_ratios(told, tmp_path):
    churn(400).write_csv("d.csv")
    printed, page = told("train", "d.csv", "--target", "left", "--learner", "logistic")
    curves = page_data(tmp_path / "r.html")["figures"]
    (bars,) = (
        c["data"][0] for k, c in curves.items() if "effect" in k and c["data"][0]["type"] == "bar"
    )
    log_odds = dict(zip(bars["customdata"], bars["x"], strict=True))
    level, against, ratio = re.search(r"Odds ratio.*? plan (\w+) (\w+) ([\d.]+)", printed).groups()
    assert float(ratio) == pytest.approx(np.exp(log_odds[level] - log_odds[against]), abs=1e-3)
    assert f"plan {level} {against} {ratio}" in page
    assert "Gini" not in printed and "Gini" not in page


@pytest.mark.parametrize("more", [[], ["--weight", "w"], ["--prevalence", 0.02]])
def test_a_reviewed_case_is_not_called_missed(rows, told, more):
    printed, page = told(*SCORED, "--threshold", 0.5, "--review", "top:40%", *more)
    cut = float(re.search(r"review a row when 'p' >= ([\d.]+)", printed)[1])
    size = rows["w"].to_numpy() if "w" in more else np.ones(len(rows))
    y, p = rows["y"].to_numpy(), rows["p"].to_numpy()
    for real, word in ((y, "missed"), (~y, "cleared")):
        sent, cleared = size[real & (cut <= p) & (p < 0.5)].sum(), size[real & (p < cut)].sum()
        shown = re.search(rf"([\d,.]+) to review ([\d,.]+) {word}", printed).groups()
        assert [float(n.replace(",", "")) for n in shown] == pytest.approx([sent, cleared], abs=0.5)
    assert f"review a row when p &gt;= {cut}" in page.partition("What to do next")[0]
    assert "missed (FN)" not in page


def test_abstaining_leads_with_the_rows_that_are_decided(rows, told):
    printed, page = told(*SCORED, "--threshold", 0.5, "--abstain", "accuracy:0.65")
    cut = float(re.search(r"its class < ([\d.]+)", printed)[1])
    y, p = rows["y"].to_numpy(), rows["p"].to_numpy()
    kept = np.maximum(p, 1 - p) >= cut
    for text in (printed, page):
        right = ((p >= 0.5) == y)[kept].mean()
        assert f"It decides {kept.mean():.1%} of these rows, and gets {right:.1%} of those" in text
        assert "It misses" not in text and "missed (FN)" not in text


def test_costs_state_the_saving_and_have_one_value_to_expect(rows, told, run):
    words = [*SCORED, "--goal", "cost:fp=1,fn=4"]
    total = json.loads(run(*words, "--json").out)["total_cost"]
    cost, none, every = (total[key]["value"] for key in ("decision", "flag_none", "flag_all"))
    assert cost != total["decision"]["face_value"]
    for text in told(*words):
        assert f"save {amount(none - cost)} against flagging no row" in text
        assert f"{amount(abs(every - cost))} against flagging every row" in text
        assert "The cost to expect on 900 new rows" in text


def test_a_gap_says_which_levels_its_rest_leaves_out(told, run):
    """Each sentence's two values are counted again from the levels that it names."""
    shares = {"mar": 0.95, "jan": 0.3, "feb": 0.3, "apr": 0.05, "dec": 0.6}
    months = np.repeat(list(shares), 200)
    flagged = np.concatenate([np.arange(200) < 200 * share for share in shares.values()])
    pl.DataFrame({"y": True, "said": flagged, "month": months}).write_csv("d.csv")
    words = ["evaluate", "d.csv", "--target", "y", "--predicted", "said", "--by", "month"]
    printed, page = told(*words)
    pattern = r"for '(\w+)' than for the rest([^:]*): (\S+) against (\S+)"
    gaps = re.findall(pattern, printed)
    assert any("without" in without for _, without, *_ in gaps)
    for level, without, own, rest in gaps:
        others = ~np.isin(months, [level, *re.findall(r"'(\w+)'", without)])
        assert (own, rest) == (f"{shares[level]:.1%}", f"{flagged[others].mean():.1%}")
    for text in (printed, page):
        assert re.findall(r"(\w+) 200 ", text)[:5] == ["jan", "feb", "mar", "apr", "dec"]


def test_a_page_for_one_score_names_it(rows, tmp_path):
    result = ginigrove.evaluate(rows, target="y", scores="amount")
    result.report(tmp_path / "r.html")
    assert page_text(tmp_path / "r.html").startswith("Finding True in y, by amount")
    assert result.figures()["scores"].layout.xaxis.title.text == "amount"
