"""Turns the ATen operators that a forward pass dispatches into layers."""

import math
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from epochcast.importers.attention import Attention, add_attention
from epochcast.importers.batch import Batch
from epochcast.importers.convolutions import Convolution, add_convolution
from epochcast.importers.graph import Graph, Layer, Tensor, Weights
from epochcast.importers.products import add_einsum
from epochcast.importers.torch_calls import surroundings
from epochcast.importers.torch_gradients import GradientPaths
from epochcast.importers.torch_outer import NamedProducts
from epochcast.importers.torch_products import Product, product_of
from epochcast.importers.torch_values import Values

_PLAIN = {
    "_log_softmax": "softmax",
    "_safe_softmax": "softmax",
    "_softmax": "softmax",
    "_unsafe_view": "reshape",
    "add": "add",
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


def _layer(kind: str, arguments: dict[str, Any], output: torch.Tensor) -> Layer | None:
    window = f"_pool{output.dim() - 2}d"
    if kind.startswith((f"max{window}", f"avg{window}")) and set(arguments.get("dilation", [1])) == {1}:
        kernel = _per_axis(arguments["kernel_size"])
        layer = {"op": kind[:3] + "pool", "kernel": kernel, "stride": _per_axis(arguments.get("stride", [])) or kernel}
        return layer | {"padding": _per_axis(arguments.get("padding", [0])), "ceil": arguments.get("ceil_mode", False)}
    if kind == "mean" and output.numel() == arguments["self"].shape[:2].numel() and output.dim() > 1:
        return {"op": "avgpool", "global": True}
    if "batch_norm" in kind and arguments["weight"] is not None:
        return {"op": "batchnorm"}
    if kind == "native_layer_norm" and len(arguments["normalized_shape"]) == 1 and arguments["bias"] is not None:
        return {"op": "layernorm"}
    if kind.startswith("upsample"):
        return {"op": "upsample"}
    return {"op": _PLAIN[kind]} if kind in _PLAIN else None


def _per_axis(values: Sequence[int]) -> int | list[int]:
    return values[0] if len(set(values)) == 1 else list(values)


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _weights_of(tensors: Sequence[Tensor]) -> Weights:
    return {key: count for tensor in tensors for key, count in tensor.weights.items()}


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, batch: Batch, parameters: list[torch.Tensor], unreached: Container[int]) -> None:
        """No gradient comes to the operators in `unreached`, which `paths` has found in an earlier run."""
        super().__init__()
        self._frozen = {id(parameter) for parameter in parameters if not parameter.requires_grad}
        self.graph = Graph(batch, self._frozen)
        self.paths = GradientPaths()
        self.named_products = NamedProducts()
        self.values = Values()
        self.scope = [""]
        self.complex_products: list[str] = []
        self.differentiates = False  # Forward itself runs a backward pass.
        self.selective_checkpoints = False
        self._weights: dict[int, Weights] = {id(each): {id(each): each.numel()} for each in parameters}
        self._bases: dict[int, torch.Tensor] = {}  # Of views.
        self._alive: list[Any] = []  # A freed tensor's id would be given to another.
        self._checkpoints: dict[Hashable, str] = {}  # The recomputed group of each.
        self._recording = True
        self._unreached = unreached
        self._has_gradient = True  # Of the operator that is being recorded, as is `_in_function`.
        self._in_function = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self._recording:
            return func(*args, **kwargs)
        # In inference mode, such operators as matmul and einsum arrive whole.
        if torch.is_inference_mode_enabled() and func.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            with self:
                return func.decompose(*args, **kwargs)
        result = self.values.run(func, args, kwargs)
        self._alive.append((args, result))
        if outputs := _tensors(result):
            self._record(func, args, kwargs, outputs)
        return result

    def attend(self, arguments: dict[str, Any], run: Callable[[], torch.Tensor]) -> torch.Tensor:
        """Records scaled_dot_product_attention as one fused layer, which is how a GPU runs it."""
        query, key, value = operands = [arguments[each] for each in ("query", "key", "value")]
        if not any(id(each) in self.graph or self.graph.batch.repeats(each.shape) for each in operands):
            return run()
        self._recording = False
        try:
            output = run()
            if output.shape == query.shape:  # A fused kernel lays it out as the query is, which saves a copy.
                output = torch.empty_like(query).requires_grad_(output.requires_grad).clone()
        finally:
            self._recording = True
        self._alive.append(output)
        self._look_around(detaches=False)
        attention = Attention(
            heads=math.prod(output.shape[:-2]),
            kv_heads=max(math.prod(key.shape[:-2]), math.prod(value.shape[:-2])),
            queries=query.shape[-2],
            keys=key.shape[-2],
            key_width=key.shape[-1],
            value_width=value.shape[-1],
            causal=bool(arguments.get("is_causal")),
        )
        bias = _weights_of([self._operand(mask) for mask in _tensors(arguments.get("attn_mask"))])
        result = Tensor(id(output), list(output.shape))
        name = self.scope[-1] or "attention"
        self._note_path(name, [*operands, *_tensors(arguments.get("attn_mask"))], [output], costly=True)
        add_attention(self.graph, name, attention, [self._operand(each) for each in operands], bias, result)
        return output

    def with_bases(self, tensors: Sequence[torch.Tensor]) -> list[int]:
        """The ids of the tensors, and of those that they are views of."""
        return [id(each) for tensor in tensors for each in (tensor, self._bases.get(id(tensor), tensor))]

    def _record(self, func: Any, args: Any, kwargs: dict[str, Any], outputs: list[torch.Tensor]) -> None:
        kind = func.overloadpacket.__name__.rstrip("_")
        name = self.scope[-1] or kind
        arguments = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | kwargs
        self._look_around(detaches=kind == "detach")
        # These take only a shape or a type from their tensor.
        operands = [] if kind.endswith("_like") or kind.startswith("new_") else _tensors((args, kwargs))
        inputs = [self._operand(each) for each in operands]
        weights, data = _weights_of(inputs), [each.key for each in inputs if each.key in self.graph]
        view = func.is_view or kind.startswith("unsafe_split")
        if view and kind != "detach":  # What torch.zeros returns is such a view, and is the one to be written to.
            self._bases |= {id(output): self._bases.get(id(args[0]), args[0]) for output in outputs}
        # An empty tensor, such as the part of a split that nothing is left for, costs nothing.
        outputs = [output for output in outputs if output.numel()]
        product = product_of(kind, arguments)
        if named := self.named_products.product(kind, arguments):
            product, arguments = Product(named[0], list(named[1])), dict(named[1])
        written = [self._bases.get(id(each), each) for each in outputs] if func._schema.is_mutable else []
        self._note_path(name, operands, outputs + written, costly=bool(product or (data and weights)))
        if outputs and product:
            self._add_product(name, product, arguments, outputs[0])
            weights = {**weights, **_weights_of([self._operand(arguments[key]) for key in product.factors])}
        elif outputs and self.named_products.defers(kind, arguments, outputs[0]):
            return
        elif data and outputs and kind == "detach" and not self._has_gradient:
            self.graph.detach(data[0], id(outputs[0]))
        elif data and outputs:
            layer = {"op": "reshape"} if view else _layer(kind, arguments, outputs[0])
            # Further outputs of other operators are statistics or indices for the backward pass.
            several = view or kind.startswith("split")
            shapes = {id(output): output.shape for output in (outputs if several else outputs[:1])}
            self.graph.add(name, kind, layer, data, dict(shapes.items()), weights)
            # Those may be read too, as the indices of topk are.
            for output in outputs[len(shapes) :]:
                self.graph.by_product(self.graph[id(outputs[0])], Tensor(id(output), list(output.shape)))
        for output in outputs:
            if id(output) not in self.graph and (self._has_gradient or not func._schema.is_mutable):
                self._weights[id(output)] = weights
        # `whole[:, 1:] = part` changes `whole` too.
        if func._schema.is_mutable and outputs and (whole := self._bases.get(id(outputs[0]))) is not None:
            if id(outputs[0]) in self.graph:
                self.graph.follow_on(name, id(whole), whole.shape)
            else:
                self._weights[id(whole)] = {**self._weights.get(id(whole), {}), **weights}

    def _add_product(self, name: str, product: Product, arguments: dict[str, Any], output: torch.Tensor) -> None:
        factors = [self._operand(arguments[key]) for key in product.factors]
        added = arguments.get(product.bias) if arguments.get("beta", 1) != 0 else None
        bias = None if added is None else self._operand(added)
        result = Tensor(id(output), list(output.shape))
        if any(0 in factor.shape for factor in factors):
            return
        if output.is_complex():
            self.complex_products.append(name)
        if isinstance(product.form, Convolution):
            add_convolution(self.graph, name, product.form, (factors[0], factors[1]), bias, result)
        else:
            add_einsum(self.graph, name, product.form, factors, bias, result)

    def _look_around(self, detaches: bool) -> None:
        """Notes whether the next layers are recomputed, and whether a gradient goes through them."""
        checkpoint, selective, in_function = surroundings()
        group = f"checkpoint{len(self._checkpoints) + 1}"
        self.graph.recompute_group = self._checkpoints.setdefault(checkpoint, group) if checkpoint else None
        self.selective_checkpoints |= selective
        self.differentiates |= torch._C._current_graph_task_id() != -1
        self._in_function = in_function
        self._has_gradient = in_function or (torch.is_grad_enabled() and not detaches)
        self._has_gradient &= len(self.paths) not in self._unreached

    def _gets_gradient(self, tensor: torch.Tensor) -> bool:
        """Within a torch.autograd.Function nothing requires one, and anything may get one."""
        return self._has_gradient and (self._in_function or tensor.requires_grad)

    def _note_path(self, name: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor], costly: bool) -> None:
        """A view shares what has been written into its base."""
        flows = {id(each): self._gets_gradient(each) for each in inputs}
        flows = {id(self._bases[key]): value for key, value in flows.items() if key in self._bases} | flows
        self.paths.add(name, costly and any(flows.values()), flows, map(id, outputs))

    def _operand(self, tensor: torch.Tensor) -> Tensor:
        key = id(tensor)
        if key not in self.graph and id(base := self._bases.get(key)) in self.graph:  # It was written to since.
            self.graph.bind(Tensor(key, list(tensor.shape)), self.graph[id(base)])
        operand = Tensor(key, list(tensor.shape), {} if key in self.graph else self._weights.get(key, {}))
        # Indices and frozen weights need no gradient either, but stay with the layer that reads them.
        passive = not tensor.is_floating_point() if key in self.graph else self._frozen >= operand.weights.keys()
        return (
            operand if self._gets_gradient(tensor) or (passive and self._has_gradient) else self.graph.stopped(operand)
        )
