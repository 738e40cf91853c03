"""The parts of an ONNX node, as the importer reads them."""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading a node raises if it lacks an input or an attribute, or has one of the wrong kind."""


def kind_of(node: onnx.NodeProto) -> str:
    """Its operator. That of another domain than ONNX's own has a prefix, which for ONNX Runtime's is "ort:"."""
    domain = {"": "", "ai.onnx": "", "com.microsoft": "ort:"}.get(node.domain, f"{node.domain}:")
    return f"{domain}{node.op_type}"


def name_of(node: onnx.NodeProto) -> str:
    return str(node.name or next(filter(None, node.output), node.op_type))


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def input_at(node: onnx.NodeProto, place: int | None) -> str:
    """Empty if that optional input is left out."""
    return str(node.input[place]) if place is not None and place < len(node.input) else ""


def subgraphs_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for each in node.attribute for graph in ([each.g] if each.HasField("g") else each.graphs)]


def with_nested(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs_of(node):
            yield from with_nested(graph.node)
