"""A PyTorch profiler trace as `timed` layers."""

import math
import warnings
from pathlib import Path
from typing import Any

from epochcast import verbs
from epochcast.errors import InputError, PredictionWarning


def import_profile(path: Path) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*calibrate")  # What calibration would lack is not needed here.
        table = verbs.read(str(path))
    if "elapsed_us" not in table:
        raise InputError(f"{path}: is neither an ONNX model (.onnx) nor a trace of the PyTorch profiler")
    table = table.reindex(columns=[*table.columns.union(["gradient_bytes", "batch"])])
    *passes, update = ({key: cell for key, cell in row.items() if _stated(cell)} for row in table.to_dict("records"))
    layers: dict[str, dict[str, Any]] = {}
    for row in passes:
        layer = layers.setdefault(
            row["layer"], {"name": row["layer"], "op": "timed", "forward": "", "backward": "0 us"}
        )
        layer["backward" if row["pass"].startswith("backward") else "forward"] = _elapsed(row)
        if "gradient_bytes" in row:
            layer["gradient"] = f"{row['gradient_bytes']:.0f} B"
        _add_collectives(layer, row)
    _add_collectives(layers[passes[-1]["layer"]], update)
    if not table["gradient_bytes"].sum():
        warnings.warn(
            f"{path}: gives no gradient sizes, so nothing is exchanged; use record_shapes=True",
            PredictionWarning,
            stacklevel=4,
        )
    step, ranks = table["trace_step_s"].iloc[0], table["trace_ranks"].iloc[0]
    batch = f" of batch {table['batch'].dropna().iloc[0]:.0f}" if table["batch"].notna().any() else ""
    if "trace_passes" in update:
        batch = f" of {update['trace_passes']} passes{batch}"
    return {
        "description": f"From {path.name}: a step{batch} took {step * 1e3:.1f} ms on {ranks} device(s). "
        "The times hold for that device and batch.",
        "optimizer_time": _elapsed(update),
        **_gradient_reduction(update),
        "layers": list(layers.values()),
    }


def _stated(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))


def _elapsed(row: dict[Any, Any]) -> str:
    return f"{row['elapsed_us']:.12g} us"


def _add_collectives(layer: dict[str, Any], row: dict[Any, Any]) -> None:
    if "collectives" in row:
        layer.setdefault("collectives", []).extend(row["collectives"])


def _gradient_reduction(update: dict[Any, Any]) -> dict[str, Any]:
    """Nothing for the default, which is an all-reduce in fp32 among all ranks."""
    reduction = {
        key: convert(update[f"reduction_{key}"])
        for key, convert in (("kind", str), ("ranks", int), ("stride", int), ("precision", str))
        if f"reduction_{key}" in update
    }
    return {"gradient_reduction": reduction} if reduction else {}
