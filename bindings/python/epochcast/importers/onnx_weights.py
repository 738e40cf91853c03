"""Which tensors of an ONNX model are weights, and what is computed from each."""

import math
from collections.abc import Iterator

import onnx

from epochcast.importers.graph import Weights
from epochcast.importers.onnx_attention import is_attention, projection_of
from epochcast.importers.onnx_nodes import input_at, kind_of
from epochcast.importers.onnx_origins import Origins
from epochcast.importers.onnx_products import bias_of, factors_of, is_product
from epochcast.importers.onnx_recurrent import is_recurrent, recurrent_weights
from epochcast.importers.onnx_unroll import Unrolled

# Inputs from this place on are settings, indices or running statistics, which are not trained.
_TRAINED_INPUTS = {"BatchNormalization": 3, "Shape": 0, "Size": 0} | dict.fromkeys(
    (
        *("CastLike", "Clip", "DequantizeLinear", "Dropout", "Expand", "Gather", "GatherElements", "GatherND", "Pad"),
        *("QuantizeLinear", "ReduceL2", "ReduceSum", "Reshape", "Resize", "RotaryEmbedding", "Slice", "Split"),
        *("Squeeze", "Tile", "Unsqueeze", "Upsample"),
    ),
    1,
)
_NOT_WEIGHTS = {
    onnx.TensorProto.DataType.Value(name) for name in ("UNDEFINED", "BOOL", "STRING", "INT64", "UINT32", "UINT64")
}
# The type of indices, but also of quantised biases.
_INT32 = onnx.TensorProto.INT32


def trained_inputs(node: onnx.NodeProto) -> list[str]:
    return [name for name in node.input[: _TRAINED_INPUTS.get(node.op_type)] if name]


def data_inputs(node: onnx.NodeProto) -> list[str]:
    """Those whose values it reads, and not only their shape or type."""
    return trained_inputs(node) if node.op_type in {"CastLike", "Shape", "Size"} else list(filter(None, node.input))


def weight_inputs(node: onnx.NodeProto) -> list[str]:
    """The inputs in the usual places of an operator's weights."""
    if is_product(node):
        return [*factors_of(node)[1:], bias_of(node)]
    if is_recurrent(node):
        return recurrent_weights(node)
    if is_attention(node):
        return projection_of(node)
    return list(node.input[1:3]) if node.op_type.endswith("Normalization") else []


def may_be_weight(name: str, model: Unrolled) -> bool:
    return bool(model.shapes.get(name)) and model.shapes.element(name) not in _NOT_WEIGHTS


def _used_as_weights(model: Unrolled) -> Iterator[str]:
    """The tensors that are a factor, a bias or the scale of a norm."""
    products = {name for node in model.nodes if is_product(node) for name in node.output}
    for node in model.nodes:
        yield from weight_inputs(node)
        if is_product(node):
            yield factors_of(node)[0]
        if node.op_type == "Add" and products.intersection(node.input):
            yield from (name for name in node.input if len(model.shapes.get(name) or []) == 1)


def find_weights(model: Unrolled, fixed_inputs: list[str], origins: Origins) -> dict[str, Weights]:
    """For each tensor that no sample reaches: the stored weights that it is made of, with their sizes.

    A class token that is repeated over the batch, or the rows read from a table of positions, counts as it is stored.
    An initializer is a weight. A constant or a fixed input is one if it is used as one, or if the model keeps all its
    weights that way: otherwise it is a mask or a scale. PyTorch stores no parameter as a `Constant`.
    """
    shapes = model.shapes

    def itself(name: str) -> Weights:
        if name in origins.fixed or not may_be_weight(name, model):
            return {}
        return {origins.original(name): math.prod(shapes[name])}

    stored = {*model.initializers, *fixed_inputs}
    made_of: dict[str, Weights] = {name: itself(name) for name in stored}
    homes = {name: "initializer" if name in model.initializers else "input" for name in stored}
    homes |= dict.fromkeys(origins.constants, "constant")
    only_stored = model.from_pytorch and any(made_of.values())
    for node in model.nodes:
        kind, inputs = kind_of(node), data_inputs(node)
        if not all(name in made_of for name in inputs):
            continue
        sources = {key: size for name in trained_inputs(node) for key, size in made_of[name].items()}
        # Exporters store equal weights once, behind an Identity. A model without its values stores only their shapes.
        stands_in = kind == "ConstantOfShape" or (kind == "Identity" and sources and stored.issuperset(inputs))
        home = "constant" if kind == "Constant" else homes.get(inputs[0]) if stands_in and inputs else None
        for name in node.output:
            untrained = shapes.is_discrete(name) or (only_stored and kind in {"Constant", "ConstantOfShape"})
            made_of[name] = {} if untrained else itself(name) if home else sources
            homes |= {name: home} if home else {}

    def weights_in(wanted: set[str]) -> set[str]:
        tensors = {name for name, home in homes.items() if home in wanted and shapes.element(name) != _INT32}
        sizes = ((homes[name], str(key), size) for name in tensors for key, size in made_of[name].items())
        return {key for home, key, size in sizes if home != "constant" or size > 1}

    used = {str(weight) for name in _used_as_weights(model) for weight in made_of.get(name, {})}
    counted = used | (weights_in({"initializer"}) or weights_in({homes.get(name, "initializer") for name in used}))
    return {name: {key: size for key, size in weights.items() if key in counted} for name, weights in made_of.items()}


def repeated_tensors(model: Unrolled, origins: Origins) -> set[str]:
    """Those that may have been given a batch axis without any sample, as learnt queries are."""
    repeated = set(origins.computed)
    for node in model.nodes:
        sizes = [math.prod(model.shapes.get(name) or []) for name in (*node.output[:1], *node.input)]
        broadcasts = node.op_type in {"Add", "Mul"} and sizes and sizes[0] > max(sizes[1:], default=0)
        if broadcasts or node.op_type in {"Expand", "Tile"} or repeated.intersection(data_inputs(node)):
            repeated.update(node.output)
        elif node.op_type == "Gather" and (model.shapes.get(input_at(node, 1)) or [])[1:]:
            repeated.update(node.output)  # The rows of a table of positions, for each sample.
    return repeated


def nodes_without_gradient(model: Unrolled) -> set[int]:
    """The indices of the nodes whose results go on only as indices or masks, as the scores of a hard choice do."""
    read = {name for node in model.nodes for name in data_inputs(node)}
    reached, others = set(model.outputs), set()
    for index, node in reversed(list(enumerate(model.nodes))):
        ends = reached.intersection(node.output)
        if not ends and read.intersection(node.output):
            others.add(index)
            continue
        # A model that ends in a choice, such as a class, is trained on the scores before it.
        chooses = bool(ends) and all(map(model.shapes.is_discrete, ends))
        reached.update(name for name in data_inputs(node) if chooses or not model.shapes.is_discrete(name))
    return others
