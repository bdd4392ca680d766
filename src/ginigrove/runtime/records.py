"""Dataclasses to strict JSON values and back, checked against their annotations."""

import functools
import math
import sys
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from ginigrove.runtime.errors import InputError

_annotations = functools.cache(get_type_hints)


def to_json(value: Any) -> Any:
    """Plain lists, dicts and scalars, with None for NaN."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value]


def from_json(kind: Any, data: Any, where: str) -> Any:
    """Rebuild a value of the annotated `kind`. Unknown keys are ignored, so formats can grow."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        if data is None and NoneType in arguments:
            return None
        return from_json(type(data) if type(data) in arguments else arguments[0], data, where)
    if origin is tuple and isinstance(data, list):
        return tuple(from_json(arguments[0], item, where) for item in data)
    if origin is dict and isinstance(data, dict) and all(isinstance(key, str) for key in data):
        return {key: from_json(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(data, dict):
        return _record(kind, data, where)
    if kind is float and data is None:
        return math.nan
    if kind is float and type(data) in (int, float) and abs(data) <= sys.float_info.max:
        return float(data)
    if kind in (bool, int, str) and type(data) is kind:
        return data
    raise malformed(where, f"cannot be {data!r:.40}")


def malformed(where: str, fault: str) -> InputError:
    return InputError(f"The stored data is malformed: {where} {fault}.")


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    values = {}
    for field in fields(kind):
        path = f"{where}.{field.name}"
        if field.name in data:
            values[field.name] = from_json(_annotations(kind)[field.name], data[field.name], path)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise malformed(path, "is missing")
    return kind(**values)
