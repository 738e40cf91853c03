"""The operators for attention as a whole: ONNX's own, and those of ONNX Runtime (docs/ContribOperators.md there)."""

from typing import Any

import onnx

from epochcast.importers.graph import Layer

_OF_RUNTIME = {"Attention", "GroupQueryAttention", "MultiHeadAttention"}


def is_runtime_attention(node: onnx.NodeProto) -> bool:
    return node.domain == "com.microsoft" and node.op_type in _OF_RUNTIME


def is_attention(node: onnx.NodeProto) -> bool:
    return is_runtime_attention(node) or (node.domain in {"", "ai.onnx"} and node.op_type == "Attention")


def projects_its_input(node: onnx.NodeProto) -> bool:
    """Whether its inputs are one tensor, and the weights and bias that make the query, key and value of that."""
    return is_runtime_attention(node) and node.op_type == "Attention"


def attention_layer(node: onnx.NodeProto, attributes: dict[str, Any], axes: int) -> Layer:
    """`axes` are those of the query: 3 where the heads lie side by side in its features."""
    causal = attributes.get("is_causal") or attributes.get("unidirectional") or node.op_type == "GroupQueryAttention"
    layer: Layer = {"op": "attention", "fused": True, "causal": bool(causal)}
    if axes == 3:
        heads = attributes.get("q_num_heads", attributes.get("num_heads", 1))
        layer |= {"heads": heads, "kv_heads": attributes.get("kv_num_heads", heads)}
    return layer
