"""The examples that `help()` shows do what they say."""

import doctest
import warnings

import pytest

import ginigrove

NAMES = [name for name in ginigrove.__all__ if name not in ("cluster", "metrics")]


@pytest.mark.parametrize("name", NAMES)
def test_every_public_name_has_an_example_that_holds(name):
    item, runner = getattr(ginigrove, name), doctest.DocTestRunner()
    test = doctest.DocTestParser().get_doctest(item.__doc__, {}, name, None, 0)
    assert test.examples
    with warnings.catch_warnings(action="ignore"):
        assert not runner.run(test).failed
