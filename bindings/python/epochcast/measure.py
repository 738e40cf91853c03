"""Times a workload's layers with PyTorch on this machine, as a layers table for `calibrate`."""

import argparse
import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epochcast import verbs
from epochcast.errors import InputError, PredictionWarning
from epochcast.optional import require
from epochcast.output import note_read, protecting_inputs, refuse_overwriting_input, write_whole

if TYPE_CHECKING:
    import pandas as pd

PRECISIONS = ("fp32", "tf32", "bf16", "mixed-fp16", "fp64")


@protecting_inputs()
def measure(
    workload: Any,
    batch: int | Sequence[int],
    output: str | os.PathLike[str],
    *,
    on: str = "cpu",
    device: str | None = None,
    precision: str = "fp32",
    threads: int | None = None,
    repeats: int = 5,
) -> "pd.DataFrame":
    """Writes, and returns, one row for each pass of each distinct layer at each batch size.

    `on` is PyTorch's name for the hardware, and `device` is ours: a catalog name or a file. Without `device`, the
    hardware's peak and memory bandwidth are measured too, and written as a device file beside the table.
    """
    import pandas as pd
    from tqdm import tqdm

    batches = [batch] if isinstance(batch, int) else list(batch)
    for name, least in (
        ("batch", min(batches, default=0)),
        ("threads", 1 if threads is None else threads),
        ("repeats", repeats),
    ):
        if least < 1:
            raise InputError(f"{name}: must be at least 1, not {least}")
    if precision not in PRECISIONS:
        raise InputError(f"precision: {precision!r} is unknown; known: {', '.join(PRECISIONS)}")
    table = Path(output)
    if not table.parent.is_dir():
        raise InputError(f"{table}: cannot write: there is no such folder")
    shapes = _distinct_layers(workload)
    sheet = None if device else table.with_suffix(".device.json")
    if device:
        note_read(device)
    for written in filter(None, (table, sheet)):
        refuse_overwriting_input(written)

    rows = []
    with require("epochcast.torch_timing").bench(on, precision, threads, repeats) as bench:
        named = sheet.name if sheet else _as_seen_from(table, str(device))
        for size, (columns, gradient) in tqdm([(b, s) for b in batches for s in shapes], unit="layer", disable=None):
            fixed = {"device": named, "precision": precision, "library": bench.library, "batch": size, **columns}
            times = bench.time_layer(columns, size, input_gradient=gradient)
            rows += [{**fixed, "pass": name, "time_us": round(seconds * 1e6, 3)} for name, seconds in times.items()]
        if sheet:
            write_whole(sheet, json.dumps({"schema": 1, **bench.data_sheet()}, indent=2) + "\n")
    frame = pd.DataFrame(rows).convert_dtypes()
    write_whole(table, frame.to_csv(index=False))
    return frame


def _as_seen_from(table: Path, device: str) -> str:
    """A path in a table is relative to the table."""
    return os.path.relpath(device, table.parent) if Path(device).is_file() else device


def _distinct_layers(workload: Any) -> list[tuple[dict[str, Any], bool]]:
    """Each layer's columns once, and whether any layer of that shape passes a gradient to its input."""
    distinct: dict[str, bool] = {}
    skipped = set()
    for layer in verbs.layers(workload)["layers"]:
        if layer["columns"]:
            key = json.dumps(dict(layer["columns"]))
            distinct[key] = distinct.get(key, False) or layer["input_gradient"]
        elif layer["op"] not in {"flatten", "reshape", "slice"}:
            skipped.add(layer["op"])
    if not distinct:
        raise InputError("workload: it has no layer with a shape to time")
    if skipped:
        warnings.warn(
            f"not timed, as a layers table cannot describe them: {', '.join(sorted(skipped))}",
            PredictionWarning,
            stacklevel=4,
        )
    return [(json.loads(key), gradient) for key, gradient in distinct.items()]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="epochcast measure", description=__doc__)
    parser.add_argument("workload", help="a catalog name or a file")
    parser.add_argument("--batch", type=int, nargs="+", required=True, metavar="N", help="one or more batch sizes")
    parser.add_argument("-o", "--output", required=True, help="the CSV table to write")
    parser.add_argument("--on", default="cpu", help="cpu (the default), cuda, or cuda:N")
    parser.add_argument("--device", help="its catalog name or file; without it, a device file is measured and written")
    parser.add_argument("--precision", default="fp32", choices=PRECISIONS)
    parser.add_argument("--threads", type=int, metavar="N", help="CPU threads; default: PyTorch's")
    parser.add_argument(
        "--repeats", type=int, default=5, metavar="N", help="timings of each pass, whose median is kept"
    )
    arguments = parser.parse_args(argv)
    rows = measure(**vars(arguments))
    print(f"Wrote {len(rows)} rows to {arguments.output}, for the device {rows['device'].iloc[0]}.")
    return 0
