"""The process that turns kernels into object files. It alone imports Numba.

It reads pickled requests, each a `Version` with the levels and targets to compile it for, and
answers each request with the object files.
"""

import functools
import gc
import importlib
import inspect
import pickle
import signal
import sys
import traceback
from graphlib import TopologicalSorter
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.np.arrayobj import populate_array

from ginigrove.runtime.jit import intrinsics
from ginigrove.runtime.jit.compile import Kernel
from ginigrove.runtime.jit.pointers import Intrinsic
from ginigrove.runtime.jit.targets import GENERIC, Target
from ginigrove.runtime.jit.versions import Version, all_versions

_ENTRY = "ginigrove_entry"
_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_POINTER, _INT, _WORD = cgutils.voidptr_t, cgutils.int32_t, cgutils.intp_t
# NumPy's PyArrayObject, from the last field of Python's header on: its type, data, number of
# dimensions, shape, strides, base, dtype and flags.
_FIELDS = ir.LiteralStructType([_POINTER, _POINTER, _INT, *[_POINTER] * 4, _INT])
_TYPE, _DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(8)
_C_CONTIGUOUS, _EQUAL = 1, 2


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    requests: Any = sys.stdin.buffer
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    all_versions()  # read every source at one moment, as the developer may go on editing
    gc.set_threshold(100_000)  # collecting at the usual rate slows Numba
    _skip_numba_back_end()
    while requests.peek():
        pickle.dump(_compile(*pickle.load(requests)), answers)
        answers.flush()


def _skip_numba_back_end() -> None:
    """Stop Numba from linking, optimising and emitting each function, alone and in each caller."""
    # Most loops here are short, and the code that unrolls one at run time costs more than it saves.
    llvm.set_option("", "-unroll-runtime=false")
    library = codegen.JITCodeLibrary
    library._optimize_functions = library.finalize = codegen.JITCPUCodegen.set_env = lambda *_: None
    library.get_pointer_to_function = lambda *_: 0


def _compile(version: Version, wanted: list[tuple[str, Target]]) -> list[tuple[str, bytes | str]]:
    try:
        kernel = getattr(importlib.import_module(version.module), version.name)
        # The files are named for the sources as they are now, which may not be the ones asked for.
        version = kernel.versions[version.number]
        module = _lower(kernel, kernel.examples[version.number])
        return [
            (version.file_name(level, target), _emit(module, version.symbol(level), level, target))
            for level, target in wanted
        ]
    except Exception:
        return [(version.file_name(*each), traceback.format_exc()) for each in wanted]


def _replace_marked_functions() -> None:
    """Let kernels find Numba's form of each function that they name."""
    for module in [module for name, module in sys.modules.items() if name.startswith("ginigrove.")]:
        for name, value in vars(module).items():
            if isinstance(value, Intrinsic):
                setattr(module, name, getattr(intrinsics, value.name))
            elif inspect.isfunction(value) and hasattr(value, "numba_options"):
                setattr(module, name, _dispatcher(value))


@functools.cache
def _dispatcher(function: Any) -> Any:
    return numba.njit(error_model="numpy", **_OPTIONS, **function.numba_options)(function)


def _lower(kernel: Kernel, example: tuple[Any, ...]) -> Any:
    """The kernel and its entry, as LLVM code for any 64-bit, little-endian target.

    The entry is the function that Python calls, with a tuple of arguments and `example`. It returns
    the kernel's result, or `example` if the arguments' types differ from the example's, or the
    tuple if the kernel raises. Unpacking the arguments in Python would be far slower.
    """
    _replace_marked_functions()
    dispatcher, kinds = _dispatcher(kernel.function), tuple(map(numba.typeof, example))
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    context, result_type = compiled.target_context, compiled.signature.return_type
    module = context.create_module(_ENTRY)
    entry = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER] * 2), _ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    python = context.get_python_api(builder)
    arguments = _Unpacker(context, builder).items(kinds, *entry.args)
    thread = python.save_thread()
    function = context.declare_function(module, compiled.fndesc)
    status, result = context.call_conv.call_function(
        builder, function, result_type, kinds, arguments, attrs=["noinline"]
    )
    python.restore_thread(thread)
    with builder.if_then(status.is_error, likely=False):
        python.incref(entry.args[0])
        builder.ret(entry.args[0])
    builder.ret(python.from_native_value(result_type, result))
    return _with_callees(llvm.parse_assembly(str(module)), compiled.library)


def _with_callees(module: Any, library: Any) -> Any:
    """The module, with the code of a Numba library and of all that the library calls."""
    callees, waiting = {}, [library]
    while waiting:
        if (library := waiting.pop()) not in callees:
            callees[library] = library._linking_libraries
            waiting += callees[library]
    # Callers go in first, since LLVM leaves out a function that nothing calls yet.
    for library in reversed(list(TopologicalSorter(callees).static_order())):
        module.link_in(library._get_module_for_linking(), preserve=True)
    module.verify()
    return module


class _Unpacker:
    """Emits the code that checks Python objects against examples and reads their values."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder
        self._python = context.get_python_api(builder)

    def items(self, kinds: Any, given: Any, example: Any) -> list[Any]:
        item = self._python.tuple_getitem
        self._require_equal(self._python.tuple_size(given), len(kinds))
        return [self._value(kind, item(given, n), item(example, n)) for n, kind in enumerate(kinds)]

    def _value(self, kind: Any, given: Any, example: Any) -> Any:
        if isinstance(kind, types.Number | types.Boolean):
            return self._number(kind, given)
        classes = self._field(given, _TYPE), self._field(example, _TYPE)
        self._require_equal(self._call("PyType_IsSubtype", *classes), 1)
        if isinstance(kind, types.Array):
            return self._array(kind, given, example)
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(self._builder, kind, self.items(kind, given, example))
        return self._context.get_dummy_value()

    def _number(self, kind: Any, given: Any) -> Any:
        builder, python = self._builder, self._python
        if kind == types.boolean:
            number = builder.trunc(python.object_istrue(given), cgutils.bool_t)
        else:
            read = python.float_as_double if kind == types.float64 else python.long_as_longlong
            number = read(given)
        with builder.if_then(python.c_api_error(), likely=False):
            builder.ret(_POINTER(None))
        return number

    def _array(self, kind: Any, given: Any, example: Any) -> Any:
        context, builder = self._context, self._builder
        dtypes = self._field(given, _DTYPE), self._field(example, _DTYPE)
        self._require_equal(self._call("PyObject_RichCompareBool", *dtypes, _INT(_EQUAL)), 1)
        self._require_equal(self._field(given, _NDIM), kind.ndim)
        self._require_equal(builder.and_(self._field(given, _FLAGS), _INT(_C_CONTIGUOUS)), 1)
        array = context.make_array(kind)(context, builder)
        axes = ir.ArrayType(_WORD, kind.ndim).as_pointer()
        shape, strides = (
            builder.load(builder.bitcast(self._field(given, field), axes))
            for field in (_SHAPE, _STRIDES)
        )
        data = builder.bitcast(self._field(given, _DATA), array.data.type)
        size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        populate_array(array, data, shape, strides, size, meminfo=None)
        return array._getvalue()

    def _field(self, given: Any, field: int) -> Any:
        builder = self._builder
        fields = cgutils.pointer_add(builder, given, object.__basicsize__ - 8, _FIELDS.as_pointer())
        return builder.load(cgutils.gep_inbounds(builder, fields, 0, field))

    def _call(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(_INT, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self._builder.module, kind, name)
        return self._builder.call(function, arguments)

    def _require_equal(self, value: Any, wanted: int) -> None:
        builder = self._builder
        with builder.if_then(builder.icmp_signed("!=", value, value.type(wanted)), likely=False):
            self._python.incref(builder.function.args[1])
            builder.ret(builder.function.args[1])


def target_machine(level: str, target: Target) -> Any:
    """LLVM's generator of code for a shared library."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    cpu = "x86-64" if target.machine == "x86_64" and level == GENERIC else level
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu, opt=3, reloc="pic", codemodel="small"
    )


def _emit(lowered: Any, symbol: str, level: str, target: Target) -> bytes:
    """An object file that exports the module's entry as `symbol`, and nothing else."""
    module, machine = lowered.clone(), target_machine(level, target)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    if any(variable.name.startswith("numba.dynamic") for variable in module.global_variables):
        raise ValueError("The kernel holds an address in this process, such as a large array's")
    # Hidden any sooner, each `routine` with one caller would be inlined, which measured slower.
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != _ENTRY:
            value.linkage = "internal"
    if target.system == "win32":
        _mark_for_windows(module)
    module.get_function(_ENTRY).name = symbol
    return machine.emit_object(module)


def _mark_for_windows(module: Any) -> None:
    """Mark what a DLL exports, and the variables that it imports, such as Python's None."""
    module.get_function(_ENTRY).storage_class = "dllexport"
    for variable in module.global_variables:
        if variable.is_declaration:
            variable.storage_class = "dllimport"
    # Code that uses floating point refers to this variable, which the C runtime would define.
    marker = llvm.parse_assembly("@_fltused = common global i32 0")
    marker.triple, marker.data_layout = module.triple, module.data_layout
    module.link_in(marker)


if __name__ == "__main__":
    main()
