"""An ONNX model as layers. Operators are as in onnx/docs/Operators.md."""

from functools import partial
from pathlib import Path
from typing import Any

import onnx

from epochcast.errors import InputError
from epochcast.importers.batch import Batch, Shape
from epochcast.importers.caveats import listed
from epochcast.importers.graph import Graph, Layer, Tensor
from epochcast.importers.onnx_attention import add_attention_node, is_attention
from epochcast.importers.onnx_axes import multiplies
from epochcast.importers.onnx_batch import infer_batch, mixes_first_axis
from epochcast.importers.onnx_file import FixedInputs, fix_inputs, keep_small_values, load
from epochcast.importers.onnx_inputs import sample_inputs
from epochcast.importers.onnx_nodes import MALFORMED, attributes_of, kind_of, name_of
from epochcast.importers.onnx_origins import Origins, read_origins
from epochcast.importers.onnx_products import add_product_node, is_product
from epochcast.importers.onnx_recurrent import add_recurrent_node, is_recurrent
from epochcast.importers.onnx_shapes import NotInferredError
from epochcast.importers.onnx_unroll import Unrolled
from epochcast.importers.onnx_weights import (
    data_inputs,
    find_weights,
    nodes_without_gradient,
    repeated_tensors,
    trained_inputs,
)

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


def _pool(kind: str, attributes: dict[str, Any]) -> Layer:
    kernel = attributes["kernel_shape"]
    axes = len(kernel)
    pads = attributes.get("pads", [0] * 2 * axes)
    padding: Any = [a if a == b else [a, b] for a, b in zip(pads[:axes], pads[axes:], strict=True)]
    if attributes.get("auto_pad", b"").startswith(b"SAME"):
        padding = "same"
    layer = {"op": "maxpool" if kind == "MaxPool" else "avgpool", "ceil": bool(attributes.get("ceil_mode"))}
    return layer | {"kernel": kernel, "stride": attributes.get("strides", 1), "padding": padding}


class _Importer:
    def __init__(
        self, model: Unrolled, inputs: list[str], fixed_inputs: list[str], batch: Batch, origins: Origins
    ) -> None:
        self.graph = Graph(batch)
        self.without_gradient: list[str] = []  # Nodes that would learn if a gradient reached them.
        self._shapes = model.shapes
        self._weights = find_weights(model, fixed_inputs, origins)
        self._makers = {name: node for node in model.nodes for name in node.output}
        self._repeated = repeated_tensors(model, origins)
        self._unmade = set(self._makers)
        self._read = {name for node in model.nodes for name in data_inputs(node)}
        for name in inputs:
            self.graph.add_input(name, self._tensor(name).shape)

    def add(self, node: onnx.NodeProto, has_gradient: bool) -> None:
        graph, inputs = self.graph, data_inputs(node)
        data = [name for name in inputs if name in graph]
        if early := self._unmade.intersection(inputs):
            raise InputError(f"{name_of(node)}: reads {min(early)} before it is made; sort the graph topologically")
        self._unmade.difference_update(node.output)
        tensor = partial(self._operand, stopped=self._stopped_inputs(node, has_gradient))
        if is_recurrent(node):
            return add_recurrent_node(graph, node, tensor)
        if not node.output or not (data or is_product(node) or is_attention(node)):
            return None  # It computes weights or shapes, once.
        main, *further = [
            self._tensor(name) for place, name in enumerate(node.output) if not place or name in self._read
        ]
        if 0 in main.shape and not further:
            return None
        if is_product(node) or is_attention(node):
            (add_product_node if is_product(node) else add_attention_node)(graph, node, tensor)
            for each in further if main.key in graph else []:
                graph.by_product(graph[main.key], each)
            return None
        stored = [name for name in trained_inputs(node) if self._weights.get(name)]
        weights = {key: size for name in stored for key, size in tensor(name).weights.items()}
        outputs = {each.key: each.shape for each in (main, *further) if 0 not in each.shape}
        sources = [tensor(name).key for name in data]
        return graph.add(name_of(node), node.op_type, self._layer(node), sources, outputs, weights)

    def _stopped_inputs(self, node: onnx.NodeProto, has_gradient: bool) -> set[str]:
        """Those that get no gradient, where that changes what learns."""
        graph, inputs = self.graph, data_inputs(node)
        data = [name for name in inputs if name in graph]
        if not has_gradient and data and (multiplies(node) or any(map(self._weights.get, trained_inputs(node)))):
            self.without_gradient.append(name_of(node))
            return set(inputs)
        indices = set(filter(self._shapes.is_discrete, data))
        if not indices or all(map(self._shapes.is_discrete, node.output)):
            return set()
        return set() if any(graph[name].learns for name in data if name not in indices) else indices

    def _operand(self, name: str, stopped: set[str]) -> Tensor:
        return self.graph.stopped(self._tensor(name)) if name in stopped else self._tensor(name)

    def _layer(self, node: onnx.NodeProto) -> Layer | None:
        kind, attributes = kind_of(node), attributes_of(node)
        if node.input[0] not in self.graph and _PLAIN.get(kind) not in {"add", "multiply"}:
            return None
        if kind in {"MaxPool", "AveragePool"} and set(attributes.get("dilations", [1])) == {1}:
            return _pool(kind, attributes)
        if kind in {"GlobalMaxPool", "GlobalAveragePool"}:
            return {"op": "maxpool" if kind == "GlobalMaxPool" else "avgpool", "global": True}
        if kind == "LayerNormalization" and self._shapes.get(node.input[1]) == self._shapes[node.output[0]][-1:]:
            return {"op": "layernorm"}
        return {"op": _PLAIN[kind]} if kind in _PLAIN else None

    def _tensor(self, name: str) -> Tensor:
        shape = self._shapes.get(name)
        if shape is None and name in self._makers:
            maker = self._makers[name]
            raise NotInferredError(
                f"{name_of(maker)}: the shape after this {maker.op_type} cannot be inferred",
                "export with fixed input lengths, and with a value_info for each operator that ONNX does not define",
            )
        if shape is None:
            raise InputError(f"{name}: has no shape")
        weights = {} if name in self.graph else self._weights.get(name, {})
        return Tensor(name, shape, weights, unrepeated=bool(weights) and name not in self._repeated)


def _batch_of(model: Unrolled, fixed: FixedInputs, sample: Shape | None) -> tuple[Batch, str]:
    """With a warning, if it is a guess."""
    first = fixed.names[0]
    if sample == model.shapes[first]:
        if not mixes_first_axis(model, first):
            raise InputError(f"input: needs {len(model.shapes[first]) - 1} lengths, one for each axis but the batch")
        return Batch(1, stated=True), ""
    return (fixed.batch, "") if fixed.settled else infer_batch(model, first)


def _imported(model: onnx.ModelProto, input_shape: Shape | None, origins: Origins) -> dict[str, Any]:
    fixed = fix_inputs(model, input_shape)
    unrolled = Unrolled(model)
    batch, batch_doubt = _batch_of(unrolled, fixed, input_shape)
    inputs, input_doubt = sample_inputs(fixed.names, unrolled, batch)
    others = {value.name for value in model.graph.input} - unrolled.initializers - set(inputs)
    importer = _Importer(unrolled, inputs, sorted(others), batch, origins)
    stopped = nodes_without_gradient(unrolled)
    for index, node in enumerate(unrolled.nodes):
        try:
            importer.add(node, has_gradient=index not in stopped)
        except InputError:
            raise
        except MALFORMED as error:
            problem = f"its inputs or attributes do not make a {node.op_type} ({type(error).__name__}: {error})"
            raise InputError(f"{name_of(node)}: {problem}") from error
    graph = importer.graph
    counted = sorted(map(str, graph.counted))
    matrices = [name for name in counted if (unrolled.shapes.get(name) or [])[1:]]
    graph.caveats.others += filter(None, (batch_doubt, input_doubt, *origins.warnings(counted, matrices)))
    if importer.without_gradient:
        graph.caveats.others.append(
            f"these operators lead only to indices or masks, and get no backward pass: "
            f"{listed(importer.without_gradient)}. A straight-through gradient is not recorded in ONNX"
        )
    graph.add_stopped_weights()
    return graph.workload()


def import_onnx(path: Path, input_shape: Shape | None) -> dict[str, Any]:
    model = load(path)
    unread: set[str] = set()
    try:
        origins = read_origins(model)
        unread = keep_small_values(model, path.parent)
        return _imported(model, input_shape, origins)
    except NotInferredError as error:
        advice = error.advice
        if unread:
            advice = (
                f"the model's external data, {listed(sorted(unread))}, is missing or cannot be read: put that file, "
                "and not a link to it, beside the model"
            )
        raise InputError(f"{path}: {error}; {advice}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path}: graph: {error}") from error
    except MALFORMED as error:
        raise InputError(f"{path}: graph: is damaged ({type(error).__name__}: {error})") from error
