"""What PyTorch's exporters leave in a file about its stored tensors: which are buffers, copies or folded parameters."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import onnx
from onnx import numpy_helper

from epochcast.importers.caveats import listed
from epochcast.importers.onnx_nodes import with_nested

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
_CALL = "pkg.torch.onnx.fx_node"
# The TorchScript exporter names what it has folded after the operator that reads it.
_FOLDED = "onnx::"
_TRANSPOSED = "onnx::MatMul"
_REARRANGED = (_TRANSPOSED, "onnx::LSTM", "onnx::GRU", "onnx::RNN")
_NAME_OF_A_WEIGHT = re.compile(rf"weight|bias|lora|proj|expert|(^|[._])w[a-z]?\d*($|_)|^{_FOLDED}", re.IGNORECASE)


@dataclass
class Origins:
    """Empty for the file of any other exporter."""

    fixed: set[str] = field(default_factory=set)  # Buffers, and what was folded without any parameter.
    constants: set[str] = field(default_factory=set)  # Initializers of which the module knew nothing.
    copies: dict[str, str] = field(default_factory=dict)  # For a transposed or repeated weight, its first name.
    computed: set[str] = field(default_factory=set)  # Folded from a parameter by more than a transpose.
    altered: list[str] = field(default_factory=list)  # Parameters that are not in the file as they were.
    detaches: bool = False  # The module did, and no operator of the file stands for that.
    unlabelled: bool = False  # Its buffers look like its parameters.

    def original(self, name: str) -> str:
        first = self.copies.get(name, name)
        return self.copies.get(first, first)  # A repeated call may read a transposed copy.

    def warnings(self, weights: Collection[str], matrices: Collection[str]) -> list[str]:
        """`weights` were counted. `matrices` are those of them that have several axes."""
        messages = []
        folded = [name for name in weights if name.startswith(_FOLDED) and not name.startswith(_REARRANGED)]
        if altered := self.altered or (folded if self.unlabelled else []):
            option = "do_constant_folding=False" if self.unlabelled else "optimize=False"
            messages.append(
                f"the exporter has folded or merged these tensors, so the count of parameters may be off: "
                f"{listed(altered)}. Export in training mode, with {option}"
            )
        unsure = [name for name in matrices if not _NAME_OF_A_WEIGHT.search(name)]
        if self.unlabelled and unsure:
            messages.append(
                f"the file does not say whether these are parameters or buffers, and they are counted as trained: "
                f"{listed(unsure)}. An export with dynamo=True does"
            )
        if self.detaches:
            messages.append(
                "the module detaches a tensor, which ONNX does not record, so the backward pass may be too long. "
                "Import the module itself"
            )
        return messages


def is_from_pytorch(model: onnx.ModelProto) -> bool:
    return bool(model.producer_name == "pytorch")


def _note(holder: onnx.GraphProto | onnx.NodeProto | onnx.ValueInfoProto, key: str) -> str:
    return next((str(each.value) for each in getattr(holder, "metadata_props", []) if each.key == key), "")


def read_origins(model: onnx.ModelProto) -> Origins:
    """Needs the values of the weights, where the file has them."""
    if signature := _note(model.graph, _SIGNATURE):
        return _from_signature(model.graph, signature)
    if not is_from_pytorch(model):
        return Origins()
    return Origins(copies=_transposed_copies(model.graph) | _repeated_calls(model.graph), unlabelled=True)


def _from_signature(graph: onnx.GraphProto, signature: str) -> Origins:
    """The signature has a line such as "p_fc_weight: PARAMETER target='fc.weight'" for each tensor of the module."""
    lines = re.findall(r"^(\w+): (\w+) target='([^']*)'", signature, re.MULTILINE)
    parameters = {name: argument for argument, kind, name in lines if kind == "PARAMETER"}
    origins = Origins(fixed={name for _, kind, name in lines if kind != "PARAMETER"})
    notes = {value.name: _note(value, _FOLDED_FROM) for value in graph.value_info}
    stored = {tensor.name for tensor in graph.initializer}
    present = stored | {value.name for value in graph.input}
    altered = set()
    for name in stored - parameters.keys() - origins.fixed:
        sources = re.findall(r"'([^']*)'", notes.get(name, ""))
        own = parameters.keys() & sources
        if not own:
            (origins.fixed if sources else origins.constants).add(name)
        elif len(sources) == 1:  # Transposed or cast.
            origins.copies[name] = sources[0]
            present |= own
        else:
            altered |= own
            origins.computed.add(name)
    # The optimiser stores equal tensors once, as those of new norms are, and drops biases of zero.
    called = {word for node in with_nested(graph.node) for word in re.findall(r"%(\w+)", _note(node, _CALL))}
    altered |= {name for name, argument in parameters.items() if argument in called and name not in present}
    origins.detaches = any(re.fullmatch(r"detach(_\d+)?", word) for word in called)
    origins.altered = [name for name in parameters if name in altered]
    return origins


def _digests(tensors: Iterable[onnx.TensorProto], transposed: bool) -> dict[bytes, str]:
    """Of the matrices whose values tell them from others."""
    digests = {}
    for tensor in tensors:
        values = numpy_helper.to_array(tensor)
        if values.size and (values != values.flat[0]).any():
            digests[hashlib.sha256((values.T if transposed else values).tobytes()).digest()] = str(tensor.name)
    return digests


def _transposed_copies(graph: onnx.GraphProto) -> dict[str, str]:
    """A table of words that is also the head's weight is stored twice, if the head's transpose is folded."""
    matrices = [tensor for tensor in graph.initializer if len(tensor.dims) == 2 and tensor.raw_data]
    folded = [tensor for tensor in matrices if tensor.name.startswith(_TRANSPOSED)]
    shapes = {tuple(reversed(tensor.dims)) for tensor in folded}
    named = [tensor for tensor in matrices if not tensor.name.startswith(_FOLDED) and tuple(tensor.dims) in shapes]
    shapes = {tuple(reversed(tensor.dims)) for tensor in named}
    originals = _digests(named, transposed=False)
    copies = _digests((tensor for tensor in folded if tuple(tensor.dims) in shapes), transposed=True)
    return {name: originals[digest] for digest, name in copies.items() if digest in originals}


def _repeated_calls(graph: onnx.GraphProto) -> dict[str, str]:
    """Each call of a module has its own folded transpose, in nodes named "/fc/MatMul", "/fc_1/MatMul" and so on."""
    first = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity" and node.input}
    weights = defaultdict(list)
    for node in graph.node:
        for name in node.input if node.op_type == "MatMul" else []:
            if name.startswith(_TRANSPOSED):
                weights[first.get(name, name), re.sub(r"_\d+(?=/|$)", "", node.name)].append(name)
    return {name: names[0] for names in weights.values() for name in names[1:] if name != names[0]}
