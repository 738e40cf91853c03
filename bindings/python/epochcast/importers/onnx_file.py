"""Reads an ONNX file without the values of its weights, and gives every axis of its inputs a length."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from epochcast.errors import InputError
from epochcast.importers.batch import Batch, Shape
from epochcast.importers.onnx_nodes import attributes_of, kind_of, subgraphs_of, with_nested
from epochcast.output import note_read

MOST_VALUES = 4096
"""The values of a tensor up to this size are kept, as it may hold a shape."""

_VALUE_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")


def load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"{path}: cannot open: {error.strerror}") from error
    except DecodeError as error:
        raise InputError(f"{path}: is not an ONNX model, or is damaged") from error
    if not model.graph.node:
        raise InputError(f"{path}: graph: has no operators")
    return model


def _stored_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """A sparse initializer becomes a dense one without values, as a runtime multiplies it in full."""
    nodes = [node for holder in (model.graph, *model.functions) for node in with_nested(holder.node)]
    for graph in (model.graph, *(graph for node in nodes for graph in subgraphs_of(node))):
        for sparse in graph.sparse_initializer:
            graph.initializer.add(name=sparse.values.name, data_type=sparse.values.data_type, dims=sparse.dims)
        graph.ClearField("sparse_initializer")
        yield from graph.initializer
    yield from (each.t for node in nodes for each in node.attribute if each.HasField("t"))


def keep_small_values(model: onnx.ModelProto, folder: Path) -> set[str]:
    """Drops the values of large tensors, and reads those of small ones. Returns the data files that were unreadable."""
    unread = set()
    for tensor in _stored_tensors(model):
        note_read(*(folder / each.value for each in tensor.external_data if each.key == "location"))
        if math.prod(tensor.dims) > MOST_VALUES:
            for field in _VALUE_FIELDS:
                tensor.ClearField(field)
        elif external_data_helper.uses_external_data(tensor):
            place = {each.key: each.value for each in tensor.external_data}
            try:
                # Without a length, all the rest of the file would be read.
                size = math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
                place["length"] = str(min(int(place.get("length", size)), size))
                tensor.ClearField("external_data")
                tensor.external_data.extend(onnx.StringStringEntryProto(key=k, value=v) for k, v in place.items())
                external_data_helper.load_external_data_for_tensor(tensor, str(folder))
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
            except (OSError, ValueError, KeyError, TypeError, RuntimeError, onnx.checker.ValidationError):
                unread.add(str(place.get("location")))
    return unread


def _axes(value: onnx.ValueInfoProto) -> list[onnx.TensorShapeProto.Dimension]:
    return list(value.type.tensor_type.shape.dim)


def _is_named_batch(axis: onnx.TensorShapeProto.Dimension, letters: bool) -> bool:
    return re.search("batch|^(n|b|bs)$" if letters else "batch", axis.dim_param, re.IGNORECASE) is not None


def _axis_left_out(shape: Shape, sample: Shape | None) -> int:
    """The first axis without which a fixed shape is that of the sample, or else 0."""
    return next((axis for axis in range(len(shape)) if shape[:axis] + shape[axis + 1 :] == sample), 0)


def _multiplied_by_first(model: onnx.ModelProto, inputs: list[onnx.ValueInfoProto]) -> int:
    """The place of the input to which the first is applied, as a filter or as one matrix for many. Else 0."""
    places = {value.name: place for place, value in enumerate(inputs) if len(_axes(value)) > 2}
    for node in model.graph.node:
        if "Conv" in node.op_type and node.input[1:2] == [inputs[0].name]:
            return places.get(node.input[0], 0)
        if node.op_type == "MatMul" and inputs[0].name in node.input and inputs[0].name not in places:
            return max(places.get(name, 0) for name in node.input)
    return 0


def _find_batch(model: onnx.ModelProto, inputs: list[onnx.ValueInfoProto], stated: Shape | None) -> tuple[int, int]:
    """The input that holds the samples, and the axis of its batch: the first, unless the model says otherwise."""
    first = _axes(inputs[0])
    if _is_named_batch(first[0], letters=True):
        return 0, 0
    # "N" may also be a number of points or tokens, where the first axis could be the batch or --input gives lengths.
    letters = first[0].dim_value > 1 and not stated
    filters = {name for node in model.graph.node if "Conv" in node.op_type for name in node.input[1:2]}
    may_be_weight = all(axis.dim_value > 0 for axis in first) and (
        inputs[0].name in filters or (len(first) == 2 and first[0].dim_value > 1)
    )
    for place, value in enumerate(inputs if may_be_weight else inputs[:1]):
        for index, axis in enumerate(_axes(value)):
            if _is_named_batch(axis, letters or place > 0):
                return place, index
    if axis := _axis_left_out([each.dim_value for each in first], stated):
        return 0, axis
    if may_be_weight and (place := _multiplied_by_first(model, inputs)):
        return place, 0
    for node in model.graph.node:
        if kind_of(node) in {"LSTM", "GRU", "RNN"} and node.input[:1] == [inputs[0].name] and len(first) == 3:
            return 0, 0 if attributes_of(node).get("layout") else 1
    return 0, 0


class FixedInputs(NamedTuple):
    names: list[str]  # Of those that can hold samples.
    batch: Batch
    settled: bool  # The model or the user has said which axis is the batch.


def fix_inputs(model: onnx.ModelProto, stated: Shape | None) -> FixedInputs:
    """`stated` is one sample of the first input. If it is all of a fixed input, the batch is left unsettled."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    if not inputs or not _axes(inputs[0]):
        raise InputError("graph.input: the model states no input shape")
    place, index = _find_batch(model, inputs, stated)
    inputs.insert(0, inputs.pop(place))
    others = _axes(inputs[0])
    if stated == [axis.dim_value for axis in others]:
        stated = None
    of_batch = others.pop(index)
    confirmed = index > 0 or stated == [axis.dim_value for axis in others]
    if stated and len(stated) != len(others):
        raise InputError(f"input: needs {len(others)} lengths, one for each axis but the batch")
    shapes = [[axis.dim_value for axis in _axes(value)] for value in inputs]
    batch = Batch(of_batch.dim_value, stated=True, axis=index)
    if batch.size <= 0:
        batch = Batch.tracer([stated or [], *shapes, *(tensor.dims for tensor in _stored_tensors(model))])
    # Where the batch is open, an input of a fixed shape is the same for all samples.
    varying = [value for value, shape in zip(inputs, shapes, strict=True) if batch.stated or min(shape, default=1) <= 0]

    lengths = {}
    for axis, length in zip([of_batch, *others], [batch.size, *(stated or [])], strict=False):
        lengths[axis.dim_param] = axis.dim_value = length
    lengths.pop("", None)
    for value in inputs:
        for place, axis in enumerate(_axes(value)):
            if axis.dim_value > 0:
                continue
            if axis.dim_param not in lengths and (place != index or value is inputs[0]):
                raise InputError(f"{value.name}: axis {place} has no length; give one with --input")
            axis.dim_value = lengths.get(axis.dim_param, batch.size)
    if stated or not batch.stated:
        _restate_shapes(model.graph, lengths)
    return FixedInputs([value.name for value in varying], batch, settled=confirmed or not batch.stated)


def _restate_shapes(graph: onnx.GraphProto, lengths: dict[str, int]) -> None:
    """Stated shapes could contradict the lengths just set. They are kept only where ONNX cannot infer them."""
    foreign = {name for node in graph.node if ":" in kind_of(node) for name in node.output}
    for value in (*graph.value_info, *graph.output):
        named = [axis for axis in _axes(value) if axis.dim_value <= 0]
        if value.name in foreign and named and all(axis.dim_param in lengths for axis in named):
            for axis in named:
                axis.dim_value = lengths[axis.dim_param]
        elif value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
