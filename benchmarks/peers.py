"""Each library's forest behind one interface, with the same settings wherever it has them."""

import importlib.util
import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np


class ScikitLearnLike:
    def __init__(self, forest: Any) -> None:
        self.forest = forest

    def fit(self, X: Any, y: np.ndarray) -> None:
        self.forest.fit(X, y)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.forest.predict_proba(X)

    def count_nodes(self) -> float:
        return np.mean([tree.tree_.node_count for tree in self.forest.estimators_])


class Ginigrove(ScikitLearnLike):
    def __init__(self, trees: int, threads: int, seed: int, **more: Any) -> None:
        from ginigrove import RandomForestClassifier

        super().__init__(RandomForestClassifier(trees, n_jobs=threads, random_state=seed, **more))

    def count_nodes(self) -> float:
        return len(self.forest._forest.trees.nodes) / len(self.forest)


class ScikitLearn(ScikitLearnLike):
    def __init__(self, trees: int, threads: int, seed: int, **more: Any) -> None:
        from sklearn.ensemble import RandomForestClassifier

        super().__init__(RandomForestClassifier(trees, n_jobs=threads, random_state=seed, **more))


class Intelex(ScikitLearnLike):
    """At its default of 256 bins a column."""

    def __init__(self, trees: int, threads: int, seed: int) -> None:
        from sklearnex.ensemble import RandomForestClassifier

        logging.getLogger("sklearnex").setLevel(logging.WARNING)
        super().__init__(RandomForestClassifier(trees, n_jobs=threads, random_state=seed))

    def fit(self, X: Any, y: np.ndarray) -> None:
        super().fit(X, y)
        if not hasattr(self.forest, "_onedal_estimator"):
            raise RuntimeError("scikit-learn-intelex handed this fit back to scikit-learn.")


class Ydf:
    def __init__(self, trees: int, threads: int, seed: int) -> None:
        import ydf

        ydf.verbose(0)
        self.threads = threads
        self.learner = ydf.RandomForestLearner(
            label="y", num_trees=trees, max_depth=-1, min_examples=1, winner_take_all=False,
            compute_oob_performances=False, num_threads=threads, random_seed=seed,
        )  # fmt: skip

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model = self.learner.train({"x": X, "y": y})
        self.general_engine = False

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        predict = partial(self.model.predict, {"x": X}, num_threads=self.threads)
        try:
            shares = predict(use_slow_engine=self.general_engine)
        except ValueError:  # its fast engines refuse very large trees
            self.general_engine = True
            shares = predict(use_slow_engine=True)
        shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
        return shares[:, np.argsort(np.array(self.model.label_classes(), int))]

    def count_nodes(self) -> float:
        return self.model.num_nodes() / self.model.num_trees()


class FastForest(ScikitLearnLike):
    """Approximate, and at its defaults but for the number of trees. It uses every core."""

    def __init__(self, trees: int, threads: int, seed: int) -> None:
        from fastforest import FastForestClassifier

        super().__init__(FastForestClassifier(n_trees=trees, seed=seed))

    def count_nodes(self) -> float:
        return float("nan")  # it does not say


_ALL = {
    "ginigrove": Ginigrove,
    "sklearn": ScikitLearn,
    "sklearnex": Intelex,
    "ydf": Ydf,
    "fastforest": FastForest,
}


def installed(names: list[str] | None) -> dict[str, Callable[..., Any]]:
    """ginigrove, scikit-learn, and those of the named peers that can be imported."""
    wanted = [name for name in _ALL if names is None or name in ("ginigrove", "sklearn", *names)]
    if absent := [name for name in wanted if importlib.util.find_spec(name) is None]:
        print(f"Not installed, and so left out: {', '.join(absent)}.")
    return {name: _ALL[name] for name in wanted if name not in absent}


def other_release(
    checkout: Path, tables: list[tuple[np.ndarray, np.ndarray]]
) -> Callable[..., Any]:
    """The forest of another checkout, in this process. Call it before importing this one's.

    Fitting `tables` loads its kernels, which find their modules by name only until then.
    """
    sys.path.insert(0, str(checkout / "src"))
    module = importlib.import_module("ginigrove")
    if not Path(module.__file__).is_relative_to(checkout):
        raise RuntimeError(f"ginigrove came from {module.__file__}, and not from {checkout}.")
    forest = module.RandomForestClassifier
    for X, y in tables:
        forest(2).fit(X, y).predict_proba(X)
    del sys.path[0]
    for name in [name for name in sys.modules if name.partition(".")[0] == "ginigrove"]:
        del sys.modules[name]

    class Release(ScikitLearnLike):
        def count_nodes(self) -> float:
            return float("nan")

    return lambda trees, threads, seed: Release(forest(trees, n_jobs=threads, random_state=seed))


def onnx_runtime(ours: Ginigrove, X: np.ndarray, threads: int) -> Callable[[np.ndarray], Any]:
    """Our own trees, converted by skl2onnx."""
    import onnxruntime
    import skl2onnx

    graph = skl2onnx.to_onnx(ours.forest.to_sklearn(), X[:1], options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda rows: session.run(["probabilities"], {"X": rows})[0]
