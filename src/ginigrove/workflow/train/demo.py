"""A first run, on the breast cancer table that scikit-learn ships."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
from sklearn.datasets import load_breast_cancer

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files
from ginigrove.runtime.text import printable
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.model.state import ModelState, model_content
from ginigrove.workflow.model.storage import model_bytes
from ginigrove.workflow.results.reporting import report_bytes
from ginigrove.workflow.train.training import train_model


class Demo(NamedTuple):
    model: ModelState
    table_path: Path
    model_path: Path
    report_path: Path


def run_demo(folder: Path) -> Demo:
    table_path, model_path, report_path = (
        folder / f"breast_cancer.{kind}" for kind in ("csv", "grove", "html")
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _place(table_path, _table().write_csv().encode())
        model = train_model(table_path, TrainOptions(target="diagnosis", positive="malignant"))
        _place(model_path, model_bytes(model))
        # The full path makes the page the same however the folder was named.
        content = model_content(replace(model, path=model_path.resolve()))
        _place(report_path, report_bytes(content))
    except OSError as error:
        raise InputError(
            f"Cannot use the folder {printable(str(folder))}: {error.strerror or error}. "
            "Name another with -o."
        ) from error
    return Demo(model, table_path, model_path, report_path)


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
