"""Convolutions as layers, wherever the batch is and whether the filter is a weight or an activation."""

import math
from dataclasses import dataclass, replace
from typing import Any

from epochcast.importers.batch import Shape
from epochcast.importers.graph import Graph, Layer, Tensor
from epochcast.importers.products import (
    Sizes,
    activation_of,
    add_product,
    bind_with_bias,
    is_made_for_each_sample,
    weights_with_bias,
)

_MOST_SPATIAL_AXES = 3


@dataclass(frozen=True)
class Window:
    """Along one spatial axis."""

    kernel: int
    stride: int
    dilation: int
    before: int  # Padding, as is `after`.
    after: int
    output_padding: int = 0

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def padded_by(self, total: int) -> "Window":
        if total == self.before + self.after:
            return self
        return replace(self, before=total // 2, after=total - total // 2)


@dataclass(frozen=True)
class Convolution:
    """The padding is only a hint. Where it does not give the result's shape, one that does is taken."""

    windows: list[Window]
    groups: int
    transposed: bool


def _fitted(window: Window, length: int, wanted: int, transposed: bool) -> tuple[Window, int]:
    """A window that gives an output of the wanted length, and the length of the input that it reads."""
    if transposed:
        spare = (length - 1) * window.stride + window.span + window.output_padding - wanted
        return replace(window.padded_by(max(spare, 0)), output_padding=window.output_padding + max(-spare, 0)), length
    if (length + window.before + window.after - window.span) // window.stride + 1 == wanted:
        return window, length
    covered = (wanted - 1) * window.stride + window.span
    return window.padded_by(max(covered - length, 0)), length if length - covered < window.stride else covered


def _entry(windows: list[Window], transposed: bool) -> Layer:
    def per_axis(values: list[Any]) -> Any:
        return values[0] if isinstance(values[0], int) and values.count(values[0]) == len(values) else values

    entry: Layer = {"kernel": [each.kernel for each in windows], "stride": per_axis([each.stride for each in windows])}
    entry["padding"] = per_axis([w.before if w.before == w.after else [w.before, w.after] for w in windows])
    entry["dilation"] = per_axis([each.dilation for each in windows])
    return entry | ({"output_padding": per_axis([each.output_padding for each in windows])} if transposed else {})


def _as_product(convolution: Convolution, image: Shape, result: Shape) -> Sizes:
    """Of the unrolled input with the filters."""
    taps, groups = math.prod(window.kernel for window in convolution.windows), convolution.groups
    if convolution.transposed:
        return Sizes(groups, image[0] * math.prod(image[2:]), image[1] // groups, result[1] // groups * taps)
    return Sizes(groups, image[0] * math.prod(result[2:]), image[1] // groups * taps, result[1] // groups)


def add_convolution(
    graph: Graph,
    name: str,
    convolution: Convolution,
    factors: tuple[Tensor, Tensor],
    bias: Tensor | None,
    result: Tensor,
) -> None:
    """`factors` are the input, [images, channels, space...], and the filters."""
    image, filters = factors
    (images, channels, *space), (_, out_channels, *out_space) = image.shape, result.shape
    batch, groups = graph.batch, convolution.groups
    # Each sample has images of its own, or else its own group of channels, as when it makes its own filters.
    in_groups = batch.divides(groups) and not batch.divides(images)
    in_images = batch.divides(images) and (filters.key not in graph or batch.size == 1)
    has_samples = image.key in graph or is_made_for_each_sample(graph, image, filters)
    if not (has_samples and (in_images or in_groups) and len(space) <= _MOST_SPATIAL_AXES):
        return add_product(graph, name, _as_product(convolution, image.shape, result.shape), factors, bias, result)
    if in_images:
        images //= batch.size
    else:
        groups, channels, out_channels = (length // batch.size for length in (groups, channels, out_channels))
    # A sample's images, such as the frames of a video, lie end to end along the first spatial axis.
    space[0] *= images
    out_space[0] *= images
    fitted = [
        _fitted(*axis, convolution.transposed) for axis in zip(convolution.windows, space, out_space, strict=True)
    ]
    source = graph.view(f"{name}.input", activation_of(graph, name, image), [channels, *(each for _, each in fitted)])
    weights, apart = weights_with_bias(graph, filters, bias)
    entry = {"op": "conv-transpose" if convolution.transposed else "conv", "channels": out_channels}
    entry |= _entry([window for window, _ in fitted], convolution.transposed)
    entry |= {"groups": groups, "bias": bias is not apart}
    output = graph.layer(name, entry, [source], [out_channels, *out_space], weights, trained=graph.learns(filters))
    return bind_with_bias(graph, name, output, apart, result)
