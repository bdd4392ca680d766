"""The systems and processors that kernels are compiled for."""

import os
import sys
import sysconfig
from typing import NamedTuple

GENERIC = "generic"  # the level that every processor of an architecture runs
X86_LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")  # as the x86-64 psABI defines them
OLDEST_MACOS = "11.0"


class Target(NamedTuple):
    """An operating system, as `sys.platform` names it, and an architecture, as LLVM names it."""

    system: str
    machine: str

    @property
    def triple(self) -> str:
        """LLVM's name for the target."""
        names = {"darwin": f"apple-macosx{OLDEST_MACOS}", "win32": "pc-windows-msvc"}
        return f"{self.machine}-{names.get(self.system, f'unknown-{self.system}')}"

    @property
    def wheel_levels(self) -> tuple[str, ...]:
        """The processor levels that a wheel holds code for, lowest first."""
        return X86_LEVELS if self.machine == "x86_64" else (GENERIC,)

    @property
    def library_suffix(self) -> str:
        """The suffix of Python's extensions, by which packaging tools find compiled code."""
        return ".pyd" if self.system == "win32" else ".so"


def _host() -> Target:
    # `platform.machine` gives ARM64 to an x86-64 Python that Windows emulates.
    if sys.platform == "win32":
        machine = sysconfig.get_platform().removeprefix("win-")
    else:
        machine = os.uname().machine
    return Target(sys.platform, {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine))


HOST = _host()
