"""What --param, --increasing and --decreasing ask of a fit, checked and in the forest's terms."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote, quote_some

if TYPE_CHECKING:
    from ginigrove.tables.columns.schema import Schema

# These settings are options of `train` under another name.
OPTION_OF_PARAM = {
    "n_estimators": "trees",
    "random_state": "seed",
    "n_jobs": "threads",
    "bagging": "bagging",
}
_REFUSED = {
    "monotonic_cst": "Give --increasing or --decreasing.",
    "categorical_features": "Give --category.",
    **dict.fromkeys(["oob_score", "verbose", "warm_start"], "It would change no model."),
}


def parse_params(texts: Iterable[str]) -> dict[str, Any]:
    """Parse texts of the form NAME=VALUE. A value is a Python literal, or else a word."""
    params = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        name = name.lower().replace("-", "_")
        if not (name and value):
            raise InputError(f"--param is {quote(text)}. Give NAME=VALUE, as in max_depth=8.")
        if name in params:
            raise InputError(f"--param gives {quote(name)} twice. Give it once.")
        try:
            params[name] = ast.literal_eval(value.capitalize())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            params[name] = value.lower()
    return params


def checked_params(params: Any) -> dict[str, Any]:
    """Return the settings as plain Python values, and refuse any that the forest would not take."""
    if not isinstance(params, Mapping):
        raise InputError(f"params is {params!r:.40}. Give a dict, as in {{'max_depth': 8}}.")
    if not params:
        return {}
    from ginigrove.estimators.forest import RandomForestClassifier
    from ginigrove.estimators.parameters import FOREST_CONSTRAINTS, check_parameters
    from ginigrove.forest.fit.parameters import ForestParameters

    known = [each.name for each in fields(ForestParameters) if each.name not in _REFUSED]
    for name in params:
        if name not in known:
            advice = _REFUSED.get(name, f"Choose from {quote_some(known, len(known), str)}.")
            raise InputError(f"--param cannot set {quote(name)}. {advice}")
    try:
        check_parameters(RandomForestClassifier(**params), FOREST_CONSTRAINTS)
    except ValueError as error:
        raise InputError(f"--param: {error}") from None
    if params.get("max_samples") is not None and not params.get("bootstrap", True):
        raise InputError("--param max_samples sizes the bags, so it needs bootstrap=True.")
    if not isinstance(params.get("class_weight"), str | None):
        raise InputError(
            "--param class_weight takes balanced or balanced_subsample. For other weights, give "
            "--weight, or costs in --goal."
        )
    return {name: v.item() if hasattr(v, "item") else v for name, v in sorted(params.items())}


def monotone_directions(
    schema: "Schema", increasing: list[str], decreasing: list[str], n_classes: int, positive: Any
) -> tuple[int, ...] | None:
    """Return each feature's direction for the second class's score: 1 to rise, -1 to fall, or 0."""
    if not (increasing or decreasing):
        return None
    if both := [name for name in increasing if name in decreasing]:
        raise InputError(f"{quote_some(both)} is under both --increasing and --decreasing. Choose.")
    if n_classes > 2:
        raise InputError(
            f"--increasing and --decreasing need two classes, and there are {n_classes:,}. "
            "Give a target of two."
        )
    for name in (*increasing, *decreasing):
        if (kind := schema.kinds.get(name, "ignored")) != "number":
            fault = "is not among the columns in use" if kind == "ignored" else f"is read as {kind}"
            raise InputError(
                f"{quote(name)} {fault}. --increasing and --decreasing take columns of numbers."
            )
    sign = 1 if positive == 1 else -1
    origins = schema.origins.values()
    return tuple(sign * ((name in increasing) - (name in decreasing)) for name in origins)
