"""The operators that multiply tensors: ONNX's own, and ONNX Runtime's (docs/ContribOperators.md there)."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import onnx

from epochcast.importers.batch import Shape
from epochcast.importers.convolutions import Convolution, Window, add_convolution
from epochcast.importers.graph import Graph, Tensor
from epochcast.importers.onnx_nodes import attributes_of, input_at, kind_of, name_of
from epochcast.importers.products import Equation, add_einsum, leading, matmul_equation

Attributes = dict[str, Any]


def _matmul(attributes: Attributes, shapes: list[Shape]) -> Equation:
    plain = matmul_equation(*map(len, shapes))
    factors = [list(labels) for labels in plain.factors]
    for side, labels in zip("AB", factors, strict=True):
        if attributes.get(f"trans{side}"):
            labels[-2:] = labels[-2:][::-1]
        if attributes.get(f"transBatch{side}"):  # The matrices lie along the first and the last axis.
            labels.insert(0, labels.pop(-2))
    return Equation(factors, plain.result)


def _einsum(attributes: Attributes, shapes: list[Shape]) -> Equation:
    text = re.sub(r"\s", "", attributes["equation"].decode())
    terms, arrow, result = text.partition("->")

    def labels(term: str, axes: int) -> list[Hashable]:
        before, dots, after = term.partition("...")
        return [*before, *leading(axes - len(before + after) if dots else 0), *after]

    factors = [labels(term, len(shape)) for term, shape in zip(terms.split(","), shapes, strict=True)]
    if not arrow:  # The result then has the letters that occur once, in alphabetical order.
        once = sorted(letter for letter, count in Counter(terms).items() if letter.isalpha() and count == 1)
        result = "..." + "".join(once)
    broadcast = max(sum(isinstance(label, int) for label in factor) for factor in factors)
    return Equation(factors, labels(result, broadcast + len(result.replace("...", ""))))


def _convolution(attributes: Attributes, shapes: list[Shape], transposed: bool = False) -> Convolution:
    """`auto_pad` and `output_shape` only choose a padding, which then follows from the result's shape."""
    kernel = shapes[1][2:]
    ones, zeros = [1] * len(kernel), [0] * len(kernel)
    pads = attributes.get("pads", zeros * 2)
    strides, dilations = attributes.get("strides", ones), attributes.get("dilations", ones)
    rest = pads[: len(kernel)], pads[len(kernel) :], attributes.get("output_padding", zeros)
    windows = [Window(*axis) for axis in zip(kernel, strides, dilations, *rest, strict=True)]
    return Convolution(windows, attributes.get("group", 1), transposed)


def _transposed_convolution(attributes: Attributes, shapes: list[Shape]) -> Convolution:
    return _convolution(attributes, shapes, transposed=True)


class _Operator(NamedTuple):
    form: Callable[[Attributes, list[Shape]], Equation | Convolution]
    factors: tuple[int, int] = (0, 1)  # Places among the inputs, as is `bias`.
    bias: int | None = None


_OPERATORS = {
    "Conv": _Operator(_convolution, bias=2),
    "ConvInteger": _Operator(_convolution),
    "ConvTranspose": _Operator(_transposed_convolution, bias=2),
    "DeformConv": _Operator(_convolution, bias=3),
    "Einsum": _Operator(_einsum),
    "Gemm": _Operator(_matmul, bias=2),
    "GroupedMatMul": _Operator(_matmul, bias=3),
    "MatMul": _Operator(_matmul),
    "MatMulInteger": _Operator(_matmul),
    "QLinearConv": _Operator(_convolution, (0, 3), bias=8),
    "QLinearMatMul": _Operator(_matmul, (0, 3)),
    "ort:DynamicQuantizeMatMul": _Operator(_matmul, bias=4),
    "ort:FusedConv": _Operator(_convolution, bias=2),
    "ort:FusedGemm": _Operator(_matmul, bias=2),
    "ort:FusedMatMul": _Operator(_matmul),
    "ort:FusedMatMulActivation": _Operator(_matmul),
    "ort:GemmFastGelu": _Operator(_matmul, bias=2),
    "ort:GemmFloat8": _Operator(_matmul, bias=2),
    "ort:MatMulBnb4": _Operator(_matmul),
    "ort:MatMulInteger16": _Operator(_matmul),
    "ort:MatMulIntegerToFloat": _Operator(_matmul, bias=6),
    "ort:MatMulNBits": _Operator(_matmul, bias=5),
    "ort:QGemm": _Operator(_matmul, (0, 3), bias=6),
    "ort:TransposeMatMul": _Operator(_matmul),
}
# Their weights are packed into bytes, and their attributes give the shape of the matrix.
_PACKED = {"ort:MatMulBnb4", "ort:MatMulNBits"}


def is_product(node: onnx.NodeProto) -> bool:
    return kind_of(node) in _OPERATORS and len(node.input) > 1


def factors_of(node: onnx.NodeProto) -> list[str]:
    if kind_of(node) == "Einsum":
        return list(node.input)
    return [input_at(node, place) for place in _OPERATORS[kind_of(node)].factors]


def bias_of(node: onnx.NodeProto) -> str:
    return input_at(node, _OPERATORS[kind_of(node)].bias)


def _form(node: onnx.NodeProto, factors: list[Tensor]) -> tuple[Equation | Convolution, list[Tensor]]:
    """How the factors are multiplied, and those in the shapes that this takes."""
    kind, attributes = kind_of(node), attributes_of(node)
    if kind in _PACKED:
        inner, columns = attributes["K"], attributes["N"]
        unpacked = dict.fromkeys(factors[1].weights, inner * columns)
        factors, attributes = [factors[0], replace(factors[1], shape=[inner, columns], weights=unpacked)], {}
    return _OPERATORS[kind].form(attributes, [factor.shape for factor in factors]), factors


def equation_of(node: onnx.NodeProto, shapes: list[Shape]) -> Equation | None:
    """For factors of these shapes. None for a convolution, and where indices choose the factors."""
    form, _ = _form(node, [Tensor(None, shape) for shape in shapes])
    return None if isinstance(form, Convolution) or kind_of(node) == "GroupedMatMul" else form


def product_shape(node: onnx.NodeProto, shapes: list[Shape]) -> Shape | None:
    """That of the result, from those of the factors. None for a convolution."""
    form, factors = _form(node, [Tensor(None, shape) for shape in shapes])
    if isinstance(form, Convolution) or kind_of(node) == "GroupedMatMul":
        return None
    lengths = form.lengths([factor.shape for factor in factors])
    return [lengths[label] for label in form.result]


def add_product_node(graph: Graph, node: onnx.NodeProto, tensor: Callable[[str], Tensor]) -> None:
    name, result = name_of(node), tensor(node.output[0])
    factors = [tensor(each) for each in factors_of(node)]
    bias = tensor(bias_of(node)) if bias_of(node) else None
    if kind_of(node) == "GroupedMatMul":  # A row meets one matrix for each of its choices among them.
        factors[1] = replace(factors[1], shape=[result.shape[1], factors[0].shape[1], result.shape[2]])
        return add_einsum(graph, name, Equation(["mk", "skn"], "msn"), factors, bias, result)
    form, factors = _form(node, factors)
    if isinstance(form, Convolution):
        return add_convolution(graph, name, form, (factors[0], factors[1]), bias, result)
    return add_einsum(graph, name, form, factors, bias, result)
