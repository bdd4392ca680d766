"""The decorators that mark a function for compiling, and the call from Python to a kernel.

A kernel's annotations are its signature, so it can be compiled before anything calls it: when the
wheel is built, or else on first use. Each argument is an `int`, a `float`, a `bool`, an array type
from `pointers`, or a named tuple of those. Each `| None` doubles the versions that are compiled.

Kernels run without Numba's reference counting, so they cannot allocate: the caller passes in
every array, outputs and scratch included. That keeps atomic operations out of hot loops.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numpy as np

from ginigrove.runtime.jit.loader import is_prebuilt, load_entry
from ginigrove.runtime.jit.versions import CHECKS_BOUNDS, Version, sources_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Conversions for kernels, which a type checker sees as giving plain integers. An unsigned subscript
# skips the test for wraparound.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, with positional arguments. It releases the GIL."""
    return cast(Function, Kernel(function))


def routine(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    vars(function)["numba_options"] = {}
    return function


def inline(function: Function) -> Function:
    """Compile a small function into the code of each caller. Python can call it too, uncompiled."""
    vars(function)["numba_options"] = {"forceinline": True}
    return function


class Kernel:
    """Calls the compiled version that fits the arguments, and loads each on its first use."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = routine(function)
        # The hash is taken now, to describe the code that was imported whatever is edited later.
        # A wheel's kernels need none, and their sources may have been removed.
        source = function.__code__.co_filename
        digest = "" if is_prebuilt(function.__module__) else sources_digest(source)
        kinds = [item.annotation for item in inspect.signature(function).parameters.values()]
        self.examples = _combinations(kinds)
        self.versions = [
            Version(function.__module__, function.__name__, number, digest)
            for number in range(len(self.examples))
        ]
        self._entries: list[Any] = [None] * len(self.examples)

    def __call__(self, *arguments: Any) -> Any:
        for number, example in enumerate(self.examples):
            if self._entries[number] is None:
                self._entries[number] = load_entry(self.versions[number])
            result = self._entries[number](arguments, example)
            if result is arguments:
                error = IndexError if CHECKS_BOUNDS else RuntimeError
                raise error(f"in the kernel {self.function.__name__}")
            if result is not example:
                return result
        raise TypeError(
            f"{self.function.__name__} takes {_describe(example)}, not {_describe(arguments)}"
        )


def _combinations(kinds: Iterable[Any]) -> list[tuple[Any, ...]]:
    return list(itertools.product(*map(_examples, kinds)))


@functools.cache
def _examples(kind: Any) -> list[Any]:
    """An example value of each type that an annotation allows, with None first."""
    if get_origin(kind) is Annotated:
        _, dtype, dimensions = get_args(kind)
        return [np.empty((0,) * dimensions, dtype)]
    if type(None) in get_args(kind):
        return [None, *_examples(get_args(kind)[0])]
    if hasattr(kind, "_fields"):
        return [kind(*fields) for fields in _combinations(kind.__annotations__.values())]
    if kind not in (int, float, bool):
        raise TypeError(f"A kernel cannot take {kind}. Name an array type, such as Int32s.")
    return [kind()]


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.ndim}-D {'' if value.flags.c_contiguous else 'strided '}{value.dtype}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe, value))})"
    return type(value).__name__
