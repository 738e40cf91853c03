"""Converts between Python's values and JSON's."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from epochcast.errors import InputError


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """The JSON value of a path, a NumPy number, a range, a DataFrame and the like."""
    if depth > 64:
        raise InputError(f"{where.partition('.')[0]}: is nested too deeply, or contains itself")
    if hasattr(value, "columns") and hasattr(value, "notna"):
        cells = value.astype(object).where(value.notna(), None)
        value = [{key: cell for key, cell in row.items() if cell is not None} for row in cells.to_dict("records")]
    elif hasattr(value, "dropna"):  # One row of a DataFrame has names for an index; a column has numbers.
        value = value.dropna().to_dict() if value.index.inferred_type == "string" else value.tolist()
    elif hasattr(value, "to_diff_dict"):  # A config of Hugging Face's transformers.
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{where}: must be a finite number, not {value}")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item, f"{where}.{key}", depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(item, where, depth + 1) for item in value]
    raise InputError(f"{where}: cannot take a {type(value).__name__}")


def joined(sources: tuple[Any, ...]) -> list[Any] | None:
    """Files and rows, given singly or in lists, as one list of JSON values."""
    parts = plain(sources, "tables")
    return [item for part in parts for item in (part if isinstance(part, list) else [part])] if parts else None


def flattened(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A row with its nested fields under dotted names, as they are in `--csv`."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
