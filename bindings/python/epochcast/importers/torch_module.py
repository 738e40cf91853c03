"""A torch.nn.Module as layers, from the ATen operators that one forward pass dispatches."""

import inspect
import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from numbers import Integral
from types import FrameType
from typing import Any

import torch
import torch.utils.checkpoint
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.graph import TRACER_BATCH, Graph, Layer
from epochcast.importers.torch_attention import attention_handled_by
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


def _checkpoint_call() -> FrameType | None:
    """The outermost call of torch.utils.checkpoint.checkpoint() that is running, whatever name it goes by."""
    module = torch.utils.checkpoint
    code = inspect.unwrap(getattr(module, "_checkpoint_impl", module.checkpoint)).__code__
    found, frame = None, inspect.currentframe()
    while frame is not None:
        found, frame = frame if frame.f_code is code else found, frame.f_back
    return found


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
        self._checkpoints: dict[FrameType, str] = {}  # The recomputed group of each call.
        self._recording = True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self._recording:
            return func(*args, **(kwargs or {}))
        result = self.values.run(func, args, kwargs or {})
        self._alive.append(result)
        kind = func.overloadpacket.__name__.rstrip("_")
        name = self.scope[-1] or kind
        arguments = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | (kwargs or {})
        factors = [arguments[key] for key in _FACTORS.get(kind, [])]
        self._prepare(name, factors)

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

    def attend(self, arguments: dict[str, Any], run: Callable[[], torch.Tensor]) -> torch.Tensor:
        """Records scaled_dot_product_attention as one fused layer, which is how a GPU runs it."""
        name = self.scope[-1] or "attention"
        operands = [arguments[key] for key in ("query", "key", "value")]
        self._prepare(name, operands)
        if not all(id(operand) in self.graph for operand in operands):
            return run()
        self._recording = False
        try:
            output = run()
            if output.shape == operands[0].shape:  # A fused kernel lays it out as the query is, which saves a copy.
                output = torch.empty_like(operands[0]).requires_grad_(output.requires_grad).clone()
        finally:
            self._recording = True
        self._alive.append(output)
        layer = {"op": "attention", "fused": True, "causal": bool(arguments.get("is_causal"))}
        weights = self._counted(self._weights.get(id(arguments.get("attn_mask")), {}))
        self.graph.add(name, "attention", layer, [id(each) for each in operands], {id(output): output.shape}, *weights)
        return output

    def _prepare(self, name: str, factors: list[torch.Tensor]) -> None:
        """Notes whether the next layer is recomputed, and adds those of its factors that no sample reaches."""
        call = _checkpoint_call()
        group = f"checkpoint{len(self._checkpoints) + 1}"
        self.graph.recompute_group = self._checkpoints.setdefault(call, group) if call else None
        for factor in factors:
            if id(factor) not in self.graph and any(extent % TRACER_BATCH == 0 for extent in factor.shape):
                self.graph.add_source(name, id(factor), factor.shape, *self._counted(self._weights.pop(id(factor), {})))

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
        with recorder, attention_handled_by(recorder.attend):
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
