"""Measure the blend, its members and free text on new rows.

    python benchmarks/learners.py tables [FOLDER] [--tables NAME...] [--splits 3]
    python benchmarks/learners.py text [FOLDER] [--splits 3]
    python benchmarks/learners.py agreement [FOLDER] [--tables NAME...]
    python benchmarks/learners.py costs [FOLDER] --other SOURCE_FOLDER [--splits 3] [--threads 2]

`tables` needs LightGBM, and its times are of the processor, on one thread. `costs` needs Linux. It
sets this source's memory and time beside those of another, such as the `src` folder of a release.
"""

import argparse
import ast
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import scipy
from datasets import DEFAULT_FOLDER, list_tables, read_frame
from honesty import independent
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import print_header, print_row

import ginigrove
from ginigrove.learners import LEARNERS
from ginigrove.workflow.train import blending

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 12_000, 20_000


def split(table: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    learned, tested = train_test_split(
        np.arange(len(table)), stratify=table["y"], random_state=seed
    )
    return table[learned[:MOST_TRAINING_ROWS]], table[tested[:MOST_TEST_ROWS]]


def timed_train(table: pl.DataFrame, **options) -> tuple[ginigrove.Model, float]:
    start = time.process_time()
    return ginigrove.train(table, "y", threads=1, **options), time.process_time() - start


def precision(model: ginigrove.Model, new: pl.DataFrame) -> float:
    return average_precision_score(new["y"], model.predict(new)["probability"])


def lightgbm_precision(model: ginigrove.Model, table: pl.DataFrame, new: pl.DataFrame) -> float:
    """Stopped early on each of five folds, and averaged. It gets the model's typed columns."""
    import lightgbm

    known, unknown = (model._state.predictor.inputs(model.features(t)).matrix for t in (table, new))
    x, y, total = known.cells, table["y"].to_numpy(), 0
    settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1, "num_threads": 1}
    for fitted, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        categories = np.flatnonzero(known.levels).tolist()
        rows = lightgbm.Dataset(x[fitted], y[fitted], categorical_feature=categories)
        stop = lightgbm.early_stopping(30, verbose=False)
        watched = [rows.create_valid(x[held_out], y[held_out])]
        booster = lightgbm.train(settings, rows, 2_000, watched, callbacks=[stop])
        total += booster.predict(unknown.cells, num_threads=1)
    return average_precision_score(new["y"], total)


def one_split(table: pl.DataFrame, new: pl.DataFrame, seed: int) -> list[float]:
    forest, forest_seconds = timed_train(table, seed=seed)
    # The members that earn no weight are not in the model, so they are caught on the way.
    with mock.patch.object(blending, "weigh_members", wraps=blending.weigh_members) as weighing:
        blend, blend_seconds = timed_train(table, seed=seed, learner="blend")
    inputs, members = blend._state.predictor.inputs(blend.features(new)), weighing.call_args.args[0]
    others = [
        average_precision_score(new["y"], members[name].member.log_odds(inputs, 1))
        for name in ("logistic", "boosted")
    ]
    peer = lightgbm_precision(forest, table, new)
    f1s = [f1_score(new["y"], model.predict(new)["prediction"]) for model in (forest, blend)]
    return [
        precision(forest, new),
        *others,
        precision(blend, new),
        peer,
        *f1s,
        forest_seconds,
        blend_seconds,
    ]


def tables(options: argparse.Namespace) -> None:
    def cells(row: np.ndarray) -> list[str]:
        gap, ratio = row[3] - row[:3].max(), row[-1] / row[-2]
        return [*(f"{x:.4f}" for x in row[:7]), f"{gap:+.4f}", f"{row[-2]:.2f}", f"{ratio:.1f}"]

    timed_train(
        independent(np.random.default_rng(0), 200), learner="blend", drop="chance"
    )  # imports and kernels
    names = ["Table", "Forest", "Logistic", "Boosted", "Blend", "LightGBM", "Forest F1", "Blend F1"]
    print_header("Mean average precision", [*names, "Blend - best", "Forest, s", "Blend / forest"])
    means = []
    for file in list_tables(options.folder, options.tables):
        frame = read_frame(file)
        _, labels, counts = np.unique(frame[:, -1], return_inverse=True, return_counts=True)
        if len(counts) == 2:
            table = frame[:, :-1].with_columns(y=labels == counts.argmin())
            runs = [one_split(*split(table, seed), seed) for seed in range(options.splits)]
            means.append(np.mean(runs, axis=0))
            print_row([file.stem, *cells(means[-1])])
    print_row(["mean", *cells(np.mean(means, axis=0))])


def docstrings() -> pl.DataFrame:
    """Is a function of SciPy's in `scipy.stats`? The text is its docstring's first paragraph."""
    rows, root = [], Path(scipy.__file__).parent
    for file in sorted(file for file in root.rglob("*.py") if "tests" not in file.parts):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
                sizes = (
                    len(node.args.args),
                    len(node.args.kwonlyargs),
                    node.end_lineno - node.lineno,
                )
                rows.append((text.split("\n\n")[0], *sizes, root / "stats" in file.parents))
    names = ["text", "arguments", "keywords", "lines", "y"]
    return pl.DataFrame(rows, names, orient="row").unique("text", keep="first", maintain_order=True)


def pipeline_precision(table: pl.DataFrame, new: pl.DataFrame) -> float:
    """TF-IDF of words and their pairs beside the scaled numbers, with C chosen by five folds."""
    numbers = [name for name in table.columns if name not in ("text", "y")]
    columns = make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), "text"),
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    )
    grid = {"C": [0.3, 1, 3, 10, 30, 100]}
    search = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring="average_precision")
    pipeline = make_pipeline(columns, search).fit(table.drop("y"), table["y"])
    return average_precision_score(new["y"], pipeline.predict_proba(new.drop("y"))[:, 1])


def text(options: argparse.Namespace) -> None:
    found = {"SciPy's docstrings": docstrings()}
    if (titanic := options.folder.parent / "raw" / "titanic_train.csv").exists():
        numbers = "Pclass", "Age", "SibSp", "Parch", "Fare"
        found["Titanic's names"] = pl.read_csv(titanic).select(*numbers, text="Name", y="Survived")
    names = ["Table", "Without the text", "Forest", "Logistic", "Blend", "TF-IDF pipeline"]
    print_header("Mean average precision", names)
    for name, whole in found.items():
        runs = []
        for table, new in (split(whole, seed) for seed in range(options.splits)):
            models = [timed_train(table, drop="text")[0]]
            for learner in ("forest", "logistic", "blend"):
                models.append(timed_train(table, text="text", learner=learner)[0])
            runs.append([*(precision(m, new) for m in models), pipeline_precision(table, new)])
        print_row([name, *(f"{x:.3f}" for x in np.mean(runs, axis=0))])


def agreement(options: argparse.Namespace) -> None:
    import onnxruntime

    print_header(
        "New rows that get another decision", ["Table", "Learner", "File", "Records", "ONNX"]
    )
    for file in list_tables(options.folder, options.tables or ["german_credit", "pima"]):
        table, new = split(read_frame(file).rename({"target": "y"}), 0)
        for learner in LEARNERS:
            model = timed_train(table, learner=learner)[0]
            with tempfile.TemporaryDirectory() as folder:
                model.save(saved := Path(folder, "model.grove"))
                model.export(exported := Path(folder, "model.onnx"), inputs="columns")
                loaded, session = ginigrove.load(saved), onnxruntime.InferenceSession(exported)
            typed = new.with_columns(pl.col(pl.String).fill_null(""), pl.col(pl.Int64) * 1.0)
            given = {each.name: typed[each.name].to_numpy() for each in session.get_inputs()}
            found = [
                loaded.predict(new)["prediction"].to_numpy(),
                np.array([loaded.predict(row)["prediction"] for row in new.to_dicts()]),
                session.run(None, given)[0],
            ]
            expected = model.predict(new)["prediction"].to_numpy()
            print_row(
                [file.stem, learner, *(f"{(x != expected).sum()} of {len(x)}" for x in found)]
            )


def train_in_new_process(source: Path, *arguments: object) -> np.ndarray:
    """Return the figures that `train_costs.py` prints, with ginigrove imported from `source`."""
    command = [sys.executable, Path(__file__).with_name("train_costs.py"), *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
    return np.array(printed.split(), float)


def peak_memory(sources: dict[str, Path], threads: int, scratch: Path) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(200_000, 20))
    y = x[:, 0] + x[:, 1] * x[:, 2] + random.logistic(size=len(x)) > 2
    pl.DataFrame(x).with_columns(y=y).write_parquet(table := scratch / "large.parquet")
    print_header("Peak megabytes on 200,000 rows of 20 columns", ["Learner", *sources])
    for learner in ("logistic", "blend"):
        runs = [train_in_new_process(own, learner, threads, 0, table) for own in sources.values()]
        print_row([learner, *(f"{run[0]:,.0f}" for run in runs)])
    forest = train_in_new_process(sources["this"], "forest", threads, 0, table)
    print_row(["forest, which a blend includes", "", f"{forest[0]:,.0f}"])


def many_classes(sources: dict[str, Path], options: argparse.Namespace, scratch: Path) -> None:
    whole = read_frame(options.folder / "satimage.parquet").rename({"target": "y"})
    files = scratch / "table.parquet", scratch / "new.parquet"
    runs = {(name, learner): [] for name in sources for learner in ("forest", "blend")}
    for seed in range(options.splits):
        for part, file in zip(split(whole, seed), files, strict=True):
            part.write_parquet(file)
        for (name, learner), own in runs.items():
            own.append(train_in_new_process(sources[name], learner, options.threads, seed, *files))
    names = ["Source", "Learner", "Clock, s", "Processor, s", "Clock / other's forest"]
    names += ["Processor / other's forest", "Accuracy on new rows", "Log loss"]
    print_header("Median times and mean figures on satimage", names)
    forest = np.median(runs["other", "forest"], axis=0)[1:3]
    for key, own in runs.items():
        times, figures = np.median(own, axis=0)[1:3], np.mean(own, axis=0)[3:]
        cells = [f"{x:.2f}" for x in (*times, *times / forest)]
        print_row([*key, *cells, *(f"{x:.4f}" for x in figures)])


def costs(options: argparse.Namespace) -> None:
    if not options.other or not (options.other / "ginigrove").is_dir():
        raise SystemExit("--other must name a folder that holds the package ginigrove.")
    sources = {"other": options.other, "this": Path(ginigrove.__file__).parents[1]}
    with tempfile.TemporaryDirectory() as scratch:
        many_classes(sources, options, Path(scratch))
        peak_memory(sources, options.threads, Path(scratch))


def main() -> None:
    parts = {"tables": tables, "text": text, "agreement": agreement, "costs": costs}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--other", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[options.part](options)


if __name__ == "__main__":
    main()
