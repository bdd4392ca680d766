"""Hatchling's build backend, and a hook that puts the kernels' shared library into the wheel.

The wheel is for this machine, unless GINIGROVE_PLATFORM names one of `PLATFORMS`.
"""

import os
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags, sys_tags

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT / "src"))
os.environ.pop("NUMBA_BOUNDSCHECK", None)

from ginigrove.runtime.jit.cache import wheel_objects  # noqa: E402
from ginigrove.runtime.jit.linker import link, needs_zig  # noqa: E402
from ginigrove.runtime.jit.targets import HOST, Target  # noqa: E402

# The library needs no version of glibc, so the Linux tags name the oldest that NumPy 2 supports.
PLATFORMS = {
    "manylinux_2_17_x86_64": Target("linux", "x86_64"),
    "manylinux_2_17_aarch64": Target("linux", "aarch64"),
    "macosx_11_0_arm64": Target("darwin", "aarch64"),
    "macosx_11_0_x86_64": Target("darwin", "x86_64"),
    "win_amd64": Target("win32", "x86_64"),
}


def get_requires_for_build_wheel(config_settings=None):
    """The packages that a build needs. An editable install compiles later, and asks for none."""
    return _compiler_requirements(_chosen_platform()[1])


class KernelBuildHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            build_data["dependencies"] += _compiler_requirements(HOST)
            return
        platform, target = _chosen_platform()
        self._folder = tempfile.TemporaryDirectory()
        library = Path(self._folder.name, f"kernels{target.library_suffix}")
        library.write_bytes(link(wheel_objects([target])[target], target))
        library.chmod(0o755)
        build_data["force_include"][self._folder.name] = "ginigrove/runtime/jit/built"
        build_data.update(pure_python=False, tag=f"{_python_tag(target)}-{platform}")

    def finalize(self, version, build_data, artifact_path):
        if version != "editable":
            self._folder.cleanup()


def _chosen_platform() -> tuple[str, Target]:
    """The wheel's platform tag, and the target that it stands for."""
    if platform := os.environ.get("GINIGROVE_PLATFORM"):
        if platform not in PLATFORMS:
            raise ValueError(f"GINIGROVE_PLATFORM must be one of {', '.join(PLATFORMS)}.")
        return platform, PLATFORMS[platform]
    accepted = list(platform_tags())
    return next((tag for tag in PLATFORMS if tag in accepted), accepted[0]), HOST


def _python_tag(target: Target) -> str:
    """The kernels call only the stable ABI, but without the GIL an object's layout differs."""
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "cp311-abi3"
    if target != HOST or target.system == "win32":
        raise RuntimeError("Build this wheel with an ordinary Python, not a free-threaded one.")
    own = next(sys_tags())
    return f"{own.interpreter}-{own.abi}"


def _compiler_requirements(target: Target) -> list[str]:
    """The extra `compiler`, with the linker ziglang only where it is needed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [line.partition(";")[0] for line in project["optional-dependencies"]["compiler"]]
    return [line for line in lines if needs_zig(target) or not line.startswith("ziglang")]
