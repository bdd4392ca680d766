"""The tables that the speed benchmarks share, as the same numeric input for every library."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
SYNTHETIC = "synthetic"


class Dataset(NamedTuple):
    name: str
    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray


def list_tables(folder: Path, names: list[str] | None) -> list[Path]:
    """Parquet and CSV files whose last column is the class."""
    files = sorted(file for file in folder.glob("*") if file.suffix in (".parquet", ".csv"))
    if not files:
        print(f"There are no tables in {folder}.")
    if absent := set(names or ()) - {SYNTHETIC, *(file.stem for file in files)}:
        raise SystemExit(f"{folder} has no table called {', '.join(sorted(absent))}.")
    return [file for file in files if not names or file.stem in names]


def read_frame(file: Path) -> pl.DataFrame:
    if file.suffix == ".parquet":
        return pl.read_parquet(file)
    return pl.read_csv(file, infer_schema_length=None)


def as_numbers(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Text becomes its rank, and a missing cell a value below all others: some peers lack NaN."""
    *columns, target = (
        series if series.dtype.is_numeric() else series.cast(pl.String).rank("dense")
        for series in frame
    )
    filled = [series.cast(pl.Float32).fill_null(float(series.min() or 0) - 1) for series in columns]
    return np.column_stack(filled), np.unique(target.to_numpy(), return_inverse=True)[1]


def synthetic(n_rows: int = 62_500) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(
        n_rows, 28, n_informative=14, weights=[0.8], flip_y=0.05, random_state=0
    )
    return X.astype(np.float32), y


def split(name: str, X: np.ndarray, y: np.ndarray) -> Dataset:
    return Dataset(name, *train_test_split(X, y, test_size=0.2, stratify=y, random_state=0))


def load_datasets(folder: Path, names: list[str] | None) -> Iterator[Dataset]:
    for file in list_tables(folder, names):
        yield split(file.stem, *as_numbers(read_frame(file)))
    if not names or SYNTHETIC in names:
        yield split(SYNTHETIC, *synthetic())
