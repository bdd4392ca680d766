"""Finds a kernel's machine code in a shared library, which the operating system loads."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.jit.processor import cpu_level
from ginigrove.runtime.jit.targets import HOST
from ginigrove.runtime.jit.versions import Version

BUILT = Path(__file__).with_name("built") / f"kernels{HOST.library_suffix}"
IS_WHEEL = BUILT.exists()

_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)


def is_prebuilt(module: str) -> bool:
    """Whether the kernels of this module are in the library that came with the wheel."""
    return IS_WHEEL and module.startswith("ginigrove.")


def load_entry(version: Version) -> Callable[[Any, Any], Any]:
    """The function that runs this version of a kernel on this processor."""
    level = cpu_level()
    if not is_prebuilt(version.module):
        from ginigrove.runtime.jit.cache import cached_library

        path = cached_library(version, level)
    elif level in HOST.wheel_levels:
        path = BUILT
    else:
        raise InputError(
            f"This wheel holds code for {', '.join(HOST.wheel_levels)}, and none for the level "
            f"{level}. In a clone, `pip install --editable .` compiles for any processor."
        )
    return _ENTRY((version.symbol(level), _load_library(path)))


@functools.cache
def _load_library(path: Path) -> ctypes.PyDLL:
    return ctypes.PyDLL(str(path))
