"""The rows that a picture draws."""

import io
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from epochcast import _core, engine
from epochcast.errors import InputError
from epochcast.output import note_read
from epochcast.values import flattened, joined


def loaded(result: Any) -> Any:
    """A result as it is, or what `--json`, `--csv` or `--timeline` wrote to a file."""
    return _load(os.fspath(result)) if isinstance(result, str | os.PathLike) else result


def rows_of(result: Any) -> pd.DataFrame:
    """The rows of a result that ran."""
    if isinstance(result, Mapping):
        result = result.get("rows", [result])
    if isinstance(result, list) and all(isinstance(row, dict) for row in result):
        result = _frame(result)
    if not isinstance(result, pd.DataFrame):
        raise InputError("this is not a result of predict, compare, sweep, search, tune, choose or validate")
    rows = pd.DataFrame(result)
    if "error" in rows and "measured" not in rows:
        rows = rows[rows["error"].isna()]
    if rows.empty:
        raise InputError("the result has no row that ran, so there is nothing to draw")
    return rows.reset_index(drop=True)


def recorded_runs(source: Any) -> pd.DataFrame:
    """The measured runs in a DataFrame, logs or tables. None gives the project's own."""
    if source is None:
        return pd.DataFrame(json.loads(_core.recorded()))
    if isinstance(source, pd.DataFrame):
        return source
    return _frame(json.loads(engine.run("read", {"files": joined((source,))}).result))


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([flattened(row) for row in rows])


def _load(path: str) -> Any:
    note_read(path)
    try:
        text = (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode("utf-8-sig")
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
        rows = pd.read_csv(io.StringIO(text))
        for column in rows.filter(regex=r"intervals\.|\.pmf$|^(ratio_)?interval$"):
            rows[column] = rows[column].map(json.loads, na_action="ignore")
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a result as --json or --csv writes it: {error}") from error
    return rows
