"""The container: one safetensors file with a JSON description and a checksum of every byte."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike
from ginigrove.runtime.text import printable

Arrays = dict[str, NDArray[Any]]

FORMAT = 1
# One metadata key only, because safetensors writes several in an order that varies by run.
_KEY = "ginigrove"
_OPENING = b'{"__metadata__":{"ginigrove":'
# safetensors orders arrays by falling width and then by name, which puts this one last.
_CHECKSUM = "~sha256"
_CHECKSUM_BYTES = 32
_LENGTH_BYTES = 8


def pack(description: dict[str, Any], arrays: Arrays) -> bytes:
    text = json.dumps({"format": FORMAT} | description, allow_nan=False, separators=(",", ":"))
    room = np.arange(_CHECKSUM_BYTES, dtype=np.uint8)
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    try:
        content = safetensors.numpy.save(tensors | {_CHECKSUM: room}, {_KEY: text})
    except safetensors.SafetensorError as error:
        raise InputError(
            f"The model cannot be saved ({error}). --drop the columns with the most levels."
        ) from error
    assert content.endswith(room.tobytes())
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    return b"".join([body, hashlib.sha256(body).digest()])


def read_model_file(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    content = _read_bytes(path)
    try:
        length = int.from_bytes(content[:_LENGTH_BYTES], "little")
        header = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length])
        description = json.loads(header["__metadata__"][_KEY])
        # The format is read first, since a later one may be checked in another way.
        is_newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path, "its description cannot be read") from error
    if is_newer:
        raise InputError(
            f"{_named(path)} has model format {description['format']}, newer than the format "
            f"{FORMAT} that this version reads. Upgrade ginigrove."
        )
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    if description["format"] != FORMAT or not content.endswith(hashlib.sha256(body).digest()):
        raise damaged(path, "its checksum does not match")
    try:
        return description, safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise damaged(path, "its arrays cannot be read") from error


def damaged(path: PathLike, fault: str) -> InputError:
    return InputError(
        f"The model file {_named(path)} is damaged or cut short: {printable(fault)}. "
        "Copy it again, or train again."
    )


def _read_bytes(path: PathLike) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A table given in the model's place may be huge, so look before reading it all.
            start = file.read(_LENGTH_BYTES + len(_OPENING))
            if start[_LENGTH_BYTES:] != _OPENING:
                raise InputError(
                    f"{_named(path)} is not a ginigrove model file, or is damaged. "
                    "Name a file that `ginigrove train -o` wrote."
                )
            return start + file.read()
    except FileNotFoundError as error:
        raise InputError(f"The model {_named(path)} does not exist. Check its path.") from error
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot read {_named(path)}: {reason}. Name a model file.") from error


def _named(path: PathLike) -> str:
    return printable(str(path))
