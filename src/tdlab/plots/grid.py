"""A grid's values as a heat map, with the policy's arrows and the map's features."""

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from tdlab.envs.layout import Layout
from tdlab.envs.mdp import MDP
from tdlab.exact.policies import certain_path
from tdlab.plots.style import INK, MUTED, Array, add_colour_bar, add_legend, points_from, short_number, whole_ticks

FILLS = {  # cells that have no value to show
    "#": ("wall", "#3a4047"),
    "C": ("cliff", "#6b7580"),
    "H": ("hole", "#101418"),
    "G": ("goal", "#00795a"),
}
UNREACHABLE, INFINITE, PATH, JUMP, WIND = "#cdd1d6", "#54278f", "#ffc20a", "#7b3294", "#9fd0ee"
SMALLEST_TEXT, ARROW_SPACING = 5.5, 11  # points
MOST_JUMP_ARROWS = 12

Legend = list[tuple[Any, str]]


def outline(layout: Layout) -> float:
    """The picture's height over its width. A long thin grid's cells are stretched, or it would be a hairline."""
    rows, columns = layout.shape
    return rows / columns if max(rows, columns) <= 40 else float(np.clip(rows / columns, 1 / 8, 8))


class GridPicture:
    """Draws on `ax`, where a cell's centre is at x = column, y = row. Arrays have an entry for each state."""

    def __init__(
        self, ax: Axes, model: MDP, layout: Layout, v: Array, policy: Array | None, span: Array | None = None
    ) -> None:
        """The colours cover the values in `span`, or else those drawn."""
        self.span = span
        self.ax, self.model, self.layout, self.v, self.policy = ax, model, layout, v, policy
        self.cells = np.array(layout.cells).view("U1")
        self.row, self.column = np.divmod(np.arange(model.n_states), layout.shape[1])
        self.live = model.reachable
        self.colours = np.ones((model.n_states, 4))
        self.width = self.height = self.size = 0.0  # of a cell, in points; size is the shorter side

    def draw(self) -> None:
        legend = self._paint() + self._draw_path() + self._draw_jumps()
        starts = np.flatnonzero(self.cells == "S")
        if len(starts):
            legend.append((Line2D([], [], marker="$S$", color=INK, markeredgewidth=0.3, linestyle=""), "start"))
        if windy := any(self.layout.wind):
            legend.append((Patch(color=WIND), "wind"))
        inches = self.ax.get_position(original=True).width * self.ax.figure.bbox.width / self.ax.figure.dpi
        add_legend(self.ax, legend, below=16 if windy else 0, columns=max(round(inches * 1.2), 2))

        self._measure()
        self._rule_lines()
        numbered = self._write_values()
        self._draw_arrows(numbered)
        self._mark_cells()
        if windy:
            self._draw_wind()

    def _paint(self) -> Legend:
        """Colour the cells, and frame them."""
        ax, (rows, columns), legend = self.ax, self.layout.shape, []
        valued = self.live & np.isfinite(self.v)
        if valued.any():
            scale = _colour_scale(self.v[valued] if self.span is None else self.span)
            self.colours[valued] = scale.to_rgba(self.v[valued])
            add_colour_bar(ax, scale, "value")
        fills = [(self.cells == letter, name, colour) for letter, (name, colour) in FILLS.items()]
        fills.append((~self.live & ~np.isin(self.cells, list(FILLS)), "unreachable", UNREACHABLE))
        fills.append((self.live & ~valued, "no finite value", INFINITE))
        for where, name, colour in fills:
            if where.any():
                self.colours[where] = to_rgba(colour)
                legend.append((Patch(color=colour), name))
        pixels = (self.colours * 255).round().astype(np.uint8).reshape(rows, columns, 4)
        smoothing = "nearest" if max(rows, columns) <= 400 else "antialiased"
        ax.imshow(pixels, origin="upper", aspect=outline(self.layout) * columns / rows, interpolation=smoothing)
        ax.autoscale(False)
        ax.grid(False)
        ax.spines[:].set_visible(False)
        ax.xaxis.tick_top()
        ax.tick_params(length=0, labelsize=8, labelcolor=MUTED)
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_locator(whole_ticks())
        return legend

    def _measure(self) -> None:
        """Lay the figure out, since what fits in a cell depends on its final size."""
        figure = self.ax.figure.figure
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        self.ax.apply_aspect()
        rows, columns = self.layout.shape
        self.width = self.ax.bbox.width * 72 / figure.dpi / columns
        self.height = self.ax.bbox.height * 72 / figure.dpi / rows
        self.size = min(self.height, self.width)

    def _rule_lines(self) -> None:
        if self.size >= 8:
            rows, columns = self.layout.shape
            style: dict[str, Any] = {"color": "white", "linewidth": min(self.size / 30, 1.5), "zorder": 1}
            self.ax.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, **style)
            self.ax.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, **style)

    def _write_values(self) -> bool:
        """Write each value in its cell if all would be legible, and say whether they were."""
        size = min(self.size * (0.3 if self.policy is None else 0.22), 12)
        if size < SMALLEST_TEXT:
            return False
        states = np.flatnonzero(self.live)
        labels = [short_number(value) for value in self.v[states]]
        size = min(size, self.size * 1.35 / max(map(len, labels)))
        if size < SMALLEST_TEXT:
            return False
        drop = 0 if self.policy is None else 0.32
        for state, label in zip(states, labels, strict=True):
            self._write(state, label, size, down=drop, gid="value")
        return True

    def _draw_arrows(self, numbered: bool) -> None:
        """An arrow in each cell, or in evenly spaced cells where they are small. A dot means stay."""
        if self.policy is None:
            return
        across, down = math.ceil(ARROW_SPACING / self.width), math.ceil(ARROW_SPACING / self.height)
        across, down = min(across, self.layout.shape[1]), min(down, self.layout.shape[0])
        spaced = (self.column % across == across // 2) & (self.row % down == down // 2)
        states = np.flatnonzero(self.live & spaced & (self.cells != "J"))  # every action on a jump does the same
        moves = np.array(self.layout.moves)[self.policy[states]]
        room = max(min(self.width * across, self.height * down), ARROW_SPACING)
        length = min(room * (0.38 if numbered else 0.62), 30)
        stay, go = states[~moves.any(axis=1)], states[moves.any(axis=1)]
        moves = moves[moves.any(axis=1)]
        dy, dx = (moves / np.hypot(*moves.T)[:, None]).T
        if len(stay):
            area = (length / 2.5) ** 2
            self.ax.scatter(self.column[stay], self.row[stay], area, self._ink(stay), lw=0, zorder=4, gid="stay")
        if len(go):
            shape: dict[str, Any] = {"width": length / 8 / 72, "headwidth": 4, "headlength": 4, "headaxislength": 3.5}
            units: dict[str, Any] = {"angles": "xy", "units": "inches", "scale_units": "inches", "scale": 72 / length}
            x, y = self.column[go], self.row[go]
            self.ax.quiver(x, y, dx, dy, color=self._ink(go), pivot="middle", zorder=4, **shape, **units)

    def _mark_cells(self) -> None:
        """Letters in cells that can hold them, and otherwise badges large enough to find."""
        if self.size >= 20:
            for state in np.flatnonzero(np.isin(self.cells, list("GCH")) & ~self.live):
                self._write(state, self.cells[state], min(self.size * 0.4, 18), weight="bold")
            for state in np.flatnonzero(np.isin(self.cells, list("SJ"))):
                size = float(np.clip(self.size * 0.24, 6, 13))
                self._write(state, self.cells[state], size, down=-0.3, right=-0.33, weight="bold")
            return
        for letter, fill, ink in ("S", "white", INK), ("G", FILLS["G"][1], "white"):
            states = np.flatnonzero(self.cells == letter)
            x, y = self.column[states], self.row[states]
            area = 150 if len(states) <= 20 else max(self.size, 2) ** 2
            style: dict[str, Any] = {"zorder": 6, "clip_on": False, "in_layout": False}
            self.ax.scatter(x, y, area, fill, edgecolors=ink, linewidths=0.6, **style)
            self.ax.scatter(x, y, area * 0.35, ink, marker=f"${letter}$", linewidths=0.4, **style)

    def _draw_path(self) -> Legend:
        if self.policy is None or not (states := certain_path(self.model, self.policy)):
            return []
        gaps = np.flatnonzero(self.cells[states] == "J") + 1  # a jump has its own arrow
        x, y = (np.insert(place[states].astype(float), gaps, np.nan) for place in (self.column, self.row))
        self.ax.plot(x, y, color=PATH, linewidth=3, solid_capstyle="round", zorder=2, gid="path")
        return [(Line2D([], [], color=PATH, linewidth=3), "greedy path")]

    def _draw_jumps(self) -> Legend:
        model = self.model
        sources = np.flatnonzero((self.cells == "J") & model.mask[:, 0])
        if not 0 < len(sources) <= MOST_JUMP_ARROWS:
            return []
        targets = model.next_state[model.first[sources * model.n_actions]]
        arrow = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=-0.12", "color": JUMP, "linewidth": 1.5}
        for ends in np.column_stack([targets, sources]):
            head, tail = np.column_stack([self.column[ends] + 0.3, self.row[ends] - 0.2])  # clear of the arrows
            self.ax.annotate("", head, tail, arrowprops=arrow, zorder=2.5, gid="jump")
        return [(Line2D([], [], color=JUMP, linewidth=1.5), "jump")]

    def _draw_wind(self) -> None:
        """A band under the windy columns, with the strength of each."""
        under = blended_transform_factory(self.ax.transData, points_from(self.ax, 0, 0))
        style: dict[str, Any] = {"transform": under, "clip_on": False, "in_layout": False}
        windy = np.flatnonzero(self.layout.wind)
        spans = [(column - 0.5, 1) for column in windy]
        self.ax.broken_barh(spans, (-16, 13), color=WIND, linewidth=0, antialiased=False, **style)
        free = -np.inf  # the first column whose label would clear the last one
        for column in windy.tolist():
            if column >= free:
                push = self.layout.wind[column]
                label = f"{'↑' if push > 0 else '↓'}{abs(push)}"
                self.ax.text(column, -10, label, ha="center", va="center", fontsize=8, color=INK, gid="wind", **style)
                free = column + 8 * len(label) / self.width

    def _write(self, state: Any, text: str, size: float, down: float = 0, right: float = 0, **style: Any) -> None:
        x, y, ink = self.column[state] + right, self.row[state] + down, self._ink(np.array([state]))[0]
        style |= {"ha": "center", "va": "center_baseline", "in_layout": False, "clip_on": True, "zorder": 5}
        backing = {"facecolor": self.colours[state], "linewidth": 0, "pad": 0.5}  # hides the path behind the text
        self.ax.text(x, y, text, fontsize=size, color=ink, bbox=None if right else backing, **style)

    def _ink(self, states: Array) -> Array:
        """Dark on light cells, and white on dark ones."""
        brightness = self.colours[states, :3] @ [0.299, 0.587, 0.114]
        return np.where(brightness[:, None] > 0.5, to_rgba(INK), to_rgba("white"))


def _colour_scale(values: Array) -> ScalarMappable:
    """Red below 0 and blue above. Values of one sign spread over the whole of their half."""
    low, high = values.min(), values.max()
    if low < 0 < high:
        ends = np.array([low, high]) / max(-low, high)
    else:
        ends = np.array([-1, -0.05] if low < 0 else [0.05, 1])
    if high - low <= 1e-9 * abs(high):  # differences this small are rounding
        room = abs(high) / 10 or 1
        low, high = low - room if low else 0, high + room
    shades = matplotlib.colormaps["RdBu"](0.5 + 0.42 * np.linspace(ends[0], ends[1], 256))
    return ScalarMappable(Normalize(low, high), ListedColormap(shades))
