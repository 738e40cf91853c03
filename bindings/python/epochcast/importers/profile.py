"""A PyTorch profiler trace as `timed` layers."""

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
    layers: dict[str, dict[str, str]] = {}
    for row in table.fillna({"gradient_bytes": 0}).to_dict("records"):
        layer = layers.setdefault(
            row["layer"], {"name": row["layer"], "op": "timed", "forward": "", "backward": "0 us"}
        )
        layer["backward" if row["pass"].startswith("backward") else "forward"] = f"{row['elapsed_us']:.12g} us"
        if row["gradient_bytes"]:
            layer["gradient"] = f"{row['gradient_bytes']:.0f} B"
    if not table["gradient_bytes"].sum():
        warnings.warn(
            f"{path}: gives no gradient sizes, so nothing is exchanged; use record_shapes=True",
            PredictionWarning,
            stacklevel=3,
        )
    step, ranks = table["trace_step_s"].iloc[0], table["trace_ranks"].iloc[0]
    batch = f" of batch {table['batch'].dropna().iloc[0]:.0f}" if table["batch"].notna().any() else ""
    return {
        "description": f"From {path.name}: a step{batch} took {step * 1e3:.1f} ms on {ranks} device(s). "
        "The times hold for that device and batch.",
        "optimizer_time": layers.pop("optimizer")["forward"],
        "layers": list(layers.values()),
    }
