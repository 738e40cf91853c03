"""Builds a workload's list of layers from the operators of another framework's graph."""

import math
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from epochcast import verbs
from epochcast.errors import PredictionWarning

Shape = list[int]
Layer = dict[str, Any]

# A prime that no real axis is a multiple of, so the batch can be found again after any reshape or transpose.
TRACER_BATCH = 1009
_WITH_WEIGHTS = {"conv", "conv-transpose", "dense", "batchnorm", "layernorm"}


def _attends(shapes: list[Shape], sharing: int, output: Shape) -> bool:
    """Whether a query, key and value give this output. Among their features, `sharing` heads have the same keys."""
    if len(shapes) != 3 or len(output) < 2 or any(len(shape) != len(output) for shape in shapes):
        return False
    query, key, value = shapes
    joined = key[:-1] == value[:-1] and key[-1] * sharing == query[-1]
    return joined and math.prod(query[:-2]) % math.prod(key[:-2]) == 0 and output == [*query[:-1], value[-1] * sharing]


class Graph:
    """Follows the tensors that depend on the input. Shapes go in whole, and are kept per sample."""

    def __init__(self, batch: int) -> None:
        self._batch = batch
        self._input: Shape = []
        self._layers: list[Layer] = []
        self._tensors: dict[Hashable, tuple[str, Shape]] = {}
        self._names: Counter[str] = Counter(("input", "previous"))
        self._weights: set[Hashable] = set()
        self._generic: Counter[str] = Counter()
        self._owned: dict[str, int] = {}  # For each layer with weights, those that no earlier one has.
        self.recompute_group: str | None = None  # Of the layers that are added next.

    def __contains__(self, tensor: Hashable) -> bool:
        return tensor in self._tensors

    def counts(self, weight: Hashable) -> bool:
        return weight in self._weights

    def add_input(self, tensor: Hashable, shape: Sequence[int]) -> None:
        if self._input:
            self.follow_on("input", tensor, shape)
        else:
            self._input = self._sample(shape)
            self._tensors[tensor] = "input", self._input

    def follow_on(self, name: str, tensor: Hashable, shape: Sequence[int]) -> None:
        """A tensor that costs nothing, and has a gradient if the last layer's output has one."""
        sample = self._sample(shape)
        self._tensors[tensor] = self._append(name, {"op": "reshape", "input": sample, "shape": sample}), sample

    def add_source(
        self, name: str, tensor: Hashable, shape: Sequence[int], weights: Mapping[Hashable, int], frozen: bool
    ) -> None:
        """A tensor that is made for each sample but not from it, such as a first hidden state or learned queries."""
        self._tensors[tensor] = self._append(name, {"op": "slice", "from": ["input"], "shape": [1]}), [1]
        self.add(name, "fill", None, [tensor], {tensor: shape}, weights, frozen)

    def add(
        self,
        name: str,
        kind: str,
        layer: Layer | None,
        inputs: Sequence[Hashable],
        outputs: Mapping[Hashable, Sequence[int]],
        weights: Mapping[Hashable, int],
        frozen: bool = False,
    ) -> None:
        """`layer` is the operator in our terms, or None for one to cost by its memory traffic under the name `kind`."""
        sources = [self._tensors[tensor] for tensor in inputs]
        fresh = sum(count for key, count in weights.items() if key not in self._weights)
        self._weights.update(weights)
        for tensor, whole in outputs.items():
            shape = self._sample(whole)
            entry = layer and self._fitted(layer, sources, shape, bool(weights))
            if entry is None:
                self._generic[kind] += 1
                entry = {"op": "generic", "type": kind, "shape": shape, "from": [source for source, _ in sources]}
            if frozen and (weights or entry["op"] in _WITH_WEIGHTS):
                entry["frozen"] = True
            unique = self._append(name, entry)
            self._tensors[tensor] = unique, shape
            if weights:
                self._owned[unique], fresh = fresh, 0
            if entry.get("global") and len(shape) == 1:
                self._tensors[tensor] = self._append(name, {"op": "flatten"}), shape

    def workload(self) -> dict[str, Any]:
        if self._generic:
            kinds = ", ".join(f"{kind} ({count})" for kind, count in sorted(self._generic.items()))
            warnings.warn(
                f"these operators are costed by their memory traffic alone: {kinds}", PredictionWarning, stacklevel=3
            )
        network = {"input": self._input, "layers": self._layers}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PredictionWarning)  # It would repeat ours.
            inferred = verbs.layers({"train_samples": 1, "sample_size": "1 B", **network})["layers"]
        for layer, row in zip(self._layers, inferred, strict=True):
            owned = self._owned.get(layer["name"])
            if owned not in {None, row["parameters"] + row["frozen_parameters"]}:
                layer["parameters"] = owned
        return network

    def _sample(self, shape: Sequence[int]) -> Shape:
        for axis, extent in enumerate(shape):
            if extent % self._batch == 0:
                rest = [extent // self._batch] if extent > self._batch else []
                return [*shape[:axis], *rest, *shape[axis + 1 :]] or [1]
        return list(shape) or [1]

    def _append(self, name: str, entry: Layer) -> str:
        unique = name = name.lstrip("$")  # It would be read as a variable.
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}#{self._names[name]}"
        self._names[unique] += 1
        if entry.get("from") == [self._layers[-1]["name"] if self._layers else "input"]:
            del entry["from"]
        group = {"recompute_group": self.recompute_group} if self.recompute_group else {}
        self._layers.append({"name": unique, **entry, **group})
        return unique

    def _fitted(self, layer: Layer, sources: list[tuple[str, Shape]], output: Shape, weighted: bool) -> Layer | None:
        """The layer with its sources, or None where our op would not give this output from them."""
        op, shapes = layer["op"], [shape for _, shape in sources]
        if weighted and op not in _WITH_WEIGHTS and op != "attention":  # Its weights are a bias on the scores.
            return None
        first = shapes[0]
        entry = {**layer, "from": [source for source, _ in sources]}
        if op in {"reshape", "slice", "upsample"}:
            entry |= {"shape": output, "from": entry["from"][:1]}
        if op in {"reshape", "slice"}:
            entry["op"] = "reshape" if math.prod(output) == math.prod(first) else "slice"
            fits = math.prod(output) <= math.prod(first)
        elif op in {"add", "multiply"}:
            same_rank = all(len(shape) == len(output) for shape in shapes)
            fits = same_rank and [max(axis) for axis in zip(*shapes, strict=True)] == output
        elif op == "concat":
            axes = [axis for axis, (a, b) in enumerate(zip(first, output, strict=False)) if a != b] or [0]
            entry["axis"] = axes[0]
            fits = all(len(shape) == len(output) for shape in shapes)
            fits = fits and sum(shape[axes[0]] for shape in shapes) == output[axes[0]]
        elif op == "matmul":
            second = [output[-1], first[-1]] if layer.get("transpose") else [first[-1], output[-1]]
            fits = len(first) > 1 and shapes[1:] == [[*first[:-2], *second]]
        elif op == "attention":
            entry = ({"op": op, "heads": 1} if len(first) == 2 else {}) | entry | {"from": entry["from"][:3]}
            fits = _attends(shapes[:3], entry.get("heads", 1) // entry.get("kv_heads", 1), output)
        elif op == "dense":
            fits = len(shapes) == 1 and output == [*first[:-1], layer["features"]]
        elif op in {"conv", "conv-transpose", "maxpool", "avgpool", "upsample"}:
            fits = (len(shapes) == 1 or op == "upsample") and 2 <= len(first) <= 4
            fits = fits and output[0] == layer.get("channels", first[0])
        else:
            fits = shapes == [output]
        return entry if fits else None
