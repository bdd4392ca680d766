"""Time reading and typing a CSV beside Polars' `read_csv`, and measure streaming memory.

python benchmarks/reading_speed.py [--megabytes 100] [--repeats 5] [FILE.csv ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from ginigrove.tables.encoder import Encoder
from ginigrove.tables.inference import infer_schema
from ginigrove.tables.reading import read_batches, read_table
from ginigrove.tables.writing import with_added, write_rows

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
    with path.open("wb") as file:
        file.write(rows.clear().write_csv().encode())
        while file.tell() < megabytes * 1e6:
            file.write(body)
    return path


def compare_speed(path: Path, repeats: int) -> None:
    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    # Taking turns spreads any other load on the machine over both.
    turns = [
        (seconds(lambda: pl.read_csv(path)), seconds(lambda: infer_schema(read_table(path))))
        for _ in range(repeats)
    ]
    theirs, ours = np.min(turns, axis=0)
    print(
        f"{path.name:<14} {path.stat().st_size / 1e6:5.0f} MB  Polars {theirs:.2f} s  "
        f"ginigrove {ours:.2f} s  ratio {ours / theirs:.1f}"
    )


def stream(source: str, output: str) -> None:
    """What `predict` does apart from the forest. Prints the peak memory in kB (Linux only)."""
    encoder = Encoder(infer_schema(read_table(seed_rows("mixed"))).schema)
    results = (
        with_added(batch, encoder.encode(batch).select(probability=pl.nth(1)))
        for batch in read_batches(source)
    )
    write_rows(results, output)
    # Unlike getrusage, this figure does not inherit the parent's peak.
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def compare_memory(small: Path, large: Path, output: Path) -> None:
    commands = ([sys.executable, __file__, "--stream", path, output] for path in (small, large))
    before, after = (int(subprocess.check_output(command)) / 1e3 for command in commands)
    print(
        f"stream {small.suffix} to {output.suffix}: peak {before:.0f} MB, "
        f"{after:.0f} MB on ten times the rows ({after / before - 1:+.0%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--stream", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.stream:
        stream(*arguments.stream)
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
            for output in ("out.csv", "out.parquet"):
                compare_memory(small, large, folder / output)


if __name__ == "__main__":
    main()
