"""How kernels are compiled and cached.

Kernels run without Numba's reference counting, so they cannot allocate: the caller passes in
every array, outputs and scratch included. That keeps atomic operations out of hot loops and
shortens compilation.
"""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Conversions for kernels, which a type checker sees as giving plain integers. An unsigned subscript
# skips the test for wraparound.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    # With no writable folder anywhere Numba raises; every run then compiles afresh.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `routine`, for a small function that must melt into its caller's loop."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def jitable(function: Function) -> Function:
    """Like `inline` in a kernel, and still a plain function for Python's callers."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


class _PackageCache(FunctionCache):
    """Numba's cache, keyed on every source a kernel can call. Numba watches only its own file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _sources_digest(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        cached = super().load_overload(signature, context)
        if cached is None:
            _announce_compilation()
        return cached


@functools.cache
def _sources_digest(module: str) -> bytes:
    """A hash of the module's source and of all that it imports from ginigrove, however far."""
    sources, waiting = {}, [module]
    while waiting:
        path = Path(__file__).parents[3].joinpath(*(name := waiting.pop()).split("."))
        if name not in sources and (file := path.with_suffix(".py")).is_file():
            sources[name] = file.read_text(encoding="utf-8")
            waiting += re.findall(r"from (ginigrove[\w.]+) import", sources[name])
    return hashlib.sha256(repr((numba.config.BOUNDSCHECK, sources)).encode()).digest()


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("ginigrove").warning(
        "ginigrove is compiling for this processor, which takes up to half a minute. "
        "Later runs reuse the result."
    )
