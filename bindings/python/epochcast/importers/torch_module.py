"""A torch.nn.Module as layers, from the ATen operators that one forward pass dispatches."""

import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.graph import TRACER_BATCH, Graph, Layer
from epochcast.importers.torch_values import Values

_PLAIN = {
    "_log_softmax": "softmax",
    "_safe_softmax": "softmax",
    "_softmax": "softmax",
    "_unsafe_view": "reshape",
    "add": "add",
    "baddbmm": "matmul",
    "bmm": "matmul",
    "cat": "concat",
    "div": "multiply",
    "gelu": "gelu",
    "hardtanh": "relu",
    "leaky_relu": "leaky-relu",
    "mul": "multiply",
    "native_dropout": "dropout",
    "relu": "relu",
    "sigmoid": "sigmoid",
    "silu": "silu",
    "sub": "add",
    "tanh": "tanh",
}
# The operands of products that can hold a batch. A product costs its arithmetic even where no sample reaches them.
_FACTORS = {
    "addmm": ["mat1"],
    "baddbmm": ["batch1", "batch2"],
    "bmm": ["self", "mat2"],
    "convolution": ["input"],
    "mm": ["self"],
}


def _layer(kind: str, arguments: dict[str, Any], output: torch.Tensor) -> Layer | None:
    if kind == "convolution":
        layer = {"op": "conv", "channels": output.shape[1], "kernel": list(arguments["weight"].shape[2:])}
        layer |= {key: _per_axis(arguments[key]) for key in ("stride", "padding", "dilation")}
        layer |= {"groups": arguments["groups"], "bias": arguments["bias"] is not None}
        if arguments["transposed"]:
            layer |= {"op": "conv-transpose", "output_padding": _per_axis(arguments["output_padding"])}
        return layer
    if kind.startswith(("max_pool", "avg_pool")) and set(arguments.get("dilation", [1])) == {1}:
        kernel = _per_axis(arguments["kernel_size"])
        layer = {"op": kind[:3] + "pool", "kernel": kernel, "stride": _per_axis(arguments.get("stride", [])) or kernel}
        return layer | {"padding": _per_axis(arguments.get("padding", [0])), "ceil": arguments.get("ceil_mode", False)}
    if kind == "mean" and output.numel() == arguments["self"].shape[:2].numel() and output.dim() > 1:
        return {"op": "avgpool", "global": True}
    if kind in {"addmm", "mm"}:
        return {"op": "dense", "features": output.shape[-1], "bias": kind == "addmm"}
    if "batch_norm" in kind and arguments["weight"] is not None:
        return {"op": "batchnorm"}
    if kind == "native_layer_norm" and len(arguments["normalized_shape"]) == 1 and arguments["bias"] is not None:
        return {"op": "layernorm"}
    if kind.startswith("upsample"):
        return {"op": "upsample"}
    return {"op": _PLAIN[kind]} if kind in _PLAIN else None


def _per_axis(values: Sequence[int]) -> int | list[int]:
    return values[0] if len(set(values)) == 1 else list(values)


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, graph: Graph, parameters: list[torch.Tensor]) -> None:
        super().__init__()
        self.graph = graph
        self.values = Values()
        self.scope = [""]
        self._trained = {id(parameter) for parameter in parameters if parameter.requires_grad}
        self._weights = {id(parameter): {id(parameter): parameter.numel()} for parameter in parameters}
        self._bases: dict[int, torch.Tensor] = {}  # Of views.
        self._alive: list[Any] = []  # A freed tensor's id would be given to another.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self.values.run(func, args, kwargs or {})
        self._alive.append(result)
        kind = func.overloadpacket.__name__.rstrip("_")
        name = self.scope[-1] or kind
        arguments = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | (kwargs or {})
        factors = [arguments[key] for key in _FACTORS.get(kind, [])]
        for factor in factors:
            if id(factor) not in self.graph and any(extent % TRACER_BATCH == 0 for extent in factor.shape):
                self.graph.add_source(name, id(factor), factor.shape, *self._counted(self._weights.pop(id(factor), {})))

        inputs = [id(leaf) for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        outputs = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        weights = {key: count for tensor in inputs for key, count in self._weights.get(tensor, {}).items()}
        data = [tensor for tensor in (map(id, factors) if kind == "baddbmm" else inputs) if tensor in self.graph]
        view = func.is_view or kind.startswith("unsafe_split")
        if view:
            self._bases |= {id(output): self._bases.get(inputs[0], args[0]) for output in outputs}
        if not data:
            self._weights |= {id(output): weights for output in outputs}
        elif outputs and not (kind.endswith("_like") or kind.startswith("new_")):
            layer = {"op": "reshape"} if view else _layer(kind, arguments, outputs[0])
            # Further outputs of other operators are statistics or indices for the backward pass.
            shapes = {id(output): output.shape for output in (outputs if view else outputs[:1])}
            self.graph.add(name, kind, layer, data, dict(shapes.items()), *self._counted(weights))
            # `whole[:, 1:] = part` changes `whole` too.
            if func._schema.is_mutable and (whole := self._bases.get(id(outputs[0]))) is not None:
                self.graph.follow_on(name, id(whole), whole.shape)
        return result

    def _counted(self, weights: dict[int, int]) -> tuple[dict[Hashable, int], bool]:
        """The weights that a layer counts, and whether it is frozen."""
        trained = self._trained.intersection(weights)
        return {key: weights[key] for key in trained or weights}, not trained


def _batch(sample: Any, recorder: _Recorder) -> torch.Tensor:
    if isinstance(sample, torch.Tensor):
        batch = torch.empty((TRACER_BATCH, *sample.shape), dtype=sample.dtype, device="meta")
        recorder.values.state(batch, sample)
    elif isinstance(sample, Collection) and all(isinstance(length, Integral) and int(length) > 0 for length in sample):
        batch = torch.empty((TRACER_BATCH, *sample), device="meta")
    else:
        raise InputError("input: must be one sample as a tensor, its shape, or a dict of these by forward's keywords")
    recorder.graph.add_input(id(batch), batch.shape)
    return batch


def import_module(module: torch.nn.Module, sample: Any) -> dict[str, Any]:
    """Runs on the meta device, so it computes no layer and leaves the module as it was."""
    state = {
        name: torch.empty_like(tensor, device="meta")
        for name, tensor in (*module.named_parameters(), *module.named_buffers())
    }
    parameters = [state[name].requires_grad_(each.requires_grad) for name, each in module.named_parameters()]
    recorder = _Recorder(Graph(TRACER_BATCH), parameters)
    for name, buffer in module.named_buffers():
        recorder.values.state(state[name], buffer)
    named = {key: _batch(each, recorder) for key, each in sample.items()} if isinstance(sample, Mapping) else {}
    unnamed = () if named else (_batch(sample, recorder),)

    names = {child: name for name, child in module.named_modules()}

    def enter(child: torch.nn.Module, _inputs: Any) -> None:
        recorder.scope.append(names[child])

    def leave(*_: Any) -> None:
        recorder.scope.pop()

    hooks = [
        hook for child in names for hook in (child.register_forward_pre_hook(enter), child.register_forward_hook(leave))
    ]
    try:
        with recorder:
            torch.func.functional_call(module, state, unnamed, named)
    except (RuntimeError, ValueError, TypeError) as error:
        where = f"{type(module).__name__}.{recorder.scope[-1]}".rstrip(".")
        shapes = ", ".join(str(list(batch.shape[1:])) for batch in (*unnamed, *named.values()))
        raise InputError(f"{where}: does not run on a sample of shape {shapes}: {error}") from error
    finally:
        for hook in hooks:
            hook.remove()
    if missed := [name for name, each in state.items() if each.requires_grad and not recorder.graph.counts(id(each))]:
        more = f" and {len(missed) - 1} more" if missed[1:] else ""
        warnings.warn(
            f"parameters that reach no layer are left out: {missed[0]}{more}", PredictionWarning, stacklevel=3
        )
    return recorder.graph.workload()
