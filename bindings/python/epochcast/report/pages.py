"""Fills a verb's template. Every figure on a page is looked up in the answer, and none is computed here."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import jinja2

from epochcast import _core
from epochcast.plots.style import in_words
from epochcast.report.numbers import as_text
from epochcast.report.pictures import pictures_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["in_words"] = in_words
_TEMPLATES.globals["as_text"] = as_text


def _python_call(verb: str, arguments: dict[str, Any]) -> str:
    """For arguments that the command line cannot say, such as a platform that is a dict."""
    listed: list[Any] = next((arguments[key] for key in ("offers", "scenarios", "tables") if key in arguments), [])
    keywords = {key: value for key, value in arguments.items() if value is not listed and value is not False}
    parts = [*map(repr, listed), *(f"{'with_' if key == 'with' else key}={value!r}" for key, value in keywords.items())]
    return f"epochcast.{verb}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def rendered(context: dict[str, Any], result: Any) -> str:
    verb = context["verb"]
    template = "table" if verb == "predict" and isinstance(result, list) else verb
    facts = json.loads(_core.page_facts(json.dumps(context), json.dumps(result)))
    rows = result if isinstance(result, list) else [result]
    return _TEMPLATES.get_template(f"{template}.html").render(
        result=result,
        rows=rows,
        all_fields=list(dict.fromkeys(field for row in rows for field in row)),
        warnings=list(dict.fromkeys(warning for row in rows for warning in row.get("warnings", []))),
        unverified=list(dict.fromkeys(each for row in (*rows, facts) for each in row.get("unverified", []))),
        value_at=lambda path: reduce(getitem, path, result),
        facts=facts,
        command=facts["command"] or _python_call(verb, context["arguments"]),
        pictures=pictures_of(template, result),
        version=_core.version,
    )
