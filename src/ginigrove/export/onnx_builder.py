"""An ONNX graph under construction, so that each formula can be written as one nested call."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ginigrove.runtime.errors import InputError
from ginigrove.tables.names import unused_name

# ai.onnx.ml 3 is the oldest that holds float64 cuts, and so the most widely read.
_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8
# This is the limit of a protocol buffer, less room for the rest of the file.
_MOST_BYTES = 2**31 - 2**20


class GraphBuilder:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """Start an empty graph.

        The `reserved` names are kept for inputs, so any value or output that wants one is numbered.
        """
        try:
            import onnx
        except ImportError as error:
            raise InputError(
                "Exporting needs the onnx package. Install it: pip install 'ginigrove[onnx]'"
            ) from error
        self._onnx = onnx
        self._model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            opset_import=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="ginigrove",
        )
        self._graph, self._bytes = self._model.graph, 0
        self._graph.name = "ginigrove"
        self._taken = set(reserved)

    def input(self, name: str, kind: DTypeLike, shape: Sequence[int]) -> str:
        self._graph.input.append(self._declare(name, kind, shape))
        return name

    def output(self, name: str, value: str, kind: DTypeLike, shape: Sequence[int]) -> None:
        name = unused_name(name, self._taken)
        self._graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(self._declare(name, kind, shape))

    def op(
        self, operator: str, *operands: Any, domain: str = "", name: str = "", **attributes: Any
    ) -> str:
        """Add a node and return its result's name. An operand that is no name is a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        result = unused_name(name or f"{operator}_{len(self._graph.node)}", self._taken)
        node = self._graph.node.add(
            op_type=operator, input=names, output=[result], name=result, domain=domain
        )
        for key, value in attributes.items():
            self._set_attribute(node.attribute.add(name=key), value)
        self._count(node)
        return result

    def cast(self, value: str, kind: DTypeLike) -> str:
        return self.op("Cast", value, to=self._tensor_type(kind))

    def finish(self, metadata: Mapping[str, str]) -> bytes:
        self._onnx.helper.set_model_props(self._model, dict(metadata))
        return self._model.SerializeToString()

    def _constant(self, values: Any) -> str:
        name = unused_name(f"constant_{len(self._graph.initializer)}", self._taken)
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(values), name))
        self._count(self._graph.initializer[-1])
        return name

    def _set_attribute(self, attribute: Any, value: Any) -> None:
        # onnx's own helper tests the type of each of a forest's millions of items, in Python.
        if not isinstance(value, np.ndarray):
            attribute.CopyFrom(self._onnx.helper.make_attribute(attribute.name, value))
        elif value.dtype == np.float64:
            attribute.type = attribute.TENSOR
            attribute.t.CopyFrom(self._onnx.numpy_helper.from_array(value))
        else:
            field = {"f": "floats", "i": "ints", "O": "strings"}[value.dtype.kind]
            attribute.type = getattr(attribute, field.upper())
            getattr(attribute, field).extend(value.tolist())

    def _count(self, part: Any) -> None:
        self._bytes += part.ByteSize()
        if self._bytes > _MOST_BYTES:
            raise InputError(
                "The forest exceeds the 2 GB that an ONNX file can hold. Train fewer or smaller "
                "trees."
            )

    def _declare(self, name: str, kind: DTypeLike, shape: Sequence[int]) -> Any:
        tensor_type = self._tensor_type(kind)
        return self._onnx.helper.make_tensor_value_info(name, tensor_type, ["rows", *shape])

    def _tensor_type(self, kind: DTypeLike) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
