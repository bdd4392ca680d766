"""The same bits however the work is spread, and behaviour under interrupts and forks."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from ginigrove import RandomForestClassifier
from ginigrove.forest import importance
from ginigrove.forest.explain import permutation, shapley
from ginigrove.forest.explain.sample import out_of_bag_sample
from ginigrove.forest.grow.grower import Grower
from ginigrove.forest.predict import layout, traversal
from ginigrove.forest.split import ranking
from ginigrove.runtime.progress import listening


def make_table(n_classes=2, n_rows=4000):
    random = np.random.default_rng(n_classes)
    X = np.column_stack([random.normal(size=(n_rows, 4)), random.integers(0, 30, n_rows)])
    y = (np.abs(X[:, 0] * 2 + X[:, 4] % 3 + random.normal(size=n_rows))).astype(int) % n_classes
    X[random.random(X.shape) < 0.05] = np.nan
    return X, y


def watch_threads(monkeypatch, owner, name):
    """An event that is set once two worker threads are inside `owner.name` at the same time."""
    work, workers, have_met = getattr(owner, name), set(), threading.Event()

    def wait_for_a_second_worker(*arguments):
        if threading.current_thread() is not threading.main_thread():
            workers.add(threading.current_thread())
            if len(workers) > 1:
                have_met.set()
            assert have_met.wait(30), f"one thread alone called {name}"
        return work(*arguments)

    monkeypatch.setattr(owner, name, wait_for_a_second_worker)
    return have_met


THREADED_STAGES = [
    (ranking, "_rank_small_integers"),
    (Grower, "grow_trees"),
    (layout, "_fill_words"),
    (traversal, "_predict_rows"),
    (importance, "split_decreases"),
    (permutation, "corrected_gini"),
    (shapley, "_add_trees"),
]


def every_result(X, y, threads, arguments):
    forest = RandomForestClassifier(
        20, min_samples_leaf=5, oob_score=True, categorical_features=[4], n_jobs=threads,
        random_state=0, **arguments,
    ).fit(X, y)  # fmt: skip
    batch = forest.predict_proba(X)
    for size in (1, 2, 9, 40, 300):
        np.testing.assert_array_equal(forest.predict_proba(X[7 : 7 + size]), batch[7 : 7 + size])
    trees, origins, classes = (
        forest._forest.trees,
        np.arange(5, dtype=np.int32),
        y[:70].astype(np.int32),
    )
    sample = out_of_bag_sample(forest._encode(X), y, None, forest._forest.redraw_bags(len(y)), 0)
    parts = [
        *trees,
        batch,
        forest.oob_decision_function_,
        forest.feature_importances_,
        *permutation.unbiased_importances(trees, sample, origins, 0, threads),
        shapley.shapley_values(
            trees, forest._encode(X[:70]), origins, classes, y.max() + 1, threads
        ),
    ]
    return [part.tobytes() for part in parts]


@pytest.mark.filterwarnings("ignore:.*do not have OOB")
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("arguments", [{}, {"class_weight": "balanced_subsample"}])
def test_the_same_bits_on_1_2_and_7_threads_alone_and_in_a_batch(monkeypatch, n_classes, arguments):
    X, y = make_table(n_classes)
    expected = every_result(X, y, 1, arguments)
    for threads in (2, 7):
        with monkeypatch.context() as patch:
            # These two stages would share out only a far larger table.
            patch.setattr(ranking, "_CELLS_PER_TASK", 1)
            patch.setattr(layout, "_NODES_PER_TASK", 1)
            events = {name: watch_threads(patch, owner, name) for owner, name in THREADED_STAGES}
            assert every_result(X, y, threads, arguments) == expected
        assert [name for name, event in events.items() if not event.is_set()] == []


def test_n_jobs_follows_a_joblib_context():
    def count_workers(*_):
        most.append(sum(t.name.startswith("ThreadPool") for t in threading.enumerate()))

    X, y = make_table(n_rows=20_000)
    for context, expected in [(joblib.parallel_config(), 1), (None, 3)]:
        most = []
        with context or joblib.parallel_config("threading", n_jobs=3), listening(count_workers):
            RandomForestClassifier(12).fit(X, y)
        assert max(most) == expected


def test_predicting_from_several_threads_at_once(monkeypatch):
    X, y = make_table()
    forest = RandomForestClassifier(20, categorical_features=[4], n_jobs=2).fit(X, y)
    parts = [X[start::step] for start in range(8) for step in (1, 50, 2000)] * 4
    have_met = watch_threads(monkeypatch, traversal, "_predict_rows")
    with ThreadPoolExecutor(6) as pool:
        for part, shares in zip(parts, pool.map(forest.predict_proba, parts), strict=True):
            np.testing.assert_array_equal(shares, forest.predict_proba(part))
    assert have_met.is_set()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fitting_and_predicting_after_a_fork(monkeypatch):
    X, y = make_table()
    forest = RandomForestClassifier(10, n_jobs=2, random_state=0).fit(X, y)
    expected = forest.predict_proba(X)

    def in_child():
        growing = watch_threads(monkeypatch, Grower, "grow_trees")
        predicting = watch_threads(monkeypatch, traversal, "_predict_rows")
        np.testing.assert_array_equal(forest.predict_proba(X), expected)
        np.testing.assert_array_equal(forest.fit(X, y).predict_proba(X), expected)
        assert growing.is_set() and predicting.is_set()

    # Not a daemon, to which joblib would give one thread.
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_ctrl_c_ends_a_fit_and_its_threads_and_leaves_no_model(request):
    # A shell starts a background job with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited or signal.SIG_DFL))

    def interrupt(_, done, total):
        grown.append(done)
        signal.raise_signal(signal.SIGINT)

    X, y = make_table(n_rows=50_000)
    grown, before = [], threading.active_count()
    forest = RandomForestClassifier(2).fit(X, y).set_params(n_estimators=20_000, n_jobs=2)
    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        forest.fit(X, y)
    assert len(grown) == 1 and threading.active_count() == before
    with pytest.raises(NotFittedError):
        forest.predict(X)
