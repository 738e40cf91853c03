"""The operators for attention as a whole: ONNX's own, and those of ONNX Runtime (docs/ContribOperators.md there)."""

from collections.abc import Callable
from typing import NamedTuple

import onnx

from epochcast.importers.attention import Attention, add_attention
from epochcast.importers.batch import Shape
from epochcast.importers.graph import Graph, Tensor
from epochcast.importers.onnx_nodes import attributes_of, input_at, kind_of, name_of
from epochcast.importers.products import add_einsum, matmul_equation


class _Inputs(NamedTuple):
    """Their places."""

    past_keys: int
    biases: tuple[int, ...]  # On the scores, or on the query, key and value.
    projects: bool = (
        False  # The first three are one tensor, and the weights and bias that make the query, key and value.
    )


_OPERATORS = {
    "Attention": _Inputs(past_keys=4, biases=(3,)),
    "ort:Attention": _Inputs(past_keys=4, biases=(5,), projects=True),
    "ort:GroupQueryAttention": _Inputs(past_keys=3, biases=()),
    "ort:MultiHeadAttention": _Inputs(past_keys=6, biases=(3, 5)),
    "ort:QAttention": _Inputs(past_keys=8, biases=(), projects=True),
}


def is_attention(node: onnx.NodeProto) -> bool:
    return kind_of(node) in _OPERATORS


def projection_of(node: onnx.NodeProto) -> list[str]:
    """The weights and bias of the dense layer within it, if it has one."""
    return list(node.input[1:3]) if _OPERATORS[kind_of(node)].projects else []


def _by_heads(node: onnx.NodeProto, shape_of: Callable[[str], Shape]) -> list[Shape]:
    """The query, key and value, each as [batch, heads, tokens, width]."""
    attributes = attributes_of(node)
    heads = attributes.get("q_num_heads", attributes.get("num_heads", 1))
    kv_heads = attributes.get("kv_num_heads", heads)
    shapes = [shape_of(name) for name in node.input[:3] if name]
    batch, tokens = shapes[0][:2]
    if projection_of(node):
        features = attributes.get("qkv_hidden_sizes", [shapes[1][1] // 3] * 3)
        shapes = [[batch, tokens, each] for each in features]
    elif len(shapes[-1]) == 5:  # [batch, tokens, heads, parts, width] holds the last two or all three.
        _, keys, count, parts, width = shapes.pop()
        shapes += [[batch, count, keys, width]] * parts
    elif len(shapes) == 1:  # All three lie side by side in the features.
        width = shapes[0][2] // (heads + 2 * kv_heads)
        shapes = [[batch, count, tokens, width] for count in (heads, kv_heads, kv_heads)]
    return [
        shape if len(shape) == 4 else [shape[0], count, shape[1], shape[2] // count]
        for shape, count in zip(shapes, (heads, kv_heads, kv_heads), strict=True)
    ]


def attention_shape(node: onnx.NodeProto, shape_of: Callable[[str], Shape]) -> Shape:
    """That of the result of ONNX Runtime's operators."""
    (batch, heads, queries, _), _, value = _by_heads(node, shape_of)
    return [batch, queries, heads * value[3]]


def add_attention_node(graph: Graph, node: onnx.NodeProto, tensor: Callable[[str], Tensor]) -> None:
    name, attributes, places = name_of(node), attributes_of(node), _OPERATORS[kind_of(node)]
    query, key, value = _by_heads(node, lambda each: tensor(each).shape)
    operands = [tensor(each) for each in node.input[:3] if each]
    if places.projects:
        together = Tensor((node.output[0], "qkv"), [*operands[0].shape[:2], operands[1].shape[1]])
        bias = operands[2] if operands[2:] else None
        add_einsum(graph, f"{name}.qkv", matmul_equation(3, 2), operands[:2], bias, together)
        operands = [together]
    past = tensor(cache).shape[-2] if (cache := input_at(node, places.past_keys)) else 0
    causal = attributes.get("is_causal") or attributes.get("unidirectional") or node.op_type == "GroupQueryAttention"
    attention = Attention(
        heads=query[0] * query[1],
        kv_heads=key[0] * key[1],
        queries=query[2],
        keys=key[2] + past,
        key_width=key[3],
        value_width=value[3],
        causal=bool(causal) and past < query[2],  # Every query sees all past keys, so with many a mask saves little.
    )
    biases = [tensor(each) for place in places.biases if (each := input_at(node, place))]
    learnt = {weight: count for bias in biases for weight, count in bias.weights.items()}
    add_attention(graph, name, attention, (operands + operands[-1:] * 2)[:3], learnt, tensor(node.output[0]))
