"""A fast, exact Gini random forest, and the decision threshold to go with it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ginigrove import cluster, metrics
    from ginigrove.estimators.forest import RandomForestClassifier
    from ginigrove.estimators.threshold import ThresholdClassifier
    from ginigrove.runtime.errors import InputError
    from ginigrove.workflow.described import Evaluation
    from ginigrove.workflow.evaluating import evaluate
    from ginigrove.workflow.loading import load
    from ginigrove.workflow.model import Model
    from ginigrove.workflow.notices import DataWarning
    from ginigrove.workflow.training import train

__version__ = "0.1.0"
__all__ = [
    "DataWarning",
    "Evaluation",
    "InputError",
    "Model",
    "RandomForestClassifier",
    "ThresholdClassifier",
    "cluster",
    "evaluate",
    "load",
    "metrics",
    "train",
]

# Numba and scikit-learn take a second or two to import, so each name is fetched on first use.
_HOMES = {
    "DataWarning": "workflow.notices",
    "Evaluation": "workflow.described",
    "InputError": "runtime.errors",
    "Model": "workflow.model",
    "RandomForestClassifier": "estimators.forest",
    "ThresholdClassifier": "estimators.threshold",
    "evaluate": "workflow.evaluating",
    "load": "workflow.loading",
    "train": "workflow.training",
}


def __getattr__(name: str) -> Any:
    if name in ("cluster", "metrics"):
        return importlib.import_module(f"ginigrove.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'ginigrove' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"ginigrove.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
