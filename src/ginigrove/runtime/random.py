"""A random stream for kernels: SplitMix64 (Steele, Lea and Flood, 2014).

Each tree has its own stream, so no result depends on which thread grew it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.pointers import Buffer


def new_stream(seed: int) -> NDArray[np.uint64]:
    return np.array([seed], np.uint64)


@inline
def uniform(stream: Buffer) -> float:
    """Advance the random stream, and return its next number in [0, 1)."""
    stream[0] = skip(stream[0], 1)
    return uniform_at(stream[0])


@inline
def skip(state: Any, count: int) -> Any:
    """Return the random state `count` numbers later, so that a hot loop need not store each."""
    return state + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)


@inline
def uniform_at(word: Any) -> float:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(word >> np.uint64(11)) * 2.0**-53
