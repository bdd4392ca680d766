"""Every public name has a numpydoc docstring whose example runs."""

import doctest
import inspect
import re

import pytest

from ginigrove import metrics


@pytest.mark.parametrize("name", metrics.__all__)
def test_the_example_runs_and_every_parameter_is_described(name):
    public = getattr(metrics, name)
    text = inspect.getdoc(public)
    example = doctest.DocTestParser().get_doctest(text, {name: public}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed
    described = re.findall(r"^(.+) : ", text.split("Returns\n")[0], re.MULTILINE)
    assert ", ".join(described) == ", ".join(inspect.signature(public).parameters)
