"""One file, so that all tests share two workers."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

import ginigrove
from ginigrove import InputError, cluster
from ginigrove.cluster import connection, evaluating
from ginigrove.runtime.progress import listening
from ginigrove.workflow.model.model import state_of
from tests.cluster.helpers import graded, payments, save_parts, workers
from tests.workflow.helpers import saved_bytes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


@pytest.fixture(scope="module")
def client():
    with workers(2) as connected:
        yield connected


@pytest.fixture(scope="module")
def model():
    return ginigrove.train(payments(3_000), "y", trees=30)


def codes_of(result):
    return [notice.code for notice in result.warnings]


@pytest.mark.parametrize("count", [1, 3])
def test_a_table_that_fits_gives_the_local_model_bit_for_bit(count, tmp_path):
    table = payments(2_000)
    table.write_parquet(tmp_path / "all.parquet")
    local = ginigrove.train(tmp_path / "all.parquet", "y", seed=3)
    with workers(count) as own:
        remote = cluster.train(save_parts(table, tmp_path / "parts"), "y", seed=3, client=own)
    assert saved_bytes(remote) == saved_bytes(local)


@pytest.mark.slow
def test_a_worker_killed_during_the_fit_changes_nothing(tmp_path):
    table, killed = payments(30_000), []
    table.write_parquet(path := tmp_path / "all.parquet")
    with workers(2) as own:
        before = own.run(os.getpid)

        def kill_all(stage, done, total):
            if stage == "Growing trees" and not killed:
                killed.append(done)
                for pid in before.values():
                    os.kill(pid, signal.SIGKILL)

        with listening(kill_all):
            remote = cluster.train(path, "y", trees=400, tune=False, client=own)
        assert not set(own.run(os.getpid).values()) & set(before.values())
    assert killed[0] < 400
    assert saved_bytes(remote) == saved_bytes(ginigrove.train(path, "y", trees=400, tune=False))


def test_predict_treats_training_rows_and_a_lone_row_as_one_machine_does(client, model, tmp_path):
    folder = save_parts(payments(3_000), tmp_path / "parts")
    with pytest.warns(ginigrove.DataWarning) as caught:
        cluster.predict(model, folder, tmp_path / "out.parquet", client=client)
    assert [(w.message.code, w.message.count) for w in caught] == [("training_rows", 3_000)]
    payments(1).write_parquet(lone := tmp_path / "one.parquet")
    with pytest.raises(InputError, match="lone record"):
        cluster.predict(model.decide("top:9"), lone, tmp_path / "lone.parquet", client=client)
    assert not (tmp_path / "lone.parquet").exists()


def test_trees_on_samples_average_over_an_unknown_value(client, tmp_path):
    table = payments(4_000, base=-2)
    folder, options = save_parts(table, tmp_path / "parts"), {"trees": 200, "tune": False}
    trained = cluster.train(folder, "y", client=client, sample_rows=2_000, **options)
    assert "partitioned" in codes_of(trained.evaluation)
    risks = trained.predict(table.with_columns(amount=pl.lit(None, pl.Float64)))["probability"]
    assert risks.mean() == pytest.approx((table["y"] == "fraud").mean(), rel=0.25)


def test_a_table_that_fits_takes_the_options_that_samples_cannot(client, tmp_path):
    table = sampled_payments(600).with_columns(day=pl.int_range(600))
    options = {"learner": "tree", "time": "day", "weight": "w", "tune": False}
    remote = cluster.train(save_parts(table, tmp_path / "parts"), "y", client=client, **options)
    assert remote.evaluation.to_frame().equals(
        ginigrove.train(table, "y", **options).evaluation.to_frame()
    )


def test_a_dask_frame_with_groups_and_an_empty_partition(client):
    frame = payments(1_500).with_columns(shop=pl.int_range(1_500) // 5).to_pandas()
    parted = dd.from_pandas(frame, npartitions=3)
    options = {"group": "shop", "trees": 20}
    remote = cluster.train(parted[parted.shop >= 100], "y", client=client, **options)
    local = ginigrove.train(frame[frame.shop >= 100], "y", **options)
    assert saved_bytes(remote) == saved_bytes(local)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_samples_of_sorted_files_give_honest_figures(client, tmp_path, suffix):
    table, fresh = payments(40_000, base=-5.5).sort("y", "amount"), payments(100_000, 1, base=-5.5)
    folder = save_parts(table, tmp_path / "parts", suffix=suffix)
    model = cluster.train(folder, "y", sample_rows=4_000, trees=80, client=client)
    found = model.evaluation
    assert codes_of(found) == ["partitioned"] and found.rows == found.training_rows == 40_000
    assert found.classes == dict(table["y"].value_counts().iter_rows())
    assert model.importance[0]["column"] == "amount"
    truth, scored = fresh["y"] == "fraud", model.predict(fresh)
    f1 = found.metrics["f1"]
    assert f1.low < f1_score(truth, scored["prediction"] == "fraud") < f1.high
    assert abs(scored["probability"].mean() / truth.mean() - 1) < 0.1
    local = ginigrove.train(table, "y", trees=80).predict(fresh)["probability"]
    assert roc_auc_score(truth, scored["probability"]) > roc_auc_score(truth, local) - 0.01

    model.save(tmp_path / "model.grove")
    loaded = ginigrove.load(tmp_path / "model.grove")
    assert loaded.evaluation == found and loaded.decide("f1").evaluation == found
    assert loaded.decide("recall:0.9").evaluation.confusion.recall >= 0.9
    loaded.report(tmp_path / "report.html")
    assert "40,000 rows" in (tmp_path / "report.html").read_text()


def test_no_tree_scores_a_row_that_it_saw(client, tmp_path):
    """Deep trees remember their rows, so any such score would lift the AUC of pure noise."""
    random = np.random.default_rng(0)
    table = payments(12_000).with_columns(y=random.random(12_000) < 0.03)
    folder = save_parts(table, tmp_path / "parts")
    model = cluster.train(folder, "y", sample_rows=5_000, trees=40, tune=False, client=client)
    assert abs(model.evaluation.metrics["roc_auc"].value - 0.5) < 0.05
    assert roc_auc_score(table["y"], model.predict(table)["probability"]) > 0.95


def test_the_favour_shown_to_a_rare_class_raises_no_alarm(client, tmp_path, monkeypatch):
    monkeypatch.setattr("ginigrove.cluster.training._TYPING_ROWS", 1_500)
    table = payments(20_000, base=-6.5).with_columns(
        amount=pl.col("amount") + 9 * (pl.col("y") == "fraud")
    )
    folder = save_parts(table, tmp_path / "parts")
    model = cluster.train(folder, "y", sample_rows=1_000, trees=8, tune=False, client=client)
    (column,) = (c for c in state_of(model).predictor.schema.used if c.name == "amount")
    share = sum(column.profile.positives) / sum(column.profile.counts)
    assert share == pytest.approx((table["y"] == "fraud").mean(), abs=0.004)
    assert not model.monitor(table.drop("y")).shifted


def test_classes_and_levels_are_fixed_over_all_partitions(client, tmp_path, monkeypatch):
    monkeypatch.setattr("ginigrove.cluster.training._TYPING_ROWS", 500)
    table = graded(8_000)
    table[7_990, "city"], table[10, "y"] = "Riga", None
    for row in range(7_991, 7_996):
        table[row, "y"] = "odd"
    table[7_999, "y"] = "TOP"
    folder = save_parts(table, tmp_path / "parts")
    model = cluster.train(folder, "y", sample_rows=1_000, trees=24, client=client)
    assert model.classes == ("low", "mid", "odd", "top") and model.evaluation.rows == 7_999
    assert "Riga" in model.features(table)["city"].dtype.categories
    gaps = [n.count for n in model.evaluation.warnings if n.code == "missing_target"]
    accuracy, fresh = model.evaluation.metrics["accuracy"], graded(20_000, 1)
    assert gaps == [1] and accuracy.value > 0.7
    assert abs((model.predict(fresh)["prediction"] == fresh["y"]).mean() - accuracy.value) < 0.02
    one = cluster.train(folder, "y", positive="top", sample_rows=1_000, trees=24, client=client)
    assert one.evaluation.classes == model.evaluation.classes and one.threshold is not None


def test_folder_names_give_columns_and_other_files_are_named(client, tmp_path):
    for (label,), rows in payments(2_000).group_by("y"):
        save_parts(rows.drop("y"), tmp_path / "hive" / f"y={label}", 2)
    (tmp_path / "hive" / "_SUCCESS").touch()
    (tmp_path / "hive" / "more.xlsx").touch()
    found = cluster.train(tmp_path / "hive", "y", trees=20, client=client).evaluation
    assert found.training_rows == 2_000 and found.positive == "fraud"
    assert [n.count for n in found.warnings if n.code == "skipped_file"] == [1]


@pytest.mark.parametrize("output", ["scored.csv", "scored.parquet", "scored"])
def test_predictions_are_the_local_ones_in_order(client, model, tmp_path, output):
    table = payments(1_200, 5).sort("amount")
    folder = save_parts(table, tmp_path / "parts", 12)
    table.clear().write_parquet(folder / "part.12.parquet")
    cluster.predict(model, folder, tmp_path / output, client=client, reasons=1)
    read = pl.read_csv if output.endswith("csv") else pl.read_parquet
    assert_frame_equal(read(tmp_path / output), table.hstack(model.predict(table, reasons=1)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts", output]


def test_a_budget_is_shared_among_partitions(client, model, tmp_path):
    table, limited = pl.concat([payments(150, 2).sort("amount")] * 2), model.decide("top:15")
    folder = save_parts(table, tmp_path / "parts", 5)
    table.clear().write_parquet(folder / "part.9.parquet")
    keywords = {"reasons": 1, "reasons_for": "prediction"}
    cluster.predict(limited, folder, tmp_path / "out.parquet", client=client, **keywords)
    found = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(found, table.hstack(limited.predict(table, **keywords)))
    assert (found["prediction"] == "fraud").sum() == 15


def test_a_dask_frame_of_predictions_keeps_its_index_and_counts_what_was_new(client, model):
    frame = payments(900, 5).sort("amount").to_pandas().set_index(np.arange(900) * 2)
    frame.loc[[0, 1_000], "city"] = "Riga"
    with pytest.warns(ginigrove.DataWarning) as caught:
        scored = cluster.predict(model, dd.from_pandas(frame, npartitions=3), client=client)
    assert [(w.message.code, w.message.count) for w in caught] == [("unseen_category", 2)]
    got, expected = client.compute(scored).result(), model.predict(frame)
    assert got["probability"].equals(expected["probability"])
    assert list(got["prediction"]) == list(expected["prediction"])


@pytest.mark.parametrize("empty_type", [object, "float64"])
def test_a_partition_with_no_value_in_a_column_leaves_its_type(client, tmp_path, empty_type):
    table = payments(300).with_columns(visits=pl.int_range(300) % 7)
    table[np.arange(100), "visits"] = None
    frame = table.to_pandas()
    parts = [frame[:100].assign(visits=None).astype({"visits": empty_type}), frame[100:]]
    parts[1] = parts[1].astype({"visits": "int64"})
    parted = dd.from_delayed(list(map(dask.delayed, parts)), parts[1][:0], verify_meta=False)
    model = cluster.train(parted, "y", trees=20, tune=False, client=client)
    assert saved_bytes(model) == saved_bytes(ginigrove.train(table, "y", trees=20, tune=False))
    judged = cluster.evaluate(parted, model=model, client=client)
    assert judged.matrix == ginigrove.evaluate(table, model=model).matrix
    for output in (tmp_path / "scored", tmp_path / "scored.parquet"):
        cluster.predict(model, parted, output, client=client)
        assert_frame_equal(pl.read_parquet(output), table.hstack(model.predict(table)))


@pytest.mark.parametrize("options", [{}, {"index": False}, {"header_first_partition_only": True}])
def test_the_csv_files_that_dask_writes(client, model, tmp_path, options):
    table = payments(400, 5)
    parted = dd.from_pandas(table.to_pandas(), npartitions=4)
    parted = parted.map_partitions(lambda part: part[part.index // 100 != 2])
    parted.to_csv(str(tmp_path / "parts"), compute_kwargs={"scheduler": "sync"}, **options)
    (tmp_path / "parts" / "download.csv.part").write_text("amount,noi")
    with pytest.warns(ginigrove.DataWarning, match="Left out 1 file"):
        cluster.predict(model, tmp_path / "parts", tmp_path / "scored.csv", client=client)
    expected = table.hstack(model.predict(table)).filter(pl.int_range(400) // 100 != 2)
    assert_frame_equal(pl.read_csv(tmp_path / "scored.csv")[expected.columns], expected)


def test_sigterm_leaves_no_draft_folder(model, tmp_path):
    save_parts(payments(100), tmp_path / "parts")
    model.save(tmp_path / "m.grove")
    with socket.socket() as silent:  # it never answers, so the command waits with its draft made
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        line = (
            f"predict m.grove parts -o out.csv --cluster tcp://127.0.0.1:{silent.getsockname()[1]}"
        )
        with subprocess.Popen(
            [sys.executable, "-m", "ginigrove", *line.split()], cwd=tmp_path
        ) as child:
            while child.poll() is None and not any(p.is_dir() for p in tmp_path.glob(".*")):
                time.sleep(0.01)
            assert [path.stat().st_mode & 0o777 for path in tmp_path.glob(".*")] == [0o700]
            child.terminate()
    assert child.returncode == -signal.SIGTERM
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.grove", "parts"]


def test_a_small_table_is_judged_as_on_one_machine(client, model, tmp_path):
    table = payments(1_000, 5)
    table.write_parquet(tmp_path / "all.parquet")
    remote = cluster.evaluate(save_parts(table, tmp_path / "parts"), model=model, client=client)
    assert remote == ginigrove.evaluate(tmp_path / "all.parquet", model=model)


@pytest.mark.parametrize("threshold", [None, 1e6 + 0.3])
def test_merged_counts_are_exact_at_the_threshold(client, tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(evaluating, "MOST_COLLECTED_CELLS", 5_000)
    risk = 1e6 + pl.col("amount") + np.random.default_rng(0).random(60_000)
    table = payments(60_000).with_columns(risk=risk).sort("y")
    asked = {"target": "y", "scores": "risk", "positive": "fraud", "threshold": threshold}
    merged = cluster.evaluate(save_parts(table, tmp_path / "parts"), client=client, **asked)
    truth, local = table["y"] == "fraud", ginigrove.evaluate(table, **asked)
    assert np.array_equal(merged.matrix, confusion_matrix(truth, table["risk"] >= merged.threshold))
    bound = float(merged.basis.rpartition(" ")[2])
    error = abs(merged.metrics["roc_auc"].value - roc_auc_score(truth, table["risk"]))
    assert 0 < error <= bound < 1e-4
    for name, figure in local.metrics.items():
        own, scale = merged.metrics[name], np.log if name.endswith("_ratio") else np.array
        expected = scale([figure.low, figure.high])
        assert scale([own.low, own.high]) == pytest.approx(expected, abs=0.004)


def test_merged_counts_of_models_and_labels(client, model, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluating, "MOST_COLLECTED_CELLS", 5_000)
    grader = ginigrove.train(graded(1_500), "y", trees=20, goal="cost:top/low=5")
    grades = graded(9_000, 1)
    grades = grades.hstack(grader.predict(grades))
    by_class = [f"probability_{label}" for label in ("top", "low", "mid")]
    cases = [
        (payments(9_000, 1), {"model": model}),
        (grades, {"model": grader}),
        (grades, {"model": grader, "positive": "mid", "threshold": 0.4}),
        (grades, {"target": "y", "scores": by_class}),
        (grades, {"target": "y", "predicted": "prediction"}),
        (grades, {"target": "y", "predicted": "prediction", "positive": "top"}),
    ]
    for number, (table, asked) in enumerate(cases):
        folder = save_parts(table.sort("y"), tmp_path / str(number))
        merged = cluster.evaluate(folder, client=client, **asked)
        local = ginigrove.evaluate(table, **asked)
        assert (merged.matrix, merged.classes) == (local.matrix, local.classes)
        assert codes_of(merged) == codes_of(local) and merged.metrics.keys() == local.metrics.keys()
        for name, figure in local.metrics.items():
            own, expected = merged.metrics[name], (figure.value, figure.low, figure.high)
            assert (own.value, own.low, own.high) == pytest.approx(expected, abs=0.006, nan_ok=True)


def sampled_payments(rows, seed=0):
    """Each fine row stands for five, and a few rows for none."""
    weight = pl.when(pl.col("y") == "fine").then(5).otherwise(1) * (pl.int_range(rows) % 50 > 0)
    return payments(rows, seed, base=-1.5).with_columns(w=weight, loss=pl.col("amount").exp() * 9)


def test_partitioned_training_takes_weights_costs_subgroups_and_constraints(client, tmp_path):
    table, fresh = sampled_payments(6_000).sort("y"), sampled_payments(6_000, 1)
    model = cluster.train(
        save_parts(table, tmp_path / "parts"), "y", weight="w", goal="cost:fp=2,fn=loss", by="city",
        review="recall:0.95", increasing=["amount", "loss"], params={"max_depth": 4}, trees=24,
        sample_rows=1_500, client=client,
    )  # fmt: skip
    found, scored, kept = model.evaluation, model.predict(fresh), table.filter(pl.col("w") > 0)
    assert "partitioned" in codes_of(found) and found.weighted.total == table["w"].sum()
    assert {s.level: s.rows for s in found.by["city"].levels} == dict(
        kept["city"].value_counts().rows()
    )
    assert found.total_cost.flag_none.value == pytest.approx(kept.filter(y="fraud")["loss"].sum())
    rate, mean = (
        np.average(own, weights=fresh["w"])
        for own in (fresh["y"] == "fraud", scored["probability"])
    )
    assert mean == pytest.approx(rate, rel=0.1) and scored["band"].null_count() == 0
    assert max(tree.get_depth() for tree in model.forest.estimators_) == 4
    grid = fresh[[0] * 200].with_columns(amount=np.linspace(-3, 3, 200))
    steps = model.predict(grid)["probability"].diff()
    assert steps.min() >= 0 and steps.max() > 0

    table[5_000, "loss"] = -1
    with pytest.raises(InputError, match=r"'loss' has a negative cost .* row 501 of .*part\.3"):
        folder = save_parts(table, tmp_path / "bad")
        cluster.train(folder, "y", goal="cost:fp=2,fn=loss", sample_rows=1_500, client=client)


@pytest.mark.slow
def test_what_counts_cannot_judge_is_gathered(client, model, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluating, "MOST_COLLECTED_CELLS", 3_000)
    table = sampled_payments(2_000, 1).with_columns(shop=pl.int_range(2_000) // 4)
    folder, budgeted = save_parts(table, tmp_path / "parts"), model.decide("top:70")
    for asked in (
        {"model": {"a": model, "b": budgeted}, "weight": "w", "by": "noise", "group": "shop"},
        {"model": model, "goal": "cost:fp=2,fn=loss", "abstain": "accuracy:0.8"},
        {"target": "y", "positive": "fine", "low_scores": "amount", "review": "recall:0.95"},
    ):
        remote = cluster.evaluate(folder, client=client, **asked)
        assert remote.to_frame().equals(ginigrove.evaluate(table, **asked).to_frame())
    banded = model.decide("f1", review="recall:0.95")
    merged, local = cluster.evaluate(folder, model=banded, client=client), banded.predict(table)
    assert "bins" in merged.basis
    assert [b.rows for b in merged.review.bands] == [
        (local["band"] == b.band).sum() for b in merged.review.bands
    ]

    monkeypatch.setattr(evaluating, "MOST_GATHERED_CELLS", 3_000)
    drawn = cluster.evaluate(folder, model=model, weight="w", client=client)
    assert 900 < drawn.rows < 1_100 and "drawn at random from 2,000" in drawn.basis
    with pytest.raises(InputError, match="top:70 needs every row at once"):
        cluster.evaluate(folder, model=budgeted, client=client)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.exclude("city"), "part.9.parquet differ from those of .*: it lacks 'city'"),
        ([pl.all(), pl.lit(1).alias("more")], "it also has 'more'"),
    ],
)
def test_partitions_whose_columns_differ(client, model, tmp_path, change, message):
    folder = save_parts(payments(400), tmp_path / "parts")
    payments(50).select(change).write_parquet(folder / "part.9.parquet")
    with pytest.raises(InputError, match=message):
        cluster.train(folder, "y", client=client)
    with pytest.raises(InputError, match=message):
        cluster.predict(model, folder, tmp_path / "out", client=client)
    assert list(tmp_path.iterdir()) == [folder]


def test_other_bad_input(client, model, tmp_path):
    folder = save_parts(payments(400), tmp_path / "parts")
    refused = {"group": "city", "time": "amount", "learner": "blend", "text": "city"}
    message = "--group and --time and --learner and --text and --param max_samples need the whole"
    with pytest.raises(InputError, match=message):
        cluster.train(
            folder, "y", params={"max_samples": 50}, sample_rows=100, client=client, **refused
        )
    with pytest.raises(InputError, match="inside the input folder"):
        cluster.predict(model, folder, folder / "out.csv", client=client)
    with pytest.raises(InputError, match="Workers read a Dask DataFrame"):
        cluster.train(payments(400), "y", client=client)
    payments(50).with_columns(amount=np.inf).write_parquet(folder / "part.9.parquet")
    with pytest.raises(InputError, match=r"row 1 of .*part\.9\.parquet"):
        cluster.train(folder, "y", client=client)
    with pytest.raises(InputError, match=r"row 1 of .*part\.9\.parquet"):
        cluster.predict(model, folder, tmp_path / "out.csv", client=client)
    payments(50).cast({"amount": pl.String}).write_parquet(folder / "part.9.parquet")
    with pytest.raises(InputError, match=r"'amount' holds numbers in .*, but text in"):
        cluster.train(folder, "y", client=client)
    assert list(tmp_path.iterdir()) == [folder]


def test_a_worker_with_another_version(client, tmp_path):
    def pretend(version):
        import importlib.metadata as metadata

        real = vars(metadata).setdefault("real_version", metadata.version)
        metadata.version = lambda name: version if version and name == "ginigrove" else real(name)

    client.run(pretend, "0.0.1")
    try:
        with pytest.raises(InputError, match=r"has ginigrove 0\.0\.1, and this machine has"):
            cluster.train(save_parts(payments(100), tmp_path / "parts"), "y", client=client)
    finally:
        client.run(pretend, None)


def test_no_scheduler_and_no_dask(tmp_path, monkeypatch):
    folder = save_parts(payments(100), tmp_path / "parts")
    monkeypatch.setattr(connection, "_CONNECTING_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            cluster.train(folder, "y", client=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"ginigrove\[cluster\]"):
        cluster.train(folder, "y")


def test_the_commands(client, tmp_path):
    def run(line, address):
        command = [sys.executable, "-m", "ginigrove", *line.split(), "--cluster", address]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done

    table = payments(3_000)
    save_parts(table, tmp_path / "parts", suffix="csv")
    trained = run("train parts --target y --sample-rows 800 --trees 16 -o m.grove", "local")
    assert "Warning [partitioned]" in trained.stderr
    scored = pl.read_csv(run("predict m.grove parts", client.scheduler.address).stdout.encode())
    judged = json.loads(
        run("evaluate parts --model m.grove --json", client.scheduler.address).stdout
    )
    assert judged["matrix"] == confusion_matrix(table["y"], scored["prediction"]).tolist()


def test_partitioned_training_confirms_a_leak_by_a_refit(client, tmp_path):
    table = payments(6_000, base=-1).with_columns(amount=pl.col("amount").shuffle(0))
    shift = pl.col("city").eq("Oslo").cast(int)
    folder = save_parts(
        table.with_columns(balance=(pl.col("y") == "fraud") + shift), tmp_path / "p"
    )
    model = cluster.train(folder, "y", sample_rows=1_500, trees=24, tune=False, client=client)
    (leak,) = (notice for notice in model.evaluation.warnings if notice.code == "leakage")
    assert "rest on 'balance'" in leak.message and "partitioned" in codes_of(model.evaluation)
