"""What a prediction is made of."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from epochcast.errors import InputError
from epochcast.plots.style import COLOURS, Picture, label_axis, row_names, shown, subject, title_of

_MOST_BARS = 40


def breakdown(figure: Picture, rows: pd.DataFrame) -> None:
    times = rows.filter(regex=r"^breakdown\.[^.]+\.").fillna(0)
    if times.empty:
        raise InputError("the result has no breakdown")
    if len(rows) > _MOST_BARS:
        raise InputError(f"a breakdown shows at most {_MOST_BARS} rows, and this result has {len(rows)}")
    wholes = list(dict.fromkeys(column.split(".")[1] for column in times.columns))
    wholes = [whole for whole in wholes if times.filter(like=f"breakdown.{whole}.").to_numpy().any()] or wholes
    figure.set_size_inches(max(9, 4 * len(wholes)), 2.2 + 0.35 * len(rows))
    figure.suptitle(subject(rows))
    for whole, axes in zip(wholes, figure.panels(len(wholes), sharey=True), strict=True):
        parts = times.filter(like=f"breakdown.{whole}.")
        total = parts.sum(axis="columns")
        unit = "_bytes" if whole == "memory" else "_s"
        left = np.zeros(len(rows))
        for number, (column, part) in enumerate(parts.items()):
            if (part / total).max() < 0.002:
                continue
            name = title_of(str(column).split(".", 2)[2].removesuffix("_bytes"))
            bars = axes.barh(rows.index, part, 0.7, left, label=name, color=COLOURS[number % len(COLOURS)])
            wide = part > 0.1 * total.max()
            shares = [f"{share:.0%}" if fits else "" for share, fits in zip(part / total, wide, strict=True)]
            axes.bar_label(bars, shares, label_type="center", color="white")
            left += part
        for place, amount in enumerate(total):
            axes.text(amount, place, " " + shown(unit, amount), va="center")
        axes.set(title=f"Where the {whole} goes", xlim=(0, 1.22 * total.max()), ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(rows.index, row_names(rows))
        label_axis(axes.xaxis, unit, "")
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        axes.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=2, frameon=False)


def histograms(figure: Picture, rows: pd.DataFrame) -> None:
    if "staleness.pmf" not in rows:
        raise InputError("only an asynchronous run has a staleness and a mini-batch to draw")
    rows = rows.dropna(subset="staleness.pmf")
    if len(rows) > len(COLOURS):
        raise InputError(f"a histogram shows at most {len(COLOURS)} rows, and this result has {len(rows)}")
    figure.set_size_inches(9, 3.6)
    figure.suptitle(subject(rows))
    titles = {"staleness": "staleness (updates)", "minibatch": "mini-batch (samples)"}
    for (field, title), axes in zip(titles.items(), figure.panels(2), strict=True):
        for name, pmf, mean in zip(row_names(rows), rows[f"{field}.pmf"], rows[f"{field}.mean"], strict=True):
            values = np.flatnonzero(pmf)
            spacing = max(1, np.gcd.reduce(values))  # A mini-batch is a whole number of local batches.
            label = f"{name}{': ' if name else ''}mean {shown(field, mean)}"
            axes.bar(values, np.take(pmf, values), 0.85 * spacing, alpha=1 if len(rows) == 1 else 0.6, label=label)
        axes.set(xlabel=title, ylabel="probability", ymargin=0.25)
        axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1, axes.get_ylim()[1])])
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.legend(frameon=False)
