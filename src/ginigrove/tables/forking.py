"""Refusing to use Polars in a forked child, where it would hang. This imports nothing heavy.

A fork copies Polars' thread pool but not its threads, and the pool cannot be started again.
"""

import contextlib
import os
import re
import sys
from pathlib import Path

_pool_owner: int | None = None
"""The id of the process in which Polars started its threads."""


def is_polars_usable() -> bool:
    return _pool_owner in (None, os.getpid())


def check_polars_usable() -> None:
    """Raise RuntimeError if Polars lost its threads in a fork. Call this before using Polars."""
    global _pool_owner
    _pool_owner = _pool_owner or os.getpid()
    if not is_polars_usable():
        raise RuntimeError(
            "This process was forked after Polars had started its threads, so reading a table "
            'would hang. Start workers with multiprocessing.get_context("spawn"), or fork before '
            "the first train, predict or other use of Polars. Loading a model first is safe. "
            "Here it can predict only dicts and pandas frames of numbers, text and ISO dates."
        )


def _note_running_pool() -> None:
    # The caller's own use of Polars starts the pool too. Only Linux lists a process's threads.
    global _pool_owner
    if _pool_owner is None and "polars" in sys.modules:
        for name in Path("/proc/self/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                if re.match(rb"polars-\d|async-executor", name.read_bytes()):
                    _pool_owner = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_running_pool)
