"""Many answers, as a DataFrame."""

import os
from typing import Any

import pandas as pd

from epochcast import _core
from epochcast.engine import Answer
from epochcast.errors import InputError
from epochcast.plots import KINDS, plot
from epochcast.report import Page, page_of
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

    @classmethod
    def of_answer(cls, verb: str, rows: list[dict[str, Any]], answer: Answer) -> "Table":
        """A verb's whole answer, which can make its page. A part or a copy of it is a plain table."""
        table = (Choice if verb == "choose" else cls).of_rows(rows)
        if len(rows) <= _core.most_rows_of_page:
            vars(table)["_answer"] = answer
        return table

    def report(self, output: str | os.PathLike[str] | None = None) -> Page:
        """The page that `--report` writes, which a notebook shows. With `output`, it is also saved there."""
        if "_answer" not in vars(self):
            raise InputError(f"report: needs a verb's whole answer, of up to {_core.most_rows_of_page} rows")
        return page_of(vars(self)["_answer"], output)

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def plot(self) -> _Plots:
        return _Plots(self)


class Choice(Table):
    """The rows of choose(). A notebook shows them as their page."""

    def _repr_html_(self) -> str:
        return self.report()._repr_html_() if "_answer" in vars(self) else Table(self).to_html()
