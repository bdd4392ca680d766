"""`evaluate_arrays` and `compare_arrays`, with their settings as keywords."""

from ginigrove.evaluation import arrays, comparison
from ginigrove.evaluation.settings import DecisionSettings


def _settings(keywords):
    names = [name for name, _, _ in DecisionSettings.declared() if name in keywords]
    return DecisionSettings(**{name: keywords.pop(name) for name in names})


def evaluate_arrays(y_true, **keywords):
    return arrays.evaluate_arrays(y_true, _settings(keywords), **keywords)


def compare_arrays(y_true, scores=None, **keywords):
    return comparison.compare_arrays(y_true, _settings(keywords), scores, **keywords)
