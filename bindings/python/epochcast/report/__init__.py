"""An answer as one web page, which needs no network and no script. Jinja and Matplotlib load when the first is made."""

import html
import json
import os
from dataclasses import dataclass
from pathlib import Path

from epochcast.engine import Answer
from epochcast.errors import InputError
from epochcast.output import write_whole


@dataclass(frozen=True, repr=False)
class Page:
    """A notebook shows it in a frame, so that their styles stay apart."""

    html: str

    def _repr_html_(self) -> str:
        frame = 'sandbox title="epochcast report" style="width: 100%; height: 900px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def page_of(answer: Answer, output: str | os.PathLike[str] | None = None) -> Page:
    from epochcast.report.pages import rendered

    context = json.loads(answer.context)
    if context is None:
        raise InputError("report: only predict, compare, sweep, calibrate and choose have a page")
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{os.fspath(output)}: must end in .html")
    page = Page(rendered(context, json.loads(answer.result)))
    if output is not None:
        write_whole(Path(output), page.html)
    return page
