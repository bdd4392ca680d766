"""An installed wheel. `make test-wheel` builds one and runs these."""

import importlib.metadata
import os
import subprocess
import sys

import pytest

from ginigrove.runtime.jit import cache, loader

pytestmark = pytest.mark.skipif(
    not cache.BUILT.exists() and "GINIGROVE_REQUIRE_WHEEL" not in os.environ,
    reason="needs an installed wheel",
)
LEVELS = list(loader.X86_LEVELS) if loader.IS_X86 else ["generic"]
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


def test_it_holds_every_kernel_for_every_level_and_is_tagged_for_its_platform():
    wanted = {version.file_name(level) for version in cache.all_versions() for level in LEVELS}
    assert {file.name for file in cache.BUILT.iterdir()} == wanted
    assert "-any" not in importlib.metadata.distribution("ginigrove").read_text("WHEEL")


def test_every_level_that_runs_here_gives_the_same_bits_and_compiles_nothing(tmp_path):
    answers = set()
    for level in LEVELS[: LEVELS.index(loader.cpu_level()) + 1]:
        variables = os.environ | {
            "GINIGROVE_CPU": level,
            "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        }
        command = [sys.executable, "-c", FIT_EVERY_WAY]
        answers.add(subprocess.check_output(command, cwd=tmp_path, env=variables))
    assert len(answers) == 1
    assert not (tmp_path / "cache").exists()
