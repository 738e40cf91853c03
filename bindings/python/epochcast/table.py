"""Many answers, as a DataFrame."""

from typing import Any

import pandas as pd

from epochcast.plots import KINDS, plot
from epochcast.values import flattened


class _Plots(pd.plotting.PlotAccessor):
    """`table.plot()` draws the answer, as epochcast.plot() does. Given `x` or `y` it is pandas's own."""

    def __init__(self, table: "Table") -> None:
        super().__init__(table)
        self._table = table

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        kind = arguments[0] if arguments else options.get("kind")
        if "x" in options or "y" in options or (kind is not None and kind not in KINDS):
            return super().__call__(*arguments, **options)
        return plot(self._table, *arguments, **options)


class Table(pd.DataFrame):
    """A DataFrame in which nested fields are dotted columns, as they are in `--csv`."""

    @classmethod
    def of_rows(cls, rows: list[dict[str, Any]]) -> "Table":
        return cls([flattened(row) for row in rows])

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def plot(self) -> _Plots:
        return _Plots(self)
