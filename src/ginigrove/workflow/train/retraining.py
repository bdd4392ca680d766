"""`--like`: the options and the columns that a training takes from an old model."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ginigrove.tables.names import name_key
from ginigrove.workflow.inputs.forest_settings import OPTION_OF_PARAM
from ginigrove.workflow.inputs.options import OldModel, column_names
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.state import ModelState

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# These belong to the old rows, or to `decide`.
_NOT_TAKEN = ("cutoff", "as_of", "data", "recalibrate", "threshold")
# Giving the first of a pair contradicts the second.
_RIVALS = (("test", "backtest"), ("header_row", "no_header"), ("no_header", "header_row"))
# A column that is given under an option on the left leaves the old lists on the right.
_KINDS, _WANTED = ("category", "number", "text"), ("keep", "use", "increasing", "decreasing")
_OVERRULED = {
    _KINDS: _KINDS,
    (*_KINDS, *_WANTED): ("drop",),
    ("drop",): (*_KINDS, *_WANTED),
    ("increasing", "decreasing"): ("increasing", "decreasing"),
}


def takes_like(train: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Give `train` the old model's options. It cannot itself tell a default from a given value."""
    plain: Callable[..., Result] = train

    @wraps(train)
    def call(data: Any, target: Any = None, **given: Any) -> Result:
        return plain(data, **with_old_options({"target": target} | given))

    return call  # type: ignore[return-value]


def with_old_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of a training, with those of any `like` model beneath them."""
    if given.get("like") is None:
        return dict(given)
    old = state_of(given["like"])
    given = {name: own for name, own in given.items() if name != "target" or own is not None}
    # The lists are read more than once below, which would exhaust an iterator.
    given |= {name: tuple(own) for name, own in given.items() if isinstance(own, Iterator)}
    options = _options_of(old)
    active = {name for name, own in given.items() if own is not None and own is not False}
    replaced = {*given, *_NOT_TAKEN, *(second for first, second in _RIVALS if first in active)}
    replaced |= {OPTION_OF_PARAM.get(name) or "" for name in given.get("params") or ()}
    if given.get("time", "") is None:
        replaced |= {"gap", "backtest"}
    target = given.get("target")
    if isinstance(target, str) and name_key(target) != name_key(options["target"]):
        replaced.add("positive")
    taken = {name: value for name, value in options.items() if name not in replaced}
    for flags, lists in _OVERRULED.items():
        named = {name_key(str(n)) for flag in flags for n in column_names(given.get(flag), flag)}
        for name in taken.keys() & lists:
            taken[name] = [own for own in taken[name] if name_key(str(own)) not in named]
    e = old.evaluation
    eliminated = e.selection.left_out if e.selection else ()
    kinds = {column.name: column.kind for column in old.predictor.schema.used}
    like = OldModel(
        old.path,
        dict.fromkeys(eliminated) | kinds,
        frozenset([*e.columns, str(e.target)]).difference(kinds, eliminated),
        tuple(map(str, options.get("drop", ()))),
        frozenset(taken),
        None if "goal" in given else options.get("threshold"),
    )
    return taken | given | {"like": like}


def _options_of(old: ModelState) -> dict[str, Any]:
    e = old.evaluation
    if old.provenance is not None:
        options = dict(old.provenance.options)
    else:  # Format 1 keeps only the settings of the decision, and the roles of the columns.
        options = {role: name for name, role in e.columns.items() if role in ("group", "time")}
        options |= old.held_out.settings.to_dict() | {"missing": old.predictor.schema.missing}
        options |= {"goal": e.goal, "threshold": None if e.goal else e.threshold}
    # The class is named, since the rarer one may be the other by now.
    options |= {"target": e.target, "positive": e.positive}
    return {name: own for name, own in options.items() if name != "goal" or own is not None}
