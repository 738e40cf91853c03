"""Follows one axis of an input through an ONNX model, to see whether it behaves as a batch does."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import onnx

from epochcast.importers.batch import Shape
from epochcast.importers.onnx_attention import is_attention
from epochcast.importers.onnx_nodes import MALFORMED, attributes_of, input_at
from epochcast.importers.onnx_products import equation_of, factors_of, is_product
from epochcast.importers.onnx_recurrent import is_recurrent, sequence_axis
from epochcast.importers.onnx_unroll import Unrolled

_RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}


class Place(NamedTuple):
    """Where the followed axis lies in a tensor. A reshape may have merged it with its neighbours."""

    axis: int
    stride: int = 1  # Within that axis.


class Step(NamedTuple):
    """A node that reads the followed axis."""

    position: int  # In the model's list.
    node: onnx.NodeProto
    places: dict[str, Place]  # In those of its outputs that still have the axis.
    mixes: bool  # It combines different indices of the axis, as nothing does with a batch.


class _MixedError(Exception):
    pass


def multiplies(node: onnx.NodeProto) -> bool:
    return is_product(node) or is_attention(node) or is_recurrent(node)


def follow_axis(model: Unrolled, name: str, axis: int) -> Iterator[Step]:
    """The axis must be longer than 1. Ends with the first node that mixes it."""
    length, places = model.shapes[name][axis], {name: Place(axis)}
    for index, node in enumerate(model.nodes):
        read = [(slot, places[each]) for slot, each in enumerate(node.input) if each in places]
        if not read or node.op_type in {"Shape", "Size"}:
            continue
        try:
            made = _in_outputs(model, node, read, length)
        except _MixedError:
            yield Step(index, node, {}, mixes=True)
            return
        except MALFORMED:  # The importer names the fault when it comes to this node.
            continue
        places |= made
        yield Step(index, node, made, mixes=False)


def _in_outputs(model: Unrolled, node: onnx.NodeProto, read: list[tuple[int, Place]], length: int) -> dict[str, Place]:
    made: dict[str, Place] = {}
    for output in filter(None, node.output):
        found = {_moved(model, node, slot, place, length, model.shapes[output]) for slot, place in read} - {None}
        if len(found) > 1:
            raise _MixedError
        if place := next(iter(found), None):
            made[output] = place
    return made


def _moved(model: Unrolled, node: onnx.NodeProto, slot: int, place: Place, length: int, result: Shape) -> Place | None:
    """From the node's input at `slot` to its `result`. None if the axis ends here, as in a slice or a mean."""
    shape = model.shapes[node.input[slot]]
    if node.op_type in _RESHAPES:
        return _at_stride(result, place.stride * math.prod(shape[place.axis + 1 :]), length)
    axis: int | None
    if multiplies(node):
        axis = _after_product(model, node, slot, place.axis, length, result)
    elif node.op_type in {"Gather", "GatherND"}:
        axis = _after_gather(model, node, slot, place.axis, length)
    else:
        axis = _after_other(model, node, slot, place.axis, result)
    kept = axis is not None and 0 <= axis < len(result) and result[axis] % (place.stride * length) == 0
    if axis is None or not kept or (result[axis] != shape[place.axis] and node.op_type not in {"Concat", "Tile"}):
        return None
    return Place(axis, place.stride)


def _at_stride(shape: Shape, stride: int, length: int) -> Place | None:
    """None if the followed axis is now split over several."""
    for axis, whole in enumerate(shape):
        within, rest = divmod(stride, math.prod(shape[axis + 1 :]))
        if within and not rest and whole % (within * length) == 0:
            return Place(axis, within)
    return None


def _after_product(model: Unrolled, node: onnx.NodeProto, slot: int, axis: int, length: int, result: Shape) -> int:
    name, shapes = node.input[slot], model.shapes
    if is_recurrent(node):
        if axis != sequence_axis(node, slot):
            raise _MixedError
        return 0 if attributes_of(node).get("layout") else len(result) - 2
    if is_attention(node):
        if axis != 0 and (len(shapes[name]), axis) != (4, 1):  # Heads are apart, as samples are.
            raise _MixedError
        return axis
    factors = factors_of(node)
    if name not in factors or (node.op_type == "Gemm" and slot == 2):  # A bias.
        return 1 if "Conv" in node.op_type else axis + len(result) - len(shapes[name])
    if equation := equation_of(node, [shapes[each] for each in factors]):
        label = equation.factors[slot if factors[slot : slot + 1] == [name] else factors.index(name)][axis]
        if label not in equation.result:
            raise _MixedError
        return equation.result.index(label)
    # Where each sample has filters of its own, the batch is in the groups of a single image.
    in_groups = shapes[factors[0]][0] == 1 and attributes_of(node).get("group", 1) % length == 0
    if in_groups and axis == (1 if slot == 0 else 0):
        return 1
    if (slot, axis) != (0, 0):
        raise _MixedError
    return 0


def _after_other(model: Unrolled, node: onnx.NodeProto, slot: int, axis: int, result: Shape) -> int | None:
    kind, attributes, rank = node.op_type, attributes_of(node), len(model.shapes[node.input[slot]])
    if kind == "Transpose":
        return list(attributes.get("perm", reversed(range(rank)))).index(axis)
    if kind in {"Softmax", "LogSoftmax"} and axis == attributes.get("axis", -1) % rank:
        raise _MixedError
    if kind in {"LayerNormalization", "RMSNormalization"}:
        if slot > 0 or axis >= attributes.get("axis", -1) % rank:
            raise _MixedError
    elif kind.endswith("Normalization") and slot > 0 and rank == 1:
        raise _MixedError
    if kind == "OneHot":
        return axis + 1 if attributes.get("axis", -1) % len(result) <= axis else axis
    if len(result) == rank:
        return axis
    if len(result) > rank:  # It is broadcast, unless a loop stacks it.
        stacked = kind == "Concat" and attributes["axis"] % len(result) > axis
        return axis if stacked else axis + len(result) - rank
    gone = attributes.get("axes") or model.shapes.integers(input_at(node, 1)) or [attributes.get("axis", 0)]
    gone = {each % rank for each in gone}
    return None if axis in gone or rank - len(gone) != len(result) else axis - sum(each < axis for each in gone)


def _after_gather(model: Unrolled, node: onnx.NodeProto, slot: int, axis: int, length: int) -> int | None:
    """The table's axes from `first` to `end` give way to those of `picks`."""
    (table, picks), attributes = (model.shapes[name] for name in node.input), attributes_of(node)
    if node.op_type == "GatherND":
        first = int(attributes.get("batch_dims", 0))
        end, picks = first + picks[-1], picks[first:-1]
    else:
        first = attributes.get("axis", 0) % len(table)
        end = first + 1
    if slot == 1:
        return axis if node.op_type == "GatherND" else first + axis
    if not first <= axis < end:
        return axis if axis < first else axis + len(picks) - (end - first)
    # A batch may be shuffled or cut, but is not spread over more rows, as the nodes of a graph are over its edges.
    if table[axis] == length and end == first + 1 and math.prod(picks) > length:
        raise _MixedError
    return first if picks[:1] == [table[axis]] else None
