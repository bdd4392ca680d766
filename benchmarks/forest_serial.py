"""Measure the serial share of `fit` and of `train`, and the speed-up that it allows on more cores.

    python benchmarks/forest_serial.py [FOLDER] [--tables NAME...] [--cores 16]

The work is cut up as it would be for that many cores, and processor time is read for each thread,
so a small machine will do. Serial time is the main thread's. The other threads' time outside
kernels may hold the GIL: the lower speed-up counts all of it as serial, and the higher none.
Neither counts the limits of memory bandwidth, or a stage with fewer tasks than cores.
"""

import argparse
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from datasets import DEFAULT_FOLDER, as_numbers, list_tables, read_frame
from timing import print_header, print_row

import ginigrove
from ginigrove.runtime.jit.compile import Kernel


def clocked(work: Callable[..., Any], times: list[float]) -> Callable[..., Any]:
    """`work`, which also notes its processor time when it is not on the main thread."""

    def run(*arguments: Any, **keywords: Any) -> Any:
        start = time.thread_time()
        try:
            return work(*arguments, **keywords)
        finally:
            if threading.current_thread() is not threading.main_thread():
                times.append(time.thread_time() - start)

    return run


def shares(work: Callable[[], Any]) -> tuple[float, float, float]:
    """Processor seconds, the main thread's share, and that of our threads outside kernels."""
    in_tasks, in_kernels, submit = [], [], ThreadPoolExecutor.submit

    def submit_clocked(pool: Any, task: Any, *arguments: Any, **keywords: Any) -> Any:
        return submit(pool, clocked(task, in_tasks), *arguments, **keywords)

    with (
        patch.object(ThreadPoolExecutor, "submit", submit_clocked),
        patch.object(Kernel, "__call__", clocked(Kernel.__call__, in_kernels)),
    ):
        all_before, main_before = time.process_time(), time.thread_time()
        work()
        total, main = time.process_time() - all_before, time.thread_time() - main_before
    return total, main / total, (sum(in_tasks) - sum(in_kernels)) / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--tables", nargs="+", default=["pima", "adult", "nycflights13"])
    parser.add_argument("--cores", type=int, default=16)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    forest = ginigrove.RandomForestClassifier(n_jobs=given.cores, random_state=0)
    print_header(
        f"Serial share, and Amdahl's speed-up on {given.cores} cores",
        ["Table", "Call", "Processor seconds", "Serial", "Outside kernels", "Speed-up"],
    )
    for file in list_tables(given.folder, given.tables):
        frame = read_frame(file)
        train = partial(ginigrove.train, target=frame.columns[-1], threads=given.cores)
        train(frame.sample(min(len(frame), 300), seed=0), trees=8, tune=False)  # loads the code
        calls = {"fit": partial(forest.fit, *as_numbers(frame)), "train": partial(train, frame)}
        for name, call in calls.items():
            total, serial, outside = shares(call)
            low, high = (1 / (own + (1 - own) / given.cores) for own in (serial + outside, serial))
            figures = f"{total:.3g}", f"{serial:.1%}", f"{outside:.1%}", f"{low:.1f} to {high:.1f}"
            print_row([file.stem, f"`{name}`", *figures])


if __name__ == "__main__":
    main()
