"""A user's own network as a workload: from an ONNX file, a profiler trace, a torch.nn.Module or a config.json."""

import argparse
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from epochcast import verbs
from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.chakra_files import is_chakra_trace
from epochcast.importers.hugging_face import is_config
from epochcast.importers.profile import import_profile
from epochcast.optional import require
from epochcast.output import note_read, protecting_inputs, write_whole


@protecting_inputs()
def import_workload(
    source: Any,
    input: Any = None,  # noqa: A002 (the workload's key)
    *,
    train_samples: int | None = None,
    eval_samples: int = 0,
    sample_size: str | None = None,
    optimizer: str | None = None,
    tolerance: float | None = None,
    output: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """The workload of a model.onnx, a profiler trace, a torch.nn.Module or a Hugging Face config.json.

    `predict` takes it as it is.
    `input` is the shape of one sample. A module needs it (or one sample as a tensor, or a dict of these by `forward`'s
    keywords), and so does an ONNX model whose lengths are not fixed. No model states its data set: without
    `train_samples` and `sample_size` the workload has placeholders, which leave step times right and epoch times
    meaningless. The workload of a config has none, and then a step and no epoch.
    """
    if isinstance(source, str | os.PathLike):
        note_read(source)
    if is_config(source):
        if input is not None:
            raise InputError("input: a config needs none; give `sequence_length` to predict")
        data = {"train_samples": train_samples, "eval_samples": eval_samples or None, "sample_size": sample_size}
        stated = {key: value for key, value in (data | {"optimizer": optimizer}).items() if value is not None}
        return _written(json.loads(json.dumps(verbs.show({"extends": source, **stated}))), output)
    if isinstance(source, str | os.PathLike) and is_chakra_trace(Path(source)):
        if input is not None or train_samples or eval_samples or sample_size or optimizer:
            raise InputError(
                f"{source}: a Chakra trace is one recorded step, and takes no input, data set or optimizer"
            )
        return dict(require("epochcast.importers.chakra").import_chakra(Path(source), tolerance, output))
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name = path.name.split(".")[0]
        if path.suffix.lower() == ".onnx":
            network = require("epochcast.importers.onnx_model").import_onnx(path, list(input) if input else None)
        else:
            network = import_profile(path)
    elif not hasattr(source, "named_modules"):
        raise InputError(f"source: must be a path or a torch.nn.Module, not {type(source).__name__}")
    elif input is None:
        raise InputError("input: a module needs the shape of one sample, such as (3, 224, 224)")
    else:
        name = type(source).__name__.lower()
        network = require("epochcast.importers.torch_module").import_module(source, input)

    workload = {"schema": 1, "name": name, **_data_set(train_samples, eval_samples, sample_size)}
    workload |= ({"optimizer": optimizer} if optimizer else {}) | network
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PredictionWarning)  # It would repeat ours.
        verbs.layers(workload)  # Refuses what `predict` would, before anything is written.
    return _written(workload, output)


def _written(workload: dict[str, Any], output: str | os.PathLike[str] | None) -> dict[str, Any]:
    if output is not None:
        write_whole(Path(output), _as_text(workload))
    return workload


def _data_set(train_samples: int | None, eval_samples: int, sample_size: str | None) -> dict[str, Any]:
    data = {"train_samples": train_samples, "eval_samples": eval_samples, "sample_size": sample_size}
    for key, placeholder in (("train_samples", 1_000_000), ("sample_size", "1 kB")):
        if data[key] is None:
            data[key] = placeholder
            warnings.warn(
                f"{key}: is not in the model, and is {placeholder} until you state it", PredictionWarning, stacklevel=4
            )
    return data


def _as_text(workload: dict[str, Any]) -> str:
    """One layer to a line."""
    if "trace" in workload:
        return str(require("epochcast.importers.chakra").trace_text(workload))
    if "layers" not in workload:
        return json.dumps(workload, indent=2) + "\n"
    head = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in workload.items() if key != "layers"]
    layers = ",\n".join(f"    {json.dumps(layer)}" for layer in workload["layers"])
    return "\n".join(["{", *head, '  "layers": [', layers, "  ]", "}", ""])


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="epochcast import", description="Turn a network into a workload file.")
    parser.add_argument("source", help="a model.onnx, a Hugging Face config.json, or a trace of the PyTorch profiler")
    parser.add_argument("-o", "--output", help="the workload file to write; default: standard output")
    parser.add_argument(
        "--input", type=int, nargs="+", metavar="N", help="one sample's shape, if the model leaves it open"
    )
    parser.add_argument("--train-samples", type=int, metavar="N", help="the size of the training set")
    parser.add_argument("--eval-samples", type=int, default=0, metavar="N", help="the size of the evaluation set")
    parser.add_argument("--sample-size", metavar="SIZE", help='one sample as stored, such as "110 kB"')
    parser.add_argument("--optimizer", help="sgd, sgd-momentum (the default), adam, adamw or lamb")
    parser.add_argument("--tolerance", type=float, help="for a folder of Chakra traces: how far alike times may differ")
    parser.add_argument("--json", action="store_true", help="print the workload even if it is written to a file")
    arguments = vars(parser.parse_args(argv))
    printed = arguments.pop("json") or arguments["output"] is None
    workload = import_workload(**arguments)
    if printed:
        sys.stdout.write(_as_text(workload))
    return 0
