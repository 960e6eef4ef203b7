"""The base of every explorer: controls, and a picture drawn by a plain Matplotlib function."""

import html
from typing import Self

import ipywidgets as widgets
from traitlets import Unicode

from . import style
from .controls import control
from .film import Drawing, Film, Settings
from .wording import as_html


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

    _ipython_display_ = None  # ipywidgets 7 defines this, and would show no still.

    def __init__(
        self,
        draw: Drawing,
        alt: str,
        controls: Settings | None = None,
        *,
        background: Drawing | None = None,
        panels: int = 1,
        size: style.Size = None,
        **more_controls: object,
    ) -> None:
        specs = {**(controls or {}), **more_controls}
        self.alt = style.check_alt(alt)
        self._film = film = Film(draw, background or (lambda ax: None), list(specs), panels, size)
        self.figure = film.picture
        self.controls = {name: control(name, specs[name], film.starts.get(name)) for name in specs}
        self.error: Exception | None = None
        self._holding = False

        width = round(self.figure.bbox.width / style.DENSITY)
        least = f"{style.SMALLEST * width:.0f}px"
        layout = {"max_width": "100%", "min_width": least, "object_fit": "contain"}
        self.image = DescribedImage(width=width, layout=layout)
        self.image.tooltip = alt
        self.readout = widgets.HTML()
        self._row = widgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        scrolling = widgets.Box([self.image], layout={"overflow": "auto"})
        super().__init__([self._row, scrolling, self.readout])
        if not self.image.has_trait("tooltip"):  # In ipywidgets 7.
            self.children += (widgets.HTML(f'<div role="img" aria-label="{html.escape(alt)}">'),)
        self._show()  # A fault in the first frame stops the cell, with its traceback.
        for widget in self.controls.values():
            widget.observe(self._update, "value")

    @property
    def values(self) -> dict[str, object]:
        """Where the controls stand."""
        return {name: widget.value for name, widget in self.controls.items()}

    def move(self, values: Settings) -> None:
        """Set several controls, and draw once."""
        self._check(values)
        self._holding = True
        try:
            for name, value in values.items():
                self.controls[name].value = value
        finally:
            self._holding = False
            self._update()

    def add_button(self, label: str, values: Settings) -> Self:
        """Add a button that moves the controls to `values`, and return the explorer."""
        self._check(values)
        button = widgets.Button(description=label, layout={"width": "auto"})
        button.on_click(lambda _: self.move(values))
        self._row.children += (button,)
        return self

    def plot(self, /, **values: object) -> style.Panels:
        """Draw the same picture as an ordinary figure, at these values, and return its Axes."""
        self._check(values)
        film = self._film
        axes = style.figure(self.alt, film.panels, film.size)
        for layer in (film.background, film.draw):
            film.paint(layer, axes, self.values | values)
        return axes

    def _check(self, values: Settings) -> None:
        for name in values:
            if name not in self.controls:
                known = ", ".join(self.controls)
                raise ValueError(f"There is no control {name}. The controls are {known}.")

    def _show(self) -> None:
        self.image.value, self.text = self._film.advance(self.values)
        self._say(self.text)

    def _update(self, _change: object = None) -> None:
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
            f"{as_html(text)}</div>"
        )

    def __repr__(self) -> str:
        return f"{self.alt}\n{self.text}".strip()

    def _repr_mimebundle_(self, **_options: object) -> tuple[dict, dict]:
        """The live widget, and a still for wherever no kernel runs."""
        caption = f"{self.text}\n(Run the notebook from the top to move the controls.)".strip()
        data, metadata = style.bundle(self._film.frame, self.alt, caption)
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return data | {"application/vnd.jupyter.widget-view+json": view}, metadata
