"""Products of tensors as layers, whichever of their factors are weights.

Any product of two tensors is `groups` independent products of a [rows, inner] matrix with an [inner, columns] one, and
takes 2 * groups * rows * inner * columns FLOP. Views, which cost nothing, bring the factors into that form.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from epochcast.importers.batch import Shape
from epochcast.importers.graph import Activation, Graph, Layer, Tensor, Weights

Labels = Sequence[Hashable]
"""A label for each axis of a tensor, as in Einstein's notation."""


class Sizes(NamedTuple):
    groups: int
    rows: int
    inner: int
    columns: int


class Equation(NamedTuple):
    factors: Sequence[Labels]
    result: Labels

    def lengths(self, shapes: Sequence[Shape]) -> dict[Hashable, int]:
        """Of each label. An axis of length 1 is broadcast."""
        lengths: dict[Hashable, int] = {}
        for labels, shape in zip(self.factors, shapes, strict=True):
            for label, length in zip(labels, shape, strict=True):
                if length != 1 and lengths.get(label, 1) not in {1, length}:
                    raise ValueError(f"the shapes {', '.join(map(str, shapes))} cannot be multiplied")
                lengths[label] = max(length, lengths.get(label, 1))
        return lengths


def leading(axes: int) -> list[Hashable]:
    """Labels for axes that broadcast, which are matched from the last."""
    return list(range(axes, 0, -1))


def matmul_equation(left: int, right: int) -> Equation:
    """NumPy's matmul of tensors with so many axes."""
    rows, columns = ["m"] * (left > 1), ["n"] * (right > 1)
    factors = [[*leading(left - 2), *rows, "k"], [*leading(right - 2), "k", *columns]]
    return Equation(factors, [*leading(max(left, right) - 2), *rows, *columns])


def add_einsum(
    graph: Graph, name: str, equation: Equation, factors: Sequence[Tensor], bias: Tensor | None, result: Tensor
) -> None:
    """Multiplies two or more factors from left to right. An axis that only one has left is summed beforehand."""
    lengths = equation.lengths([factor.shape for factor in factors])
    axes = [
        {label: length for label, length in zip(labels, factor.shape, strict=True) if length > 1}
        for labels, factor in zip(equation.factors, factors, strict=True)
    ]
    left, ours = factors[0], axes[0]
    for place in range(1, len(factors)):
        right, theirs, last = factors[place], axes[place], place == len(factors) - 1
        needed = set(equation.result).union(*axes[place + 1 :])
        kept = {label: lengths[label] for label in ours | theirs if label in needed}
        sizes = Sizes(
            groups=_product_of(kept, ours.keys() & theirs.keys()),
            rows=_product_of(kept, ours.keys() - theirs.keys()),
            inner=_product_of(ours, theirs.keys() - needed),
            columns=_product_of(kept, theirs.keys() - ours.keys()),
        )
        output = result if last else Tensor((result.key, place), list(kept.values()), {**left.weights, **right.weights})
        output = replace(output, unrepeated=left.unrepeated and right.unrepeated)
        # A sum over one term is still a product of matrices, and so is an outer product.
        outer = min(sizes.rows, sizes.columns) > 1
        if sizes.inner > 1 or outer or any(lengths[label] == 1 for label in set(equation.factors[place]) - needed):
            add_product(graph, name, sizes, (left, right), bias if last else None, output)
        elif data := [each.key for each in (left, right) if each.key in graph]:
            weights = {**left.weights, **right.weights}
            graph.add(name, "multiply", {"op": "multiply"}, data, {output.key: output.shape}, weights)
        left, ours = Tensor(output.key, output.shape) if output.key in graph else output, kept


def _product_of(lengths: Mapping[Hashable, int], labels: set[Hashable]) -> int:
    return math.prod(length for label, length in lengths.items() if label in labels)


def add_product(
    graph: Graph, name: str, sizes: Sizes, factors: tuple[Tensor, Tensor], bias: Tensor | None, result: Tensor
) -> None:
    """`sizes` are for the whole batch. If no sample has a part in `result`, that stays out of the graph."""
    left, right = factors
    if left.key in graph and right.key in graph:
        output = _matmul(graph, name, Sizes(*shared_out_of_pair(graph, name, sizes)), graph[left.key], graph[right.key])
        return bind_with_bias(graph, name, output, bias, result)
    if right.key in graph or not (left.key in graph or is_made_for_each_sample(graph, left, right)):
        left, right, sizes = right, left, sizes._replace(rows=sizes.columns, columns=sizes.rows)
    if left.key in graph or is_made_for_each_sample(graph, left, right):
        return _add_dense(graph, name, sizes, (left, right), bias, result)
    graph.caveats.of_weights[name] += 2 * math.prod(sizes)
    if bias and bias.key in graph:
        graph.add(name, "add", {"op": "add"}, [bias.key], {result.key: result.shape}, {**left.weights, **right.weights})
    return None


def is_made_for_each_sample(graph: Graph, tensor: Tensor, other: Tensor) -> bool:
    """Of a factor that no sample reaches. Shapes say less of a stated batch, so there a weight must take part."""
    repeats = graph.batch.repeats(tensor.shape) and not tensor.unrepeated
    return repeats and bool(tensor.weights or other.weights or not graph.batch.stated)


def activation_of(graph: Graph, name: str, tensor: Tensor) -> Activation:
    if tensor.key in graph:
        return graph[tensor.key]
    return graph.source(name, graph.batch.sample(tensor.shape), tensor.weights)


def shared_out(graph: Graph, name: str, lengths: Sequence[int]) -> Shape:
    """The lengths of a product for one sample. The batch is looked for in this order."""
    if graph.batch.squared_in(lengths):
        graph.caveats.across_samples[name] += 1
        return graph.batch.left_out_of(lengths)
    shared = graph.batch.shared_out(lengths)
    if shared is None:
        graph.caveats.note_without_batch(name)
    return shared or list(lengths)


def shared_out_of_pair(graph: Graph, name: str, lengths: Sequence[int]) -> Shape:
    """For activations, which each hold the batch. Unless it is in the first length, which they share, it is in two."""
    if not graph.batch.divides(lengths[0]) and sum(map(graph.batch.divides, lengths)) > 1:
        graph.caveats.across_samples[name] += 1
    return shared_out(graph, name, lengths)


def weights_with_bias(graph: Graph, factor: Tensor, bias: Tensor | None) -> tuple[Weights, Tensor | None]:
    """The weights of one layer, and the bias if it must be added apart: a layer is frozen or trained as a whole."""
    if bias and (bias.key in graph or (bias.weights and graph.learns(bias) != graph.learns(factor))):
        return factor.weights, bias
    return {**factor.weights, **(bias.weights if bias else {})}, None


def bind_with_bias(graph: Graph, name: str, output: Activation, bias: Tensor | None, result: Tensor) -> None:
    if bias is None or not (bias.key in graph or bias.weights):
        return graph.bind(result, output)
    unbiased = Tensor((result.key, "without bias"), result.shape)
    graph.bind(unbiased, output)
    data = [each.key for each in (unbiased, bias) if each.key in graph]
    return graph.add(f"{name}.bias", "add", {"op": "add"}, data, {result.key: result.shape}, bias.weights)


def _add_dense(
    graph: Graph, name: str, sizes: Sizes, factors: tuple[Tensor, Tensor], bias: Tensor | None, result: Tensor
) -> None:
    """The second factor is the same for every sample."""
    data, matrix = factors
    source = activation_of(graph, name, data)
    rows, groups, inner, columns = shared_out(graph, name, [sizes.rows, sizes.groups, sizes.inner, sizes.columns])
    weights, apart = weights_with_bias(graph, matrix, bias)
    # Fewer matrices are stored than multiplied where a framework has repeated them over an axis.
    matrices = math.gcd(groups, max(sum(matrix.weights.values()) // (inner * columns), 1))
    rows *= groups // matrices
    entry: Layer
    if matrices > 1:  # Dense layers side by side are a grouped convolution with a window of 1.
        source = graph.view(f"{name}.input", source, [matrices * inner, rows])
        entry = {"op": "conv", "channels": matrices * columns, "kernel": 1, "groups": matrices}
        shape = [matrices * columns, rows]
    else:
        if source.shape[-1] != inner or math.prod(source.shape) != rows * inner:
            source = graph.view(f"{name}.input", source, [rows, inner])
        entry, shape = {"op": "dense", "features": columns}, [*source.shape[:-1], columns]
    output = graph.layer(name, entry | {"bias": bias is not apart}, [source], shape, weights)
    bind_with_bias(graph, name, output, apart, result)


def _matmul(graph: Graph, name: str, sizes: Sizes, left: Activation, right: Activation) -> Activation:
    groups, rows, inner, columns = sizes
    if left.shape[-2:] != [rows, inner] or math.prod(left.shape[:-2]) != groups:
        left = graph.view(f"{name}.left", left, [groups, rows, inner])
    entry: Layer = {"op": "matmul"}
    if inner != columns and right.shape == [*left.shape[:-2], columns, inner]:
        entry["transpose"] = True
    else:
        right = graph.view(f"{name}.right", right, [*left.shape[:-2], inner, columns])
    output = graph.layer(name, entry, [left, right], [*left.shape[:-1], columns], {})
    if left.learns != right.learns:
        # A `matmul` works out the gradients of both factors. A frozen `dense` works out one, as a framework does here.
        learner, its_rows, features = (left, rows, columns) if left.learns else (right, columns, rows)
        entries: list[Layer] = [
            {"op": "reshape", "shape": [groups * its_rows, inner], "from": [learner.layer]},
            {"op": "dense", "features": features, "bias": False, "frozen": True, "parameters": 0},
            {"op": "reshape", "shape": output.shape},
        ]
        graph.replace_unless_fused(output, entries)
    return output
