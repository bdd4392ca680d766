"""Dataclasses to strict JSON values and back, checked against their annotations by msgspec."""

import json
from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

import msgspec

from ginigrove.runtime.errors import InputError


def to_json(value: Any) -> Any:
    """Convert a value to plain lists, dicts and scalars, with None for NaN and infinity."""
    # Not msgspec's encoder, which writes out InitVars and refuses text with undecodable bytes.
    return json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None)


def from_json(kind: Any, data: Any, where: str) -> Any:
    """Build the dataclass `kind` from JSON values. Unknown keys are ignored, for later formats."""
    hints, path, values = get_type_hints(kind), where, {}
    try:
        json.dumps(data, allow_nan=False)  # msgspec takes NaN and infinity for floats.
        # Field by field, as msgspec refuses a dataclass that has an InitVar.
        for name in (field.name for field in fields(kind) if field.name in data):
            path = f"{where}.{name}"
            values[name] = msgspec.convert(data[name], hints[name])
        path = where
        return kind(**values)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise malformed(path, f"does not fit ({error})") from error


def malformed(where: str, fault: str) -> InputError:
    return InputError(f"The stored data is malformed: {where} {fault}.")


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.tolist()
