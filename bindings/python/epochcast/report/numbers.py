"""Figures for a reader. A figure's kind and unit follow from its field's name."""

import json
from typing import Any

from matplotlib.ticker import EngFormatter

from epochcast.plots import style

_JOULES_IN_WATT_HOUR = 3600


def _significant(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 1000 else f"{rounded:.{digits}g}"


def as_text(field: str, value: Any) -> str:
    """Stated amounts are exact, and forecasts have three digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    if field.startswith("probability"):
        return style.probability(value)
    if field.endswith("gain"):
        return f"{value:+.1%}"
    if field in ("goodput", "mfu", "share") or field.endswith("efficiency"):
        return f"{value:.1%}"
    if field == "tolerance_percent":
        return f"{value:.0f}%"
    if field.endswith("_j"):
        return EngFormatter("Wh")(float(f"{value / _JOULES_IN_WATT_HOUR:.3g}"))
    if field == "time_us":
        return style.shown("time_s", value / 1e6)
    if field.endswith(("_s", "_w", "_bytes")):
        return style.shown(field, value)
    if isinstance(value, int) or (field in ("price", "purchase_price", "upkeep_cost") and value >= 1000):
        return f"{value:,.0f}"
    return _significant(value, 4 if field == "break_even_price" else 3)
