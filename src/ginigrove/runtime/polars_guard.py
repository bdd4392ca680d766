"""Stops with the remedy on a processor where importing Polars would crash the process."""

import functools
import importlib.util
import os
import sys

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.jit.processor import supported_levels
from ginigrove.runtime.jit.targets import HOST

_SKIP_CHECK = "POLARS_SKIP_CPU_CHECK"


class _PolarsRefuser:
    """An import hook. Work that needs no Polars, such as a forest on arrays, goes on as usual."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "polars":
            raise InputError(
                "This processor lacks AVX2, which the usual build of Polars needs to read tables. "
                'Install the build for older processors: pip install "polars[rtcompat]"'
            )


@functools.cache
def guard_polars() -> None:
    """Call this before Polars is imported. On an older processor, that import will then raise."""
    if HOST.machine != "x86_64" or os.environ.get(_SKIP_CHECK):
        return
    if "x86-64-v3" in supported_levels():
        # Polars would check again, by running code from writable memory, which a service under
        # systemd's MemoryDenyWriteExecute may not do.
        os.environ[_SKIP_CHECK] = "1"
    elif not importlib.util.find_spec("_polars_runtime_compat"):
        sys.meta_path.insert(0, _PolarsRefuser())
