"""An installed wheel. `make test-wheel` builds one and runs these."""

import ctypes
import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ginigrove
from ginigrove.runtime.jit import loader
from ginigrove.runtime.jit.linker import WINDOWS_IMPORTS
from ginigrove.runtime.jit.processor import supported_levels
from ginigrove.runtime.jit.targets import HOST
from ginigrove.runtime.jit.versions import all_versions

pytestmark = pytest.mark.skipif(
    not loader.IS_WHEEL and "GINIGROVE_REQUIRE_WHEEL" not in os.environ,
    reason="needs an installed wheel",
)
FIT_EVERY_WAY = """
import hashlib, sys
import numpy as np, polars as pl
from scipy.sparse import csr_array
import ginigrove

random = np.random.default_rng(0)
X = np.column_stack([random.normal(size=(3000, 5)), random.integers(0, 30, 3000)])
y = np.abs(2 * X[:, 0] + X[:, 5] % 3 + random.normal(size=3000)).astype(int)
holed, read_only = np.where(random.random(X.shape) < 0.05, np.nan, X), np.asfortranarray(X, "f4")
read_only.flags.writeable = False
bits = hashlib.sha256()
for cells, labels, options in [
    (holed, y % 2, {"categorical_features": [5], "oob_score": True}),
    (read_only, y % 5, {"class_weight": "balanced_subsample", "ccp_alpha": 1e-3}),
    (X, y % 2, {"criterion": "entropy"}),
    (X, y % 3, {"criterion": "entropy", "class_weight": "balanced"}),
    (X, y % 2, {"monotonic_cst": [1, 0, 0, 0, 0, -1]}),
    (csr_array(X * (X > 0)), y % 3, {"max_leaf_nodes": 50}),
]:
    forest = ginigrove.RandomForestClassifier(8, random_state=0, **options).fit(cells, labels)
    for array in (forest.predict_proba(cells), forest.apply(cells), forest.feature_importances_):
        bits.update(array.tobytes())
table = pl.DataFrame(holed).with_columns(y=y % 2)
ginigrove.train(table, target="y").save("model.grove")
model = ginigrove.load("model.grove")
bits.update(open("model.grove", "rb").read())
bits.update(model.predict(table[:200], reasons=3).write_csv().encode())
assert "numba" not in sys.modules
print(bits.hexdigest())
"""
PREDICT = """
from ginigrove.forest.grow.bagging import _pair_up
import numpy as np

stays, alias = np.array([0.5, 1.5]), np.arange(2)
_pair_up(stays, alias, np.array([0]), np.array([1]))
print(*alias)
"""


def test_it_holds_every_kernel_for_every_level_and_is_tagged_for_its_platform():
    library = ctypes.PyDLL(str(loader.BUILT))
    wanted = [version.symbol(level) for version in all_versions() for level in HOST.wheel_levels]
    assert len(set(wanted)) == len(wanted) > 0
    assert [symbol for symbol in wanted if not hasattr(library, symbol)] == []
    tags = importlib.metadata.distribution("ginigrove").read_text("WHEEL")
    assert "-any" not in tags and "-linux_" not in tags


def test_it_requires_no_compiler():
    required = [line for line in importlib.metadata.requires("ginigrove") if "extra" not in line]
    assert not [line for line in required if line.startswith(("numba", "llvmlite", "ziglang"))]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs binutils")
def test_the_kernels_call_nothing_that_the_windows_build_lacks():
    listed = subprocess.check_output(["nm", "-Duj", loader.BUILT], text=True).split()
    offered = {line.split()[0] for lines in WINDOWS_IMPORTS.values() for line in lines}
    assert "PyTuple_GetItem" in listed and set(listed) <= offered


def test_every_level_that_runs_here_gives_the_same_bits_and_compiles_nothing(tmp_path):
    answers = set()
    for level in set(HOST.wheel_levels) & set(supported_levels()):
        variables = os.environ | {
            "GINIGROVE_CPU": level,
            "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        }
        command = [sys.executable, "-c", FIT_EVERY_WAY]
        answers.add(subprocess.check_output(command, cwd=tmp_path, env=variables))
    assert len(answers) == 1
    assert not (tmp_path / "cache").exists()


def test_it_runs_without_its_sources(tmp_path):
    installed, package = Path(ginigrove.__file__).parent, tmp_path / "ginigrove"
    shutil.copytree(installed, package, copy_function=shutil.copy)  # Wine 8 cannot run `copy2`
    subprocess.run([sys.executable, "-m", "compileall", "-qb", package], check=True)
    for source in list(package.rglob("*.py")):
        source.unlink()
    script = f"{PREDICT}import ginigrove; assert ginigrove.__file__.endswith('.pyc')"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"1"] * 2
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's PR_SET_MDWE")
def test_it_runs_where_memory_cannot_be_made_executable():
    script = (
        f"import ctypes, sys; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) and sys.exit(77){PREDICT}"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip("this kernel has no PR_SET_MDWE")
    assert result.stdout.split() == ["1", "1"], result.stderr


@pytest.mark.skipif(HOST.machine != "x86_64", reason="other wheels hold the generic level")
def test_a_level_that_it_lacks_is_refused_with_the_remedy():
    variables = os.environ | {"GINIGROVE_CPU": "generic"}
    result = subprocess.run([sys.executable, "-c", PREDICT], env=variables, capture_output=True)
    assert b"InputError: This wheel holds code for x86-64-v2" in result.stderr
