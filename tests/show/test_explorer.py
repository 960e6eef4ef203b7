"""The explorer base and the course's figures, on drawing functions such as a student writes."""

import base64
import io

import ipywidgets as widgets
import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import mlecourse as mle
from mlecourse.show.controls import slider
from tests.show.explorers import drive

X = np.linspace(0, 1, 50)


def line(ax, slope=1.0):
    ax.plot(X, slope * X, label="line")
    ax.set(xlabel="$x$", ylim=(0, 2))
    return f"slope {slope:.1f}"


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


def test_a_slider_changes_the_picture_and_the_readout():
    explorer = mle.Explorer(line, "A line.", slope=(0, 2))
    assert isinstance(explorer.controls["slope"], widgets.FloatSlider)
    first = explorer.image.value
    explorer.controls["slope"].value = 0.5
    assert explorer.image.value != first
    assert "slope 0.5" in explorer.readout.value
    explorer.controls["slope"].value = 1.0
    assert explorer.image.value == first


def test_a_frame_matches_the_static_twin():
    def draw(ax, k=1):
        ax[0].hist(X**k)
        ax[0].set(xlim=(0, 1), ylim=(0, 40), title=f"k = {k}")
        ax[1].bar([1, 2], [1, k], label="bars")
        ax[1].set(xlim=(0, 3), ylim=(0, k + 1))

    explorer = mle.Explorer(draw, "Two panels.", panels=2, k=(1, 3))
    explorer.move({"k": 3})
    twin = io.BytesIO()
    explorer.plot()[0].figure.savefig(twin, format="png")
    different = np.abs(pixels(twin.getvalue()) - pixels(explorer.image.value)).max(axis=2) > 60
    assert different.mean() < 0.003


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax, k: ax.figure.suptitle(f"k = {k}"),
        lambda ax, k: ax.set_xticks([0, 1], ["zero", f"k = {k}"]),
        lambda ax, k: ax.plot(X, label=f"k = {k}"),
        lambda ax, k: ax.clabel(ax.contour(X, X, np.outer(X, X) ** k, [0.5], colors="k")),
    ],
)
def test_nothing_lingers_from_an_earlier_frame(draw):
    moved = mle.Explorer(draw, "A picture.", k=[1, 2])
    moved.move({"k": 2})
    fresh = mle.Explorer(draw, "A picture.", k=[2])
    fresh.move({})  # The gap for a contour's label depends on the finished layout.
    assert moved.error is None
    assert (np.abs(pixels(moved.image.value) - pixels(fresh.image.value)) > 100).sum() < 30


def test_categories_label_their_bars():
    ax = mle.figure("Two bars.")
    ax.bar(["heads", "tails"], [7, 3])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["heads", "tails"]


def test_clearing_the_axes_is_explained():
    with pytest.raises(ValueError, match="leave out ax.clear"):
        mle.Explorer(lambda ax, k: ax.clear(), "Nothing.", k=(1, 2))


def test_the_background_is_rendered_again_only_for_its_own_controls():
    def background(ax, height):
        ax.axhline(height)

    explorer = mle.Explorer(line, "A line.", background=background, slope=(0, 2), height=[1, 2])
    renders = []
    explorer.figure.canvas.mpl_connect("draw_event", renders.append)
    explorer.move({"slope": 0.2})
    assert not renders
    explorer.move({"height": 2})
    assert [list(curve.get_ydata())[-1] for curve in explorer.figure.axes[0].lines] == [2, 0.2]


def test_an_error_shows_as_text_until_the_next_good_frame():
    def draw(ax, slope=1.0):
        line(ax, slope)
        if slope == 0:
            raise ZeroDivisionError("<b>flat</b>")
        return "<i>fine</i>"

    explorer = mle.Explorer(draw, "A line.", slope=(0, 2))
    first = explorer.image.value
    with pytest.raises(AssertionError, match="fails at"):
        drive(explorer)
    assert "ZeroDivisionError: &lt;b&gt;flat" in explorer.readout.value
    explorer.move({"slope": 1})
    assert explorer.error is None
    assert "&lt;i&gt;fine" in explorer.readout.value
    assert explorer.image.value == first


def test_the_saved_output_has_a_sharp_still_with_alt_text():
    explorer = mle.Explorer(line, 'A "line".', slope=(0, 2))
    data, metadata = DisplayFormatter().format(explorer)
    assert data["text/plain"].startswith('A "line".\nslope 1.0')
    assert 'alt="A &quot;line&quot;."' in data["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in data
    still = pixels(base64.b64decode(data["image/png"]))
    assert still.shape[1] == 2 * metadata["image/png"]["width"] == 2 * int(explorer.image.width)
    assert still[0, 0].tolist() == [255, 255, 255]
    assert (still == [0x00, 0x72, 0xB2]).all(axis=2).any()
    assert len(data["image/png"]) < 30_000


def test_the_live_picture_has_alt_text_too():
    explorer = mle.Explorer(line, 'A "line".', slope=(0, 2))
    if widgets.__version__.startswith("7."):
        assert 'aria-label="A &quot;line&quot;."' in explorer.children[-1].value
    else:
        assert explorer.image.get_state()["tooltip"] == 'A "line".'


def test_a_figure_displays_with_its_alt_text_and_leaves_matplotlib_alone(monkeypatch):
    shown, settings = [], dict(matplotlib.rcParams)
    monkeypatch.setattr("IPython.display.display", lambda data, **_: shown.append(data))
    ax = mle.figure("A line.", ylabel="$y$")
    line(ax)
    ax.figure._ipython_display_()
    assert shown[0]["text/plain"] == "A line."
    assert ax.get_ylabel() == "$y$"
    assert [text.get_text() for text in ax.figure.legends[0].get_texts()] == ["line"]
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(
    ("alt", "controls", "message"),
    [
        ("", {"slope": (0, 2)}, "alt text"),
        ("A line.", {"slop": (0, 2)}, "slop needs an argument"),
        ("A line.", {"slope": (2, 0)}, "low < high"),
        ("A line.", {"slope": (2, 3)}, "outside its slider"),
        ("A line.", {"slope": [2, 3]}, "not among"),
        ("A line.", {"slope": 2}, "not a control"),
        ("A line.", {"slope": (0, 2), "panels": 7}, "panels"),
    ],
)
def test_slips_are_named(alt, controls, message):
    with pytest.raises(ValueError, match=message):
        mle.Explorer(line, alt, **controls)


@given(st.floats(1, 10), st.integers(-15, 12))
def test_the_browser_gets_steps_that_survive_its_rounding(size, exponent):
    high = size * 10.0**exponent
    control = slider("a", 0.0, high)
    if isinstance(control, widgets.FloatSlider):
        assert 99 <= control.max / round(control.step, 7) <= 251
    else:
        labels, stops = zip(*control.options, strict=True)
        assert 99 <= len(stops) <= 254
        assert [float(label) for label in labels] == pytest.approx(stops, rel=1e-11, abs=0)
        assert (stops[0], stops[-1]) == pytest.approx((0, high), rel=1e-11, abs=0)


@pytest.mark.parametrize("spec", [(0.05, 0.95, 0.1), (0, 1, 0.125), (0.0, 300.0), (-2.5, 40, 5)])
def test_the_number_beside_a_slider_is_not_rounded(spec):
    control = slider("a", *spec)
    for stop in np.arange(control.min, control.max, control.step):
        assert float(format(stop, control.readout_format)) == pytest.approx(stop)
