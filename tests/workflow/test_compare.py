"""`compare`: every model faces the same rows and goal, and the verdict follows the evidence."""

import json
import pickle
import shlex
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import ginigrove
from ginigrove.cli import main
from ginigrove.cli.output.text import section_lines
from ginigrove.learners.fit import boosting, ridge
from ginigrove.report.outline import outline
from ginigrove.workflow.compare import baselines
from ginigrove.workflow.compare import learners as compare
from ginigrove.workflow.compare.baselines import FittedBaseline, LearnerInput
from ginigrove.workflow.inputs.matrix import feature_matrix, learn_encoding
from ginigrove.workflow.inputs.options import TrainOptions

LEARNERS = ["forest", "logistic", "boosted", "blend"]
FITS = [
    baselines.fit_svm,
    baselines.fit_xgboost,
    baselines.fit_histogram_boosting,
]


def linear(rows=400, seed=0, strength=3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    y = random.random(rows) < expit(strength * (x[:, 0] - x[:, 1] - 1))
    return pl.DataFrame(x, schema=["a", "b", "c"]).with_columns(y=y)


def checkered(rows=600):
    return linear(rows).with_columns(y=pl.col("a") * pl.col("b") > 0.3)


def contest(table, **options):
    return compare.compare_models(table, TrainOptions(target="y", trees=20, threads=1, **options))


def words(result):
    lines = section_lines(outline(result._content(drawn=False)), details=True)
    return " ".join(" ".join(lines).split())


def matrix_of(table):
    features = table.drop("y", strict=False)
    return feature_matrix(features, learn_encoding(features))


def sample_of(table, groups=None):
    return LearnerInput(matrix_of(table), table["y"].to_numpy().astype(np.int32), groups, seed=0)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 5)
    monkeypatch.setattr(ridge, "_MOST_STEPS", 1)


@pytest.fixture
def only(monkeypatch):
    """Choose the alternatives, since most questions need no more than one."""
    return lambda **fits: monkeypatch.setattr(compare, "baselines", lambda: fits)


@pytest.fixture
def seen(monkeypatch, only):
    """Column `a` of the rows that each fit of the forest, and of a baseline, learned from."""
    seen, fit_with_options = {"forest": [], "svm": []}, compare.fit_with_options

    def forest(part, options):
        seen["forest"].append(set(part.matrix.cells[:, part.encoding.names.index("a")]))
        return fit_with_options(part, options)

    def svm(sample):
        seen["svm"].append(set(sample.matrix.cells[:, 0]))
        return baselines.fit_svm(sample)

    monkeypatch.setattr(compare, "fit_with_options", forest)
    only(svm=svm)
    return seen


def test_a_line_loses_on_an_interaction():
    result = contest(checkered())
    assert list(result.models) == [*LEARNERS, "svm", "xgboost", "majority"]
    assert {"logistic", "majority"} <= set(result.verdict["worse"])
    assert "It beats logistic" in words(result)
    assert result.models["forest"].fit_seconds > 0


def test_it_says_when_the_forest_loses(only):
    only()
    x = np.random.default_rng(0).normal(size=(400, 20))
    result = contest(pl.DataFrame(x).with_columns(y=x.sum(axis=1) > 2))
    assert result.verdict["better"] == ["logistic", "blend"] and result.winner in (
        "logistic",
        "blend",
    )
    assert "By F1, the forest loses to logistic and blend." in words(result)


def test_noise_has_no_winner_and_no_label_leaks_through_a_category():
    levels = np.random.default_rng(1).integers(120, size=600)
    table = linear(600, strength=0).with_columns(code=pl.Series([f"k{n}" for n in levels]))
    result = contest(table, goal="balanced-accuracy")
    assert result.evaluations["forest"].columns["code"] == "category"
    for evaluation in result.evaluations.values():
        assert evaluation.metrics["roc_auc"].value < 0.58
    assert len(result.verdict["indistinguishable"]) == 6
    assert "cannot tell it from logistic, boosted, blend, svm, xgboost and majority." in words(
        result
    )


def test_all_models_share_the_folds_and_the_goal(seen):
    table = linear()
    result = contest(table, goal="f2")
    assert seen["forest"][-5:] == seen["svm"]
    held_out = [set(table["a"]) - learned for learned in seen["svm"]]
    assert sorted(value for fold in held_out for value in fold) == sorted(table["a"])
    evaluations = result.evaluations
    assert {(e.goal, e.source, e.rows) for e in evaluations.values()} == {("f2", "cv", 400)}

    x, y, scores = table.drop("y").to_numpy(), table["y"].to_numpy(), np.zeros(400)
    for fold in held_out:
        out = np.isin(x[:, 0], list(fold))
        fitted = baselines.fit_svm(sample_of(table.filter(~out)))
        scores[out] = fitted.score(matrix_of(table.filter(out)))[:, 1]
    figures, flags = evaluations["svm"].metrics, scores >= scores[:, None]
    assert figures["roc_auc"].value == pytest.approx(roc_auc_score(y, scores), abs=1e-3)
    best = (5 * (flags & y).sum(axis=1) / (4 * y.sum() + flags.sum(axis=1))).max()
    assert figures["f2"].face_value == pytest.approx(best, abs=0.003)


def test_near_copies_in_a_group_do_not_score_each_other(only):
    only(svm=baselines.fit_svm)
    owners = np.repeat(np.arange(100), 5)
    table = linear(100, strength=0)[owners].with_columns(owner=owners)
    # Exact copies would count once, with or without a group.
    table = table.with_columns(pl.col(pl.Float64) + np.arange(500) * 1e-7)
    loose = contest(table, drop=("owner",)).evaluations
    grouped = contest(table, group="owner").evaluations
    for name in ("forest", "svm"):
        assert (
            grouped[name].metrics["roc_auc"].value + 0.1 < loose[name].metrics["roc_auc"].value
        ), name
        assert grouped[name].groups == 100


def test_time_evaluates_on_the_latest_rows(seen):
    table = linear().with_columns(day=np.random.default_rng(0).permutation(400))
    result = contest(table, time="day")
    assert seen["svm"] == [set(table.filter(pl.col("day") < 300)["a"])]
    # Under --time the folds are those of `train`, so the forest's figures are too.
    trained = ginigrove.train(table, "y", time="day", trees=20, threads=1).evaluation
    assert result.evaluations["forest"].matrix == trained.matrix
    assert {e.rows for e in result.evaluations.values()} == {100}
    assert "the latest 100 rows" in words(result)


def test_test_rows_give_the_figures_but_not_the_thresholds(seen):
    table, test = linear(), linear(150, seed=1)
    folded, tested = (contest(table, test=rows).evaluations for rows in (None, test))
    assert seen["forest"][-1] == seen["svm"][-1] == set(table["a"])
    for name, e in tested.items():
        assert (e.source, e.rows, e.corrected) == ("test", 150, False)
        assert e.threshold == folded[name].threshold
        assert e.confusion.tp + e.confusion.fn == test["y"].sum()


def three_classes():
    return linear().with_columns(y=pl.Series(np.digitize(linear()["a"], [0, 1]) * 10))


@pytest.mark.parametrize(("goal", "metric"), [("f1", "f1"), ("cost:20/*=5", "cost")])
def test_many_classes_with_one_too_rare_for_every_fold(goal, metric):
    table = three_classes()
    table[0, "y"] = 30
    result = contest(table, goal=goal)
    assert result.metric == metric and "majority" in result.verdict["worse"]
    for name, e in result.evaluations.items():
        assert e.labels == (0, 10, 20, 30) and e.matrix[3][3] == 0
        assert (e.metrics["accuracy"].value > 0.85) == (name != "majority")
    assert "ROC AUC Difference (95% interval)" in words(result)


def test_one_class_against_the_rest(only):
    only(svm=baselines.fit_svm)
    evaluations = contest(three_classes(), positive="10").evaluations
    assert {e.labels for e in evaluations.values()} == {("not 10", 10)}
    assert min(evaluations[name].metrics["f1"].value for name in ("forest", "svm")) > 0.85


def test_missing_a_floor_loses_whatever_the_figures(only):
    only()
    result = contest(linear(), goal="recall:0.8")
    assert result.evaluations["majority"].metrics["specificity"].value == 1
    assert "majority" in result.verdict["worse"]
    assert "The goal recall>=0.8 is not met by majority." in words(result)
    assert "'forest' against 'majority'" not in words(result).split("ROC AUC Difference")[0]

    short = replace(result.models["forest"], meets_goal=False)
    result = replace(result, models=result.models | {"forest": short})
    assert result.verdict == {"better": LEARNERS[1:], "indistinguishable": [], "worse": []}
    assert "The forest does not meet recall>=0.8 on these rows. It loses" in words(result)


def test_a_floor_that_none_can_meet(only):
    only()
    result = contest(linear(strength=1), goal="precision:0.99")
    assert words(result).startswith("No model meets precision>=0.99 on these rows")
    assert any(n.message.startswith("logistic: These rows cannot") for n in result.warnings)
    assert result.winner is result.command is None
    with pytest.raises(ginigrove.InputError, match="No learner meets the goal"):
        result.train()


@pytest.mark.parametrize("positive", [True, False])
def test_the_majority_cannot_fill_a_quota(only, positive):
    only()
    result = contest(linear(), goal="top:10%", positive=positive)
    assert not result.models["majority"].meets_goal
    assert "nan" not in words(result)


def test_the_smallest_tables():
    table = linear(8).with_columns(y=np.arange(8) == 0, owner=np.arange(8) // 4)
    for options in ({"drop": ("owner",)}, {"group": "owner"}):
        result = contest(table, **options)
        assert {e.rows for e in result.evaluations.values()} == {8}
        assert "few_positives" in {notice.code for notice in result.warnings}


def test_without_xgboost_scikit_learn_boosts(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    result = contest(checkered(300))
    assert list(result.models) == [*LEARNERS, "svm", "boosting", "majority"]
    assert result.evaluations["boosting"].metrics["roc_auc"].value > 0.85
    assert "install ginigrove[compare]" in words(result)


def test_a_solver_that_does_not_converge_is_reported(only):
    def hasty(sample):
        model = LogisticRegression(max_iter=1).fit(sample.matrix.cells, sample.codes)
        return FittedBaseline(lambda rows: model.predict_proba(rows.cells), "one step")

    only(hasty=hasty)
    assert [notice.code for notice in contest(linear()).warnings] == ["not_converged"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("signal", ["tiny", "offset", "gap", "few", "many"])
def test_each_baseline_can_learn_from_each_kind_of_column(fit, signal):
    random = np.random.default_rng(0)
    level, noise = random.integers(40, size=500), random.normal(size=500)
    y = level % 2 == 0
    names = pl.Enum([str(n) for n in range(40)])
    column = {
        "tiny": pl.Series((y + noise / 4) * 1e-9),
        "offset": pl.Series(y + noise / 4 + 1.7e9),
        "gap": pl.Series(np.where(y, np.nan, noise), nan_to_null=True),
        "few": pl.Series(level % 4).cast(pl.String).cast(pl.Enum(list("0123"))),
        "many": pl.Series(level).cast(pl.String).cast(names),
    }[signal]
    table = pl.DataFrame({"x": column, "loud": random.normal(size=500) * 1e9, "y": y})
    table = table.with_columns(empty=pl.lit(None, pl.Float64))
    scores = fit(sample_of(table[:350])).score(matrix_of(table[350:]))
    assert roc_auc_score(y[350:], scores[:, 1]) > 0.95


@pytest.mark.parametrize("fit", FITS)
def test_each_baseline_honours_weights(fit):
    table, heavy = linear(), np.arange(400) % 3 == 0
    table = table.with_columns(y=np.where(heavy, table["b"] > 0, table["a"] > 0))
    fitted = fit(replace(sample_of(table), weights=np.where(heavy, 2.9, 0.05)))
    new = linear(200, 1).drop("y")
    assert roc_auc_score(new["b"] > 0, fitted.score(matrix_of(new))[:, 1]) > 0.95


def test_constraints_bind_every_model_that_can_take_them():
    table = linear(300).with_columns(kind=pl.Series(["p", "q"] * 150)).select("kind", "a", "y")
    result = contest(table, increasing="a", positive=False)
    areas = {name: e.metrics["roc_auc"].value for name, e in result.evaluations.items()}
    assert areas.pop("svm") > 0.75 and max(areas.values()) < 0.6
    assert result.models["svm"].description.endswith("without the constraints")


def test_in_python_with_weights_row_costs_text_and_periods(only):
    only(svm=baselines.fit_svm)
    table = linear().with_columns(
        day=pl.int_range(400), w=1 + pl.col("y") * 2, amount=pl.col("c").abs() * 10,
        note=pl.format("it is {} today", pl.col("y") ^ (pl.int_range(400) % 9 == 0)),
    )  # fmt: skip
    options = {"weight": "w", "text": "note", "time": "day", "backtest": 2, "trees": 20}
    options |= {"goal": "cost:fp=5,fn=amount", "threads": 1}
    result = ginigrove.compare(table, "y", learner="tree", **options)
    assert list(result.models) == ["forest", "tree", *LEARNERS[1:], "svm", "majority"]
    assert result.metric == "cost" and "majority" in result.verdict["worse"] and not result.command
    # Under --time, `train` evaluates on the same periods, so the two must agree.
    model, compared = result.train(), result.evaluations[result.winner]
    assert model.evaluation.learner.name == result.winner and compared.weighted is not None
    assert model.evaluation.metrics["cost"].value == pytest.approx(compared.metrics["cost"].value)
    assert "<table" in result._repr_html_() and len(result.to_frame()) > 0


def test_the_last_line_trains_what_o_saves(only, tmp_path, monkeypatch, capsys):
    only()
    monkeypatch.chdir(tmp_path)
    linear(200).rename({"c": "it's c"}).write_csv("my rows.tsv", separator="\t")
    flags = [
        "--target",
        "y",
        "--trees",
        "10",
        "--drop",
        "it's c",
        "--separator",
        "tab",
        "--no-tune",
    ]
    flags += ["--param", "max_depth=3", "--confidence", "off", "--goal", "recall>=0.8"]
    with pytest.raises(SystemExit):
        main(["compare", "my rows.tsv", *flags, "-o", "best.grove"])
    program, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-2])
    with pytest.raises(SystemExit):
        main(arguments)
    assert program == "ginigrove"
    assert (tmp_path / "model.grove").read_bytes() == (tmp_path / "best.grove").read_bytes()


def test_the_svms_fast_scores_are_libsvms():
    sample = sample_of(checkered(300))
    x = StandardScaler().fit_transform(sample.matrix.cells)
    margins = SVC(class_weight="balanced").fit(x, sample.codes).decision_function(x)
    scores = baselines.fit_svm(sample).score(sample.matrix)
    np.testing.assert_allclose(scores[:, 1], expit(margins), atol=1e-3)


def test_a_large_table_is_sampled_for_the_svm_and_keeps_its_rare_rows(monkeypatch):
    monkeypatch.setattr(baselines, "_MOST_SVM_ROWS", 200)
    fit, counts = SVC.fit, []
    monkeypatch.setattr(SVC, "fit", lambda *a: counts.append(np.bincount(a[2])) or fit(*a))
    sample = sample_of(linear(5000).with_columns(y=pl.col("a") > 2.3))
    fitted = baselines.fit_svm(sample)
    assert counts[0].tolist() == [200 - sample.codes.sum(), sample.codes.sum()]
    assert fitted.description.endswith("on a sample of 200 rows")
    assert roc_auc_score(sample.codes, fitted.score(sample.matrix)[:, 1]) > 0.98


def test_boosting_stops_on_whole_groups():
    groups = np.arange(1000) // 4
    stops = baselines._rows_to_stop_on(sample_of(linear(1000), groups))
    assert 80 <= stops.sum() <= 120
    assert not set(groups[stops]) & set(groups[~stops])


def test_the_command_prints_json_that_only_the_seed_decides(tmp_path, capsys):
    linear(200).write_csv(path := tmp_path / "rows.csv")

    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["compare", str(path), "--target", "y", "--trees", "10", "--json", *flags])
        assert not stop.value.code
        return json.loads(capsys.readouterr().out)

    first, again, other = run("--threads", "1"), run("--threads", "2"), run("--seed", "1")
    released = {"metric", "evaluations", "differences", "verdict", "models", "warnings"}
    assert set(first) == released | {"mcnemar", "priced_by", "winner", "command"}
    assert set(first["models"]["svm"]) == {"description", "fit_seconds", "meets_goal"}
    assert first["evaluations"] == again["evaluations"] != other["evaluations"]


def test_a_pickled_result_holds_no_rows_and_trains_from_its_file(only, tmp_path):
    only()
    table = linear().with_columns(a=pl.col("a") + 1234)
    table.write_csv(path := tmp_path / "rows.csv")
    of_frame, of_file = (pickle.dumps(contest(source)) for source in (table, path))
    assert table["a"].to_numpy()[:1].tobytes() not in of_frame + of_file
    assert pickle.loads(of_file).train().evaluation.training_rows == 400
    with pytest.raises(ginigrove.InputError, match="holds no rows"):
        pickle.loads(of_frame).train()
