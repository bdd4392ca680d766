"""A first run, on the breast cancer table that scikit-learn ships."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files
from ginigrove.runtime.text import printable
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.model.storage import load_state, model_files
from ginigrove.workflow.train.training import train_model

_MEASURES = ["radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"]
_MEASURES += ["concave_points", "symmetry", "fractal_dimension"]
_NEW_ONE_IN = 10


def run_demo(table: Path, new: Path, saved: Path, page: Path) -> ModelState:
    """Write the table, new rows to predict, the model and its report, to paths in one folder."""
    folder, rows = table.parent, _table()
    is_new = np.arange(1, rows.height + 1) % _NEW_ONE_IN == 0
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _place(table, rows.filter(~is_new).write_csv().encode())
        _place(new, rows.filter(is_new).write_csv().encode())
        model = train_model(table, TrainOptions(target="diagnosis", positive="malignant"))
        with suppress(InputError):  # An earlier run's files differ only in their time.
            if model.provenance and (earlier := load_state(saved).provenance):
                model = replace(model, provenance=replace(model.provenance, time=earlier.time))
        # The full path makes the page the same however the folder was named.
        for path, content in model_files(model, saved.resolve(), page).items():
            _place(path, content)
    except OSError as error:
        raise InputError(
            f"Cannot use the folder {printable(str(folder))}: {error.strerror or error}. "
            "Name another with -o."
        ) from error
    return model


def _table() -> pl.DataFrame:
    # Importing scikit-learn takes longer than the rest of the demo, so its file is read directly.
    package: Any = find_spec("sklearn")
    shipped = Path(package.origin).parent / "datasets" / "data" / "breast_cancer.csv"
    if shipped.exists():
        cells = np.loadtxt(shipped, delimiter=",", skiprows=1)
    else:
        from sklearn.datasets import load_breast_cancer

        cells = np.column_stack(load_breast_cancer(return_X_y=True))
    names = [form.format(n) for form in ("mean_{}", "{}_error", "worst_{}") for n in _MEASURES]
    diagnosis = pl.Series("diagnosis", np.where(cells[:, -1], "benign", "malignant"))
    return pl.DataFrame(cells[:, :-1], names, orient="row").with_columns(diagnosis)


def _place(path: Path, content: bytes) -> None:
    if not path.exists():
        write_files({path: content})
    elif path.read_bytes() != content:
        raise InputError(
            f"{printable(str(path))} exists and differs from the demo's own. "
            "Remove it, or name another folder with -o."
        )
