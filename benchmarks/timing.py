"""Clocks and printed tables that the benchmarks share."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_SHORTEST_TURN = 0.2


def seconds(work: Callable[[], Any]) -> float:
    """The mean of as many calls as fill a fifth of a second, and at least one."""
    gc.collect()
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
