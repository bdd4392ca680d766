"""Converting a blend to JSON values and plain arrays, and back, as docs/model-file.md describes.

Each member is described under its kind, and its arrays begin with that and a dot. The forest's have
no prefix, and a lone forest has no `blend`, as in format 1.
"""

import math
from dataclasses import replace
from typing import Any

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.storage import Arrays
from ginigrove.learners import LEARNERS
from ginigrove.learners.blend import Blend
from ginigrove.learners.boosted import BoostedMember
from ginigrove.learners.forest import ForestMember
from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Member, count_outputs, require
from ginigrove.learners.words import WordsMember

_MEMBERS: dict[str, type[Member]] = {
    kind.kind: kind for kind in (ForestMember, LogisticMember, BoostedMember, WordsMember)
}
_LONE_FOREST = {"learner": "forest", "weights": {"forest": 1.0}, "intercept": [], "left_out": []}


def blend_to_arrays(blend: Blend) -> tuple[dict[str, Any], Arrays]:
    """Return the blend's keys for the model file's description, and its arrays."""
    summed = {
        "learner": blend.learner,
        "weights": {m.kind: w for m, w in zip(blend.members, blend.weights, strict=True)},
        "intercept": list(blend.intercept),
        "left_out": list(blend.left_out),
    }
    description = {} if summed == _LONE_FOREST else {"blend": summed}
    arrays = Arrays()
    for member in blend.members:
        description[member.kind], own = member.to_arrays()
        arrays |= {_prefix(member.kind) + name: array for name, array in own.items()}
    return description, arrays


def blend_from_arrays(
    description: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
) -> Blend:
    """Rebuild the blend. Raise ValueError or KeyError if the stored parts are unsound."""
    summed = description.get("blend", _LONE_FOREST)
    weights, intercept, left_out = summed["weights"], summed["intercept"], summed["left_out"]
    is_sound = summed["learner"] in LEARNERS and weights and {*weights, *left_out} <= {*_MEMBERS}
    is_sound = is_sound and all(map(math.isfinite, [*weights.values(), *intercept]))
    is_lone = weights == _LONE_FOREST["weights"] and not intercept
    is_sound = is_sound and (is_lone or len(intercept) == count_outputs(n_classes))
    require(is_sound, "its blend is malformed")
    members = []
    for kind in weights:
        prefix = _prefix(kind)
        own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
        members.append(_MEMBERS[kind].from_arrays(description[kind], own, encoding, n_classes))
    blend = Blend(tuple(members), tuple(weights.values()), tuple(intercept), encoding, n_classes)
    return replace(blend, learner=summed["learner"], left_out=tuple(left_out))


def _prefix(kind: str) -> str:
    return "" if kind == ForestMember.kind else f"{kind}."
