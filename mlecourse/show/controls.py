"""Controls from short descriptions: `(0, 1)` is a slider, `["a", "b"]` a menu."""

import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real

import ipywidgets as widgets
import numpy as np

DECIMALS = 6  # The browser rounds a slider's steps at the next decimal.


def control(name: str, spec: object, start: float | None = None) -> widgets.Widget:
    """The widget that `spec` describes, much as `ipywidgets.interact` reads it."""
    if isinstance(spec, widgets.ValueWidget):
        widget = spec
    elif isinstance(spec, bool):
        widget = widgets.Checkbox(spec, indent=False)
    elif isinstance(spec, str):
        widget = widgets.Text(spec, continuous_update=False)
    elif isinstance(spec, tuple) and len(spec) in (2, 3) and _numbers(spec):
        widget = slider(name, *spec, start=start)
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
    if "$" in name:  # It is a column's name, and the browser would typeset it as maths.
        widget.description = widget.description.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
    widget.style.description_width = "initial"
    widget.layout.width = "auto" if isinstance(widget, widgets.Checkbox) else "310px"
    widget.layout.margin = "2px 16px 2px 2px"
    return widget


def slider(
    name: str, low: float, high: float, step: float | None = None, *, start: float | None = None
) -> widgets.Widget:
    """A slider of whole numbers if all that is given is whole; else of about 100 steps."""
    if not (math.isfinite(high - low) and low < high and (step is None or step > 0)):
        raise ValueError(f"The slider {name} needs finite ends, low < high, and a positive step.")
    if start is not None and not low <= start <= high:
        raise ValueError(f"{name} starts at {start}, outside its slider from {low} to {high}.")
    whole = all(isinstance(v, Integral | None) for v in (low, high, step, start))
    step = step or (1 if whole else round_step(high - low))
    if start is None:
        start = low + (high - low) / step // 2 * step
    if whole:
        return widgets.IntSlider(start, low, high, step)
    if step < 10**-DECIMALS:
        return Stops([*round_stops(low, high).clip(low, high), start], "{:.12g}".format)
    # As many decimals as any stop has, so that the number beside the slider is its value.
    decimals = max(len(f"{v:.{DECIMALS}f}".rstrip("0").split(".")[1]) for v in (low, high, step))
    return widgets.FloatSlider(start, min=low, max=high, step=step, readout_format=f".{decimals}f")


class Stops(widgets.SelectionSlider):
    """A slider whose stops may be uneven, so that it can rest on round numbers and on the MLE.

    It starts at the last of `stops`. The number beside it is its value as `write` gives it.
    """

    def __init__(self, stops: list[float], write: Callable[[float], str]) -> None:
        self.write = write
        distinct = {write(stop): stop for stop in stops}  # Of two that read the same, the later.
        self.stops = sorted(map(float, distinct.values()))
        super().__init__(options=[(write(stop), stop) for stop in self.stops], value=stops[-1])

    def __setattr__(self, name: str, value: float) -> None:
        """To take a value between two stops, move one: the browser's slider cannot gain a stop."""
        if name == "value" and value not in self.stops:
            value = float(np.clip(value, self.stops[0], self.stops[-1]))
            k = np.abs(np.subtract(self.stops, value)).argmin()
            if self.write(value) != self.write(self.stops[k]):
                k = k.clip(1, len(self.stops) - 2)  # The ends stay.
            self.stops[k] = value
            self.options = [(self.write(stop), stop) for stop in self.stops]
        super().__setattr__(name, value)


def round_step(width: float) -> float:
    """1, 2 or 5 times a power of ten that cuts `width` into 100 to 250 steps."""
    leading, exponent = f"{width / 100:e}".split("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= float(leading))}e{exponent}")


def round_stops(low: float, high: float) -> np.ndarray:
    """Round numbers, evenly spaced, that just cover this stretch."""
    step = round_step(high - low)
    stops = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    return stops.round(-math.floor(math.log10(step)))


def _numbers(values: Iterable[object]) -> bool:
    return all(isinstance(value, Real) for value in values)
