"""The versions of the kernels, their names, and the hash of all that their code depends on."""

import functools
import hashlib
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from ginigrove.runtime.jit.targets import Target

CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

_PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from|import) ginigrove([\w.]*)(?: import (\([^)]*|.*))?", re.M)


class Version(NamedTuple):
    """One kernel with one signature."""

    module: str
    name: str
    number: int
    digest: str  # the hash of the kernel's sources

    def symbol(self, level: str) -> str:
        """The name under which a library exports this version's code for a processor level."""
        return re.sub(r"\W", "_", f"{self.module}_{self.name}_{self.number}_{level}")

    def file_name(self, level: str, target: Target) -> str:
        """A name that changes with anything that would change the machine code."""
        facts = (*self, level, *target, CHECKS_BOUNDS, _compiler_version())
        key = hashlib.sha256(repr(facts).encode()).hexdigest()
        return f"{self.name.strip('_')}-{level}-{key[:32]}"


@functools.cache
def _compiler_version() -> tuple[object, ...]:
    """What identifies Numba, llvmlite, and the Python whose bytecode and objects they work on."""
    # Importing either package, or reading its metadata, would slow every start.
    specs = map(importlib.util.find_spec, ["numba", "llvmlite"])
    files = [Path(spec.origin).with_name("_version.py") for spec in specs if spec and spec.origin]
    return sys.implementation.cache_tag, object.__basicsize__, *map(Path.read_bytes, files)


def sources_digest(file: str) -> str:
    """A hash of a module, of the compiler, and of all that they import from ginigrove."""
    hashes, waiting = {}, [Path(file), Path(__file__).with_name("compiler.py")]
    while waiting:
        if (path := waiting.pop()) not in hashes:
            hashes[path], imported = _read_source(path, path.stat().st_mtime_ns)
            waiting += imported
    return hashlib.sha256(b"".join(hashes.values())).hexdigest()


@functools.cache
def _read_source(path: Path, _modified: int) -> tuple[bytes, list[Path]]:
    """A source file's hash, and the files that it imports. Parsing it would slow every start."""
    source, files = path.read_text(encoding="utf-8"), []
    for home, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*home.split("."))
        files.append(place.with_suffix(".py"))
        if place.is_dir():
            for name in ["__init__", *re.findall(r"\w+", names)]:
                files += [place / f"{name}.py", place / name / "__init__.py"]
    return hashlib.sha256(source.encode()).digest(), [file for file in files if file.is_file()]


def all_versions() -> list[Version]:
    """The versions of every kernel in the package.

    The modules that import most come first, because their kernels take longest to compile.
    """
    sources = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
        if all(map(str.isidentifier, parts)):  # editors leave copies under other names
            sources[".".join(parts)] = path.read_text(encoding="utf-8")
    return [
        version
        for module in sorted(sources, key=lambda module: -len(_IMPORT.findall(sources[module])))
        for name in re.findall(r"^@kernel\ndef (\w+)", sources[module], re.M)
        for version in getattr(importlib.import_module(module), name).versions
    ]
