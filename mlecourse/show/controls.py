"""Controls from short descriptions: `(0, 1)` is a slider, `["a", "b"]` a menu."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import ipywidgets as widgets
import numpy as np
from traitlets import CFloat


def control(name: str, spec: Any, start: Any = None) -> widgets.Widget:
    """The widget that `spec` describes, much as `ipywidgets.interact` reads it."""
    if isinstance(spec, widgets.ValueWidget):
        widget = spec
    elif isinstance(spec, bool):
        widget = widgets.Checkbox(spec, indent=False)
    elif isinstance(spec, str):
        widget = widgets.Text(spec, continuous_update=False)
    elif isinstance(spec, tuple) and len(spec) in (2, 3) and _numbers(spec):
        widget = slider(name.replace("_", " "), *spec, start=start)
    elif isinstance(spec, list | range | np.ndarray) and len(spec):
        options = spec.tolist() if isinstance(spec, np.ndarray) else list(spec)
        if start is not None and start not in options:
            raise ValueError(f"{name} starts at {start!r}, which is not among {options}.")
        kind = widgets.SelectionSlider if _numbers(options) else widgets.Dropdown
        widget = kind(options=options, value=options[0] if start is None else start)
    else:
        raise ValueError(
            f"{name}={spec!r} is not a control. Give (low, high), (low, high, step), "
            "a list of choices, True or False, some text, or a widget."
        )
    widget.description = widget.description or name.replace("_", " ")
    widget.style.description_width = "initial"
    widget.layout.width = "auto" if isinstance(widget, widgets.Checkbox) else "310px"
    widget.layout.margin = "2px 16px 2px 2px"
    return widget


def slider(name: str, low: Any, high: Any, step: Any = None, *, start: Any = None) -> Any:
    """A slider of whole numbers if all that is given is whole; else of about 100 steps."""
    if not (math.isfinite(high - low) and low < high and (step is None or step > 0)):
        raise ValueError(f"The slider {name} needs finite ends, low < high, and a positive step.")
    if start is not None and not low <= start <= high:
        raise ValueError(f"{name} starts at {start}, outside its slider from {low} to {high}.")
    whole = all(isinstance(v, Integral) for v in (low, high, step, start) if v is not None)
    step = step or (1 if whole else round_step(high - low))
    if start is None:
        start = low + (high - low) / step // 2 * step
    state = {"value": start, "min": low, "max": high, "step": step, "description": name}
    if whole:
        return widgets.IntSlider(**state)
    last = math.floor(math.log10(step))
    if last < -6:
        return FineSlider(10.0 ** (last + 2), **state | {"description": f"{name} × 1e{-last - 2}"})
    decimals = len(f"{step:.7f}".rstrip("0").split(".")[1])
    return widgets.FloatSlider(**state, readout_format=f".{min(decimals, max(1 - last, 0))}f")


class FineSlider(widgets.FloatSlider):
    """A slider of tiny numbers. The browser rounds steps to 7 decimals, so it gets larger units."""

    value, min, max, step = (
        CFloat().tag(
            sync=True,
            to_json=lambda number, slider: round(number / slider.unit, 9),
            from_json=lambda number, slider: number * slider.unit,
        )
        for _ in range(4)
    )

    def __init__(self, unit: float, **state: Any) -> None:
        self.unit = unit
        super().__init__(**state)


def round_step(width: float) -> float:
    """1, 2 or 5 times a power of ten that cuts `width` into 100 to 250 steps."""
    leading, exponent = f"{width / 100:e}".split("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= float(leading))}e{exponent}")


def _numbers(values: Any) -> bool:
    return all(isinstance(value, Real) for value in values)
