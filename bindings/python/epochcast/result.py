"""One answer, with its JSON fields as attributes."""

import html
import json
import os
from typing import TYPE_CHECKING, Any

from epochcast import _core
from epochcast.engine import Answer
from epochcast.plots import plot
from epochcast.report import Page, page_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fields(dict[str, Any]):
    """A JSON object whose members are also attributes. As an attribute, a list of rows is a DataFrame."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field {name!r}; there are {', '.join(self)}")
        value = self[name]
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            from epochcast.table import Table

            return Table.of_rows(value)
        return value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Result(Fields):
    """What `--json` prints. It shows itself as the command line does."""

    def __init__(self, verb: str, fields: Fields, context: str = "null") -> None:
        super().__init__(fields)
        self._verb = verb
        self._context = context

    def __repr__(self) -> str:
        return _core.render(self._verb, json.dumps(self)).rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draws it: see epochcast.plot()."""
        return plot(self, kind, **options)

    def report(self, output: str | os.PathLike[str] | None = None) -> Page:
        """The page that `--report` writes, which a notebook shows. With `output`, it is also saved there."""
        return page_of(Answer(json.dumps(self), self._context), output)
