"""The simulations of benchmarks/intervals.py, held to their targets."""

import math

import pytest

from benchmarks import intervals

pytestmark = pytest.mark.slow
RUNS = 500
# Three standard errors of a share near 95%, as some two hundred shares are checked.
CHANCE = 3 * math.sqrt(0.95 * 0.05 / RUNS)


def cases(*names):
    return [(name, design) for name in names for design in intervals.SIMULATIONS[name][1]]


def simulated(name, design):
    return intervals.SIMULATIONS[name][0](design, RUNS)


@pytest.mark.parametrize(("name", "design"), cases("coverage", "costs", "classes", "chosen"))
def test_intervals_cover(name, design):
    found = simulated(name, design)
    assert abs(found.pop("f1 bias", 0)) < 0.01
    assert {key: x for key, x in found.items() if not 0.93 - CHANCE <= x <= 0.97 + CHANCE} == {}
    assert len(found) == 1 or 0.93 <= sum(found.values()) / len(found) <= 0.97


@pytest.mark.parametrize(("name", "design"), cases("floors"))
def test_floors_hold_and_are_mostly_supported(name, design):
    for key, share in simulated(name, design).items():
        assert share >= (0.7 if key.endswith("supported") else 0.93), key


@pytest.mark.parametrize(("name", "design"), cases("abstaining"))
def test_the_abstaining_floor_holds_without_much_waste(name, design):
    found = simulated(name, design)
    assert found["held"] >= 0.93 and found["kept"] > 0.8 * found["kept, at best"]


@pytest.mark.parametrize(("name", "design"), cases("gaps"))
def test_gaps_are_named_where_they_are_real_and_rarely_elsewhere(name, design):
    found = simulated(name, design)
    assert found.pop("a real one") > 0.8 and max(found.values()) <= 0.06


@pytest.mark.parametrize(("name", "design"), cases("differences"))
def test_equally_good_models_are_rarely_told_apart(name, design):
    assert min(simulated(name, design).values()) >= 0.95 - CHANCE
