"""The one look of the course's figures, and how a figure reaches a notebook with its alt text."""

import html
import io
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import get_named_colors_mapping, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from PIL import Image

from .wording import as_html

Array: TypeAlias = np.ndarray
Panels: TypeAlias = Axes | Array  # One Axes, or an array of them.
Size = tuple[float, float] | None  # Width and height in inches, or the usual ones.

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"
GREY, BLACK = "#808080", "#000000"
COLOURS = {
    "mle:blue": BLUE,
    "mle:orange": ORANGE,
    "mle:green": GREEN,
    "mle:purple": PURPLE,
    "mle:sky": SKY,
    "mle:grey": GREY,
    "mle:black": BLACK,
}
get_named_colors_mapping().update(COLOURS)

DENSITY = 2  # Image pixels to each CSS pixel: sharp on a high-density screen.
SMALLEST = 0.72  # A picture shrinks this far, to letters of 9 or 10 pixels, and then scrolls.
LETTER = 0.085  # The width of a digit on an axis, in inches.
INCHES = {1: (6.4, 3.4), 2: (8.2, 3.3), 3: (8.6, 3.1), 4: (8.2, 5.4)}


class PlainNumbers(ScalarFormatter):
    """Tick labels as plain text, since maths is slow to typeset. Only a power of ten needs it."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos).removeprefix(r"$\mathdefault{").removesuffix("}$")


class RoomyTicks(MaxNLocator):
    """Round ticks along the bottom: as many as have room for their labels."""

    axis: Any  # Matplotlib's own type also allows stand-ins that have no Axes.

    def __call__(self) -> Array:
        inches = self.axis.axes.bbox.width / self.axis.figure.dpi
        for most in range(6, 0, -1):
            self.set_params(nbins=most)
            ticks = super().__call__()
            letters = max(map(_letters, self.axis.get_major_formatter().format_ticks(ticks)))
            apart = inches * abs(ticks[1] - ticks[0]) / np.ptp(self.axis.get_view_interval())
            if apart > (letters + 1) * LETTER:
                break
        return ticks


class Panel(Axes):
    """Matplotlib's Axes in the course style, which changes no global setting."""

    def clear(self) -> None:
        """Start again, in the course style."""
        super().clear()
        self.spines[["top", "right"]].set_visible(False)
        self.tick_params(colors=BLACK)  # The card is white, whatever style is in force.
        for part in (*self.spines.values(), self.xaxis.label, self.yaxis.label, self.title):
            part.set(color=BLACK)
        self.xaxis.set_major_formatter(PlainNumbers(useMathText=True))
        self.yaxis.set_major_formatter(PlainNumbers(useMathText=True, useOffset=False))
        self.ticklabel_format(scilimits=(-4, 7))
        self.xaxis.set_major_locator(RoomyTicks(steps=[1, 2, 5, 10]))
        self.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        for axis in (self.xaxis, self.yaxis):  # Categories and dates may still bring their own.
            axis.isDefault_majloc = axis.isDefault_majfmt = True
        self.restart_colours()

    def restart_colours(self) -> None:
        """Make the next curve blue again."""
        self.set_prop_cycle(color=list(COLOURS.values()))

    def hist(self, *args: Any, **options: Any) -> tuple:
        """Draw a histogram as one pale shape, which is many times quicker than a bar per bin."""
        if "histtype" not in options:
            options = {"histtype": "stepfilled", "alpha": 0.45, **options}
        return super().hist(*args, **options)


class Picture(Figure):
    """A figure that has alt text, and puts a key to its labelled curves above itself."""

    alt = ""

    def __init__(self, figsize: Size = INCHES[1], **_pyplot_defaults: object) -> None:
        # An opaque white card is legible in light and dark themes alike.
        super().__init__(figsize, dpi=96 * DENSITY, facecolor="white")
        self.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)

    def add_panels(self, panels: int) -> Panels:
        """Add one Axes, or an array of two, three or four."""
        rows, columns = (2, 2) if panels == 4 else (1, panels)
        axes = [
            self.add_subplot(rows, columns, k + 1, axes_class=Panel, facecolor="white")
            for k in range(panels)
        ]
        return axes[0] if panels == 1 else np.array(axes)

    def labelled(self) -> dict[str, Artist]:
        """Label -> artist, over the panels that have no legend of their own."""
        found: dict[str, Artist] = {}
        for ax in self.axes:
            if ax.get_legend() is None:
                for artist, label in zip(*ax.get_legend_handles_labels(), strict=True):
                    # Panels share colours, so a curve that its axis names is left out.
                    if label != ax.get_ylabel() or len(self.axes) == 1:
                        found.setdefault(label, artist)
        return found

    def make_key(self) -> None:
        """Bring the key up to date with what is labelled."""
        entries = self.labelled()
        for key in self.legends:
            if key.get_gid() == "key" and [text.get_text() for text in key.texts] != list(entries):
                key.remove()
        if entries and not self.legends:
            # As many columns as fit, at about 14 letters to the inch and 7 for each sample.
            widths, columns = [_letters(label) + 7 for label in entries], len(entries)
            room = 14 * self.get_figwidth()
            while columns > 1 and sum(map(max, np.array_split(widths, columns))) > room:
                columns -= 1
            self.legend(
                entries.values(),
                entries.keys(),
                loc="outside upper center",
                ncols=columns,
                frameon=False,
                fontsize=9,
                labelcolor=BLACK,
                columnspacing=1.4,
            ).set_gid("key")

    def draw(self, renderer: RendererBase) -> None:
        """Draw the figure with its key."""
        self.make_key()
        super().draw(renderer)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        shown_on = self.canvas
        canvas = FigureCanvasAgg(self)
        canvas.draw()
        image = pixels(canvas)
        self.set_canvas(shown_on)
        data, metadata = bundle(image, self.alt)
        display(data, metadata=metadata, raw=True)


def look_of(k: int) -> tuple[str, str | tuple, str]:
    """The colour, dashes and marker of curve number k, so that colour is never the only cue."""
    dashes = "-", "--", "-.", ":", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1))
    return list(COLOURS.values())[k % len(COLOURS)], dashes[k % len(dashes)], "os^Dv<>P"[k % 8]


def _letters(label: str) -> int:
    """Roughly how many letters wide a label is, once its maths is typeset."""
    return len(re.sub(r"\\\w+|[${}^_]", "", label))


def inches(panels: int, size: Size) -> Size:
    """The size of a figure with this many panels, unless one is given."""
    if panels not in INCHES:
        raise ValueError(f"panels must be 1, 2, 3 or 4, not {panels!r}.")
    return size or INCHES[panels]


def check_alt(alt: str) -> str:
    """Refuse a picture that says nothing to a reader who cannot see it."""
    if not isinstance(alt, str) or not alt.strip():
        raise ValueError("Give alt text: a sentence that says what the picture shows.")
    return alt


def figure(alt: str, panels: int = 1, size: Size = None, **settings: object) -> Panels:
    """Start a figure in the course style and return its Axes (an array, if `panels` > 1).

    `alt` says what it shows, for readers who cannot see it. `settings` such as `xlabel` or
    `ylim` apply to every panel.
    """
    import matplotlib.pyplot as plt

    check_alt(alt)
    picture: Any = plt.figure(figsize=inches(panels, size), FigureClass=Picture)
    picture.alt = alt
    axes = picture.add_panels(panels)
    for ax in picture.axes:
        ax.set(**settings)
    return axes


@contextmanager
def drawing_on(ax: Panels | None, alt: str, panels: int = 1) -> Iterator[Array]:
    """The caller's Axes, which then get a legend, or else a new figure in the course style."""
    if isinstance(ax, str):
        raise ValueError(f'That argument is for Axes. Name the option, as in param="{ax}".')
    ax = figure(alt, panels) if ax is None else ax
    if np.size(ax) != panels:
        raise ValueError(f"This picture needs {panels} Axes, and ax has {np.size(ax)}.")
    with np.errstate(all="ignore"):
        yield ax
    for one in np.atleast_1d(ax):
        if not isinstance(one.figure, Picture) and one.get_legend_handles_labels()[0]:
            one.legend(frameon=False, fontsize=8)


def pixels(canvas: FigureCanvasAgg) -> Image.Image:
    """A copy of what the canvas holds."""
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def palette(image: Image.Image) -> Array:
    """256 colours for this image and its like: its own, the course's tints, and the primaries."""
    sample = image.resize((image.width // 3, image.height // 3), Image.Resampling.NEAREST)
    counted = sample.getcolors(sample.width * sample.height) or []
    commonest = [colour for _, colour in sorted(counted, reverse=True)[:32]]
    typical = sample.quantize(96, Image.Quantize.FASTOCTREE).getpalette() or []
    strength = np.linspace(0, 1, 15)[1:, None, None]
    tints = 255 * (1 - strength + strength * np.array([to_rgb(c) for c in COLOURS.values()]))
    primaries = np.stack(np.meshgrid(*[[255, 128, 0]] * 3), axis=-1)
    parts = [primaries, commonest, tints, typical[: 3 * 96]]
    return np.concatenate(parts, axis=None).round().astype(np.uint8)


def png(image: Image.Image, colours: Array, effort: int) -> bytes:
    """Encode with a palette: a third of the bytes of full colour, in a third of the time."""
    # Pillow ignores a pixel's last two bits, so it must match against colours that lack them too.
    coarse = Image.new("P", (1, 1))
    coarse.putpalette((colours & 0b11111100).tobytes())
    indexed = image.quantize(palette=coarse, dither=Image.Dither.NONE)
    indexed.putpalette(colours.tobytes())
    file = io.BytesIO()
    indexed.save(file, "png", compress_level=effort)
    return file.getvalue()


def bundle(image: Image.Image, alt: str, caption: str = "") -> tuple[dict, dict]:
    """A picture as notebook output and its metadata.

    JupyterLab and myst-nb take alt text only from HTML; exports to PDF need the bare PNG.
    """
    encoded = b64encode(png(image, palette(image), effort=9)).decode()
    width = image.width // DENSITY
    page = (
        f'<div style="overflow-x:auto"><img alt="{html.escape(alt)}" width="{width}" '
        f'style="max-width:100%;min-width:{SMALLEST * width:.0f}px;height:auto" '
        f'src="data:image/png;base64,{encoded}"></div>'
    )
    if caption:
        page += f"<p>{as_html(caption)}</p>"
    text = f"{alt}\n{caption}".strip()
    data = {"text/plain": text, "text/html": page, "image/png": encoded}
    return data, {"image/png": {"width": width, "alt": alt}}
