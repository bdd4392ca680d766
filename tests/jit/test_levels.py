"""The choice among the x86-64 levels, and the code that each level gets."""

import pytest
from numpy._core import _multiarray_umath

from ginigrove import InputError
from ginigrove.runtime.jit import processor
from ginigrove.runtime.jit.targets import HOST, X86_LEVELS, Target

needs_x86 = pytest.mark.skipif(HOST.machine != "x86_64", reason="other processors have one level")
LEVELS = ["generic", *X86_LEVELS]
# From the x86-64 psABI: what each level adds to the one before, in LLVM's names.
ADDED = [
    "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "avx512bw avx512cd avx512dq avx512f avx512vl",
]
BEFORE_NUMPY_2_4 = ["SSE42", "POPCNT", "AVX2", "F16C", "FMA3", "AVX512_SKX"]
choose = processor.cpu_level.__wrapped__


@pytest.fixture(autouse=True)
def nothing_forced(monkeypatch):
    monkeypatch.delenv("GINIGROVE_CPU", raising=False)


@needs_x86
def test_old_numpy_new_numpy_and_llvm_agree_on_this_processor(monkeypatch):
    found = pytest.importorskip("llvmlite.binding").get_host_cpu_features()
    has_level = [all(map(found.get, features.split())) for features in ADDED]
    by_llvm = LEVELS[[*has_level, False].index(False)]
    assert choose() == by_llvm
    older = {name: _multiarray_umath.__cpu_features__[name] for name in BEFORE_NUMPY_2_4}
    monkeypatch.setattr(_multiarray_umath, "__cpu_features__", older)
    assert choose() == by_llvm


@needs_x86
@pytest.mark.parametrize(
    ("lacking", "highest"),
    [
        ("POPCNT", 0),
        ("SSE42", 0),
        ("AVX2", 1),
        ("FMA3", 1),
        ("AVX512_SKX", 2),
        ("X86_V3", 1),
        ("-", 3),
    ],
)
def test_one_missing_feature_rules_out_its_level_and_all_above(monkeypatch, lacking, highest):
    features = dict.fromkeys(BEFORE_NUMPY_2_4, True) | {lacking: False}
    monkeypatch.setattr(_multiarray_umath, "__cpu_features__", features)
    assert choose() == LEVELS[highest]
    for level in LEVELS[: highest + 1]:
        monkeypatch.setenv("GINIGROVE_CPU", level)
        assert choose() == level
    for level in [*LEVELS[highest + 1 :], "znver4"]:
        monkeypatch.setenv("GINIGROVE_CPU", level)
        with pytest.raises(InputError, match="runs only"):
            choose()


def multiply_and_add(level, target):
    llvm = pytest.importorskip("llvmlite.binding")
    from ginigrove.runtime.jit.compiler import target_machine

    module = llvm.parse_assembly("""
        define void @f(ptr %place) {
            %a = load <8 x double>, ptr %place
            %b = fmul <8 x double> %a, %a
            %c = fadd <8 x double> %b, %a
            store <8 x double> %c, ptr %place
            ret void
        }""")
    return target_machine(level, target).emit_assembly(module)


@pytest.mark.parametrize(
    ("level", "widest"), list(zip(LEVELS, ["xmm", "xmm", "ymm", "zmm"], strict=True))
)
def test_a_level_uses_its_own_registers_and_fuses_no_multiplication(level, widest):
    """A fused multiply-add rounds once, so the levels would differ in their last bits."""
    assembly = multiply_and_add(level, Target("linux", "x86_64"))
    assert max(name for name in ("xmm", "ymm", "zmm") if name in assembly) == widest
    assert "fmadd" not in assembly


@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_arm_fuses_no_multiplication(system):
    assembly = multiply_and_add("generic", Target(system, "aarch64"))
    assert "fmul" in assembly and "fmla" not in assembly
