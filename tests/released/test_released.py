"""What each release wrote still opens, and what it offered is still there."""

import importlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import ginigrove
from tests.released.format_1 import make
from tests.released.format_2 import make as make_2
from tests.released.format_3 import make as make_3

KEPT = Path(__file__).parent / "format_1"
ANSWERS = json.loads((KEPT / "answers.json").read_text())
MODELS = ["one_of_three", "two_classes", "three_classes"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def objects():
    return pickle.loads((KEPT / "objects.pickle").read_bytes())


def assert_holds(new, old, where=""):
    """Everything in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}.{key}")
    elif where == ".figures":  # the keys of a dict, which may also be more
        assert set(old) <= set(new), where
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, where)
    else:
        assert new == (pytest.approx(old, 1e-9) if isinstance(old, float) else old), where


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_pickle_gives_its_answers_and_pickles_again(objects, name):
    assert_holds(make.answers(objects[name]), ANSWERS[name])
    assert_holds(make.answers(pickle.loads(pickle.dumps(objects[name]))), ANSWERS[name])


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_file_gives_its_answers(objects, name, tmp_path):
    assert_holds(make.answers(ginigrove.load(KEPT / f"{name}.grove")), ANSWERS[name])
    objects[name].save(tmp_path / "again.grove")
    assert_holds(make.answers(ginigrove.load(tmp_path / "again.grove")), ANSWERS[name])


def test_a_pickled_model_is_whole(objects):
    model = objects["two_classes"]
    assert type(model) is ginigrove.Model and type(model.evaluation) is ginigrove.Evaluation
    decided = model.decide("f2")
    assert decided.evaluation.goal == "f2" and decided.forest.oob_decision_function_.shape[0] == 120
    assert len(decided.forest.estimators_samples_) == 12


def test_a_pickled_forest_grows_on(objects):
    old, forest = make.table(120, 0), pickle.loads(pickle.dumps(objects["forest"]))
    forest.set_params(n_estimators=20, warm_start=True)
    forest.fit(old.select("size", "kind", "stamp"), old["y"])
    assert len(forest) == 20 and forest.oob_score_ > 0.7
    assert forest.estimators_samples_[11].tolist() == ANSWERS["forest"]["bag"]


def test_pickled_functions_and_errors_are_todays(objects):
    *functions, error, warning = objects["others"]
    assert functions == [
        ginigrove.train,
        ginigrove.load,
        ginigrove.evaluate,
        ginigrove.metrics.f1_score,
    ]
    assert type(error) is ginigrove.InputError and warning.code == "drift"


def test_a_pickle_opens_before_anything_is_imported():
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['two_classes'])"
    command = [sys.executable, "-c", script, KEPT / "objects.pickle"]
    assert subprocess.check_output(command, text=True).startswith("Model(target='y'")


def test_importing_the_package_adds_no_false_module():
    script = (
        "import sys, ginigrove; print([name for name, module in sys.modules.items() "
        "if name.startswith('ginigrove') and not vars(module).get('__file__')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("ginigrove.workflow.absent")


def test_every_released_argument_and_flag_is_there_with_its_default():
    now = make.surface()
    for name, arguments in json.loads((KEPT / "surface.json").read_text()).items():
        # An argument that was required may have become optional.
        kept = [each if each in arguments else each.partition("=")[0] for each in now[name]]
        if name.startswith("ginigrove "):  # The order of a command's flags means nothing.
            kept, arguments = sorted(kept), sorted(arguments)
        assert [each for each in kept if each in arguments] == arguments, name


def test_new_results_have_every_released_key():
    for name, item in (make.models() | make.results()).items():
        new, old = make.answers(item), ANSWERS[name]
        part = "result" if "result" in old else "evaluation"
        assert keys(old[part]) <= keys(new[part]), name


@pytest.mark.parametrize("maker", [make_2, make_3], ids=["format 2", "format 3"])
def test_a_later_formats_files_and_pickles_give_their_answers(maker):
    folder = Path(maker.__file__).parent
    expected = json.loads((folder / "answers.json").read_text())
    objects = pickle.loads((folder / "objects.pickle").read_bytes())
    files = {name: ginigrove.load(folder / f"{name}.grove") for name in maker.MODELS}
    for name, item in (*objects.items(), *files.items()):
        assert_holds(maker.answers(item), expected[name], name)
        assert_holds(maker.answers(pickle.loads(pickle.dumps(item))), expected[name], name)


def keys(value, where=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, where)}
    pairs = value.items() if isinstance(value, dict) else ()
    return {where}.union(*(keys(item, f"{where}.{key}") for key, item in pairs))
