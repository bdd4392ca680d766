"""Time reading and typing a CSV beside Polars' `read_csv`, and measure `predict`'s memory.

python benchmarks/reading_speed.py [--megabytes 100] [--repeats 5] [FILE.csv ...]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from process_memory import megabytes
from timing import medians

import ginigrove
from ginigrove.cli import main as run_command
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.io.reading import read_table

SEED_ROWS = 20_000


def seed_rows(kind: str) -> pl.DataFrame:
    random = np.random.default_rng(0)
    if kind == "numbers":
        return pl.DataFrame(random.normal(size=(SEED_ROWS, 20)).round(7))
    columns = {}
    for index in range(5):
        words = [f"level {index}{letter}" for letter in "abcdefghij"]
        columns[f"word{index}"] = random.choice(words, SEED_ROWS)
        columns[f"count{index}"] = random.poisson(10**index, SEED_ROWS)
        columns[f"amount{index}"] = random.lognormal(index, 1, SEED_ROWS).round(2)
    return pl.DataFrame(columns)


def write_csv(path: Path, kind: str, megabytes: float) -> Path:
    rows = seed_rows(kind)
    body = rows.write_csv(include_header=False).encode()
    size = int(megabytes * 1e6)
    body = (body * (size // len(body) + 1))[:size]
    path.write_bytes(rows.clear().write_csv().encode() + body[: body.rindex(b"\n") + 1])
    return path


def compare_speed(path: Path, repeats: int) -> None:
    reads = {"Polars": lambda: pl.read_csv(path), "ours": lambda: infer_schema(read_table(path))}
    theirs, ours = medians(reads, repeats).values()
    print(
        f"{path.name:<14} {path.stat().st_size / 1e6:5.0f} MB  Polars {theirs:.2f} s  "
        f"ginigrove {ours:.2f} s  ratio {ours / theirs:.1f}"
    )


def save_model(path: Path) -> Path:
    rows = seed_rows("mixed").head(2_000)
    noise = np.random.default_rng(1).lognormal(size=rows.height)
    ginigrove.train(rows.with_columns(y=rows["amount0"] > noise), "y", trees=20).save(path)
    return path


def predict(model: str, source: str, output: str) -> None:
    """Run the command, and print this process's peak megabytes (Linux only)."""
    try:
        run_command(["predict", model, source, "-o", output])
    except SystemExit as ended:
        if ended.code:
            raise
    print(megabytes())


def compare_memory(model: Path, small: Path, large: Path, output: Path) -> None:
    def peak(source: Path) -> float:
        command = [sys.executable, __file__, "--predict", model, source, output]
        return float(subprocess.check_output(command))

    # The first run may compile, which would raise its peak and so flatter the growth.
    _, before, after = map(peak, (small, small, large))
    print(
        f"predict {small.suffix} to {output.suffix}: peak {before:.0f} MB, "
        f"{after:.0f} MB on ten times the rows ({after / before - 1:+.0%})"
    )


def as_parquet(path: Path) -> Path:
    pl.read_csv(path).write_parquet(path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--predict", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.predict:
        predict(*arguments.predict)
        return
    for path in arguments.files:
        compare_speed(path, arguments.repeats)
    if arguments.files:
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind in ("numbers", "mixed"):
            large = write_csv(folder / f"{kind}.csv", kind, arguments.megabytes)
            compare_speed(large, arguments.repeats)
        if sys.platform == "linux":
            small = write_csv(folder / "small.csv", "mixed", arguments.megabytes / 10)
            model = save_model(folder / "model.grove")
            for output in ("out.csv", "out.parquet"):
                compare_memory(model, small, large, folder / output)
            compare_memory(model, as_parquet(small), as_parquet(large), folder / "out.parquet")


if __name__ == "__main__":
    main()
