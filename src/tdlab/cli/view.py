"""Values and a policy in the terminal: a coloured map for a grid, and a short table for anything else."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

from tdlab.cli.output import show, table, terminal
from tdlab.cli.parsing import as_number
from tdlab.envs.base import Environment
from tdlab.envs.columns import headed, state_columns, variable_names
from tdlab.envs.layout import Layout
from tdlab.errors import InputError

Array = NDArray[Any]

STATES_LISTED = 12
LONGEST_LABEL = 120
TALLEST = 50  # lines; a map may scroll this far in a shorter terminal

_ARROWS = {  # (down, right): (Unicode, ASCII)
    (-1, 0): ("↑", "^"),
    (0, 1): ("→", ">"),
    (1, 0): ("↓", "v"),
    (0, -1): ("←", "<"),
    (-1, 1): ("↗", "^>"),
    (1, 1): ("↘", "v>"),
    (1, -1): ("↙", "<v"),
    (-1, -1): ("↖", "<^"),
    (0, 0): ("o", "o"),
}
_MARKS = {  # letter: (meaning, style where the cell has no value)
    "S": ("start", ""),
    "G": ("goal", "bold #000000 on #7fd18b"),
    "C": ("cliff", "#ffffff on #303030"),
    "H": ("hole", "#ffffff on #303030"),
    "J": ("jump", ""),
    "#": ("wall", "#808080 on #585858"),
    ".": ("never reached", "dim"),
}
_ZERO, _NEGATIVE, _POSITIVE = np.array([(240, 240, 240), (232, 116, 97), (98, 160, 222)])


def show_values(
    env: Environment,
    v: Array | None,
    policy: Array | None,
    *,
    reachable_only: bool = False,
    visited: Array | None = None,
) -> None:
    """Show (states,) values, (states,) actions or both. With no model, `visited` marks the states known to occur."""
    model = env.model
    live = np.ones(env.n_states, bool) if model is None else np.asarray(model.mask.any(axis=1))
    if visited is not None:
        live &= visited.ravel()[: env.n_states] > 0
    if model and reachable_only:
        live &= model.reachable
    if model and model.layout:
        _show_grid(model.layout, v, policy, live)
    else:
        _show_list(env, v, policy, live)


def labels(env: Environment) -> dict[str, Any]:
    """The JSON keys that say what each state and action number stands for, where the labels are the user's own."""
    if not (env.model and env.model.speaks_labels):
        return {}
    return {
        "states": list(map(env.state_label, range(env.n_states))),
        "actions": list(map(env.action_label, range(env.n_actions))),
    }


def plot_view(
    plot: str | None, x: str | None, y: str | None, at: tuple[str, ...], env: Environment | None = None
) -> dict[str, Any]:
    """The keywords for a picture. Whatever is wrong with them or its path is refused before the work begins."""
    if plot is None:
        if x is not None or y is not None or at:
            raise InputError("--x, --y and --at have no meaning without --plot")
        return {}
    from tdlab.plots import check_picture_path, plane

    check_picture_path(plot)
    if not all("=" in each for each in at):
        raise InputError("--at takes NAME=VALUE, as in --at stock=3")
    held = {name: as_number(value) for name, _, value in (each.partition("=") for each in at)} or None
    if env is not None and not env.grows and (x, y, held) != (None, None, None):
        plane.choose(variable_names(env), x, y, held)
    return {"x": x, "y": y, "at": held}


def _show_list(env: Environment, v: Array | None, policy: Array | None, live: Array) -> None:
    states = np.flatnonzero(live)
    if len(states) > STATES_LISTED and env.model:
        states = states[np.argsort(env.model.start[states] == 0, kind="stable")]
    listed = states[:STATES_LISTED].tolist()
    named = headed(state_columns(env, listed)) if env.variables else {}
    states_shown = named or {"state": list(map(env.state_label, listed))}
    columns = {name: list(map(_shortened, column)) for name, column in states_shown.items()}
    numbers = [name for name, column in named.items() if all(isinstance(part, int | float) for part in column)]
    if policy is not None:
        columns["action"] = [env.action_label(int(action)) for action in policy[listed]]
    if v is not None:
        columns["value"] = _figures(v[listed])
    show(table(list(columns), zip(*columns.values(), strict=True), numeric=["value", *numbers]))
    if len(states) > len(listed):
        which = ", starts first" if env.model else " visited"
        show(f"{len(listed)} of {len(states):,} states{which}; --json gives them all.", style="dim")


def _shortened(label: Any) -> Any:
    """An observation may be a whole image."""
    return label if len(text := str(label)) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 3]}..."


def _show_grid(layout: Layout, v: Array | None, policy: Array | None, live: Array) -> None:
    console, (rows, columns) = terminal(), layout.shape
    height = max(console.height, TALLEST)
    too_large = f"The {rows}x{columns} grid is too large for this terminal; draw it with --plot FILE.png."
    if 2 * columns > console.width or rows > height:
        show(too_large)
        return

    letters = "".join(layout.cells)
    arrows = [_ARROWS[move][console.options.ascii_only] for move in layout.moves]
    marks, figures = list(letters), [""] * len(letters)
    styles = [_MARKS[letter][1] for letter in letters]
    states = np.flatnonzero(live)
    for state in states:
        arrow = "" if policy is None or letters[state] == "J" else arrows[policy[state]]  # every action jumps
        marks[state] = letters[state].strip(".") + arrow
        styles[state] = ""
    if v is not None:
        for state, figure, style in zip(states, _figures(v[states]), _colours(v[states]), strict=True):
            figures[state], styles[state] = figure, style

    winds = [str(push) for push in layout.wind] if any(layout.wind) else []
    narrow = max(2, *map(len, marks + winds))
    wide = 1 + max(3, narrow, *map(len, figures))
    legend = [f"{letter} {meaning}" for letter, (meaning, _) in _MARKS.items() if any(letter in m for m in set(marks))]
    coloured = console.color_system and not console.no_color
    if wide * columns <= console.width and 2 * rows <= height:
        layers, width = [marks] if v is None else [marks, figures], wide
    elif narrow * columns <= console.width and (policy is not None or coloured):
        layers, width = [marks], narrow
        legend += [] if v is None else ["--plot or --json gives the values"]
    else:
        show(too_large)
        return

    for row in range(rows):
        cells = range(row * columns, (row + 1) * columns)
        show(*(Text.assemble(*((_fill(layer[i], letters[i], width), styles[i]) for i in cells)) for layer in layers))
    if winds:
        show("".join(push.center(width) for push in winds))
        legend.append("last row: upward wind")
    if legend:
        show(", ".join(legend), style="dim")


def _fill(text: str, letter: str, width: int) -> str:
    return ("#" * max(2, width - 2) if letter == "#" else text).center(width)


def _figures(values: Array) -> list[str]:
    """About three digits of the largest value, and the same number of decimals for all."""
    finite = values[np.isfinite(values)]
    largest = abs(finite).max(initial=0)
    if largest >= 1e6 or 0 < largest < 0.05:
        return [f"{value:z.2g}" for value in values]
    whole = np.allclose(finite, finite.round(), rtol=0, atol=1e-6)
    decimals = 0 if whole or largest >= 100 else 1 if largest >= 10 else 2 if largest >= 1 else 3
    return [f"{value:z.{decimals}f}" for value in values]


def _colours(values: Array) -> list[str]:
    """Red below zero and blue above."""
    largest = abs(values[np.isfinite(values)]).max(initial=0) or 1
    shares = np.nan_to_num(np.clip(values / largest, -1, 1))[:, None]
    colours = _ZERO + abs(shares) * (np.where(shares < 0, _NEGATIVE, _POSITIVE) - _ZERO)
    return [f"#000000 on rgb({red},{green},{blue})" for red, green, blue in colours.astype(int)]
