"""Which machine code this processor can run, and how an object file becomes a function."""

import ctypes
import functools
import mmap
import os
import platform
import struct
import sys
from typing import Any, NamedTuple

from ginigrove.runtime.errors import InputError

ENTRY = "ginigrove_entry"
# Kernels read the fields of an array, which follow the header that every Python object has.
PLATFORM = sys.platform, platform.machine(), object.__basicsize__
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# The levels of the x86-64 psABI, and what each adds to the one before, in LLVM's names.
X86_LEVELS = {
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}

# From the ELF specification: a section's header, three kinds of section and one of relocation.
_HEADER = struct.Struct("<4xI16xQQII")
_SYMBOLS, _RELOCATIONS, _UNWINDING, _ABSOLUTE_64 = 2, 4, 0x70000001, 1


@functools.cache
def cpu_level() -> str:
    """The highest level that this processor runs, unless GINIGROVE_CPU names another of them."""
    levels = ["generic", *(_x86_levels() if IS_X86 else [])]
    level = os.environ.get("GINIGROVE_CPU") or levels[-1]
    if level not in levels:
        raise InputError(
            f"GINIGROVE_CPU is {level!r}, but this processor runs only {', '.join(levels)}."
        )
    return level


def _x86_levels() -> list[str]:
    """Both libraries ask the processor, and whether the system saves its registers."""
    found = getattr(sys.modules.get("numpy._core._multiarray_umath"), "__cpu_features__", {})
    if "X86_V4" in found:  # from NumPy 2.4 on, which spares loading LLVM
        return [level for level in X86_LEVELS if found[f"X86_V{level[-1]}"]]
    from llvmlite.binding import get_host_cpu_features

    found = get_host_cpu_features()
    has_own = [all(map(found.get, features.split())) for features in X86_LEVELS.values()]
    return [level for count, level in enumerate(X86_LEVELS, 1) if all(has_own[:count])]


def target_machine(level: str) -> Any:
    """LLVM's code generator for a level, set up as Numba sets up its own."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    cpu = "x86-64" if IS_X86 and level == "generic" else level
    return target.create_target_machine(
        cpu, opt=3, reloc="static" if IS_X86 else "default", jit=True
    )


def link(code: bytes) -> int:
    """Load an object file for the life of the process, and return the address of its entry."""
    owner, address = (_link_elf if IS_X86 and sys.platform == "linux" else _link_with_llvm)(code)
    # Never freed, since a daemon thread can still be in a kernel when Python exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
    return address


def _link_with_llvm(code: bytes) -> tuple[Any, int]:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine("generic"))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, engine.get_function_address(ENTRY)


class _Section(NamedTuple):
    kind: int
    start: int
    size: int
    link: int  # of the symbols: the section of their names
    info: int  # of relocations: the section that they apply to

    def read(self, code: bytes) -> bytes:
        return code[self.start : self.start + self.size]


def _link_elf(code: bytes) -> tuple[Any, int]:
    """Loading LLVM takes 50 MB. In the large code model, linking is only filling in addresses."""
    memory, process = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE), ctypes.CDLL(None, use_errno=True)
    memory[:] = code  # each section is aligned within the file
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    table, count = struct.unpack_from("<40xQ12xH", code)
    sections = [_Section(*_HEADER.unpack_from(code, table + 64 * n)) for n in range(count)]
    (symbols,) = (section for section in sections if section.kind == _SYMBOLS)
    names, addresses = [], list[Any]()
    for start, home, offset in struct.iter_unpack("<I2xHQ8x", symbols.read(code)):
        start += sections[symbols.link].start
        names.append(code[start : code.index(0, start)].decode())
        if names[-1] and not home:  # Python's or the C library's
            addresses.append(ctypes.cast(process[names[-1]], ctypes.c_void_p).value)
        else:
            addresses.append(base + sections[home].start + offset if home < count else None)
    for section in sections:
        if section.kind == _RELOCATIONS and sections[section.info].kind != _UNWINDING:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", section.read(code)):
                if kind != _ABSOLUTE_64:
                    raise RuntimeError(f"Cannot link {names[symbol]}: relocation type {kind}")
                place = sections[section.info].start + offset
                struct.pack_into("<Q", memory, place, addresses[symbol] + addend)
    span = ctypes.c_void_p(base), ctypes.c_size_t(len(code))
    if process.mprotect(*span, mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError(ctypes.get_errno(), "This system does not let ginigrove run its kernels")
    return memory, addresses[names.index(ENTRY)]
