"""Grid worlds: from a map and its settings to a finite model."""

import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.layout import Layout
from tdlab.envs.maps import EXAMPLE_LEGEND, Cell, names_a_file, parse_setting, read_map
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError, flag, number, one_of

MAX_OUTCOMES = 40_000_000
FALL_REWARD = -100.0
LEGEND = ". or F open, # wall, S start, G goal, C cliff, H hole"

STEPS = {  # (down, right)
    "up": (-1, 0),
    "right": (0, 1),
    "down": (1, 0),
    "left": (0, -1),
    "up-right": (-1, 1),
    "down-right": (1, 1),
    "down-left": (1, -1),
    "up-left": (-1, -1),
    "stay": (0, 0),
}
MOVES = {2: ["left", "right"], 4: list(STEPS)[:4], 8: list(STEPS)[:8], 9: list(STEPS)}
CLOCKWISE = ["up", "up-right", "right", "down-right", "down", "down-left", "left", "up-left"]


class Settings(NamedTuple):
    """GridWorld's keywords, which a map file may set too."""

    start: Any = None
    goals: Any = None
    rewards: Any = None
    step_reward: float = -1
    bump_reward: float | None = None
    jumps: Any = None
    wind: Any = None
    stochastic_wind: bool = False
    slip: float = 0
    moves: int = 4
    limit: int | None = None
    gamma: float = 0.99
    name: str = "grid"
    legend: Any = None


class GridWorld(MDP):
    """A grid world, made from a map. A state's number is row * columns + column, counted from the top left.

    A map's cells are . or F open, # wall, S start, G goal, C cliff (back to the start), H hole (the episode ends), or
    a number: an open cell with that reward. A step pays the reward of the cell that it ends on.

    Below, a place is a (row, column) or a map letter. A keyword overrides the map's own `key: value` line.

    Args:
        map: Text, a list of rows, or a file.
        legend: What the cells of another alphabet mean, such as {1: "wall", " ": "open", "P": "start", "x": -5}.
        start: A place, a list of places or "any", instead of the S cells. Several are equally likely.
        goals: A place or a list of places, besides the G cells. None says that the grid is meant to have no goal.
        rewards: {place: reward}, or a matrix, which needs no map. Cliffs and holes pay -100 by default.
        step_reward: The reward of every other cell, by default -1.
        bump_reward: Paid instead when a wall or the edge leaves the agent where it was.
        jumps: {place: (target, reward)} or {place: target}. Every action there leads to the target.
        wind: How many cells each column pushes the agent upward as it moves from there.
        stochastic_wind: In windy columns the push varies by -1, 0 or +1, with equal odds.
        slip: The chance of making one of the two neighbouring moves instead. FrozenLake's is 2/3.
        moves: 4 (up, right, down, left), 8 (those, then the diagonals), 9 (those, then stay) or 2 (left, right).
        limit: An episode is cut off after this many steps.
        gamma: The discount that methods use when given none, by default 0.99.
        name: What reports call it.

    Example:
        >>> env = td.GridWorld(["S..#", ".C.G"], rewards={"G": 10}, slip=0.1)
        >>> env.n_states, env.n_actions
        (8, 4)
    """

    def __init__(self, map: Any = None, **keywords: Any) -> None:
        if map is None and isinstance(keywords.get("rewards"), Mapping | str | None):
            raise InputError("GridWorld needs a map or a matrix of rewards")
        rows, written = read_map(keywords.pop("rewards") if map is None else map, keywords.get("legend"))
        given: dict[str, Any] = ({"name": Path(map).stem} if names_a_file(map) else {}) | written | keywords
        for key, value in given.items():
            one_of("grid setting", key, Settings._fields)
            given[key] = parse_setting(key, value) if isinstance(value, str) else value
        settings = self.settings = Settings(**given)
        if not isinstance(settings.moves, numbers.Real) or settings.moves not in list(MOVES):
            raise InputError(f"moves must be 2, 4, 8 or 9, not {settings.moves!r}")

        board, names = _Board(rows, settings), MOVES[settings.moves]
        self.cell_rewards: NDArray[np.float64] = board.reward  # (rows, columns): for a step that ends there
        self.jumps = board.jumps  # (state, target, reward) for each
        self.goals_given: bool = "goals" in given  # goals=None counts too: it says that no goal is meant
        # True if there is nothing to earn: steps pay nothing positive, and no cell has a reward of its own.
        self.aimless: bool = settings.step_reward <= 0 and not board.has_own_rewards
        if names_a_file(map) and not (self.goals_given or board.jumps or np.isin(board.cells, ["G", "H"]).any()):
            raise InputError(
                f"{map}: nothing ends in this grid, as it has no goal. Mark a cell G; or name the goal, as in "
                f"goals=F or goals=(0,3); or say what its cells mean, as in {EXAMPLE_LEGEND}; or if no goal is meant, "
                "set goals=none. A matrix from states to states is no map, but an array for td.MDP.from_arrays"
            )
        wind = _wind(settings, board.cells.shape)
        super().__init__(
            _outcomes(board, wind, settings),
            states=board.cells.size,
            actions=len(names),
            start=board.start.ravel() / board.start.sum(),
            name=str(settings.name),
            gamma=settings.gamma,
            limit=settings.limit,
            action_labels=list(names),
            layout=Layout(["".join(row) for row in board.cells.tolist()], [STEPS[n] for n in names], wind.tolist()),
        )


class _Board:
    """The kind and the reward of each cell, as (rows, columns) arrays."""

    def __init__(self, rows: list[list[Cell]], settings: Settings) -> None:
        self.letters = np.array([[cell if isinstance(cell, str) else "." for cell in row] for row in rows])
        written = np.array([[np.nan if isinstance(cell, str) else cell for cell in row] for row in rows])
        self.understood = set(".F#SGCH")
        self.cells = np.where(np.isin(self.letters, list("#GCH")), self.letters, ".")  # in Layout's letters
        self.cells.flat[self._all("goals", settings.goals)] = "G"

        falls = np.isin(self.cells, ["C", "H"])
        usual = np.where(falls, FALL_REWARD, number("step_reward", settings.step_reward))
        self.reward = np.where(np.isnan(written), usual, written)
        self.has_own_rewards = settings.rewards is not None or not np.isnan(written).all()
        if settings.rewards is not None:
            self._set_rewards(settings.rewards)
        self.jumps = [] if settings.jumps is None else self._jumps(settings.jumps)

        anywhere = isinstance(settings.start, str) and settings.start == "any"
        anywhere |= settings.start is None and not np.isnan(written).any()
        starts = None if anywhere or settings.start is None else self._all("start", settings.start)
        if (unknown := np.argwhere(~np.isin(self.letters, list(self.understood)))).size:
            row, column = unknown[0]
            raise InputError(
                f"row {row}, column {column}: unknown cell {str(self.letters[row, column])!r}; "
                f"use {LEGEND}, name it in rewards or jumps, or say what it means in a legend"
            )

        self.live = np.isin(self.cells, [".", "J"])
        self.start = self.live.copy() if anywhere else (self.letters == "S") & self.live
        if starts is not None:
            self._require("start", starts, ".J")
            self.start = np.isin(np.arange(self.cells.size), starts).reshape(self.cells.shape)
        if not self.start.any():
            raise InputError("the map has no start; mark a cell S, or set start to a (row, column) or 'any'")
        if not anywhere:
            self.cells[self.start & (self.cells == ".")] = "S"

    def _states(self, setting: str, place: Any) -> list[int]:
        """The states that a letter or a (row, column) names."""
        if isinstance(place, str):
            letter = place.upper()
            self.understood.add(letter)
            found = self.letters == letter
            if letter == "G":
                found |= self.cells == "G"
            if not found.any() and letter not in ("C", "H"):  # so the same rewards suit a map without C or H
                raise InputError(f"{setting} names {place!r}, which is not on the map")
            return np.flatnonzero(found).tolist()
        if not _is_cell(place):
            raise InputError(f"{setting} takes a map letter or a (row, column), not {place!r}")
        (row, column), (height, width) = map(int, place), self.cells.shape
        if not (0 <= row < height and 0 <= column < width):
            raise InputError(f"{setting}: row {row}, column {column} is outside the {height}x{width} grid")
        if self.cells[row, column] == "#":
            raise InputError(f"{setting}: row {row}, column {column} is a wall")
        return [row * width + column]

    def _all(self, setting: str, places: Any) -> list[int]:
        if places is None:
            return []
        several = isinstance(places, list | tuple | set | np.ndarray) and not _is_cell(places)
        return [state for place in (places if several else [places]) for state in self._states(setting, place)]

    def _require(self, setting: str, states: list[int], allowed: str) -> None:
        for state in states:
            if (cell := self.cells.item(state)) not in allowed:
                row, column = divmod(state, self.cells.shape[1])
                kind = {"#": "wall", "G": "goal", "C": "cliff", "H": "hole", "J": "jump already"}[cell]
                raise InputError(f"{setting}: row {row}, column {column} is a {kind}")

    def _set_rewards(self, rewards: Any) -> None:
        if isinstance(rewards, Mapping):
            # Letters first, so that one cell can differ from the rest of its kind.
            for place in sorted(rewards, key=lambda place: not isinstance(place, str)):
                self.reward.flat[self._states("rewards", place)] = number(f"the reward at {place!r}", rewards[place])
            return
        try:
            matrix = np.array(rewards, np.float64)
        except TypeError, ValueError:
            raise InputError("rewards must be a dict, or a matrix of numbers with rows of one length") from None
        if matrix.shape != self.cells.shape:
            raise InputError(f"rewards has shape {matrix.shape}, but the map has shape {self.cells.shape}")
        if (bad := np.argwhere(~np.isfinite(matrix) & (self.cells != "#"))).size:
            raise InputError(f"rewards: row {bad[0, 0]}, column {bad[0, 1]} is not a finite number")
        self.reward = matrix

    def _jumps(self, jumps: Any) -> list[tuple[int, int, float]]:
        """(state, target, reward) for each jump."""
        if not isinstance(jumps, Mapping):
            raise InputError(f"jumps must be a dict such as {{(0, 1): ((4, 1), 10)}}, not {jumps!r}")
        found = []
        for place, jump in jumps.items():
            paid = isinstance(jump, list | tuple) and len(jump) == 2 and not isinstance(jump[0], numbers.Real)
            sources, targets = self._states("jumps", place), self._states("jumps", jump[0] if paid else jump)
            if len(targets) != 1:
                raise InputError(f"the jump from {place!r} needs one target, not {len(targets)}")
            self._require("jumps", sources, ".")
            self._require("jumps", targets, ".JGCH")
            self.cells.flat[sources] = "J"
            reward = number(f"the reward of the jump from {place!r}", jump[1]) if paid else self.reward.item(targets[0])
            found += [(source, targets[0], reward) for source in sources]
        return found


def _is_cell(place: Any) -> bool:
    pair = isinstance(place, list | tuple | np.ndarray) and len(place) == 2
    return pair and all(isinstance(i, numbers.Integral) for i in place)


def _wind(settings: Settings, shape: tuple[int, ...]) -> NDArray[np.int32]:
    wind = [0] * shape[1] if settings.wind is None else settings.wind
    if not hasattr(wind, "__len__") or len(wind) != shape[1]:
        given = len(wind) if hasattr(wind, "__len__") else 1
        raise InputError(f"wind needs a number for each of the {shape[1]} columns, but has {given}")
    for column, push in enumerate(wind):
        if number(f"the wind in column {column}", push, -1e6, 1e6) % 1:
            raise InputError(f"the wind in column {column} must be a whole number, not {push}")
    if flag("stochastic_wind", settings.stochastic_wind) and not any(wind):
        raise InputError("stochastic_wind varies the wind, but no column has any; set wind too")
    return np.array(wind, np.int32)


def _slips(moves: int, slip: float) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The (actions, ways, 2) steps that each action can turn into, and their (ways,) probabilities."""
    ring = [name for name in CLOCKWISE if name in MOVES[moves]]
    turns = {turn: p for turn, p in {0: 1 - slip, -1: slip / 2, 1: slip / 2}.items() if p}
    steps = [
        [STEPS[ring[(ring.index(name) + turn) % len(ring)] if name in ring else name] for turn in turns]
        for name in MOVES[moves]
    ]
    return np.array(steps, np.int32), np.array(list(turns.values()))


def _land(wall: NDArray[np.bool_], row: Any, column: Any, down: Any, right: Any, push: Any) -> tuple[Any, Any]:
    """The state where a move and then the wind leave the agent, and whether the move was obstructed."""
    height, width = wall.shape
    to_row, to_column = np.clip(row + down, 0, height - 1), np.clip(column + right, 0, width - 1)
    walled = wall[to_row, to_column]
    obstructed = walled | (to_row != row + down) | (to_column != column + right)
    to_row, to_column = np.where(walled, row, to_row), np.where(walled, column, to_column)

    # The wind stops at the first wall. The edge applies once, after move and wind together (Example 6.5).
    rows = np.arange(height, dtype=np.int32)[:, None]
    top = np.maximum.accumulate(np.where(wall, rows + 1, 0))
    bottom = np.minimum.accumulate(np.where(wall, rows - 1, height - 1)[::-1])[::-1]
    blown = np.clip(np.where(walled, row, row + down) - push, top[to_row, to_column], bottom[to_row, to_column])
    return blown * width + to_column, obstructed


def _outcomes(board: _Board, wind: NDArray[np.int32], settings: Settings) -> Outcomes:
    """Every outcome, worked out over the axes (live state, action, slip, gust)."""
    steps, odds = _slips(settings.moves, number("slip", settings.slip, 0, 1))
    gusts = np.array([-1, 0, 1] if settings.stochastic_wind else [0], np.int32)
    live = np.flatnonzero(board.live).astype(np.int32)
    _refuse_too_many(len(live) * len(steps) * len(odds) * len(gusts))

    state, action = live[:, None, None, None], np.arange(len(steps), dtype=np.int32)[:, None, None]
    row, column = np.divmod(state, np.int32(board.cells.shape[1]))
    windy = wind[column] != 0
    probability = odds[:, None] * np.where(windy, 1 / len(gusts), gusts == 0)
    landed, obstructed = _land(board.cells == "#", row, column, steps[..., :1], steps[..., 1:], wind[column] + gusts)
    reward = board.reward.ravel()[landed]
    if settings.bump_reward is not None:
        reward[obstructed & (landed == state)] = number("bump_reward", settings.bump_reward)
    for source, target, pay in board.jumps:
        at = live.searchsorted(np.int32(source))
        landed[at], reward[at] = target, pay

    columns = [array.ravel() for array in np.broadcast_arrays(state, action, probability, landed, reward)]
    if (fell := (board.cells.ravel() == "C")[columns[3]]).any():
        starts = np.flatnonzero(board.start)
        copies = np.where(fell, len(starts), 1)
        _refuse_too_many(copies.sum())
        columns[2] = columns[2] / copies
        columns = [array.repeat(copies) for array in columns]
        columns[3][fell.repeat(copies)] = np.tile(starts, fell.sum())
    # Goals and holes have no actions, so MDP marks the steps into them as terminated.
    return Outcomes._make([*columns, np.zeros(len(columns[0]), bool)])


def _refuse_too_many(outcomes: int) -> None:
    if outcomes > MAX_OUTCOMES:
        raise InputError(
            f"this grid has {outcomes:,} outcomes and the most is {MAX_OUTCOMES:,}; "
            "use fewer cells, moves or starts, or less randomness"
        )
