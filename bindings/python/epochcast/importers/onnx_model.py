"""An ONNX model as layers. Operators are as in onnx/docs/Operators.md."""

import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from epochcast.errors import InputError
from epochcast.importers.graph import TRACER_BATCH, Graph, Layer, Shape
from epochcast.importers.onnx_attention import attention_layer, is_attention, projects_its_input
from epochcast.importers.onnx_shapes import infer_shapes

_PLAIN = {
    "Add": "add",
    "BatchNormalization": "batchnorm",
    "Clip": "relu",
    "Concat": "concat",
    "Div": "multiply",
    "Dropout": "dropout",
    "Flatten": "reshape",
    "Gelu": "gelu",
    "Identity": "reshape",
    "LRN": "lrn",
    "LeakyRelu": "leaky-relu",
    "LogSoftmax": "softmax",
    "Mul": "multiply",
    "Relu": "relu",
    "Reshape": "reshape",
    "Resize": "upsample",
    "Sigmoid": "sigmoid",
    "Slice": "slice",
    "Softmax": "softmax",
    "Split": "slice",
    "Squeeze": "reshape",
    "Sub": "add",
    "Sum": "add",
    "Tanh": "tanh",
    "Unsqueeze": "reshape",
    "Upsample": "upsample",
}
# Inputs from this place on are settings or running statistics, which are not trained.
_TRAINED_INPUTS = {
    "BatchNormalization": 3,
    "Clip": 1,
    "Dropout": 1,
    "GroupQueryAttention": 3,
    "Pad": 1,
    "Resize": 1,
    "Upsample": 1,
}
_WEIGHT_TYPES = {
    onnx.TensorProto.DataType.Value(name) for name in ("FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE", "INT8", "UINT8")
}


def _window(attributes: dict[str, Any], kernel: Shape) -> Layer:
    axes = len(kernel)
    pads = attributes.get("pads", [0] * 2 * axes)
    padding: Any = [a if a == b else [a, b] for a, b in zip(pads[:axes], pads[axes:], strict=True)]
    if attributes.get("auto_pad", b"").startswith(b"SAME"):
        padding = "same"
    return {"kernel": kernel, "stride": attributes.get("strides", 1), "padding": padding}


def _einsum(equation: str) -> Layer | None:
    """A product of matrices with the same leading axes, as attention is often written: "bhid,bhjd->bhij"."""
    match = re.fullmatch(r"([\w.]*)(\w)(\w),\1(\w\w)->\1\2(\w)", equation.replace(" ", ""))
    if match is None or match[4] not in {match[3] + match[5], match[5] + match[3]}:
        return None
    return {"op": "matmul", "transpose": match[4][0] == match[5]}


def _layer(node: onnx.NodeProto, shapes: dict[str, Shape], graph: Graph) -> Layer | None:
    kind, inputs = node.op_type, [name for name in node.input if name]
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    output, second = shapes[node.output[0]], shapes.get(inputs[1], []) if inputs[1:] else []
    if is_attention(node):
        return attention_layer(node, attributes, len(output))
    if kind == "Einsum":
        return _einsum(attributes.get("equation", b"").decode(errors="replace"))
    if node.domain not in {"", "ai.onnx"} or (inputs[0] not in graph and _PLAIN.get(kind) not in {"add", "multiply"}):
        return None
    if kind in {"Conv", "ConvTranspose"} and second and "output_shape" not in attributes:
        layer = {"op": "conv" if kind == "Conv" else "conv-transpose", "channels": output[1]}
        layer |= _window(attributes, second[2:]) | {"bias": len(inputs) > 2}
        renamed = {"dilations": "dilation", "group": "groups", "output_padding": "output_padding"}
        return layer | {ours: attributes[theirs] for theirs, ours in renamed.items() if theirs in attributes}
    if kind in {"MaxPool", "AveragePool"} and set(attributes.get("dilations", [1])) == {1}:
        layer = {"op": "maxpool" if kind == "MaxPool" else "avgpool", "ceil": bool(attributes.get("ceil_mode"))}
        return layer | _window(attributes, attributes["kernel_shape"])
    if kind in {"GlobalMaxPool", "GlobalAveragePool"}:
        return {"op": "maxpool" if kind == "GlobalMaxPool" else "avgpool", "global": True}
    if kind in {"Gemm", "MatMul"} and inputs[1] in graph:
        return {"op": "matmul"}
    if kind in {"Gemm", "MatMul"} and len(second) == 2:
        return {"op": "dense", "features": output[-1], "bias": len(inputs) > 2}
    if kind == "LayerNormalization" and second == output[-1:]:
        return {"op": "layernorm"}
    return {"op": _PLAIN[kind]} if kind in _PLAIN else None


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"{path}: cannot open: {error.strerror}") from error
    except DecodeError as error:
        raise InputError(f"{path}: is not an ONNX model, or is damaged") from error
    if not model.graph.node:
        raise InputError(f"{path}: graph: has no operators")
    return model


def _fix_inputs(model: onnx.ModelProto, path: Path, stated: Shape | None) -> tuple[list[str], int]:
    """Gives every axis of the inputs a length. Returns their names, and the batch."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    if not inputs or not inputs[0].type.tensor_type.shape.dim:
        raise InputError(f"{path}: graph.input: the model states no input shape")
    first = inputs[0].type.tensor_type.shape.dim
    batch = first[0].dim_value if first[0].dim_value > 0 else TRACER_BATCH
    if stated and len(stated) != len(first) - 1:
        raise InputError(f"{path}: input: needs {len(first) - 1} lengths, one for each axis but the batch")
    lengths = {}
    for axis, length in zip(first, [batch, *(stated or [])], strict=False):
        lengths[axis.dim_param] = axis.dim_value = length
    for value in inputs:
        for place, axis in enumerate(value.type.tensor_type.shape.dim):
            if axis.dim_value <= 0:
                if place > 0 and not (axis.dim_param and axis.dim_param in lengths):
                    raise InputError(f"{path}: {value.name}: axis {place} has no length; give one with --input")
                axis.dim_value = lengths[axis.dim_param] if place > 0 else batch
    # Stated shapes would contradict the lengths just set.
    for value in (*model.graph.value_info, *model.graph.output):
        if stated or batch == TRACER_BATCH:
            value.type.tensor_type.ClearField("shape")
    return [value.name for value in inputs], batch


def _weights(graph: onnx.GraphProto, shapes: dict[str, Shape]) -> dict[str, dict[str, int]]:
    """For each tensor that no input's values reach: the stored weights that it is made of, with their sizes.

    A class token that is repeated over the batch, or the rows read from a table of positions, counts as it is stored.
    """
    made_of: dict[str, dict[str, int]] = {
        tensor.name: {tensor.name: math.prod(tensor.dims)} if tensor.dims and tensor.data_type in _WEIGHT_TYPES else {}
        for tensor in graph.initializer
    }
    stored = set(made_of)
    for node in graph.node:
        names = [name for name in node.input if name]
        if node.op_type in {"Shape", "Size"}:
            sources = {}
        elif all(name in made_of for name in names):
            sources = {key: size for name in names for key, size in made_of[name].items()}
        else:
            continue
        # Exporters store equal weights once, behind an Identity. A model without its values stores only their shapes.
        own = stored.intersection(names) and (
            node.op_type == "ConstantOfShape" or (node.op_type == "Identity" and sources)
        )
        for name in node.output:
            made_of[name] = {name: math.prod(shapes[name])} if own and name in shapes else sources
    return made_of


def _add_projection(graph: Graph, node: onnx.NodeProto, output: Shape, weights: dict[Hashable, int]) -> list[str]:
    """The dense layer within an operator for attention. Returns the query, key and value."""
    name = node.name or node.output[0]
    together, parts = f"{name}.qkv", [f"{name}.{part}" for part in ("query", "key", "value")]
    dense = {"op": "dense", "features": 3 * output[-1], "bias": any(node.input[2:3])}
    graph.add(together, node.op_type, dense, node.input[:1], {together: [*output[:-1], 3 * output[-1]]}, weights)
    for part in parts:
        graph.add(part, node.op_type, {"op": "slice"}, [together], {part: output}, {})
    return parts


def import_onnx(path: Path, input_shape: Shape | None) -> dict[str, Any]:
    model = _load(path)
    inputs, batch = _fix_inputs(model, path, input_shape)
    try:
        shapes = infer_shapes(model)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: graph: {error}") from error
    made_of = _weights(model.graph, shapes)
    graph = Graph(batch)
    for name in inputs:
        graph.add_input(name, shapes[name])
    used = {name for node in model.graph.node for name in node.input}
    for node in model.graph.node:
        data = [name for name in node.input if name in graph]
        if not data or not node.output or node.op_type in {"Shape", "Size"}:
            continue  # It computes weights or shapes, once.
        outputs = [name for place, name in enumerate(node.output) if place == 0 or (name and name in used)]
        for name in outputs:
            if name not in shapes:
                raise InputError(
                    f"{path}: {node.name or name}: the shape after this {node.op_type} cannot be inferred; "
                    "export with fixed input lengths, and with a value_info for each operator that ONNX does not define"
                )
        trained = node.input[: _TRAINED_INPUTS.get(node.op_type)]
        weights: dict[Hashable, int] = {key: size for name in trained for key, size in made_of.get(name, {}).items()}
        if projects_its_input(node) and node.input[0] in graph:
            data, weights = _add_projection(graph, node, shapes[outputs[0]], weights), {}
        graph.add(
            node.name or node.output[0],
            node.op_type,
            _layer(node, shapes, graph),
            data,
            {name: shapes[name] for name in outputs},
            weights,
        )
    return graph.workload()
