"""Which inputs of an ONNX model hold samples. A model that was exported without its weights has those as inputs too."""

import math
import re

from epochcast.importers.batch import Batch
from epochcast.importers.caveats import listed
from epochcast.importers.onnx_axes import Place, follow_axis, multiplies
from epochcast.importers.onnx_nodes import attributes_of
from epochcast.importers.onnx_products import factors_of, is_product
from epochcast.importers.onnx_unroll import Unrolled
from epochcast.importers.onnx_weights import may_be_weight, weight_inputs

# As PyTorch names the parameters of a child module. Its other inputs are called "input.1" or "onnx::Add_1".
_OF_A_MODULE = re.compile(r"\.\d*[a-z_]\w*$|(^|\.)(weight|bias)", re.IGNORECASE)


def sample_inputs(inputs: list[str], model: Unrolled, batch: Batch) -> tuple[list[str], str]:
    """Those that hold samples, as the first does, and a warning if that is a guess."""
    if not batch.stated:
        return inputs, ""
    shapes = model.shapes
    candidates = [name for name in inputs[1:] if may_be_weight(name, model)]
    if any(may_be_weight(name, model) and shapes[name][1:] for name in model.initializers):
        factors = _in_places_of_weights(model) if shapes[inputs[0]][batch.axis] == batch.size else set()
        return inputs, _doubt(
            [name for name in candidates if name in factors and batch.size not in shapes[name]], model
        )

    weights = {name for name in candidates if not _batch_axes(name, model, batch) or _OF_A_MODULE.search(name)}
    tables = (node for node in model.nodes if node.op_type == "Gather" and not attributes_of(node).get("axis"))
    placed = _in_places_of_weights(model) | {node.input[0] for node in tables if shapes.get(node.input[1])}
    # Two inputs of one shape, and nothing else, are two views of the samples.
    if len(candidates) > 1 or any(shapes[name] != shapes[inputs[0]] for name in candidates):
        placed |= {
            node.input[0] for node in model.nodes if node.op_type == "Transpose" and placed.intersection(node.output)
        }
    weights |= placed.intersection(candidates)
    # Exporters list the samples first.
    leading = candidates[: min(map(candidates.index, weights), default=len(candidates))]
    unsure = [name for name in candidates if name not in weights]
    doubtful = []
    if batch.size > 1:
        steps = follow_axis(model, inputs[0], batch.axis)
        places = {inputs[0]: Place(batch.axis)} | {name: at for step in steps for name, at in step.places.items()}
        weights |= {name for name in unsure if not _has_batch(name, model, batch, places, name in leading)}
    elif weights:
        weights |= {name for name in unsure if name not in leading and model.from_pytorch}
        multiplied = {factors_of(node)[0] for node in model.nodes if is_product(node)}
        doubtful = [name for name in unsure if name not in weights | multiplied]
    return [name for name in inputs if name not in weights], _doubt(doubtful, model)


def _batch_axes(name: str, model: Unrolled, batch: Batch) -> list[int]:
    """Those that are as long as the batch, where a batch is found. A recurrent state has it second."""
    shape = model.shapes[name]
    usual = {0, batch.axis, 1} if batch.size > 1 else {batch.axis if len(shape) > 1 else 0}
    return [axis for axis in sorted(usual) if shape[axis : axis + 1] == [batch.size]]


def _in_places_of_weights(model: Unrolled) -> set[str]:
    """MatMul and Einsum also multiply one sample's matrices with each other."""
    return {
        name
        for node in model.nodes
        for name in weight_inputs(node)
        if node.op_type not in {"MatMul", "Einsum"}
        or (node.op_type == "MatMul" and len(model.shapes.get(name) or []) < 3)
    }


def _has_batch(name: str, model: Unrolled, batch: Batch, places: dict[str, Place], leading: bool) -> bool:
    """Whether an axis of this input is the batch, and not only as long. `places` are those of the first input's."""

    def is_batch(axis: int) -> bool:
        in_own_network = False  # As the text is in a model of images and texts.
        for step in follow_axis(model, name, axis):
            if step.mixes:
                return False
            if met := step.places.keys() & places.keys():
                pairs = leading and in_own_network and all(model.shapes[each] == [batch.size] * 2 for each in met)
                return pairs or all(step.places[each] == places[each] for each in met)
            in_own_network = in_own_network or (bool(step.places) and multiplies(step.node))
        return leading and in_own_network

    return any(map(is_batch, _batch_axes(name, model, batch)))


def _doubt(names: list[str], model: Unrolled) -> str:
    size = sum(math.prod(model.shapes[name]) for name in names)
    text = (
        f"these inputs are taken to hold samples, though they may be weights of {size:,} parameters: {listed(names)}. "
        "Export the model with its weights, or with the batch left open"
    )
    return text if names else ""
