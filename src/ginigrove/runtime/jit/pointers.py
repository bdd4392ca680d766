"""Arrays as bare pointers inside kernels.

An array costs seven words in every call and a wraparound test in every subscript; a pointer costs
one word and no test. With NUMBA_BOUNDSCHECK=1 the arrays stay arrays and every access is checked,
which is how the tests show that the kernels stay inside their buffers.
"""

from typing import Any, TypeAlias

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A flat array in Python, and a pointer to its first item once it has passed through `pointers`.
Buffer: TypeAlias = Any


def address(context: Any, builder: Any, kind: Any, buffer: Any, index: Any, items: int) -> Any:
    """Emit the address of `buffer[index]`, from which `items` items are about to be used."""
    if isinstance(kind, types.CPointer):
        return builder.gep(buffer, [index], inbounds=True)
    array = context.make_array(kind)(context, builder, buffer)
    if numba.config.BOUNDSCHECK:
        for end in (index, builder.add(index, index.type(items - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index], inbounds=True)


def _pointer_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_pointer_type, kind)), kind.instance_class)
    is_flat = isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"
    if is_flat and not isinstance(kind.dtype, types.Record) and not numba.config.BOUNDSCHECK:
        return types.CPointer(kind.dtype)
    return kind


def _emit_pointers(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if _pointer_type(kind) == kind:
        return value
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    converted = [_emit_pointers(context, builder, *field) for field in fields]
    return context.make_tuple(builder, _pointer_type(kind), converted)


@intrinsic
def pointers(_: Any, record: Any) -> Any:
    """The same named tuple, with each flat array of numbers in it replaced by a pointer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_pointers(context, builder, record, arguments[0])

    return _pointer_type(record)(record), emit


@intrinsic
def _advance_pointer(_: Any, pointer: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return address(context, builder, pointer, arguments[0], arguments[1], 1)

    return pointer(pointer, types.intp), emit


@numba.njit(inline="always")  # only a kernel that allocates may return a new view
def _advance_array(array: Buffer, items: int) -> Buffer:
    return array[items:]


# advance(buffer, items) is buffer[items:].
advance = _advance_array if numba.config.BOUNDSCHECK else _advance_pointer
