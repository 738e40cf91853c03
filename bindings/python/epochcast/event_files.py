"""Decodes TensorBoard's event files for the compiled core, which runs this module as a child process.

Standard input has "MOST_BYTES MOST_EVENTS" and then the paths, with a zero byte before each. Standard output has a line
of JSON for each file: its `scalars` as [step, wall time, value] by tag, its `texts` and whether it is `truncated`, or
else a `refusal`.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

_RECORD_FRAME_BYTES = 16  # A length and two checksums.
_LONGEST_TEXT = 100_000
_LARGEST_NUMBER = 1e15


def _decode(path: Path, most_bytes: int, most_events: int) -> dict[str, Any]:
    from google.protobuf.message import DecodeError
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.tensorflow_stub.errors import OpError

    scalars: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    texts: dict[str, str] = {}
    decoded_bytes = 0
    try:
        size = path.stat().st_size
        if size > most_bytes:
            return {"refusal": f"holds more than the limit of {most_bytes >> 20} MiB"}
        for count, record in enumerate(RawEventFileLoader(str(path)).Load(), 1):
            if count > most_events:
                return {"refusal": f"holds more than the limit of {most_events} events"}
            event = Event.FromString(record)
            decoded_bytes += len(record) + _RECORD_FRAME_BYTES
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name == "text" and value.tensor.string_val:
                    text = value.tensor.string_val[0][:_LONGEST_TEXT].decode(errors="replace")
                    texts.setdefault(value.tag.removesuffix("/text_summary"), text)
                elif (number := _scalar(value)) is not None and abs(event.wall_time) < _LARGEST_NUMBER:
                    # A loss that is not a number still marks its step.
                    scalars[value.tag].append(
                        (event.step, event.wall_time, number if abs(number) < _LARGEST_NUMBER else 0)
                    )
    except DecodeError:
        pass  # What came before it is kept.
    except (OSError, OpError, UnicodeError) as error:
        return {"refusal": f"cannot open: {getattr(error, 'strerror', None) or ascii(error)}"}
    if size > 0 and decoded_bytes == 0:
        return {"refusal": "is not an event file of TensorBoard, or is compressed"}
    return {"scalars": scalars, "texts": texts, "truncated": decoded_bytes < size}


def _scalar(value: Any) -> float | None:
    """PyTorch writes a scalar as such, and TensorFlow 2 as a tensor without dimensions."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    if not value.HasField("tensor") or value.tensor.tensor_shape.dim or value.tensor.string_val:
        return None
    from tensorboard.util.tensor_util import make_ndarray

    try:
        return float(make_ndarray(value.tensor))
    except (TypeError, ValueError, KeyError):
        return None


def main() -> None:
    limits, *paths = sys.stdin.buffer.read().split(b"\0")
    most_bytes, most_events = map(int, limits.split())
    # Where TensorFlow is installed, the loader would take seconds to import it. It needs none of it.
    sys.modules["tensorflow"] = None  # type: ignore[assignment]
    try:
        for path in paths:
            print(json.dumps(_decode(Path(os.fsdecode(path)), most_bytes, most_events)))
    except ModuleNotFoundError:
        sys.exit("the package tensorboard is missing: pip install tensorboard")


if __name__ == "__main__":
    main()
