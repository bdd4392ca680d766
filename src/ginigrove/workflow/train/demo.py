"""A first run, on the breast cancer table that scikit-learn ships."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_breast_cancer

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files
from ginigrove.runtime.text import printable
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.model.storage import model_files
from ginigrove.workflow.train.training import train_model


def run_demo(table: Path, saved: Path, page: Path) -> ModelState:
    """Write the table, its model and its report, to paths in one folder."""
    folder = table.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _place(table, _table().write_csv().encode())
        model = train_model(table, TrainOptions(target="diagnosis", positive="malignant"))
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
    data = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in data.feature_names]
    measurements = pl.DataFrame(data.data, names, orient="row")
    return measurements.with_columns(pl.Series("diagnosis", data.target_names[data.target]))


def _place(path: Path, content: bytes) -> None:
    if not path.exists():
        write_files({path: content})
    elif path.read_bytes() != content:
        raise InputError(
            f"{printable(str(path))} exists and differs from the demo's own. "
            "Remove it, or name another folder with -o."
        )
