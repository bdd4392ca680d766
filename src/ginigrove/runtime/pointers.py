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

from ginigrove.runtime.compile import inline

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
    is_flat = isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"
    if is_flat and not isinstance(kind.dtype, types.Record) and not numba.config.BOUNDSCHECK:
        return types.CPointer(kind.dtype)
    return kind


@intrinsic
def pointers(_: Any, record: Any) -> Any:
    """The same named tuple, with each flat array of numbers replaced by a pointer to it."""
    result = types.BaseTuple.from_types([_pointer_type(k) for k in record], record.instance_class)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = [
            value if before == after else context.make_array(before)(context, builder, value).data
            for before, after, value in zip(
                record, result, cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
        ]
        return context.make_tuple(builder, result, fields)

    return result(record), emit


@intrinsic
def _advance_pointer(_: Any, pointer: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return address(context, builder, pointer, *arguments, 1)

    return pointer(pointer, types.intp), emit


@inline
def _advance_array(array: Buffer, items: int) -> Buffer:
    return array[items:]


# advance(buffer, items) is buffer[items:].
advance = _advance_array if numba.config.BOUNDSCHECK else _advance_pointer
