"""The pictures of each verb's page, as SVG that lies in the page itself."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from epochcast.errors import InputError
from epochcast.plots import plot, style
from epochcast.plots.rows import rows_of

Drawing: TypeAlias = Callable[[], Figure]


def _svg(figure: Figure) -> Markup:
    """Matplotlib escapes its text, which stays text: the browser has the glyphs of any language."""
    height = figure.get_figheight()
    if figure.get_figwidth() > style.NARROW_INCHES:
        title = textwrap.fill(figure.get_suptitle(), 48)
        figure.suptitle(title, fontsize="medium")
        figure.set_size_inches(
            1.1 * style.NARROW_INCHES * len(figure.axes[:2]) ** 0.5, height + 0.2 * title.count("\n")
        )
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "epochcast"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    element = text.getvalue()[text.getvalue().index("<svg") :]
    return Markup(re.sub(r'<g id="[^"]*"', "<g", element))  # Every picture gives its groups the same ids.


def _of_choice(result: Any) -> Iterator[Drawing]:
    yield partial(plot, result, "ranking")
    yield partial(plot, result, "costs")
    yield partial(plot, result, "scores", field="time_to_train_s")
    yield partial(plot, result, "scores", field="models_per_min")


def _of_prediction(result: Any) -> Iterator[Drawing]:
    """One for each whole, since they do not fit side by side."""
    rows = rows_of(result)
    parts = rows.filter(regex=r"^breakdown\.").columns
    for whole in dict.fromkeys(column.split(".")[1] for column in parts):
        if rows.filter(like=f"breakdown.{whole}.").fillna(0).to_numpy().any():
            others = [column for column in parts if column.split(".")[1] != whole]
            yield partial(plot, rows.drop(columns=others), "breakdown")
    yield partial(plot, rows, "histogram")


def _of_comparison(result: Any) -> Iterator[Drawing]:
    for field in (style.whole_time(rows_of(result)), "tokens_per_s", "energy_j", "cost"):
        yield partial(plot, result, "ratios", field=field)
    yield from _of_prediction(result)


def _of_sweep(result: Any) -> Iterator[Drawing]:
    rows = rows_of(result)
    several = "instances" in rows and rows["instances"].max() > 1
    for field in (
        "models_per_min" if several else style.whole_time(rows),
        "train_epoch_s",
        "tokens_per_s",
        "efficiency",
    ):
        yield partial(plot, rows, field=field)


def _of_calibration(result: Any) -> Iterator[Drawing]:
    """Each figure as the other rows predict it, which is a fairer test than the fit."""
    figures = pd.DataFrame([each for table in result["tables"] for each in table.get("measurements", [])])
    if figures.empty:
        return
    figures = figures.assign(predicted=figures["from_others"], scheme="left out")
    figures["error"] = (figures["predicted"] / figures["measured"] - 1).abs()
    for field in figures["field"].unique():
        yield partial(plot, figures, "accuracy", field=field)


_DRAWINGS = {
    "choose": _of_choice,
    "predict": _of_prediction,
    "compare": _of_comparison,
    "sweep": _of_sweep,
    "calibrate": _of_calibration,
}


def pictures_of(page: str, result: Any) -> list[Markup]:
    """Those that the result has the figures for. The page's tables say why any row did not run."""
    pictures = []
    with warnings.catch_warnings(), suppress(InputError):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for draw in _DRAWINGS[page](result) if page in _DRAWINGS else ():
            with suppress(InputError):
                pictures.append(_svg(draw()))
    return pictures
