"""What all the pictures share: figures, colours, titles, legends and numbers."""

import math
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform, blended_transform_factory
from numpy.typing import NDArray

Array = NDArray[Any]

INK, MUTED, BLUE, ORANGE = "#1d232a", "#66707a", "#0072b2", "#d55e00"
# Okabe and Ito's colours, which colour-blind readers can tell apart
COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK]


def new_figure(width: float, height: float) -> Figure:
    """In inches. Made through pyplot, so that `plt.show()` shows it."""
    return plt.figure(figsize=(width, height), layout=ConstrainedLayoutEngine(wspace=0.06, hspace=0.05))


def shown_once(figure: Figure) -> Figure:
    """A notebook shows a cell's result and then every open figure, so close this one if it is shown as the result."""
    figure._repr_mimebundle_ = partial(_close_if_inline, figure)  # type: ignore[attr-defined]
    return figure


def _close_if_inline(figure: Figure, **_: Any) -> None:
    if "inline" in plt.get_backend():
        plt.close(figure)


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(title, fontsize=11, parse_math=False)


def lighten_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(labelsize=9, color=MUTED)
    ax.set_axisbelow(True)


def whole_ticks(most: Any = "auto") -> MaxNLocator:
    """Ticks at round whole numbers."""
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def note_empty(ax: Axes, text: str) -> None:
    """Say why there is nothing to see."""
    ax.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    ax.set_yticks([])


def note_lowest(ax: Axes, value: float) -> None:
    """Say how far down a curve goes, where the axis stops short of that."""
    note = f"lowest, off the scale: {short_number(value)}"
    backing = {"facecolor": "white", "linewidth": 0, "alpha": 0.8, "pad": 2}
    ax.text(0.99, 0.03, note, ha="right", fontsize=8, color=MUTED, bbox=backing, transform=ax.transAxes)


def points_from(ax: Axes, x: float, y: float) -> Transform:
    """Coordinates in points from a place on the axes, for things that must not scale with them."""
    place = ScaledTranslation(x, y, ax.transAxes)  # type: ignore[arg-type]
    return Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + place


def add_legend(ax: Axes, entries: list[tuple[Any, str]], below: float, columns: int, title: str | None = None) -> None:
    """Put (handle, label) pairs so many points below the axes."""
    if not entries:
        return
    _shrink(ax, bottom=16 * (math.ceil(len(entries) / columns) + bool(title)))
    legend = ax.legend(
        [handle for handle, _ in entries],
        [" "] * len(entries),
        title=title,
        loc="upper center",
        bbox_to_anchor=(0, -below),
        bbox_transform=points_from(ax, 0.5, 0),
        ncols=columns,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.4,
    )
    # Set afterwards, because Matplotlib drops labels that start with _ and reads $ as mathematics.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)


def add_colour_bar(ax: Axes, colours: ScalarMappable, label: str, **keywords: Any) -> None:
    _shrink(ax, right=50)
    beside = blended_transform_factory(points_from(ax, 1, 0), ax.transAxes)
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((8, 0, 9, 1), transform=beside), **keywords)
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8, length=2, color=MUTED)
    bar.ax.spines[:].set_visible(False)


def _shrink(ax: Axes, right: float = 0, bottom: float = 0) -> None:
    """Shrink the axes by so many points, where no layout engine will keep them clear of their neighbours."""
    if ax.figure.figure.get_layout_engine() is None:
        x, y, width, height = ax.get_position(original=True).bounds
        dx, dy = np.minimum(
            np.array([right, bottom]) * ax.figure.dpi / 72 / ax.figure.bbox.size, [width / 3, height / 3]
        )
        ax.set_position((x, y + dy, width - dx, height - dy))
        ax.set_in_layout(True)  # set_position turns this off


def short_number(value: float) -> str:
    """About three digits in few characters."""
    if np.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif 100 <= abs(value) < 99_999:
        text = f"{value:.0f}"
    elif 0.001 <= abs(value) < 1:
        text = f"{value:.2g}"
    elif 1 <= abs(value) < 100 or value == 0:
        text = f"{value + 0.0:.3g}"  # adding 0 turns -0 into 0
    else:
        text = f"{value:.1e}".replace(".0e", "e").replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return text.replace("-", "−")
