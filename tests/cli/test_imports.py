"""Each command imports only what it needs, which is most of how soon it starts."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer

NEVER = {"sklearn", "scipy", "plotly", "numba", "llvmlite", "pandas", "pyarrow", "dask", "onnx"}
GROWER = "ginigrove.forest.grow.grower"
SOMETIMES = {"polars", "jinja2", "joblib", GROWER}


def heavy_imports(script, *words):
    listed = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    command = [sys.executable, "-c", f"{listed}\n{script}", *words]
    modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert "ginigrove" in modules
    return set(modules) & (NEVER | SOMETIMES)


def imports_of(line):
    return heavy_imports("from ginigrove.cli import main; main()", *line.split())


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("show model.grove", set()),
        ("show model.grove --tree 0", set()),
        ("show model.grove --report page.html", {"jinja2"}),
        ("decide model.grove --goal recall:0.9 -o other.grove", set()),
        ("predict model.grove new.csv -o scored.csv", {"polars"}),
        ("train rows.csv --target y -o other.grove", {"polars", "joblib", GROWER}),
    ],
)
def test_a_command_imports_only_what_it_needs(run, line, needed):
    assert run(line).status == 0  # so that any kernels have been compiled
    assert imports_of(line) == needed


@pytest.mark.usefixtures("run")
def test_load_imports_only_polars():
    assert heavy_imports("import ginigrove; ginigrove.load('model.grove')") <= {"polars"}


def test_the_demo_has_scikit_learns_table_without_importing_it(run):
    assert run("demo").status == 0
    assert imports_of("demo") == SOMETIMES
    table, data = pl.read_csv("ginigrove-demo/breast_cancer.csv"), load_breast_cancer()
    assert [name.replace("_", " ") for name in table.columns[:-1]] == list(data.feature_names)
    is_new = np.arange(len(data.target)) % 10 == 9
    new = pl.read_csv("ginigrove-demo/new_tumours.csv")
    for part, rows in ((table, ~is_new), (new, is_new)):
        assert (part[:, :-1].to_numpy() == data.data[rows]).all()
        assert part["diagnosis"].to_list() == list(data.target_names[data.target[rows]])
