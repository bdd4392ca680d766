"""What mistakes cost, by row or by class, and the cheapest of several classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ginigrove.evaluation.goals import DEFAULT_GOAL, ClassCosts, Cost, Goal, parse_goal
from ginigrove.evaluation.weights import checked_amounts
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import label_list, listing
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import find_label


def row_costs(costs: Cost, columns: Mapping[str, Array] | None) -> tuple[Any, Any]:
    """What a false alarm and a miss cost: each a number, or a checked array with one a row."""

    def priced(factor: float, name: str | None) -> Any:
        if name is None:
            return factor
        if columns is None or name not in columns:
            raise InputError(f"The goal {costs} needs the column {name!r}.")
        return factor * checked_amounts(columns[name], f"The cost column {name!r}")

    return priced(costs.fp, costs.fp_column), priced(costs.fn, costs.fn_column)


def cost_matrix(goal: str | Goal | None, labels: Sequence[Any]) -> Array | None:
    """The cost of predicting each class (columns) for each true class (rows).

    An unlisted mistake costs 1, and `*` stands for every other class. No goal, or the default
    one, gives None: the most probable class.
    """
    goal = parse_goal(DEFAULT_GOAL if goal is None else goal)
    labels = label_list(labels, "The classes")
    if goal.text == DEFAULT_GOAL:
        return None
    if not isinstance(goal, ClassCosts):
        raise InputError(
            f"The goal {goal} needs a positive class. Name one of {listing(labels)} with "
            "--positive, or give costs for the classes, as in cost:TRUE/PREDICTED=5."
        )
    costs = 1 - np.eye(len(labels))
    for key, cost in goal.entries:
        costs[_cells(key, labels)] = cost
    return costs


def decide_classes(probabilities: Array, costs: Array | None = None) -> Array:
    """Return the column of each row's most probable or cheapest class, and the first on a tie."""
    if costs is None:
        return probabilities.argmax(axis=1)
    # Unlike a BLAS product, this gives a row the same bits alone, in a batch and on any threads.
    return np.einsum("rt,pt->rp", np.ascontiguousarray(probabilities), costs.T.copy()).argmin(1)


def _cells(key: str, labels: list[Any]) -> Array:
    for slash in (place for place, letter in enumerate(key) if letter == "/"):
        sides = key[:slash].strip(), key[slash + 1 :].strip()
        if (cells := np.outer(*(_members(side, labels) for side in sides))).any():
            return cells & ~np.eye(len(labels), dtype=bool) if "*" in sides else cells
    raise InputError(
        f"The cost {key!r} does not name two classes as TRUE/PREDICTED. "
        f"Choose from {listing(labels)}, or * for every other class."
    )


def _members(name: str, labels: list[Any]) -> Array:
    if name == "*" and name not in labels:
        return np.ones(len(labels), dtype=bool)
    return np.arange(len(labels)) == find_label(name, labels)
