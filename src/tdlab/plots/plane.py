"""Values and actions over one or two state variables, and the choice of those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgba
from matplotlib.patches import Patch

from tdlab.errors import InputError, count, one_of
from tdlab.plots.grid import INFINITE
from tdlab.plots.states import colour_by_action, short_label
from tdlab.plots.style import BLUE, Array, add_colour_bar, add_legend, lighten_frame, new_figure, set_title, whole_ticks

TIED, TIED_COLOUR = -1, "#d5d8dc"  # in place of an action, where all are worth the same
MOST_TICKS = 16


@dataclass(frozen=True)
class Variable:
    """One axis of the picture. `span` gives its two edges if its values are evenly spaced numbers."""

    name: str
    values: Sequence[Any]  # one for each cell
    span: tuple[float, float] | None = None

    @property
    def edges(self) -> tuple[float, float]:
        return self.span or (-0.5, len(self.values) - 0.5)

    def centres(self, cells: int) -> Array:
        low, high = self.edges
        return low + (np.arange(cells) + 0.5) / cells * (high - low)

    def find(self, value: Any) -> int:
        """The place of a value, which the command gives as text."""
        for place, own in enumerate(self.values):
            if str(own) == str(value) or np.array_equal(own, value):
                return place
        some = ", ".join(map(short_label, self.values[:12])) + ", ..." * (len(self.values) > 12)
        raise InputError(f"at: no state to draw has {self.name} = {value!r}; it takes {some}")

    def mark(self, axis: Any) -> None:
        axis.set_label_text(self.name, fontsize=9, parse_math=False)
        if self.span is None:
            places = range(0, len(self.values), -(-len(self.values) // MOST_TICKS))
            texts = [short_label(self.values[place]) for place in places]
            slant = {"rotation": 40, "ha": "right"} if axis.axis_name == "x" and len("  ".join(texts)) > 45 else {}
            axis.set_ticks(places, texts, parse_math=False, **slant)
        elif isinstance(self.values, range):
            if len(self.values) <= 12:
                axis.set_ticks(self.values)
            else:
                axis.set_major_locator(whole_ticks())


@dataclass(frozen=True)
class Plane:
    """Arrays are [y, x], or [x] for one variable. A cell whose value is NaN stays blank."""

    variables: list[Variable]
    held: dict[str, str]  # the other variables
    v: Array
    actions: Array | None  # indices into `labels`, or TIED
    labels: Sequence[Any]
    counts: Array | None = None

    @property
    def panels(self) -> int:
        return 1 + (self.actions is not None and len(self.variables) == 2)

    def titled(self, title: str) -> str:
        others = [f"{name} = {value}" for name, value in self.held.items()]
        return title + f", at {', '.join(others[:8])}{', ...' * (len(others) > 8)}" * bool(others)

    def axes_for(self, ax: Any, title: str, extra: int = 0) -> list[Axes]:
        """The Axes that were given, or those of a new figure with `extra` to spare."""
        most = self.panels + extra
        if ax is None:
            figure = new_figure(max(4.8 * most, 6), 4.4)
            figure.suptitle(self.titled(title), fontsize=11, parse_math=False, wrap=True)
            return list(figure.subplots(1, most, squeeze=False)[0])
        axes = listed(ax)
        if not 1 <= len(axes) <= most or not all(isinstance(one, Axes) for one in axes):
            raise InputError(f"ax must be from 1 to {most} Matplotlib Axes, of which the first is for the values")
        return axes

    def draw(self, axes: list[Axes], heading: str, own_figure: bool) -> None:
        """The values on the first Axes, and the actions on the second if there is one."""
        if len(self.variables) == 1:
            self._draw_line(axes[0])
        else:
            self._draw_values(axes[0])
        self._label(axes[0], "Value" if own_figure else self.titled("Value"))
        if len(axes) > 1 and self.actions is not None:
            self._image(axes[1], self._colours(axes[1]))
            tied = (self.actions[~np.isnan(self.v)] == TIED).any()
            self._label(axes[1], heading + " (grey: all tied)" * bool(tied))

    def draw_counts(self, ax: Axes) -> None:
        assert self.counts is not None
        counts = np.where(self.counts > 0, self.counts, np.nan)
        seen = counts[counts > 0]
        wide = len(seen) and seen.max() > 30 * seen.min()
        image = self._image(ax, counts, "cividis", norm=LogNorm() if wide else None)
        add_colour_bar(ax, image, "count", format="{x:,g}")
        self._label(ax, "Steps behind each value")

    def _draw_values(self, ax: Axes) -> None:
        add_colour_bar(ax, self._image(ax, self.v), "value")
        if np.isinf(self.v).any():
            self._image(ax, np.isinf(self.v)[..., None] * np.array(to_rgba(INFINITE)))
            add_legend(ax, [(Patch(color=INFINITE), "no finite value")], below=30, columns=1)

    def _draw_line(self, ax: Axes) -> None:
        x = self.variables[0].centres(len(self.v))
        ax.plot(x, self.v, color=BLUE if self.actions is None else TIED_COLOUR, zorder=1)
        colours = BLUE if self.actions is None else self._colours(ax)
        ax.scatter(x, self.v, s=14 if len(x) > 40 else 36, c=colours, linewidths=0)

    def _colours(self, ax: Axes) -> Array:
        assert self.actions is not None
        colours, drawn = np.zeros((*self.v.shape, 4)), ~np.isnan(self.v)
        colours[drawn] = to_rgba(TIED_COLOUR)
        if (chosen := drawn & (self.actions != TIED)).any():
            colours[chosen] = colour_by_action(ax, self.labels, self.actions[chosen])
        return colours

    def _image(self, ax: Axes, cells: Array, colours: str = "viridis", norm: Any = None) -> Any:
        extent = (*self.variables[0].edges, *self.variables[1].edges)
        return ax.imshow(cells, colours, norm, origin="lower", extent=extent, aspect="auto", interpolation="nearest")

    def _label(self, ax: Axes, title: str) -> None:
        lighten_frame(ax)
        set_title(ax, title)
        ax.set_ylabel("value", fontsize=9)
        for variable, axis in zip(self.variables, (ax.xaxis, ax.yaxis), strict=False):
            variable.mark(axis)


def listed(given: Any) -> list[Any]:
    return list(np.ravel(np.asarray(given, object)))


def place_of(names: Sequence[str], given: Any, role: str) -> int:
    """The place among `names` of a variable that is given by name, or by number from 0."""
    if not names:
        raise InputError("x, y and at are for states that have several variables, and these are not tuples")
    if isinstance(given, str) and given not in names and given.isdecimal():
        given = int(given)
    if isinstance(given, str):
        return names.index(one_of("state variable", given, names))
    return count(role, given, 0, len(names) - 1)


def choose(names: Sequence[str], x: Any, y: Any, at: Any) -> tuple[int | None, int | None, dict[int, Any]]:
    """The places of x and y, and the value that `at` gives to each of the others."""
    place_of(names, 0, "x")
    x, y = (None if given is None else place_of(names, given, role) for role, given in (("x", x), ("y", y)))
    if x is not None and x == y:
        raise InputError(f"x and y must be different variables, but both are {names[x]}")
    if isinstance(at, Mapping):
        held = {place_of(names, name, "a variable in at"): value for name, value in at.items()}
    elif at is None or (isinstance(at, tuple | list | np.ndarray) and len(at) == len(names)):
        held = dict(enumerate(() if at is None else at))
    else:
        raise InputError(f"at must be a whole state or a dict that gives some of {', '.join(names)}, not {at!r}")
    if len(held) < len(names):  # a whole state gives the drawn variables too, and those are passed over
        for place in held.keys() & {x, y}:
            raise InputError(f"{names[place]} cannot be both drawn and held by at")
    return x, y, held


def completed(x: int | None, y: int | None, held: Mapping[int, Any], interest: Sequence[float]) -> list[int]:
    """The variables to draw. Those not given are the ones of most interest, among those that are not held."""
    if x is not None:
        return [x] if y is None else [x, y]
    free = [d for d in range(len(interest)) if d != y and (d not in held or len(held) == len(interest))]
    free.sort(key=lambda d: -interest[d])
    return sorted(free[:2]) if y is None else [*free[:1], y]
