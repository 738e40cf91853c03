"""Points with their intervals: fronts, ratios, and predictions beside measurements."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FormatStrFormatter

from epochcast.errors import InputError
from epochcast.plots import style
from epochcast.plots.style import Picture

_MOST_NAMES = 12


def _arms(rows: pd.DataFrame, field: str, intervals: str) -> Any:
    return np.abs(style.interval_ends(rows, intervals) - style.figures(rows, field).to_numpy())


def pareto(figure: Picture, rows: pd.DataFrame, field: str | None) -> None:
    objectives = str(rows["objectives"].iloc[0]).split() if "objectives" in rows else []
    price = "cost" if "cost" in rows or "devices" not in rows else "devices"
    x, y = list(dict.fromkeys([*objectives, style.whole_time(rows), price]))[:2]
    if field is not None:
        x, y = (y if field == x else x), field
    rows = rows.iloc[style.figures(rows, x).argsort()]
    (axes,) = figure.panels()
    arms = {"xerr": _arms(rows, x, f"intervals.{x}"), "yerr": _arms(rows, y, f"intervals.{y}")}
    line = "-" if {x, y} == set(objectives) else ""
    axes.errorbar(rows[x], rows[y], **arms, marker="o", linestyle=line, ecolor="#00000030", elinewidth=1)
    names = style.varied(rows)
    for _, row in rows.iloc[:: -(-len(rows) // _MOST_NAMES)].astype(object).iterrows():
        label = style.literal(", ".join(str(row[name]) for name in names))
        axes.annotate(label, (row[x], row[y]), (3, 4), textcoords="offset points", fontsize=8, rotation=40)
    axes.set(xmargin=0.12, ymargin=0.12)
    axes.text(0.99, 0.99, ", ".join(map(style.title_of, names)), transform=axes.transAxes, ha="right", va="top")
    axes.set(xscale="log" if rows[x].min() > 0 else "linear", yscale="log" if rows[y].min() > 0 else "linear")
    style.label_axis(axes.xaxis, x)
    style.label_axis(axes.yaxis, y)
    axes.set_title(f"{style.subject(rows)}: the best trade-offs, with 90% intervals".lstrip(": "))


def ratios(figure: Picture, rows: pd.DataFrame, field: str | None) -> None:
    compared = [column.removeprefix("ratios.") for column in rows.columns if column.startswith("ratios.")]
    if not compared:
        raise InputError("only a comparison has ratios to draw")
    if field is not None and field not in compared:
        raise InputError(f'field: the comparison has no ratio of "{field}"; there are {", ".join(compared)}')
    usual = (style.whole_time(rows), *(("energy_j", "cost") if "cost" in rows else ("tokens_per_s",)))
    fields = [field] if field else [each for each in usual if each in compared] or compared[:1]
    names = style.row_names(rows)
    figure.set_size_inches(9, 1.6 + 0.45 * len(rows))
    figure.suptitle(f"{style.subject(rows)}: ratios to the first row, with 90% intervals".lstrip(": "))
    for name, axes in zip(fields, figure.panels(len(fields), sharey=True), strict=True):
        arms = _arms(rows, f"ratios.{name}", f"ratio_intervals.{name}")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.errorbar(rows[f"ratios.{name}"], rows.index, xerr=arms, fmt="o", capsize=3)
        axes.set(xlabel=style.title_of(name), ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(rows.index, names)
        axes.xaxis.set_major_formatter(FormatStrFormatter("%.3g"))
        axes.locator_params("x", nbins=4)
        axes.grid(axis="x", alpha=0.25)


def accuracy(figure: Picture, rows: pd.DataFrame, field: str | None) -> None:
    if not {"measured", "predicted", "field", "scheme", "error"} <= set(rows):
        raise InputError("only the result of validate has measurements to draw")
    fields = list(rows["field"].value_counts().index)
    if field is not None and field not in fields:
        raise InputError(f'nothing was scored on "{field}"; there are {", ".join(fields)}')
    usual = [each for each in ("train_epoch_s", "time_to_train_s") if each in fields] or fields[:3]
    fields = [field] if field else usual
    figure.set_size_inches(4.6 * len(fields), 4.2)
    for name, axes in zip(fields, figure.panels(len(fields)), strict=True):
        scored = rows[rows["field"] == name]
        for scheme, part in scored.groupby("scheme", sort=False):
            label = f"{style.literal(scheme)}: {len(part)} rows, median error {part['error'].median():.1%}"
            arms = _arms(part, "predicted", "interval") if len(scored) <= 200 else None
            axes.errorbar(part["measured"], part["predicted"], arms, fmt=".", elinewidth=0.5, alpha=0.7, label=label)
        both = scored[["measured", "predicted"]].to_numpy()
        ends = both.min() / 1.5, both.max() * 1.5
        axes.plot(ends, ends, color="black", linewidth=0.8)
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title=style.title_of(name))
        style.label_axis(axes.xaxis, name, "measured")
        style.label_axis(axes.yaxis, name, "predicted")
        axes.tick_params("x", labelrotation=30)
        axes.legend(loc="upper left", fontsize=8, frameon=False)
