"""Predicts how long a network takes to train on a supercomputer, and why.

>>> epochcast.predict(platform="fugaku", workload="cosmoflow", nodes=512).train_epoch_s

The functions are the verbs of the command line. NumPy, pandas and Matplotlib load only when an answer needs them.

A module imports only from the layers below its own, or without a circle from its own:

    importers, measure, torch_timing: the verbs that are written in Python.
    verbs, calls, executors: the verbs of the compiled core, as functions.
    result, table: answers, which can draw themselves.
    report: pages, of an answer's fields and pictures.
    plots: pictures of plain mappings and DataFrames.
    engine, values, output, optional, errors, _core: the compiled core, JSON values and files.
"""

from epochcast import _core
from epochcast.errors import EngineError, InputError, PredictionWarning
from epochcast.importers import import_workload
from epochcast.measure import measure
from epochcast.plots import plot
from epochcast.result import Result
from epochcast.verbs import (
    calibrate,
    choose,
    collective,
    compare,
    layers,
    predict,
    read,
    search,
    show,
    suggest,
    sweep,
    tune,
    validate,
)
from epochcast.verbs import catalog as list  # noqa: A004 (the command's name)

__version__ = _core.version
__all__ = [
    "EngineError",
    "InputError",
    "PredictionWarning",
    "Result",
    "calibrate",
    "choose",
    "collective",
    "compare",
    "import_workload",
    "layers",
    "list",
    "measure",
    "plot",
    "predict",
    "read",
    "search",
    "show",
    "suggest",
    "sweep",
    "tune",
    "validate",
]
