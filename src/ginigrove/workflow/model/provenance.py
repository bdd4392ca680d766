"""What made a model: the version, the time, the options and a digest of each table."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.evaluation.results import stored_label
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.version import __version__
from ginigrove.workflow.inputs.options import TrainOptions

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows


@dataclass(frozen=True)
class Provenance:
    version: str
    time: str
    """When the model was trained, in UTC. It alone differs between two runs of one training."""
    options: dict[str, Any]
    """The keywords of `train` that were not at their defaults, as `decide` last left them."""
    digests: dict[str, str]
    """The SHA-256 of the `training` rows, and of any `test` rows or `decision` rows."""

    def decided(self, changes: dict[str, Any], digests: dict[str, str]) -> "Provenance":
        """Return the provenance after `decide`. New rows replace any test rows."""
        kept = {name: old for name, old in self.digests.items() if name != "test" or not digests}
        return replace(self, options=_given(self.options | changes), digests=kept | digests)


def record_provenance(options: TrainOptions, digests: dict[str, str]) -> Provenance:
    """Note the version, the time and the options of a training."""
    # The threads change no result, and the test rows have their digest.
    left_out = ("threads", "test", "like")
    given = {name: value for name, _, value in options.given() if name not in left_out}
    return Provenance(__version__, _now(), _given(given), digests)


def rows_digest(rows: "LabelledRows") -> str:
    """Hash the typed columns in use, and those with a role, whatever file they came from."""
    import polars as pl

    digest = hashlib.sha256(repr(rows.classes).encode() + rows.codes.astype("<i4").tobytes())
    for cells in rows.features:
        levels = cells.dtype.categories.to_list() if isinstance(cells.dtype, pl.Enum) else None
        texts = cells.to_list() if cells.dtype == pl.String else None
        digest.update(json.dumps([cells.name, levels, texts]).encode())
        digest.update(np.packbits(cells.is_null().to_numpy()).tobytes())
        if texts is None:
            values = cells.to_physical().fill_null(0).to_numpy()
            digest.update(values.astype("<f8" if cells.dtype.is_float() else "<i8").data)
    periods = getattr(rows, "times", None)
    times = None if periods is None else periods.times.to_physical().to_numpy()
    for role in (rows.metadata.weights, *rows.metadata.cost_columns.values(), rows.groups, times):
        if role is not None:
            digest.update(role.astype("<f8").data)
    return digest.hexdigest()


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that are not at their defaults, as JSON values, sorted by name."""
    values = json.loads(json.dumps(options, sort_keys=True, default=_plain), parse_constant=str)
    defaults = {name: default for name, _, default in TrainOptions.declared()}
    # Under a fixed threshold there is no goal.
    is_kept = {name: value != defaults.get(name) for name, value in values.items()}
    is_kept["goal"] = values.get("goal") not in (None, DEFAULT_GOAL)
    return {name: value for name, value in values.items() if is_kept[name]}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else stored_label(value)


def _now() -> str:
    """Return the time in UTC. SOURCE_DATE_EPOCH replaces the clock, as in reproducible builds."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(fixed), UTC) if fixed else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"SOURCE_DATE_EPOCH is {fixed!r}. Give the seconds since 1970.") from None
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
