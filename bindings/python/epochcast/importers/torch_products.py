"""The ATen operators that multiply tensors. PyTorch breaks matmul, einsum, linear and the rest into these."""

from typing import Any, NamedTuple

from epochcast.importers.convolutions import Convolution, Window
from epochcast.importers.products import Equation

_MATRICES = Equation(["mk", "kn"], "mn")
_BATCHES = Equation(["gmk", "gkn"], "gmn")


class Product(NamedTuple):
    form: Equation | Convolution
    factors: list[str]  # The names of arguments, as is `bias`.
    bias: str = "bias"


_PRODUCTS = {
    "_addmm_activation": Product(_MATRICES, ["mat1", "mat2"], "self"),
    "_int_mm": Product(_MATRICES, ["self", "mat2"]),
    "_scaled_mm": Product(_MATRICES, ["self", "mat2"]),
    "_scaled_mm_v2": Product(_MATRICES, ["self", "mat2"]),
    "_weight_int8pack_mm": Product(Equation(["mk", "nk"], "mn"), ["self", "mat2"]),
    "addbmm": Product(Equation(["gmk", "gkn"], "mn"), ["batch1", "batch2"], "self"),
    "addmm": Product(_MATRICES, ["mat1", "mat2"], "self"),
    "addmv": Product(Equation(["mk", "k"], "m"), ["mat", "vec"], "self"),
    "addr": Product(Equation(["m", "n"], "mn"), ["vec1", "vec2"], "self"),
    "baddbmm": Product(_BATCHES, ["batch1", "batch2"], "self"),
    "bmm": Product(_BATCHES, ["self", "mat2"]),
    "dot": Product(Equation(["k", "k"], ""), ["self", "tensor"]),
    "mm": Product(_MATRICES, ["self", "mat2"]),
    "mv": Product(Equation(["mk", "k"], "m"), ["self", "vec"]),
    "vdot": Product(Equation(["k", "k"], ""), ["self", "other"]),
}


def _convolution(arguments: dict[str, Any]) -> Convolution:
    def along(key: str, axis: int) -> int:
        return int(arguments[key][axis % len(arguments[key])])  # One value serves all axes.

    windows = [
        Window(
            kernel=kernel,
            stride=along("stride", axis),
            dilation=along("dilation", axis),
            before=along("padding", axis),
            after=along("padding", axis),
            output_padding=along("output_padding", axis),
        )
        for axis, kernel in enumerate(arguments["weight"].shape[2:])
    ]
    return Convolution(windows, arguments["groups"], arguments["transposed"])


def _trilinear(arguments: dict[str, Any]) -> Equation:
    """What `bilinear` runs. Each factor lacks the axes in its `expand`, and those in `sumdim` are summed."""
    axes = arguments["i1"].dim() + len(arguments["expand1"])

    def without(key: str) -> list[int]:
        return sorted(set(range(axes)) - {axis % axes for axis in arguments[key]})

    return Equation([without("expand1"), without("expand2"), without("expand3")], without("sumdim"))


def product_of(kind: str, arguments: dict[str, Any]) -> Product | None:
    if kind in {"convolution", "_convolution"}:
        return Product(_convolution(arguments), ["input", "weight"])
    if kind == "_trilinear":
        return Product(_trilinear(arguments), ["i1", "i2", "i3"])
    if kind in {"_grouped_mm", "_scaled_grouped_mm", "_scaled_grouped_mm_v2"}:
        # Offsets divide a factor of two axes among the groups, so each of its rows or columns meets one matrix.
        left, right = "gmk"[-arguments["self"].dim() :], "gkn"[-arguments["mat2"].dim() :]
        return Product(Equation([left, right], "gmn" if len(left) == len(right) else "mn"), ["self", "mat2"])
    return _PRODUCTS.get(kind)
