"""The frames of an explorer, made by blitting: only what moves is rendered again."""

import inspect
from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from .style import Panels, Picture, Size, inches, palette, pixels, png

Drawing = Callable[..., object]
Settings = Mapping[str, object]  # Where the controls stand, by name.


class Film:
    """A picture in two layers: `background` is drawn once, and `draw` over it for each frame."""

    def __init__(
        self, draw: Drawing, background: Drawing, names: list[str], panels: int, size: Size
    ) -> None:
        self.draw, self.background, self.panels, self.size = draw, background, panels, size
        self.starts: dict = {}  # The functions' default values.
        self.wants = {f: self._wanted(f, names) for f in (background, draw)}
        for name in names:
            if name not in self.wants[draw] + self.wants[background]:
                raise ValueError(f"The control {name} needs an argument: def draw(ax, {name}):")
        self.picture = Picture(inches(panels, size))
        self.canvas = FigureCanvasAgg(self.picture)
        self.scene: list | None = None  # The values that the background was drawn for.
        self.look: list | None = None  # The limits and labels that `backdrop` was rendered with.
        self.labels: set[str] = set()

    def paint(self, function: Drawing, axes: Panels, values: Settings) -> object:
        """Call a drawing function with the controls that it names."""
        for ax in np.atleast_1d(axes):
            ax.restart_colours()
        with np.errstate(all="ignore"):  # log(0) at a slider's end is simply not drawn.
            return function(axes, **{name: values[name] for name in self.wants[function]})

    def scene_for(self, values: Settings) -> list:
        """The values that the background depends on."""
        return [values[name] for name in self.wants[self.background]]

    def advance(self, values: Settings) -> tuple[bytes, str]:
        """Render the frame for these values. Return it as a PNG, with the text of its readout."""
        picture = self.picture
        if self.scene != self.scene_for(values):
            self._set_scene(values)
        for artist in self._moving():
            if artist.axes:  # Contours take their labels with them.
                artist.remove()
        for ax, count in self.containers.items():
            del ax.containers[count:]
        text = self.paint(self.draw, self.axes, values)
        if any(ax.title not in self.still for ax in picture.axes):
            self.scene = None
            raise ValueError(
                "`draw` must not add or clear Axes. Each frame starts clean, so leave out "
                "ax.clear(), and make twin axes and colour bars in `background`."
            )

        moving = self._moving() + [ax.title for ax in picture.axes if ax.get_title()]
        look, labels = [_look(ax) for ax in picture.axes], set(picture.labelled())
        changed = look != self.look or not labels <= self.labels  # The key may outlast a curve.
        if changed:
            self._render_backdrop(moving)
        self.canvas.restore_region(self.backdrop)
        for artist in sorted(moving, key=Artist.get_zorder):
            picture.draw_artist(artist)
        self.frame = pixels(self.canvas)
        if changed:
            self.look, self.labels, self.colours = look, labels, palette(self.frame)
        return png(self.frame, self.colours, effort=1), text if isinstance(text, str) else ""

    def _wanted(self, function: Drawing, names: list[str]) -> list[str]:
        """The controls that a function takes."""
        if not (callable(function) and (given := inspect.signature(function).parameters)):
            raise ValueError("An explorer needs a function that takes Axes first: draw(ax, ...).")
        _, *arguments = given.values()
        self.starts |= {a.name: a.default for a in arguments if a.default is not a.empty}
        if any(a.kind is a.VAR_KEYWORD for a in arguments):
            return names
        for a in arguments:
            if a.name not in names and a.default is a.empty:
                raise ValueError(f"The argument {a.name} needs a control: {a.name}=(0.0, 1.0).")
        return [a.name for a in arguments if a.name in names]

    def _set_scene(self, values: Settings) -> None:
        self.scene = self.look = None
        self.picture.clear()
        self.axes = self.picture.add_panels(self.panels)
        self.paint(self.background, self.axes, values)
        self.still = {artist for ax in self.picture.axes for artist in ax.get_children()}
        self.containers = {ax: len(ax.containers) for ax in self.picture.axes}
        self.scene = self.scene_for(values)

    def _moving(self) -> list[Artist]:
        return [a for ax in self.picture.axes for a in ax.get_children() if a not in self.still]

    def _render_backdrop(self, moving: list[Artist]) -> None:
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


def _look(ax: Axes) -> list:
    """What the frame of a panel shows. While this stays the same it need not be rendered."""
    look = [ax.get_xlim(), ax.get_ylim(), bool(ax.get_title()), ax.figure.get_suptitle()]
    look += [ax.get_title("left"), ax.get_title("right")]
    for axis in (ax.xaxis, ax.yaxis):
        chosen = list(getattr(axis.major.locator, "locs", ()))  # By set_xticks and the like.
        look += [axis.get_label_text(), axis.get_scale(), chosen]
        look += axis.get_major_formatter().format_ticks(chosen) if chosen else []
    return look
