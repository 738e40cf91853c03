"""ONNX's lists of tensors, which exporters use for `chunk`, `unbind` and the results of loops, as plain tensors."""

import onnx
from onnx import TensorProto, helper

from epochcast.importers.onnx_nodes import attributes_of, input_at, kind_of
from epochcast.importers.onnx_shapes import Shapes

_MOST_PARTS = 100_000


class Sequences:
    """Keeps each list as the names of its tensors, and adds to `nodes` whatever makes or joins them."""

    def __init__(self, shapes: Shapes, nodes: list[onnx.NodeProto]) -> None:
        self._shapes, self._nodes = shapes, nodes
        self._lists: dict[str, list[str]] = {}

    def result_of(self, node: onnx.NodeProto) -> str | None:
        """The name of its result. None if it has nothing to do with lists, or if the data decides what it does."""
        kind, parts = kind_of(node), self._lists.get(input_at(node, 0))
        if kind in {"SequenceEmpty", "SequenceConstruct"}:
            return self._keep(node, list(node.input))
        if kind == "SplitToSequence":
            return self._split(node)
        if parts is None:
            return None
        if kind == "Identity":
            return self._keep(node, parts)
        if kind == "SequenceLength":
            self._shapes.store(node.output[0], helper.make_tensor("", TensorProto.INT64, [], [len(parts)]))
            self._nodes.append(helper.make_node("Constant", [], node.output, value_int=len(parts)))
            return str(node.output[0])
        if kind == "ConcatFromSequence":
            attributes = attributes_of(node)
            return self.join(parts, node.output[0], attributes["axis"], bool(attributes.get("new_axis")))
        inserts = kind == "SequenceInsert"
        position = input_at(node, 2 if inserts else 1)
        index = self._shapes.scalar(position) if position else len(parts) - (not inserts)
        if index is None:
            return None
        if inserts:
            return self._keep(node, [*parts[:index], node.input[1], *parts[index:]])
        if kind == "SequenceErase":
            return self._keep(node, [*parts[:index], *parts[index:][1:]])
        return parts[index] if kind == "SequenceAt" else None

    def join(self, parts: list[str], whole: str, axis: int, stacked: bool) -> str:
        """With `stacked`, along a new axis."""
        if parts and all(self._shapes.get(part) is not None for part in parts):
            shape = self._shapes[parts[0]]
            if stacked:
                shape.insert(axis % (len(shape) + 1), len(parts))
            else:
                shape[axis] = sum(self._shapes[part][axis] for part in parts)
            self._shapes.state(whole, self._shapes.element(parts[0]), shape)
        self._nodes.append(helper.make_node("Concat", parts, [whole], axis=axis))
        return whole

    def _keep(self, node: onnx.NodeProto, parts: list[str]) -> str:
        self._lists[node.output[0]] = parts
        return str(node.output[0])

    def _split(self, node: onnx.NodeProto) -> str | None:
        whole, sizes, attributes = node.input[0], input_at(node, 1), attributes_of(node)
        shape, axis = self._shapes.get(whole), attributes.get("axis", 0)
        lengths = self._shapes.integers(sizes) if sizes else [1]
        if shape is None or not lengths:
            return None
        if not sizes or self._shapes[sizes] == []:  # Parts of one length, and a shorter last one.
            starts = range(0, shape[axis], lengths[0])
            if len(starts) > _MOST_PARTS:
                return None
            lengths = [min(lengths[0], shape[axis] - start) for start in starts]
        parts = [f"{node.output[0]}.{place}" for place in range(len(lengths))]
        for part, length in zip(parts, lengths, strict=True):
            its_shape = [*shape]
            its_shape[axis] = length
            if not sizes and not attributes.get("keepdims", 1):
                del its_shape[axis]
            self._shapes.state(part, self._shapes.element(whole), its_shape)
        self._nodes.append(helper.make_node("Split", [whole], parts, node.name, axis=axis))
        return self._keep(node, parts)
