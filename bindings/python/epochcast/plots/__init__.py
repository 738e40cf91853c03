"""Pictures of results. Matplotlib loads when the first is drawn."""

from __future__ import annotations

import argparse
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epochcast.errors import InputError, PredictionWarning
from epochcast.output import protecting_inputs, write_whole

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

KINDS = (
    "breakdown",
    "histogram",
    "scaling",
    "heatmap",
    "pareto",
    "ratios",
    "accuracy",
    "pipeline",
    "ranking",
    "scores",
    "costs",
)


@protecting_inputs()
def plot(
    result: Mapping[str, Any] | pd.DataFrame | str | os.PathLike[str],
    kind: str | None = None,
    *,
    field: str | None = None,
    recorded: Any = None,
    output: str | os.PathLike[str] | None = None,
) -> Figure:
    """Draws a result, or a file that `--json`, `--csv` or `--timeline` wrote. By default, as suits it:

    breakdown: where the time goes, for a prediction or for each of a few rows.
    histogram: the staleness and mini-batch of an asynchronous run.
    scaling: `field` over a sweep's first varied field, with its intervals and the recorded runs.
    heatmap: `field` over two varied fields.
    pareto: the front that a search found; with `field`, that over its first objective.
    ratios: a comparison's ratios with their intervals, of `field` or of the time, energy and cost.
    accuracy: predicted against measured, from validate().
    pipeline: the passes and bubbles of each stage, from the file that `timeline` names in predict().
    ranking: the offers of choose(), each with its score over the best one's, and its probability of being the best.
    scores: their `field` on each workload: time_to_train_s, or models_per_min on the full machine.
    costs: what their whole lives cost.

    `recorded` is logs or a table of runs to draw beside a scaling curve; by default the project's own.
    `output` is a .png, .svg or .pdf file to write.
    """
    from epochcast.plots import curves, offers, parts, pipeline, scatter
    from epochcast.plots.rows import loaded, rows_of
    from epochcast.plots.style import Picture

    content = loaded(result)
    if pipeline.is_timeline(content):
        kind = kind or "pipeline"
    if kind != "pipeline":
        rows = rows_of(content)
        kind = kind or _usual_kind(rows)
    figure = Picture()
    draw = {
        "breakdown": lambda: parts.breakdown(figure, rows),
        "histogram": lambda: parts.histograms(figure, rows),
        "scaling": lambda: curves.scaling(figure, rows, field, recorded),
        "heatmap": lambda: curves.heatmap(figure, rows, field),
        "pareto": lambda: scatter.pareto(figure, rows, field),
        "ratios": lambda: scatter.ratios(figure, rows, field),
        "accuracy": lambda: scatter.accuracy(figure, rows, field),
        "pipeline": lambda: pipeline.pipeline(figure, content),
        "ranking": lambda: offers.ranking(figure, rows),
        "scores": lambda: offers.scores(figure, rows, field),
        "costs": lambda: offers.costs(figure, rows),
    }
    if kind not in draw:
        raise InputError(f'kind: "{kind}" is unknown; known: {", ".join(KINDS)}')
    if field is not None and kind in ("breakdown", "histogram", "pipeline", "ranking", "costs"):
        warnings.warn(f"field: has no effect on a picture of the kind {kind}", PredictionWarning, stacklevel=3)
    if recorded is not None and kind != "scaling":
        warnings.warn(f"recorded: has no effect on a picture of the kind {kind}", PredictionWarning, stacklevel=3)
    draw[kind]()
    if output is not None:
        suffix = Path(output).suffix.lower()
        if suffix not in (".png", ".svg", ".pdf"):
            raise InputError(f"{os.fspath(output)}: must end in .png, .svg or .pdf")
        write_whole(Path(output), figure.rendered(suffix[1:]))
    return figure


def _usual_kind(rows: pd.DataFrame) -> str:
    from epochcast.plots.style import varied

    by_column = {"measured": "accuracy", "variant": "ratios", "objectives": "pareto", "offer": "ranking"}
    for column, kind in by_column.items():
        if column in rows:
            return kind
    if "varied" in rows:
        lengths = [rows[name].nunique() for name in varied(rows)]
        return "heatmap" if len(lengths) == 2 and min(lengths) > 5 else "scaling"
    return "histogram" if "staleness.pmf" in rows else "breakdown"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="epochcast plot", description="Draw a result.")
    parser.add_argument("result", help="the file of --json, --csv or --timeline, or - for standard input")
    parser.add_argument("-o", "--output", required=True, help="the .png, .svg or .pdf file to write")
    parser.add_argument("--kind", choices=KINDS, help="default: the one that suits the result")
    parser.add_argument("--field", help="the figure to draw, such as train_epoch_s or cost")
    parser.add_argument("--recorded", nargs="+", metavar="LOG", help="runs to draw beside a scaling curve")
    plot(**vars(parser.parse_args(argv)))
    return 0
