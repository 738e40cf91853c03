"""Builds a workload's list of layers from the operators of another framework's graph."""

import math
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from epochcast import verbs
from epochcast.errors import PredictionWarning
from epochcast.importers.batch import Batch, Shape
from epochcast.importers.caveats import Caveats

Layer = dict[str, Any]
Weights = Mapping[Hashable, int]
"""Stored tensors, with the parameters of each."""

_WITH_WEIGHTS = {"conv", "conv-transpose", "dense", "batchnorm", "layernorm"}


@dataclass(frozen=True)
class Tensor:
    """A tensor of the other framework, for the whole batch."""

    key: Hashable
    shape: Shape
    weights: Weights = field(default_factory=dict)  # What it is made of, if no sample reaches it.
    unrepeated: bool = False  # No operator has repeated those weights, so none of its axes is the batch.


@dataclass(frozen=True)
class Activation:
    """The output of a layer, for one sample."""

    layer: str
    shape: Shape
    learns: bool = False  # It has a gradient.


def _described(network: dict[str, Any], **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PredictionWarning)  # It would repeat ours.
        return verbs.layers({"train_samples": 1, "sample_size": "1 B", **network}, **options)


class Graph:
    """Follows the tensors that depend on the input. Shapes go in whole, and are kept per sample."""

    def __init__(self, batch: Batch, frozen: Set[Hashable] = frozenset()) -> None:
        self.batch = batch
        self.caveats = Caveats(batch)
        self.recompute_group: str | None = None  # Of the layers that are added next.
        self._frozen = frozen
        self._input: Shape = []
        self._layers: list[Layer] = []
        self._last = Activation("input", [])
        self._tensors: dict[Hashable, Activation] = {}
        self._detached: set[Hashable] = set()
        self._unread: dict[Hashable, Shape] = {}  # By-products.
        self._names: Counter[str] = Counter(("input", "previous"))
        self._counted: set[Hashable] = set()
        self._stopped: dict[Hashable, int] = {}
        self._owned: dict[str, int] = {}  # For each layer with weights, those that no earlier one has.
        self._unless_fused: dict[str, list[Layer]] = {}

    def __contains__(self, tensor: Hashable) -> bool:
        return tensor in self._tensors

    def __getitem__(self, tensor: Hashable) -> Activation:
        if shape := self._unread.pop(tensor, None):
            main = self._tensors[tensor]
            self._tensors[tensor] = self.view(main.layer, main, shape)
        if tensor in self._detached and (attached := self._tensors[tensor]).learns:
            self._without_gradient(f"{attached.layer}.detached")
            self._tensors[tensor] = self._restated(f"{attached.layer}.detached", attached.shape)
        return self._tensors[tensor]

    @property
    def counted(self) -> Set[Hashable]:
        """The weights that the layers have so far."""
        return self._counted

    def learns(self, tensor: Tensor) -> bool:
        return self[tensor.key].learns if tensor.key in self else not self._frozen >= tensor.weights.keys()

    def add_input(self, tensor: Hashable, shape: Sequence[int]) -> None:
        if self._input:
            self.follow_on("input", tensor, shape)
        else:
            self._input = self.batch.sample(shape)
            self._tensors[tensor] = Activation("input", self._input)

    def follow_on(self, name: str, tensor: Hashable, shape: Sequence[int]) -> None:
        """A tensor that costs nothing, and has a gradient if the last layer's output has one."""
        self._keep(tensor, self._restated(name, self.batch.sample(shape)))

    def detach(self, tensor: Hashable, copy: Hashable) -> None:
        """`copy` is `tensor` without its gradient."""
        self._keep(copy, self[tensor] if tensor in self._unread else self._tensors[tensor])
        self._detached.add(copy)

    def stopped(self, tensor: Tensor) -> Tensor:
        """It as read by an operator that gives it no gradient. Its weights are frozen, unless another trains them."""
        self._stopped |= tensor.weights
        if tensor.key not in self:
            return replace(tensor, weights={})
        self.detach(tensor.key, (tensor.key, "detached"))
        return Tensor((tensor.key, "detached"), tensor.shape)

    def add_stopped_weights(self) -> None:
        """After the last operator."""
        self.recompute_group = None
        self.add_frozen("no_grad", self._stopped)

    def by_product(self, main: Activation, tensor: Tensor) -> None:
        """A further output of the operator that made `main`. It becomes a layer only if something reads it."""
        self._tensors[tensor.key] = main
        self._unread[tensor.key] = self.batch.sample(tensor.shape)

    def source(self, name: str, shape: Shape, weights: Weights) -> Activation:
        """A tensor that is made for each sample but not from it, such as a first hidden state or learned queries."""
        return self.generic(name, "fill", [self._without_gradient(name)], shape, weights)

    def add_frozen(self, name: str, weights: Weights) -> None:
        """Weights that take memory, and that no other layer counts."""
        if count := self._claim(weights):
            entry = {"op": "generic", "type": "frozen weights", "parameters": count, "frozen": True}
            self._append(name, entry, [self._without_gradient(name)], [1], learns=False)

    def view(self, name: str, source: Activation, shape: Shape) -> Activation:
        """`source` in another shape. A larger one repeats it."""
        if shape == source.shape:
            return source
        if math.prod(shape) > math.prod(source.shape):
            return self.generic(name, "expand", [source], shape, {})
        op = "reshape" if math.prod(shape) == math.prod(source.shape) else "slice"
        return self.layer(name, {"op": op, "shape": shape}, [source], shape, {})

    def bind(self, result: Tensor, activation: Activation) -> None:
        """Later operators read `activation` as `result`."""
        self._keep(result.key, self.view(f"{activation.layer}.output", activation, self.batch.sample(result.shape)))

    def generic(self, name: str, kind: str, sources: list[Activation], shape: Shape, weights: Weights) -> Activation:
        """An operator to cost by its memory traffic."""
        self.caveats.generic[kind] += 1
        return self.layer(name, {"op": "generic", "type": kind, "shape": shape}, sources, shape, weights)

    def layer(
        self, name: str, entry: Layer, sources: list[Activation], shape: Shape, weights: Weights, trained: bool = False
    ) -> Activation:
        """`entry` must give `shape` from `sources`. With `trained`, it has a filter that learns but is no weight."""
        own = {key: count for key, count in weights.items() if key not in self._frozen}
        if trained := trained or bool(own):
            self.add_frozen(f"{name}.frozen", {key: weights[key] for key in weights if key not in own})
        fresh, weighted = self._claim(weights), bool(weights) or entry["op"] in _WITH_WEIGHTS
        if weighted and not trained:
            entry = entry | {"frozen": True}
        elif weighted and not fresh and entry["op"] not in _WITH_WEIGHTS:  # With no parameters it would not learn.
            entry, weighted = entry | {"parameters": sum(own.values()), "shared": True}, False
        output = self._append(name, entry, sources, shape, trained or any(source.learns for source in sources))
        if weighted:
            self._owned[output.layer] = fresh
        return output

    def add(
        self,
        name: str,
        kind: str,
        layer: Layer | None,
        inputs: Sequence[Hashable],
        outputs: Mapping[Hashable, Sequence[int]],
        weights: Weights,
    ) -> None:
        """An operator that is no product. `layer` is it in our terms, or None for a generic one of this `kind`."""
        sources = [self[tensor] for tensor in inputs]
        for tensor, whole in outputs.items():
            shape = self.batch.sample(whole)
            entry = layer and _fitted(layer, [source.shape for source in sources], shape, bool(weights))
            # A pool's window slides over the axes after the first two, which must be the batch and the channels.
            if entry is None or (entry["op"].endswith("pool") and whole[0] != self.batch.size):
                output = self.generic(name, kind, sources, shape, weights)
            else:
                output = self.layer(name, entry, sources[:1] if "shape" in entry else sources, shape, weights)
                if entry.get("global") and len(shape) == 1:
                    output = self.layer(name, {"op": "flatten"}, [output], shape, {})
            self._keep(tensor, output)

    def replace_unless_fused(self, product: Activation, entries: list[Layer]) -> None:
        """Other layers for a `matmul`, unless it turns out to be a part of attention, which must stay fusable."""
        self._unless_fused[product.layer] = entries

    def workload(self) -> dict[str, Any]:
        described = _described({"input": self._input, "layers": self._layers})
        for layer, row in zip(self._layers, described["layers"], strict=True):
            owned = self._owned.get(layer["name"])
            if owned not in {None, row["parameters"] + row["frozen_parameters"]}:
                layer["parameters"] = owned
        if self._unless_fused:
            self._replace_unfused()
        for previous, layer in zip([{"name": "input"}, *self._layers], self._layers, strict=False):
            if layer.get("from") == [previous["name"]]:
                del layer["from"]
        self.caveats.warn(described["forward_flops"])
        return {"input": self._input, "layers": self._layers}

    def _replace_unfused(self) -> None:
        rows = _described({"input": self._input, "layers": self._layers}, attention="fused")["layers"]
        layers = []
        for layer, row in zip(self._layers, rows, strict=True):
            if row["op"] != "matmul" or layer["name"] not in self._unless_fused:
                layers.append(layer)
                continue
            entries = self._unless_fused[layer["name"]]
            names = [*(self._unique(layer["name"]) for _ in entries[1:]), layer["name"]]
            group = {key: layer[key] for key in layer.keys() & {"recompute_group"}}
            layers += [{"name": name, **entry, **group} for name, entry in zip(names, entries, strict=True)]
        self._layers = layers

    def _keep(self, tensor: Hashable, activation: Activation) -> None:
        self._tensors[tensor] = activation
        self._detached.discard(tensor)
        self._unread.pop(tensor, None)

    def _claim(self, weights: Weights) -> int:
        """The parameters that no earlier layer has."""
        fresh = sum(count for key, count in weights.items() if key not in self._counted)
        self._counted.update(weights)
        return fresh

    def _without_gradient(self, name: str) -> Activation:
        return self._append(name, {"op": "slice", "shape": [1]}, [Activation("input", self._input)], [1], learns=False)

    def _restated(self, name: str, shape: Shape) -> Activation:
        return self._append(name, {"op": "reshape", "input": shape, "shape": shape}, [], shape, self._last.learns)

    def _unique(self, name: str) -> str:
        unique = name = name.lstrip("$") or "layer"  # It would be read as a variable.
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}#{self._names[name]}"
        self._names[unique] += 1
        return unique

    def _append(self, name: str, entry: Layer, sources: list[Activation], shape: Shape, learns: bool) -> Activation:
        self._last = Activation(self._unique(name), shape, learns)
        read = {"from": [source.layer for source in sources]} if sources else {}
        group = {"recompute_group": self.recompute_group} if self.recompute_group else {}
        self._layers.append({"name": self._last.layer, **entry, **read, **group})
        return self._last


def _fitted(layer: Layer, shapes: list[Shape], output: Shape, weighted: bool) -> Layer | None:
    """The layer with the keys that follow from its shapes, or None where our op would not give this output."""
    op, first, entry = layer["op"], shapes[0], dict(layer)
    if weighted and op not in _WITH_WEIGHTS:
        return None
    same_rank = all(len(shape) == len(output) for shape in shapes)
    if op in {"reshape", "slice", "upsample"}:
        entry["shape"] = output
    if op in {"reshape", "slice"}:
        entry["op"] = "reshape" if math.prod(output) == math.prod(first) else "slice"
        fits = math.prod(output) <= math.prod(first)
    elif op in {"add", "multiply"}:
        fits = same_rank and [max(axis) for axis in zip(*shapes, strict=True)] == output
        fits = fits and all(length in {1, whole} for s in shapes for length, whole in zip(s, output, strict=True))
    elif op == "concat":
        axis = entry["axis"] = next((i for i, (a, b) in enumerate(zip(first, output, strict=False)) if a != b), 0)
        fits = same_rank and sum(shape[axis] for shape in shapes) == output[axis]
        fits = fits and all([*shape[:axis], output[axis], *shape[axis + 1 :]] == output for shape in shapes)
    elif op in {"maxpool", "avgpool", "upsample"}:
        fits = (len(shapes) == 1 or op == "upsample") and 2 <= len(first) <= 4 and output[0] == first[0]
        fits = fits and (len(output) == len(first) or (bool(layer.get("global")) and len(output) == 1))
    else:
        fits = shapes == [output]
    return entry if fits else None
