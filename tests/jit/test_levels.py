"""The choice among the x86-64 levels."""

import sys

import llvmlite.binding as llvm
import pytest

from ginigrove import InputError
from ginigrove.runtime.jit import loader

pytestmark = pytest.mark.skipif(not loader.IS_X86, reason="other processors have one level")
LEVELS = ["generic", *loader.X86_LEVELS]
FEATURES = " ".join(loader.X86_LEVELS.values()).split()
choose = loader.cpu_level.__wrapped__


@pytest.fixture(autouse=True)
def nothing_forced(monkeypatch):
    monkeypatch.delenv("GINIGROVE_CPU", raising=False)


def ask_llvm(monkeypatch, lacking=None):
    monkeypatch.setattr(sys.modules["numpy._core._multiarray_umath"], "__cpu_features__", {})
    if lacking:
        features = {name: name != lacking for name in FEATURES}
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)


def test_numpy_and_llvm_agree_on_this_processor(monkeypatch):
    by_numpy = choose()
    ask_llvm(monkeypatch)
    assert choose() == by_numpy


@pytest.mark.parametrize(
    ("lacking", "highest"),
    [
        ("popcnt", 0),
        ("sse4.2", 0),
        ("avx", 1),
        ("bmi2", 1),
        ("movbe", 1),
        ("avx512vl", 2),
        ("-", 3),
    ],
)
def test_one_missing_feature_rules_out_its_level_and_all_above(monkeypatch, lacking, highest):
    ask_llvm(monkeypatch, lacking)
    assert choose() == LEVELS[highest]
    for level in LEVELS[: highest + 1]:
        monkeypatch.setenv("GINIGROVE_CPU", level)
        assert choose() == level
    for level in [*LEVELS[highest + 1 :], "znver4"]:
        monkeypatch.setenv("GINIGROVE_CPU", level)
        with pytest.raises(InputError, match="runs only"):
            choose()


@pytest.mark.parametrize(
    ("level", "widest"), list(zip(LEVELS, ["xmm", "xmm", "ymm", "zmm"], strict=True))
)
def test_a_level_uses_its_own_registers_and_fuses_no_multiplication(level, widest):
    """A fused multiply-add rounds once, so the levels would differ in their last bits."""
    module = llvm.parse_assembly("""
        define void @f(ptr %place) {
            %a = load <8 x double>, ptr %place
            %b = fmul <8 x double> %a, %a
            %c = fadd <8 x double> %b, %a
            store <8 x double> %c, ptr %place
            ret void
        }""")
    assembly = loader.target_machine(level).emit_assembly(module)
    assert max(name for name in ("xmm", "ymm", "zmm") if name in assembly) == widest
    assert "fmadd" not in assembly
