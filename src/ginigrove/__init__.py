"""A fast, exact Gini random forest, and the decision threshold to go with it."""

import importlib
from typing import TYPE_CHECKING, Any

from ginigrove.pickles import find_old_modules
from ginigrove.runtime.version import __version__ as __version__
from ginigrove.tables import forking as _forking  # noqa: F401  Its hook must precede any fork.

if TYPE_CHECKING:
    from ginigrove import cluster, metrics
    from ginigrove.estimators.forest import RandomForestClassifier
    from ginigrove.estimators.threshold import ThresholdClassifier
    from ginigrove.estimators.tree import DecisionTreeClassifier
    from ginigrove.runtime.errors import InputError
    from ginigrove.workflow.compare.learners import compare
    from ginigrove.workflow.evaluate.evaluating import evaluate
    from ginigrove.workflow.explain.splits import splits
    from ginigrove.workflow.model.model import Model, load
    from ginigrove.workflow.model.tree_text import tree_text
    from ginigrove.workflow.results.evaluation import Evaluation
    from ginigrove.workflow.results.notices import DataWarning
    from ginigrove.workflow.train.training import train

__all__ = [
    "DataWarning",
    "DecisionTreeClassifier",
    "Evaluation",
    "InputError",
    "Model",
    "RandomForestClassifier",
    "ThresholdClassifier",
    "cluster",
    "compare",
    "evaluate",
    "load",
    "metrics",
    "splits",
    "train",
    "tree_text",
]

# scikit-learn and Polars are slow to import, so each name is fetched on first use.
_HOMES = {
    "DataWarning": "workflow.results.notices",
    "DecisionTreeClassifier": "estimators.tree",
    "Evaluation": "workflow.results.evaluation",
    "InputError": "runtime.errors",
    "Model": "workflow.model.model",
    "RandomForestClassifier": "estimators.forest",
    "ThresholdClassifier": "estimators.threshold",
    "compare": "workflow.compare.learners",
    "evaluate": "workflow.evaluate.evaluating",
    "load": "workflow.model.model",
    "splits": "workflow.explain.splits",
    "train": "workflow.train.training",
    "tree_text": "workflow.model.tree_text",
}


find_old_modules()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ginigrove' has no attribute {name!r}")
    from ginigrove.runtime.polars_guard import guard_polars

    guard_polars()
    if name in ("cluster", "metrics"):
        return importlib.import_module(f"ginigrove.{name}")
    globals()[name] = getattr(importlib.import_module(f"ginigrove.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
