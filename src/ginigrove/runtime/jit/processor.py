"""Which level of machine code this processor runs."""

import functools
import importlib
import os

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.jit.targets import GENERIC, HOST

# NumPy reports whole levels from version 2.4 on. Before that it reports these features, and every
# processor that has them has the rest of the level too.
_FEATURES = {
    "x86-64-v2": ("X86_V2", ["SSE42", "POPCNT"]),
    "x86-64-v3": ("X86_V3", ["AVX2", "F16C", "FMA3"]),
    "x86-64-v4": ("X86_V4", ["AVX512_SKX"]),
}


def supported_levels() -> list[str]:
    """The levels that this processor and its operating system run, lowest first."""
    levels = [GENERIC]
    if HOST.machine == "x86_64":
        found = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
        for level, (whole_level, features) in _FEATURES.items():
            if not found.get(whole_level, all(map(found.get, features))):
                break
            levels.append(level)
    return levels


@functools.cache
def cpu_level() -> str:
    """The highest level that this processor runs, unless GINIGROVE_CPU names another of them."""
    levels = supported_levels()
    level = os.environ.get("GINIGROVE_CPU") or levels[-1]
    if level not in levels:
        raise InputError(
            f"GINIGROVE_CPU is {level!r}, but this processor runs only {', '.join(levels)}."
        )
    return level
