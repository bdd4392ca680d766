"""Clocks and printed tables that the benchmarks share."""

import gc
import hashlib
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_SHORTEST_TURN = 0.3


def wake_cores() -> None:
    """A virtual machine's idle core takes a moment to come back, which would mar a short fit."""
    end, block = time.perf_counter() + _SHORTEST_TURN, bytes(1 << 20)

    def spin(_: int) -> None:
        while time.perf_counter() < end:
            hashlib.sha256(block)

    with ThreadPoolExecutor(cores := os.cpu_count() or 1) as pool:
        pool.map(spin, range(cores))


def seconds(work: Callable[[], Any]) -> float:
    """The mean of as many calls as fill a short turn, and at least one."""
    gc.collect()
    wake_cores()
    start, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start < _SHORTEST_TURN:
        work()
        calls += 1
    return (time.perf_counter() - start) / calls


def medians(works: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """The rivals take turns, so that a slow spell of the machine falls on all alike."""
    turns = [{name: seconds(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: statistics.median(turn[name] for turn in turns) for name in works}


def print_row(cells: Iterable[Any]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, names: list[str]) -> None:
    """The start of a Markdown table."""
    print(f"\n{title}\n")
    print_row(names)
    print("|---" + "|--:" * (len(names) - 1) + "|")
