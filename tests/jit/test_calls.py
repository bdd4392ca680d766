"""What passes between Python and a kernel."""

import pickle
import sys
import threading
from decimal import Decimal
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pytest

from ginigrove.runtime.jit import compile, lanes, versions
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Float64s2D, Int32s

pytestmark = pytest.mark.skipif(not find_spec("numba"), reason="compiling needs Numba")


class Terms(NamedTuple):
    factor: float
    is_logged: bool
    extra: Int32s | None


@kernel
def weigh(cells: Float64s2D, row: int, terms: Terms) -> tuple[float, int]:
    total = 0.0
    for cell in cells[row]:
        total += terms.factor * (np.log(cell) if terms.is_logged else cell)
    return total, len(cells)


@kernel
def wait_for_python(signals: Int32s) -> bool:
    signals[0] = 1
    for turn in range(10**10):
        signals[2 + (turn & signals[2])] = 0  # may be any item, so the next line reads afresh
        if signals[1 - signals[3]]:
            return True
    return False


@kernel
def take_logs(values: Float64s) -> None:
    for start in range(0, len(values), lanes.WIDTH):
        lanes.store(values, start, lanes.log(lanes.load(values, start)))


CELLS, TERMS = np.arange(1.0, 7).reshape(2, 3), Terms(0.5, False, None)


def test_values_arrive_and_return():
    assert weigh(CELLS, 1, TERMS) == (7.5, 2)
    terms = Terms(2, np.True_, np.zeros(1, np.int32))
    assert weigh(CELLS, np.int32(0), terms) == (pytest.approx(2 * np.log(6)), 2)
    read_only = pickle.loads(pickle.dumps(CELLS))  # its dtype is equal to ours, but another object
    read_only.flags.writeable = False
    assert weigh(read_only, 1, TERMS) == (7.5, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        (CELLS.astype(np.float32), 0, TERMS),
        (CELLS.astype(np.int64), 0, TERMS),
        (CELLS.astype(CELLS.dtype.newbyteorder()), 0, TERMS),
        (CELLS.T, 0, TERMS),
        (CELLS[:, ::2], 0, TERMS),
        (CELLS[0], 0, TERMS),
        (CELLS.tolist(), 0, TERMS),
        (None, 0, TERMS),
        (CELLS, 0.5, TERMS),
        (CELLS, 0, tuple(TERMS)),
        (CELLS, 0, TERMS._replace(factor="1")),
        (CELLS, 0, TERMS._replace(extra=np.zeros(1))),
        (CELLS, 0),
        (CELLS, 0, TERMS, 0),
    ],
)
def test_another_type_is_refused(arguments):
    with pytest.raises(TypeError):
        weigh(*arguments)


def test_a_call_leaves_reference_counts_as_they_were():
    terms = Terms(1.0, False, np.zeros(1, np.int32))
    watched = [CELLS, terms, terms.extra, *weigh.examples]
    before = list(map(sys.getrefcount, watched))
    result = [weigh(CELLS, 0, terms) for _ in range(10)].pop()
    assert list(map(sys.getrefcount, watched)) == before
    assert sys.getrefcount(result) <= 2


def test_python_runs_while_a_kernel_does():
    def answer():
        while not signals[0]:
            pass
        signals[1] = 1

    signals = np.zeros(4, np.int32)
    wait_for_python(np.array([0, 1, 0, 0], np.int32))
    threading.Thread(target=answer, daemon=True).start()
    assert wait_for_python(signals)


def test_an_array_without_a_type_is_refused_where_the_kernel_is_defined():
    def vague(cells: Buffer) -> None: ...

    with pytest.raises(TypeError, match="array type"):
        kernel(vague)


def test_the_logarithm_of_lanes_is_within_two_units_of_the_last_place():
    random = np.random.default_rng(0)
    edges = [5e-324, 2.0**-1022, 0.5**0.5, 2**0.5, 1.0, 2.0, 1e-310, np.finfo(float).max]
    near_one = 1 + random.uniform(-0.5, 1, 4000) * 10.0 ** -random.integers(0, 16, 4000)
    values = np.concatenate([edges, 2 ** random.uniform(-1074, 1023, 4000), near_one])
    found, wanted = values.copy(), np.array([float(Decimal(value).ln()) for value in values])
    take_logs(found)
    assert (abs(found - wanted) <= 2 * np.spacing(abs(wanted))).all()


def test_the_search_for_kernels_misses_none():
    found = set(versions.all_versions())
    modules = [module for name, module in sys.modules.items() if name.startswith("ginigrove.")]
    values = [value for module in modules for value in vars(module).values()]
    kernels = [value for value in values if isinstance(value, compile.Kernel)]
    assert found and found == {version for item in kernels for version in item.versions}
