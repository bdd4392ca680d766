"""Kernels check no bounds, so the hardest tests run again with every access checked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ginigrove.runtime.jit.loader import IS_WHEEL

TESTS = [
    "forest/test_exact_splits.py",
    "forest/test_right_values.py",
    "forest/test_prediction.py",
    "forest/test_decreases.py",
    "forest/test_storage.py",
    "forest/test_shapley.py::test_the_bits_do_not_depend_on_how_the_work_is_divided",
    "learners/test_members.py::test_curves_score_as_scikit_learns_regression",
    "metrics/test_pairs.py::test_it_counts_every_pair",
    "workflow/test_unknown_values.py::test_a_lone_tree_takes_the_leaf_nearest_to_the_base_rate",
    "workflow/test_what_if.py::test_a_level_is_one_that_changes_the_decision_if_any_does",
]
RUN_AND_LIST_IDLE_KERNELS = """
import sys, pytest
from ginigrove.runtime.jit.compile import Kernel
from ginigrove.runtime.jit.versions import all_versions

ran, call = set(), Kernel.__call__
Kernel.__call__ = lambda self, *arguments: ran.update(self.versions) or call(self, *arguments)
status = pytest.main(["-qx", "-p", "no:cacheprovider", *sys.argv[1:]])
idle = sorted({f"{item.module}.{item.name}" for item in all_versions() if item not in ran})
sys.exit(status or (f"Add to TESTS a test that runs {idle}" if idle else 0))
"""


@pytest.mark.skipif(IS_WHEEL, reason="a wheel's kernels are compiled without the checks")
def test_every_kernel_stays_inside_its_buffers():
    tests = [str(Path(__file__).parents[1] / test) for test in TESTS]
    command = [sys.executable, "-c", RUN_AND_LIST_IDLE_KERNELS, *tests]
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
