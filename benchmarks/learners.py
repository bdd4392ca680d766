"""Measure the blend, its members and free text on new rows.

    python benchmarks/learners.py tables [FOLDER] [--tables NAME...] [--splits 3]
    python benchmarks/learners.py honesty [--runs 200] [--rows 1000]
    python benchmarks/learners.py text [FOLDER] [--splits 3]
    python benchmarks/learners.py agreement [FOLDER] [--tables NAME...]

`tables` needs LightGBM. Times are of the processor, on one thread.
"""

import argparse
import ast
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import scipy
from datasets import DEFAULT_FOLDER, list_tables, read_frame
from honesty import on_every_core
from scipy.special import expit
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
from ginigrove.evaluation.intervals import SHARED_ROWS_WIDENING, Z
from ginigrove.learners.blend import LEARNERS
from ginigrove.workflow.train import blending

MOST_TRAINING_ROWS, MOST_TEST_ROWS, FRESH_ROWS = 12_000, 20_000, 40_000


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

    timed_train(simulated(200, 0), learner="blend")  # imports and kernels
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


# The log odds of six normal columns and a category. From a tenth to a third of rows are positive.
DESIGNS = {
    "mixed": lambda x, k: x[0] - 0.7 * x[1] + np.abs(x[2]) + 0.8 * x[0] * x[3] + 0.3 * k - 3.4,
    "linear": lambda x, k: 1.4 * x[0] + x[1] + 0.5 * x[2] + 0.2 * k - 3.6,
    "interactions": lambda x, k: 1.5 * x[0] * x[1] + 2 * (x[2] > 0) * (k % 2) + x[3] - 1.5,
}


def simulated(rows: int, seed: int | np.random.Generator, design: str = "mixed") -> pl.DataFrame:
    random = np.random.default_rng(seed)
    x, level = random.normal(size=(rows, 6)), random.integers(5, size=rows)
    y = random.random(rows) < expit(DESIGNS[design](x.T, level))
    return pl.DataFrame(x).with_columns(level=np.array(list("abcde"))[level], y=y)


def one_run(design: str, rows: int, seed: int) -> tuple[float, ...]:
    """The reported F1 and its limits, less the truth."""
    # Each run of each design draws its own rows, or their errors would not be independent.
    random = np.random.default_rng([seed, list(DESIGNS).index(design)])
    model, _ = timed_train(simulated(rows, random, design), learner="blend", seed=seed)
    new, reported = simulated(FRESH_ROWS, random, design), model.evaluation.metrics["f1"]
    truth = f1_score(new["y"], model.predict(new)["prediction"])
    return reported.value - truth, reported.low - truth, reported.high - truth


def honesty(options: argparse.Namespace) -> None:
    def cells(runs: np.ndarray) -> list[str]:
        errors, lows, highs = runs.T
        covered = np.mean((lows <= 0) & (highs >= 0))
        independent = (highs - lows) / (2 * Z * SHARED_ROWS_WIDENING)
        return [
            f"{len(runs):,}",
            f"{errors.mean():+.4f} ± {errors.std() / len(runs) ** 0.5:.4f}",
            f"{covered:.1%} ± {(covered * (1 - covered) / len(runs)) ** 0.5:.1%}",
            f"{errors.std() / np.mean(independent**2) ** 0.5:.2f}",
        ]

    names = ["Design", "Runs", "Less the truth", "Covered", "Spread over its standard error"]
    print_header("The blend's reported F1", names)
    found = []
    for design in DESIGNS:
        found.append(on_every_core(partial(one_run, design, options.rows), options.runs))
        print_row([design, *cells(np.array(found[-1]))])
    print_row(["all", *cells(np.concatenate(found))])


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


def main() -> None:
    parts = {"tables": tables, "honesty": honesty, "text": text, "agreement": agreement}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[options.part](options)


if __name__ == "__main__":
    main()
