"""The LLVM instructions behind `lanes` and `pointers`. Only the compiler imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ginigrove.runtime.jit.lanes import WIDTH
from ginigrove.runtime.jit.versions import CHECKS_BOUNDS

_INDEX = ir.IntType(32)
_OFFSET = cgutils.intp_t
_INDICES = ir.VectorType(_INDEX, WIDTH)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        item = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(item, WIDTH))


def _vector(builder: Any, items: list[Any]) -> Any:
    result = ir.VectorType(items[0].type, WIDTH)(ir.Undefined)
    for lane, item in enumerate(items):
        result = builder.insert_element(result, item, _INDEX(lane))
    return result


def _coerce(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    if kind == lanes:
        return value
    item = context.cast(builder, value, kind, lanes.dtype)
    return builder.shuffle_vector(*[_vector(builder, [item])] * 2, _INDICES([0] * WIDTH))


def _common(*kinds: Any) -> _LanesType | None:
    found = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _is_float(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


Emitter = Callable[[Any, Any, Any], Any]


def _arithmetic(name: str) -> Emitter:
    return lambda builder, a, b: getattr(builder, "f" + name if _is_float(a) else name)(a, b)


def _comparison(sign: str) -> Emitter:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(sign, a, b)

    return emit


def _extreme(sign: str) -> Emitter:
    return lambda builder, a, b: builder.select(_comparison(sign)(builder, a, b), a, b)


def _define_operator(function: Any, emitter: Emitter, *, gives_mask: bool = False) -> Any:
    def result_type(a: Any, b: Any) -> Any:
        lanes = _common(a, b)
        return _LanesType(types.boolean) if lanes and gives_mask else lanes

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes: Any = _common(*signature.args)
        pairs = zip(arguments, signature.args, strict=True)
        return emitter(builder, *[_coerce(context, builder, *pair, lanes) for pair in pairs])

    type_callable(function)(lambda _: result_type)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(emit)
    return function


maximum = _define_operator(lambda a, b: None, _extreme(">"))
minimum = _define_operator(lambda a, b: None, _extreme("<"))
for _name, _instruction in {
    **{"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"},
    **{"and_": "and_", "or_": "or_", "lshift": "shl", "rshift": "lshr"},
}.items():
    _define_operator(getattr(operator, _name), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), _comparison(_sign), gives_mask=True)


def _reduction(emitter: Emitter) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for step in (4, 2, 1):
                partners = _INDICES([lane ^ step for lane in range(WIDTH)])
                vector = emitter(builder, vector, builder.shuffle_vector(vector, vector, partners))
            return builder.extract_element(vector, _INDEX(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


lane_sum = _reduction(_arithmetic("add"))
lane_max = _reduction(_extreme(">"))
lane_min = _reduction(_extreme("<"))


@intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for step in (1, 2, 4):
            earlier = _INDICES([WIDTH - step + lane for lane in range(WIDTH)])
            shifted = builder.shuffle_vector(vector.type(None), vector, earlier)
            vector = _arithmetic("add")(builder, vector, shifted)
        return vector

    return lanes(lanes), emit


@intrinsic
def reinterpret(_: Any, source: Any) -> Any:
    lanes = _LanesType(types.int64 if source.dtype == types.float64 else types.float64)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(lanes))

    return lanes(source), emit


def _conversion(dtype: Any) -> Any:
    def convert(_: Any, source: Any) -> Any:
        lanes = _LanesType(dtype)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value, target = arguments[0], context.get_value_type(lanes)
            if not isinstance(source, _LanesType):
                return _coerce(context, builder, value, source, lanes)
            if dtype == types.float64:
                return builder.sitofp(value, target)
            if _is_float(value):
                return builder.fptosi(value, target)
            widens = value.type.element.width < dtype.bitwidth
            return (builder.zext if widens else builder.trunc)(value, target)

        return lanes(source), emit

    return intrinsic(convert)


int32s = _conversion(types.int32)
int64s = _conversion(types.int64)
floats = _conversion(types.float64)


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _LanesType(types.int32)(), lambda *_: _INDICES(list(range(WIDTH)))


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    lanes: Any = _common(a, b)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], (a, b), strict=True)
        return builder.select(arguments[0], *[_coerce(context, builder, *p, lanes) for p in pairs])

    return lanes(mask, a, b), emit


@intrinsic
def load(_: Any, buffer: Any, index: Any) -> Any:
    lanes = _LanesType(buffer.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _address(context, builder, buffer, arguments[0], arguments[1], WIDTH)
        source = builder.bitcast(source, context.get_value_type(lanes).as_pointer())
        return builder.load(source, align=1)

    return lanes(buffer, types.intp), emit


@intrinsic
def store(_: Any, buffer: Any, index: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _coerce(context, builder, arguments[2], values, _LanesType(buffer.dtype))
        target = _address(context, builder, buffer, arguments[0], arguments[1], WIDTH)
        builder.store(vector, builder.bitcast(target, vector.type.as_pointer()), align=1)

    return types.none(buffer, types.intp, values), emit


def _gathering(bits_read: int) -> Any:
    def read(_: Any, data: Any, indices: Any, start: Any, shift: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = _address(context, builder, indices, arguments[1], arguments[2], WIDTH)
            items = []
            for lane in range(WIDTH):
                index = builder.zext(builder.load(builder.gep(first, [_INDEX(lane)])), _OFFSET)
                offset = builder.shl(index, arguments[3])
                source = _address(context, builder, data, arguments[0], offset, bits_read // 8)
                source = builder.bitcast(source, ir.IntType(bits_read).as_pointer())
                items.append(builder.zext(builder.load(source, align=1), _INDEX))
            return _vector(builder, items)

        return _LanesType(types.int32)(data, indices, types.intp, types.intp), emit

    return intrinsic(read)


gather_bytes = _gathering(8)
gather_words = _gathering(32)


@intrinsic
def load_shifted(_: Any, buffer: Any, start: Any, shift: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, buffer, arguments[0], arguments[1], WIDTH)
        items = [builder.load(builder.gep(first, [_INDEX(lane)])) for lane in range(WIDTH)]
        return _vector(builder, [builder.lshr(item, arguments[2]) for item in items])

    return _LanesType(types.int32)(buffer, types.intp, types.int32), emit


@intrinsic
def add_at(_: Any, target: Any, places: Any, offsets: Any, values: Any, start: Any) -> Any:
    # Having all places in hand before the first store measured 40% faster.
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, values, arguments[3], arguments[4], WIDTH)
        for lane in range(WIDTH):
            place = builder.zext(builder.extract_element(arguments[1], _INDEX(lane)), _OFFSET)
            place = builder.add(place, builder.extract_value(arguments[2], lane % offsets.count))
            cell = _address(context, builder, target, arguments[0], place, 1)
            value = builder.load(builder.gep(first, [_INDEX(lane)]))
            add = builder.fadd if isinstance(target.dtype, types.Float) else builder.add
            builder.store(add(builder.load(cell), value), cell)

    return types.none(
        target, places, types.UniTuple(types.intp, offsets.count), values, types.intp
    ), emit


@intrinsic
def take(_: Any, buffer: Any, places: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = []
        for lane in range(WIDTH):
            place = builder.zext(builder.extract_element(arguments[1], _INDEX(lane)), _OFFSET)
            items.append(builder.load(_address(context, builder, buffer, arguments[0], place, 1)))
        return _vector(builder, items)

    return _LanesType(buffer.dtype)(buffer, places), emit


@intrinsic
def take_listed(_: Any, buffer: Any, places: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, items = _address(context, builder, places, arguments[1], arguments[2], WIDTH), []
        for lane in range(WIDTH):
            place = builder.zext(builder.load(builder.gep(first, [_INDEX(lane)])), _OFFSET)
            items.append(builder.load(_address(context, builder, buffer, arguments[0], place, 1)))
        return _vector(builder, items)

    return _LanesType(buffer.dtype)(buffer, places, types.intp), emit


@intrinsic
def permute(_: Any, values: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        picks = [builder.extract_element(arguments[1], _INDEX(lane)) for lane in range(WIDTH)]
        return _vector(builder, [builder.extract_element(arguments[0], pick) for pick in picks])

    return values(values, order), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(WIDTH)), cgutils.intp_t)

    return types.intp(mask), emit


@intrinsic
def count_bits(_: Any, number: Any) -> Any:
    return types.intp(types.intp), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@intrinsic
def bit_length(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), emit


def _address(context: Any, builder: Any, kind: Any, buffer: Any, index: Any, items: int) -> Any:
    """Emit the address of `buffer[index]`, from which `items` items are about to be used."""
    if isinstance(kind, types.CPointer):
        return builder.gep(buffer, [index], inbounds=True)
    array = context.make_array(kind)(context, builder, buffer)
    if CHECKS_BOUNDS:
        for end in (index, builder.add(index, index.type(items - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index], inbounds=True)


def _pointer_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_pointer_type, kind)), kind.instance_class)
    is_flat = isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"
    if is_flat and not isinstance(kind.dtype, types.Record) and not CHECKS_BOUNDS:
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
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_pointers(context, builder, record, arguments[0])

    return _pointer_type(record)(record), emit


@intrinsic
def _advance_pointer(_: Any, pointer: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _address(context, builder, pointer, arguments[0], arguments[1], 1)

    return pointer(pointer, types.intp), emit


@intrinsic
def _hold_pointer(_: Any, pointer: Any, items: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, pointer, arguments[0], arguments[1], 1)
        return builder.asm(
            ir.FunctionType(address.type, [address.type]), "", "=r,0", [address], False
        )

    return pointer(pointer, types.intp), emit


@njit(inline="always")  # only a kernel that allocates may return a new view
def _advance_array(array: Any, items: int) -> Any:
    return array[items:]


advance = _advance_array if CHECKS_BOUNDS else _advance_pointer
hold = _advance_array if CHECKS_BOUNDS else _hold_pointer
