"""Links object files into a shared library, for any target, with no C compiler or C runtime.

The kernels call only Python's stable ABI and a few functions of the C library, all of which the
process has already loaded. So the library needs no start-up code, and no version of the C library.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ginigrove.runtime.jit.targets import HOST, OLDEST_MACOS, Target

_ZIG = (sys.executable, "-m", "ziglang")
# Windows alone must be told which library holds each symbol. `DATA` marks a variable.
WINDOWS_IMPORTS = {
    "python3.dll": [
        "PyBool_FromLong",
        "PyErr_Occurred",
        "PyEval_RestoreThread",
        "PyEval_SaveThread",
        "PyFloat_AsDouble",
        "PyFloat_FromDouble",
        "PyLong_AsLongLong",
        "PyLong_FromLongLong",
        "PyLong_FromUnsignedLongLong",
        "PyObject_IsTrue",
        "PyObject_RichCompareBool",
        "PyTuple_GetItem",
        "PyTuple_New",
        "PyTuple_SetItem",
        "PyTuple_Size",
        "PyType_IsSubtype",
        "Py_DecRef",
        "Py_IncRef",
        "_Py_NoneStruct DATA",
    ],
    "ucrtbase.dll": [
        "ceil",
        "exp",
        "exp2",
        "floor",
        "ldexp",
        "log",
        "log2",
        "memcpy",
        "memmove",
        "memset",
        "pow",
    ],
    "ntdll.dll": ["__chkstk"],
}


def needs_zig(target: Target) -> bool:
    """Whether linking needs the package ziglang, which is large, or the system's `ld` will do."""
    return target != HOST or target.system in ("darwin", "win32") or not shutil.which("ld")


def link(objects: Sequence[bytes], target: Target) -> bytes:
    """The content of a shared library that exports the entry of each object file."""
    output = f"kernels{target.library_suffix}"
    inputs = [f"{number}.o" for number in range(len(objects))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, code in zip(inputs, objects, strict=True):
            (folder / file).write_bytes(code)
        if target.system == "win32":
            command = _windows_command(target, output, folder)
        elif target.system == "darwin":
            command = _macos_command(target, output)
        else:
            command = _elf_command(target, output)
        _run([*command, *inputs], folder)
        return (folder / output).read_bytes()


def _elf_command(target: Target, output: str) -> list[str]:
    linker = [*_ZIG, "ld.lld"] if needs_zig(target) else ["ld"]
    # No page is both writable and executable, which hardened systems forbid.
    hardening = ["-z", "noexecstack", "-z", "text", "-z", "relro", "-z", "now"]
    return [*linker, "-shared", "--eh-frame-hdr", *hardening, "-o", output]


def _macos_command(target: Target, output: str) -> list[str]:
    return [
        *_ZIG,
        "build-lib",
        "-dynamic",
        *["-target", f"{target.machine}-macos.{OLDEST_MACOS}"],
        "-fallow-shlib-undefined",  # Python's symbols are looked up in the process
        "-fno-compiler-rt",  # Zig's own runtime libraries are slow to build, and not needed
        "-fno-ubsan-rt",
        "-fstrip",
        *["--cache-dir", ".", "--global-cache-dir", "."],
        f"-femit-bin={output}",
    ]


def _windows_command(target: Target, output: str, folder: Path) -> list[str]:
    """The linker's command, after writing into `folder` the import libraries that it names."""
    machine = {"x86_64": "i386:x86-64", "aarch64": "arm64"}[target.machine]
    command = [*_ZIG, "lld-link", "-dll", "-noentry", "-nodefaultlib", "-Brepro", f"-out:{output}"]
    for library, symbols in WINDOWS_IMPORTS.items():
        definition, imports = f"{library}.def", f"{library}.lib"
        (folder / definition).write_text("\n".join([f"LIBRARY {library}", "EXPORTS", *symbols]))
        _run([*_ZIG, "dlltool", "-m", machine, "-d", definition, "-l", imports], folder)
        command.append(imports)
    return command


def _run(command: list[str], folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"Cannot link the kernels: {result.stdout}{result.stderr}")
