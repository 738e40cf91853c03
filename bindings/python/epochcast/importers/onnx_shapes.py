"""The shape of each tensor of an ONNX model whose inputs have fixed lengths."""

import contextlib
import math
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from epochcast.importers.graph import Shape
from epochcast.importers.onnx_attention import is_runtime_attention

# What exporters compute a shape with, from the shapes of other tensors.
_SHAPE_ARITHMETIC = {
    *("Constant", "ConstantOfShape", "Shape", "Size", "Range", "Cast", "CastLike", "Identity"),
    *("Concat", "Expand", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
    *("Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "ReduceProd", "Sqrt", "Sub"),
    *("Equal", "Greater", "Less", "Not", "Where"),
}
_MOST_VALUES = 4096


def _shape(kind: onnx.TypeProto | None) -> Shape | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    axes = kind.tensor_type.shape.dim
    return [axis.dim_value for axis in axes] if all(axis.HasField("dim_value") for axis in axes) else None


def _is_small(shape: Shape | None) -> bool:
    return shape is not None and math.prod(shape) <= _MOST_VALUES


class _Tensors:
    """What is known so far: types with their shapes, and the values of small tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self._model = model
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._values = {t.name: t for t in graph.initializer if _is_small(list(t.dims)) and not t.external_data}
        self.types = {value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)}
        self.types |= {t.name: onnx.helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}

    def shape(self, name: str) -> Shape | None:
        return _shape(self.types.get(name))

    def infer(self, node: onnx.NodeProto) -> None:
        if all(self.shape(name) is not None for name in node.output if name):
            return
        if is_runtime_attention(node):
            self.types[node.output[0]] = self.types[node.input[0]]
            return
        schema = onnx.defs.get_schema(node.op_type, self._opsets[node.domain], node.domain)
        types = {name: self.types[name] for name in node.input if name}
        self.types |= onnx.shape_inference.infer_node_outputs(
            schema, node, types, self._values, None, list(self._model.opset_import), self._model.ir_version
        )

    def evaluate(self, node: onnx.NodeProto) -> None:
        if node.op_type not in _SHAPE_ARITHMETIC or not all(_is_small(self.shape(name)) for name in node.output):
            return
        names = [name for name in node.input if name]
        inputs: dict[str, Any]
        if node.op_type in {"Shape", "Size"} and (shape := self.shape(names[0])) is not None:
            inputs = {names[0]: np.broadcast_to(0, shape)}
        elif all(name in self._values for name in names):
            inputs = {name: numpy_helper.to_array(self._values[name]) for name in names}
        else:
            return
        # A lone node would be run as the newest version of its operator.
        ends = [[onnx.ValueInfoProto(name=name) for name in some] for some in (inputs, node.output)]
        results = ReferenceEvaluator(onnx.helper.make_graph([node], "", *ends), opsets=self._opsets).run(None, inputs)
        for name, value in zip(node.output, results, strict=True):
            self._values[name] = numpy_helper.from_array(np.asarray(value), name)


def infer_shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    """ONNX's own inference stops at a shape that the graph computes. This does that arithmetic, and goes on."""
    tensors = _Tensors(model)
    if any(tensors.shape(name) is None for node in model.graph.node for name in node.output[:1]):
        for node in model.graph.node:
            # Where either fails, the shapes after it stay unknown, and the caller names the first that it needs.
            with contextlib.suppress(Exception):
                tensors.infer(node)
                tensors.evaluate(node)
    shapes = {name: tensors.shape(name) for name in tensors.types}
    return {name: shape for name, shape in shapes.items() if shape is not None and all(n > 0 for n in shape)}
