"""The shape of each tensor of an ONNX model whose inputs have fixed lengths."""

import contextlib
import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from epochcast.errors import InputError
from epochcast.importers.batch import Shape
from epochcast.importers.onnx_attention import attention_shape, is_attention
from epochcast.importers.onnx_file import MOST_VALUES
from epochcast.importers.onnx_nodes import input_at, kind_of, subgraphs_of
from epochcast.importers.onnx_products import factors_of, is_product, product_shape

# What exporters compute a shape or a condition with, from the shapes of other tensors.
_SHAPE_ARITHMETIC = {
    *("Constant", "ConstantOfShape", "Shape", "Size", "Range", "Cast", "CastLike", "Identity"),
    *("Concat", "Expand", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
    *("Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "ReduceProd", "Sqrt", "Sub"),
    *("And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Where"),
}
# ONNX Runtime's operators, each with one of ONNX's own that gives the same shape from the inputs at these places.
_STAND_INS = {
    "ort:DynamicQuantizeLSTM": ("LSTM", [0, 1, 2]),
    "ort:EmbedLayerNormalization": ("Gather", [2, 0]),
    "ort:FusedConv": ("Conv", [0, 1]),
    "ort:QLinearAdd": ("Add", [0, 3]),
    "ort:QLinearAveragePool": ("AveragePool", [0]),
    "ort:QLinearGlobalAveragePool": ("GlobalAveragePool", [0]),
    "ort:QLinearMul": ("Mul", [0, 3]),
    "SimplifiedLayerNormalization": ("Identity", [0]),
} | {
    f"ort:{kind}": ("Identity", [0])
    for kind in (
        *("BiasGelu", "FastGelu", "Gelu", "QuickGelu", "RotaryEmbedding", "MoE", "QMoE"),
        *("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
        *("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"),
    )
}
_FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}


class NotInferredError(InputError):
    """A shape, a count or a condition is not known. `advice` holds if all the model's small values could be read."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem)
        self.advice = advice


def _is_small(shape: Shape | None) -> bool:
    return shape is not None and math.prod(shape) <= MOST_VALUES


class Shapes:
    """What is known so far: types with their shapes, and the values of small tensors.

    ONNX's own inference stops at a shape that the graph computes. `follow` does that arithmetic, and goes on.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        self._opsets = {
            "" if each.domain == "ai.onnx" else each.domain: each.version
            for holder in (*model.functions, model)
            for each in holder.opset_import
        }
        self._imports = [helper.make_opsetid(*each) for each in self._opsets.items()]
        self._version = model.ir_version
        # Without its functions, whose nodes come to `follow` one by one.
        alone = onnx.ModelProto(graph=model.graph, opset_import=self._imports, ir_version=model.ir_version)
        graph = onnx.shape_inference.infer_shapes(alone, data_prop=True).graph
        self._types = {value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)}
        self._values: dict[str, TensorProto] = {}
        for tensor in graph.initializer:
            self.store(tensor.name, tensor)
        self._complete = (
            all(self._knows(node) and not subgraphs_of(node) for node in graph.node) and not model.functions
        )

    def get(self, name: str) -> Shape | None:
        kind = self._types.get(name)
        if kind is None or not kind.tensor_type.HasField("shape"):
            return None
        axes = kind.tensor_type.shape.dim
        known = all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in axes)
        return [axis.dim_value for axis in axes] if known else None

    def __getitem__(self, name: str) -> Shape:
        shape = self.get(name)
        if shape is None:
            raise KeyError(name)
        return shape

    def element(self, name: str) -> int:
        """Its TensorProto.DataType, or 0."""
        return int(self._types[name].tensor_type.elem_type) if name in self._types else 0

    def is_float(self, name: str) -> bool:
        return self.element(name) in _FLOATS

    def is_discrete(self, name: str) -> bool:
        """Whether it holds indices or truth values, through which no gradient goes."""
        return self.element(name) in {TensorProto.BOOL, TensorProto.INT64}

    def integers(self, name: str) -> list[int] | None:
        """The values of a list of axes or lengths, if the data has no part in them."""
        with contextlib.suppress(KeyError, ValueError, TypeError, OverflowError):
            return [int(each) for each in numpy_helper.to_array(self._values[name]).flat]
        return None

    def scalar(self, name: str) -> int | None:
        """The value of a count or a condition, if the data has no part in it."""
        with contextlib.suppress(KeyError, ValueError, TypeError, OverflowError):
            return int(numpy_helper.to_array(self._values[name]).item())
        return None

    def state(self, name: str, element: int, shape: Shape) -> None:
        self._types[name] = helper.make_tensor_type_proto(element, shape)

    def store(self, name: str, tensor: TensorProto) -> None:
        self.state(name, tensor.data_type, list(tensor.dims))
        if _is_small(list(tensor.dims)) and not tensor.external_data:
            self._values[name] = tensor

    def follow(self, node: onnx.NodeProto) -> None:
        """Where this fails, the shapes after it stay unknown, and the caller names the first that it needs."""
        if self._complete and kind_of(node) != "Constant":
            return
        with contextlib.suppress(Exception):
            if not self._knows(node):
                self._infer(node)
            self._evaluate(node)

    def _knows(self, node: onnx.NodeProto) -> bool:
        return all(self.get(name) is not None for name in node.output if name)

    def _infer(self, node: onnx.NodeProto) -> None:
        kind, shape = kind_of(node), None
        if kind in _STAND_INS:
            return self._infer_by_stand_in(node)
        if kind.startswith("ort:") and is_attention(node):
            shape = attention_shape(node, self.__getitem__)
        elif (kind.startswith("ort:") or kind == "Einsum") and is_product(node):
            shape = product_shape(node, [self[name] for name in factors_of(node)])
        if shape is not None:
            return self.state(node.output[0], self._result_element(node), shape)
        domain = node.domain if ":" in kind else ""
        schema = onnx.defs.get_schema(node.op_type, self._opsets[domain], domain)
        types = {name: self._types[name] for name in node.input if name}
        self._types |= onnx.shape_inference.infer_node_outputs(
            schema, node, types, self._values, None, self._imports, self._version
        )
        return None

    def _result_element(self, node: onnx.NodeProto) -> int:
        if kind_of(node) == "ort:QGemm" and (zero_point := input_at(node, 8)):
            return self.element(zero_point)
        floats = [element for element in map(self.element, node.input) if element in _FLOATS]
        return floats[0] if floats else self.element(node.input[0]) if node.op_type == "Einsum" else TensorProto.INT32

    def _infer_by_stand_in(self, node: onnx.NodeProto) -> None:
        op_type, places = _STAND_INS[kind_of(node)]
        schema, inputs = onnx.defs.get_schema(op_type), [node.input[place] for place in places]
        stand_in = helper.make_node(op_type, inputs, node.output[: schema.max_output])
        stand_in.attribute.extend(each for each in node.attribute if each.name in schema.attributes)
        types = {name: helper.make_tensor_type_proto(TensorProto.FLOAT, self[name]) for name in inputs}
        if op_type == "Gather":
            types[inputs[1]].tensor_type.elem_type = TensorProto.INT64
        for name, kind in onnx.shape_inference.infer_node_outputs(schema, stand_in, types).items():
            self._types[name] = kind
            kind.tensor_type.elem_type = self.element(inputs[0])
        # The norms also give the sum that they normalise, and that of embeddings gives the length of each sample.
        for name in node.output[schema.max_output :]:
            self._types[name] = self._types[node.output[0]]
        if op_type == "Gather" and node.output[1:]:
            self.state(node.output[1], TensorProto.INT32, self[inputs[1]][:1])

    def _evaluate(self, node: onnx.NodeProto) -> None:
        if kind_of(node) not in _SHAPE_ARITHMETIC or not all(_is_small(self.get(name)) for name in node.output):
            return
        names = [name for name in node.input if name]
        inputs: dict[str, Any]
        if node.op_type in {"Shape", "Size"}:
            inputs = {names[0]: np.broadcast_to(0, self[names[0]])}
        elif all(name in self._values for name in names):
            inputs = {name: numpy_helper.to_array(self._values[name]) for name in names}
        else:
            return
        # A lone node would be run as the newest version of its operator.
        ends = [[onnx.ValueInfoProto(name=name) for name in some] for some in (inputs, node.output)]
        results = ReferenceEvaluator(helper.make_graph([node], "", *ends), opsets=self._opsets).run(None, inputs)
        for name, value in zip(node.output, results, strict=True):
            self._values[name] = numpy_helper.from_array(np.asarray(value), name)
