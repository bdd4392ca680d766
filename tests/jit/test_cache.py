"""The compile cache, on a copy of `runtime/` with one tiny kernel beside it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ginigrove

SOURCES = {
    "first/entry.py": """
from ginigrove.runtime.jit.compile import kernel
from ginigrove.second.step import step

@kernel
def answer(number: int) -> int:
    return step(number)
""",
    "second/step.py": """
from ginigrove.runtime.jit.compile import inline
from ginigrove.third.constants import STEP

@inline
def step(number):
    return number + STEP
""",
    "third/constants.py": "STEP = 1\n",
    "third/unrelated.py": "",
}


def test_an_edit_to_any_source_that_a_kernel_reaches_compiles_it_again(tmp_path):
    package = tmp_path / "ginigrove"
    shutil.copytree(Path(ginigrove.__file__).with_name("runtime"), package / "runtime")
    for name, source in (SOURCES | {"__init__.py": ""}).items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(source)

    def run():
        script = "from ginigrove.first.entry import answer; print(answer(10))"
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-Bc", script]
        ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return int(ended.stdout), "compiling" in ended.stderr

    assert run() == (11, True)
    (package / "third/unrelated.py").write_text("STEP = 5\n")
    assert run() == (11, False)
    (package / "third/constants.py").write_text("STEP = 2\n")
    assert run() == (12, True)
