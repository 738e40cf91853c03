"""One answer, with its JSON fields as attributes."""

import html
import json
from typing import TYPE_CHECKING, Any

from epochcast import _core
from epochcast.plots import plot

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

    def __init__(self, verb: str, fields: Fields) -> None:
        super().__init__(fields)
        self._verb = verb

    def __repr__(self) -> str:
        return _core.render(self._verb, json.dumps(self)).rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draws it: see epochcast.plot()."""
        return plot(self, kind, **options)
