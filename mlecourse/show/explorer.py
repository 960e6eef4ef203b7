"""The base of every explorer: controls, and a picture drawn by a plain Matplotlib function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from traitlets import Unicode

from . import style
from .controls import control

Drawing = Callable[..., Any]


class DescribedImage(widgets.Image):
    """An image with no alt attribute to set, whose tooltip screen readers announce instead."""

    # The browser fails on a tooltip unless the widget also has a description, and an empty one.
    description = Unicode("").tag(sync=True)


class Explorer(widgets.VBox):
    """A picture with controls.

    >>> def draw(ax, p=0.5):
    ...     ax.plot([0, 1], [1 - p, p], "o")
    ...     ax.set(xlabel="x", ylim=(0, 1))
    ...     return f"Heads has probability {p:.2f}."
    >>> explorer = Explorer(draw, "The two probabilities of a coin.", p=(0.0, 1.0))

    `draw(ax, ...)` gets the controls that it names, which start at its default values. The text
    that it returns is shown under the picture. `background(ax, ...)` draws what stays still, and
    runs again only when a control that it names changes.
    """

    def __init__(
        self,
        draw: Drawing,
        alt: str,
        controls: Mapping[str, Any] | None = None,
        *,
        background: Drawing | None = None,
        panels: int = 1,
        size: tuple[float, float] | None = None,
        **more_controls: Any,
    ) -> None:
        specs = {**(controls or {}), **more_controls}
        self.alt = style.check_alt(alt)
        self._film = Film(draw, background or (lambda ax: None), list(specs), panels, size)
        starts = _defaults(self._film.background) | _defaults(draw)
        self.controls = {name: control(name, specs[name], starts.get(name)) for name in specs}
        self.text = ""
        self.error: Exception | None = None
        self._holding = False

        self.image = DescribedImage(
            width=round(self._film.picture.bbox.width / style.DENSITY),
            tooltip=alt,
            layout={"max_width": "100%", "object_fit": "contain"},
        )
        self.readout = widgets.HTML()
        self._row = widgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([self._row, self.image, self.readout])
        self._show()  # A fault in the first frame stops the cell, with its traceback.
        for widget in self.controls.values():
            widget.observe(self._update, "value")

    @property
    def values(self) -> dict[str, Any]:
        """Where the controls stand."""
        return {name: widget.value for name, widget in self.controls.items()}

    @property
    def figure(self) -> style.Picture:
        """The Matplotlib figure behind the current frame."""
        return self._film.picture

    def move(self, values: Mapping[str, Any]) -> None:
        """Set several controls, and draw once."""
        _check_names(values, self.controls)
        self._holding = True
        try:
            for name, value in values.items():
                self.controls[name].value = value
        finally:
            self._holding = False
            self._update()

    def add_button(self, label: str, values: Mapping[str, Any]) -> Explorer:
        """Add a button that moves the controls to `values`, and return the explorer."""
        _check_names(values, self.controls)
        button = widgets.Button(description=label, layout={"width": "auto"})
        button.on_click(lambda _: self.move(values))
        self._row.children += (button,)
        return self

    def plot(self, /, **values: Any) -> Any:
        """Draw the same picture as an ordinary figure, at these values, and return its Axes."""
        _check_names(values, self.controls)
        film, values = self._film, self.values | values
        axes = style.figure(self.alt, film.panels, film.size)
        film.paint(film.background, axes, values)
        film.paint(film.draw, axes, values)
        return axes

    def _show(self) -> None:
        text = self._film.advance(self.values)
        self.text = text if isinstance(text, str) else ""
        self.image.value = self._film.png()
        self._say(self.text)

    def _update(self, _change: Any = None) -> None:
        if self._holding:
            return
        try:
            if self._film.scene != self._film.scene_for(self.values):
                self._say("Working…")
            self._show()
            self.error = None
        except Exception as error:  # Jupyter would send it to a log that nobody sees.
            self.error = error
            self._say(
                f"⚠ {type(error).__name__}: {error}\nThe picture is the last one that worked.",
                "border-left:4px solid #d55e00;padding-left:8px",
            )

    def _say(self, text: str, css: str = "") -> None:
        self.readout.value = (
            f'<div role="status" style="line-height:1.5;font-variant-numeric:tabular-nums;{css}">'
            f"{style.as_html(text)}</div>"
        )

    def __repr__(self) -> str:
        return f"{self.alt}\n{self.text}".strip()

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict, dict]:
        """The live widget, and a still for wherever no kernel runs."""
        caption = f"{self.text}\n(Run this cell to move the controls.)".strip()
        data, metadata = style.bundle(self._film.frame, self.alt, caption)
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return data | {"application/vnd.jupyter.widget-view+json": view}, metadata

    _ipython_display_ = None  # ipywidgets 7 defines this, which would hide the method above.


class Film:
    """Frames of one picture, made by blitting: only what `draw` adds is rendered again."""

    def __init__(
        self,
        draw: Drawing,
        background: Drawing,
        names: list[str],
        panels: int,
        size: tuple[float, float] | None,
    ) -> None:
        self.draw, self.background = draw, background
        self.panels, self.size = panels, style.inches(panels, size)
        self.wants = {f: _wanted(f, names) for f in (draw, background)}
        for name in names:
            if name not in self.wants[draw] + self.wants[background]:
                raise ValueError(f"The control {name} needs an argument: def draw(ax, {name}):")
        self.picture = style.Picture(self.size)
        self.canvas = FigureCanvasAgg(self.picture)
        self.scene: list | None = None  # The values that the background was drawn for.
        self.look: list | None = None  # The limits and labels that `backdrop` was rendered with.
        self.labels: set[str] = set()

    def paint(self, function: Drawing, axes: Any, values: Mapping[str, Any]) -> Any:
        """Call a drawing function with the controls that it names."""
        for ax in np.atleast_1d(axes):
            ax.restart_colours()
        with np.errstate(all="ignore"):  # log(0) at a slider's end is simply not drawn.
            return function(axes, **{name: values[name] for name in self.wants[function]})

    def scene_for(self, values: Mapping[str, Any]) -> list:
        """The values that the background depends on."""
        return [values[name] for name in self.wants[self.background]]

    def advance(self, values: Mapping[str, Any]) -> Any:
        """Render the frame for these values, and return what `draw` returns."""
        scene = self.scene_for(values)
        if scene != self.scene:
            self._set_scene(values)
            self.scene = scene
        for artist in self._moving():
            if artist.axes:  # Contours take their labels with them.
                artist.remove()
        for ax, count in self.containers.items():
            del ax.containers[count:]
        text = self.paint(self.draw, self.axes, values)
        if any(ax.title not in self.still for ax in self.picture.axes):
            self.scene = None
            raise ValueError(
                "`draw` must not add or clear Axes. Each frame starts clean, so leave out "
                "ax.clear(), and make twin axes and colour bars in `background`."
            )

        moving = self._moving() + [ax.title for ax in self.picture.axes if ax.get_title()]
        look, labels = [_look(ax) for ax in self.picture.axes], set(self.picture.labelled())
        changed = look != self.look or not labels <= self.labels  # The key may outlast a curve.
        if changed:
            self._render_backdrop(moving)
        self.canvas.restore_region(self.backdrop)
        for artist in sorted(moving, key=lambda artist: artist.zorder):
            self.picture.draw_artist(artist)
        self.frame: Image.Image = style.pixels(self.canvas)
        if changed:
            self.look, self.labels, self.colours = look, labels, style.palette(self.frame)
        return text

    def png(self) -> bytes:
        """The current frame, encoded for speed."""
        return style.png(self.frame, self.colours, effort=1)

    def _set_scene(self, values: Mapping[str, Any]) -> None:
        self.scene = self.look = None
        self.picture.clear()
        self.axes = self.picture.add_panels(self.panels)
        self.paint(self.background, self.axes, values)
        self.still = {artist for ax in self.picture.axes for artist in ax.get_children()}
        self.containers = {ax: len(ax.containers) for ax in self.picture.axes}

    def _moving(self) -> list[Any]:
        return [a for ax in self.picture.axes for a in ax.get_children() if a not in self.still]

    def _render_backdrop(self, moving: list[Any]) -> None:
        self.picture.make_key()
        for ax in self.picture.axes:
            ax.set_autoscale_on(False)  # Against axes that hold still, the eye sees what moved.
        hidden = [a for a in moving if a not in self.still and a.get_visible()]
        for artist in hidden:
            artist.set_visible(False)
        for artist in moving:
            artist.set_animated(True)  # A title is skipped, but keeps its room in the layout.
        self.canvas.draw()
        self.backdrop = self.canvas.copy_from_bbox(self.picture.bbox)
        for artist in hidden:
            artist.set_visible(True)


def _look(ax: Any) -> tuple:
    """What the frame of a panel shows. While this stays the same it need not be rendered."""
    look = [ax.get_xlim(), ax.get_ylim(), bool(ax.get_title()), ax.figure.get_suptitle()]
    look += [ax.get_title("left"), ax.get_title("right")]
    for axis in (ax.xaxis, ax.yaxis):
        chosen = list(getattr(axis.major.locator, "locs", ()))  # By set_xticks and the like.
        look += [axis.get_label_text(), axis.get_scale(), chosen]
        look += axis.major.formatter.format_ticks(chosen) if chosen else []
    return tuple(look)


def _arguments(function: Drawing) -> list[inspect.Parameter]:
    if not callable(function) or not inspect.signature(function).parameters:
        raise ValueError("An explorer needs a function that takes the Axes first: draw(ax, ...).")
    return list(inspect.signature(function).parameters.values())[1:]


def _defaults(function: Drawing) -> dict[str, Any]:
    return {a.name: a.default for a in _arguments(function) if a.default is not a.empty}


def _wanted(function: Drawing, names: list[str]) -> list[str]:
    """The controls that a function takes."""
    arguments = _arguments(function)
    if any(a.kind is a.VAR_KEYWORD for a in arguments):
        return names
    for a in arguments:
        if a.name not in names and a.default is a.empty:
            raise ValueError(f"The argument {a.name} needs a control, such as {a.name}=(0.0, 1.0).")
    return [a.name for a in arguments if a.name in names]


def _check_names(values: Mapping[str, Any], controls: Mapping[str, Any]) -> None:
    for name in values:
        if name not in controls:
            raise ValueError(f"There is no control {name}. The controls are {', '.join(controls)}.")
