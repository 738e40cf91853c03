"""Tells a Hugging Face config from the other things that `import` takes. The program converts it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_LARGEST_BYTES = 4_000_000  # Larger JSON is a profiler's trace.


def is_config(source: Any) -> bool:
    """A config.json, its folder, what it holds, or a config of the transformers package."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Mapping) or hasattr(source, "to_diff_dict")
    path = Path(source)
    if path.name == "config.json" or (path / "config.json").is_file():
        return True
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size <= _LARGEST_BYTES else None
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(content, dict) and "traceEvents" not in content
