"""Of scikit-learn's own tests, keep the cases that concern the random forest classifier."""

import inspect

import pytest

from tests.parity.exceptions import EXCEPTIONS

NAME = "RandomForestClassifier"


@pytest.fixture
def global_random_seed():
    return 42


def concerns_the_classifier(item):
    values = getattr(item, "callspec", None) and item.callspec.params.values()
    names = [str(getattr(value, "__name__", value)) for value in values or ()]
    models = [name for name in names if name.endswith(("Classifier", "Regressor", "Embedding"))]
    return NAME in (models or inspect.getsource(item.function))


def pytest_collection_modifyitems(items):
    borrowed = {item for item in items if item.path.name == "test_sklearn_suite.py"}
    items[:] = [item for item in items if item not in borrowed or concerns_the_classifier(item)]
    for item in borrowed:
        if reason := EXCEPTIONS.get(item.name) or EXCEPTIONS.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
