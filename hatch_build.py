"""Hatchling's build backend, and a hook that puts the kernels' machine code into the wheel."""

import os
import sys
import tempfile
import tomllib
from pathlib import Path

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement
from packaging.tags import platform_tags


def get_requires_for_build_wheel(config_settings=None):
    """Asked for here and not in pyproject.toml, since an editable install compiles nothing."""
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    compiler = ("llvmlite", "numba", "numpy")
    return [line for line in project["dependencies"] if Requirement(line).name in compiler]


class KernelBuildHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return
        os.environ.pop("NUMBA_BOUNDSCHECK", None)
        source = Path(self.root, "src")
        sys.path.insert(0, str(source))
        from ginigrove.runtime.jit.cache import BUILT, all_versions, compile_versions
        from ginigrove.runtime.jit.loader import IS_X86, X86_LEVELS

        self._folder = tempfile.TemporaryDirectory()

        def keep(name, code):
            if isinstance(code, str):
                raise RuntimeError(f"Cannot compile {name}: {code}")
            Path(self._folder.name, name).write_bytes(code)

        compile_versions(all_versions(), list(X86_LEVELS) if IS_X86 else ["generic"], keep)
        build_data["force_include"][self._folder.name] = BUILT.relative_to(source).as_posix()
        # The code calls only Python's stable ABI. Only an audit may promise manylinux or musllinux.
        platform = next(tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version, build_data, artifact_path):
        if version != "editable":
            self._folder.cleanup()
