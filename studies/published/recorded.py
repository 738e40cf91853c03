"""The recorded MLPerf HPC runs, and calibrations that have not seen one of them."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import epochcast

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def runs() -> pd.DataFrame:
    return pd.read_csv(ROOT / "studies/recorded/runs.csv").set_index("id", drop=False)


def calibrated(rows: Any, start: dict[str, Any] | None = None) -> dict[str, Any]:
    """The calibration that `rows` make of `start`, by default the shipped one."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "calibration.json"
        epochcast.calibrate(rows, output=output, calibration=start)
        return dict(json.loads(output.read_text()))


@functools.cache
def calibration_without(run_id: str) -> dict[str, Any]:
    """Layers and collectives as shipped, and the terms of runs fitted from their priors to every other run."""
    domains: dict[str, Any] = {}
    for file in (ROOT / "core/catalog/calibration").glob("*.json"):
        domains |= json.loads(file.read_text())["domains"]
    del domains["runs"]
    return calibrated(runs().drop(index=run_id), {"schema": 2, "domains": domains})


def left_out(run_id: str) -> pd.DataFrame:
    """The prediction for a recorded run from its configuration alone, with the epochs predicted too."""
    row = runs().loc[[run_id]].drop(columns="epochs")
    return pd.DataFrame(epochcast.predict(table=row, calibration=calibration_without(run_id)))
