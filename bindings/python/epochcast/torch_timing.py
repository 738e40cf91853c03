"""Runs the rows of a layers table in PyTorch."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from epochcast.errors import InputError

_TYPES = {"fp64": torch.float64, "bf16": torch.bfloat16, "mixed-fp16": torch.float16}
_AXES = {"d": "depth", "h": "height", "w": "width"}
_PLAIN: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "dropout": functional.dropout,
    "gelu": functional.gelu,
    "leaky-relu": functional.leaky_relu,
    "lrn": lambda x: functional.local_response_norm(x if x.dim() > 2 else x.unsqueeze(2), 5),
    "relu": functional.relu,
    "sigmoid": torch.sigmoid,
    "silu": functional.silu,
    "softmax": lambda x: functional.softmax(x, -1),
    "tanh": torch.tanh,
}


def _window(columns: dict[str, Any], what: str, default: int = 1) -> list[int]:
    return [columns.get(f"{what}_{axis}", default) for axis, extent in _AXES.items() if extent in columns]


def _input_shape(columns: dict[str, Any], batch: int) -> list[int]:
    if columns["op"] == "dense":
        return [batch, columns["rows"], columns["in_features"]]
    # PyTorch pads both ends alike, so any more at the far end becomes part of the input.
    more = {axis: columns.get(f"pad_end_{axis}", 0) - columns.get(f"pad_{axis}", 0) for axis in _AXES}
    grows = columns["op"] != "conv-transpose"
    extents = [columns[name] + (max(more[axis], 0) if grows else 0) for axis, name in _AXES.items() if name in columns]
    return [batch, columns["in_channels"], *extents]


def _module(columns: dict[str, Any], shape: list[int]) -> torch.nn.Module | None:
    """None for an op without weights or a window."""
    op, axes = columns["op"], len(shape) - 2
    window = [_window(columns, "kernel"), _window(columns, "stride"), _window(columns, "pad", 0)]
    if op == "dense":
        return torch.nn.Linear(columns["in_features"], columns["out_features"], columns["bias"])
    if op in {"conv", "conv-transpose"}:
        options = {"dilation": _window(columns, "dilation"), "groups": columns["groups"], "bias": columns["bias"]}
        if op == "conv-transpose":
            options["output_padding"] = _window(columns, "output_pad", 0)
        kind = f"Conv{'' if op == 'conv' else 'Transpose'}{axes}d"
        return getattr(torch.nn, kind)(shape[1], columns["out_channels"], *window, **options)
    if op == "avgpool" and window[0] == shape[2:]:
        return getattr(torch.nn, f"AdaptiveAvgPool{axes}d")(1)
    if op in {"maxpool", "avgpool"}:
        return getattr(torch.nn, f"{op[:3].title()}Pool{axes}d")(*window)
    if op == "batchnorm":
        return getattr(torch.nn, f"BatchNorm{max(axes, 1)}d")(shape[1])
    return torch.nn.LayerNorm(shape[-1]) if op == "layernorm" else None


class Bench:
    def __init__(self, hardware: torch.device, precision: str, repeats: int) -> None:
        self._hardware, self._precision, self._repeats = hardware, precision, repeats
        self._type = _TYPES.get(precision, torch.float32)
        self._on_gpu = hardware.type == "cuda"
        self.library = f"PyTorch {torch.__version__}"

    def time_layer(self, columns: dict[str, Any], batch: int, *, input_gradient: bool) -> dict[str, float]:
        """Seconds for each pass that a training step runs."""
        try:
            return self._time_passes(columns, _input_shape(columns, batch), input_gradient)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"PyTorch cannot run {columns} at batch {batch}: {error}") from error

    def data_sheet(self) -> dict[str, Any]:
        """A device file. Its peaks are those of a large matrix product, and its bandwidth that of a large copy."""
        side = 8192 if self._on_gpu else 1024
        peaks = {}
        for precision in {"fp32", self._precision}:
            torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
            square = torch.randn(side, side, device=self._hardware, dtype=_TYPES.get(precision, torch.float32))
            peaks[precision] = f"{2 * side**3 / self._seconds(partial(torch.mm, square, square)) / 1e9:.4g} GFLOP/s"
        source, target = torch.ones(2, 2**26, device=self._hardware)
        bandwidth = 2 * source.nbytes / self._seconds(partial(target.copy_, source))
        if self._on_gpu:
            gpu = torch.cuda.get_device_properties(self._hardware)
            name, units, memory = "-".join(gpu.name.lower().split()), gpu.multi_processor_count, gpu.total_memory
        else:
            units, memory = torch.get_num_threads(), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            name = f"cpu-{units}"
        return {
            "name": f"measured-{name}",
            "description": f"Measured with {self.library}",
            "kind": "gpu" if self._on_gpu else "cpu",
            "peak": peaks,
            "memory": f"{memory / 1e9:.1f} GB",
            "memory_bandwidth": f"{bandwidth / 1e9:.4g} GB/s",
            "units": units,
        }

    def _time_passes(self, columns: dict[str, Any], shape: list[int], input_gradient: bool) -> dict[str, float]:
        op = columns["op"]
        x = torch.randn(shape, device=self._hardware, dtype=self._type, requires_grad=input_gradient)
        module = _module(columns, shape)
        if module is not None:
            forward = partial(module.to(self._hardware, self._type), x)
        elif op in {"add", "multiply"}:
            forward = partial(torch.add if op == "add" else torch.mul, x, torch.randn_like(x))
        else:
            forward = partial(_PLAIN[op], x)
        data = [x] if input_gradient and op != "add" else []
        weights = list(module.parameters()) if module is not None else []
        apart = op in {"conv", "conv-transpose", "dense"}
        passes = {"backward-data": data, "backward-filter": weights} if apart else {"backward": data + weights}

        times = {"forward": self._seconds(forward)}
        y = forward()
        gradient = torch.randn_like(y)
        for name, wanted in passes.items():
            if wanted:
                times[name] = self._seconds(partial(torch.autograd.grad, y, wanted, gradient, retain_graph=True))
        return times

    def _seconds(self, work: Callable[[], object]) -> float:
        """The median, after a warm-up. Short work is timed in a row of calls that fills a few milliseconds."""
        # One thread's CPU time is its running time, whatever else the machine does.
        clock = time.process_time if not self._on_gpu and torch.get_num_threads() == 1 else time.perf_counter

        def timed(calls: int) -> float:
            start = clock()
            for _ in range(calls):
                work()
            if self._on_gpu:
                torch.cuda.synchronize(self._hardware)
            return (clock() - start) / calls

        timed(1)
        calls = math.ceil(3e-3 / max(timed(1), 1e-6))
        return statistics.median(timed(calls) for _ in range(self._repeats))


@contextmanager
def bench(on: str, precision: str, threads: int | None, repeats: int) -> Iterator[Bench]:
    """PyTorch's global settings are put back afterwards."""
    available = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
    available += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if on not in available:
        raise InputError(f"on: PyTorch has no {on!r} here; it has {', '.join(available)}")
    if precision == "tf32" and on == "cpu":
        raise InputError("precision: tf32 needs a GPU")
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = torch.get_num_threads(), matmul.allow_tf32, cudnn.allow_tf32, cudnn.benchmark
    torch.set_num_threads(threads or before[0])
    matmul.allow_tf32 = cudnn.allow_tf32 = precision == "tf32"
    cudnn.benchmark = True
    try:
        with torch.enable_grad():
            yield Bench(torch.device(on), precision, repeats)
    finally:
        torch.set_num_threads(before[0])
        matmul.allow_tf32, cudnn.allow_tf32, cudnn.benchmark = before[1:]
