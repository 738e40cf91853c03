"""Which axis is the batch, in an ONNX model whose lengths are all fixed and so have no names."""

from typing import NamedTuple

import onnx

from epochcast.importers.batch import Batch
from epochcast.importers.onnx_axes import follow_axis, multiplies
from epochcast.importers.onnx_nodes import name_of
from epochcast.importers.onnx_products import factors_of, is_product
from epochcast.importers.onnx_unroll import Unrolled


class _Course(NamedTuple):
    """How one axis of the input fares."""

    end: int  # The index of the node that mixes it, or else that after the last product that keeps it.
    mixer: onnx.NodeProto | None = None
    paired: bool = False  # The mixer multiplies it with itself, as a contrastive loss does with the batch.
    convolved: bool = False  # A convolution has taken it for its images.


def _course(model: Unrolled, name: str, axis: int) -> _Course:
    end, convolved, holders = 0, False, {name}
    for step in follow_axis(model, name, axis):
        if step.mixes:
            paired = is_product(step.node) and holders.issuperset(factors_of(step.node))
            return _Course(step.position, step.node, paired, convolved)
        holders.update(step.places)
        if step.places and (multiplies(step.node) or step.node.op_type == "Softmax"):
            end = step.position + 1
            convolved = convolved or "Conv" in step.node.op_type
    return _Course(end, convolved=convolved)


def mixes_first_axis(model: Unrolled, name: str) -> bool:
    return model.shapes[name][0] > 1 and _course(model, name, 0).mixer is not None


def infer_batch(model: Unrolled, name: str) -> tuple[Batch, str]:
    """The batch of this input, and a warning if that is a guess.

    Samples stay apart, so the batch is the axis that the most products keep whole. On a tie it is the first.
    """
    shape = model.shapes[name]
    usual = Batch(shape[0], stated=True)
    if shape[0] == 1:
        return usual, ""
    first = _course(model, name, 0)
    last = max((index + 1 for index, node in enumerate(model.nodes) if multiplies(node)), default=0)
    others = {axis: _course(model, name, axis) for axis in range(1, len(shape)) if shape[axis] > 1}
    if shape[1:2] == [1] and not first.convolved:  # An axis of length 1 leaves no trace, and nothing mixes it.
        others[1] = _Course(last)
    apart = {axis: each.end for axis, each in sorted(others.items()) if each.mixer is None}

    def guess(text: str) -> str:
        return f"{name}: {text}. State one sample's shape with --input to confirm or change that"

    reason = f"{name_of(first.mixer)} mixes" if first.mixer else "the last products no longer have"
    if apart and max(apart.values()) > first.end:
        axis = max(apart, key=apart.__getitem__)
        found = f"the batch is taken to be axis {axis} of {shape}, as {reason} the first"
        return Batch(shape[axis], stated=True, axis=axis), guess(found)
    if first.mixer and not first.paired and not first.convolved:
        return Batch(1, stated=True), guess(f"all of {shape} is taken to be one sample, as {reason} its first axis")
    # A product of each sample with the others has a warning of its own.
    result = (model.shapes.get(first.mixer.output[0]) or []) if first.mixer and first.paired else []
    if first.mixer and sum(map(usual.divides, result)) < 2:
        return usual, guess(f"the batch is taken to be the first axis of {shape}, though {reason} it")
    # A network that treats each token alone shows no difference. It mostly has more tokens than samples.
    tokens = len(shape) == (3 if model.shapes.is_float(name) else 2)
    if tokens and apart.get(1) == first.end > 0 and shape[0] > shape[1] and not first.convolved:
        return usual, guess(f"the batch is taken to be the first axis of {shape}, though it may be the second")
    return usual, ""
