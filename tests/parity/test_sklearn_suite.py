"""The installed scikit-learn's forest tests, loaded with our class in the place of its own."""

import importlib.util
from unittest.mock import patch

import sklearn.ensemble

from ginigrove import RandomForestClassifier


def load_tests(name):
    spec = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    with patch.object(sklearn.ensemble, "RandomForestClassifier", RandomForestClassifier):
        spec.loader.exec_module(module)
    assert module.RandomForestClassifier is RandomForestClassifier
    return {name: test for name, test in vars(module).items() if name.startswith("test_")}


globals().update(load_tests("sklearn.ensemble.tests.test_forest"))
globals().update(load_tests("sklearn.tree.tests.test_monotonic_tree"))
