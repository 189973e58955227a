"""The painted grid, as the page holds it and as a map file. Only checked numbers and letters pass between the two."""

import re
from typing import Any

import numpy as np

from tdlab.envs.builtin.catalogue import GRIDS
from tdlab.errors import InputError, count, flag, number

LONGEST_SIDE = 24
LARGEST_REWARD = 1e6

Board = dict[str, Any]


def built_in_boards() -> dict[str, Board]:
    return {name: _board_of(factory()) for name, factory in GRIDS.items()}


def _board_of(grid: Any) -> Board:
    settings, letters = grid.settings, np.array(list(map(list, grid.layout.cells)))
    rewards = [
        [*cell, reward]
        for place, reward in (settings.rewards or {}).items()
        for cell in (np.argwhere(letters == place).tolist() if isinstance(place, str) else [place])
    ]
    return {
        "cells": [row.replace("J", ".") for row in grid.layout.cells],
        "rewards": rewards,
        "jumps": [[*cell, *target, reward] for cell, (target, reward) in (settings.jumps or {}).items()],
        "wind": grid.layout.wind,
    } | {
        key: getattr(settings, key)
        for key in ("gamma", "step_reward", "bump_reward", "moves", "slip", "stochastic_wind")
    }


def map_lines(board: Board) -> list[str]:
    """The lines of its map file. With no start painted, episodes start anywhere."""
    cells = board["cells"]
    if not isinstance(cells, list) or not 0 < len(cells) <= LONGEST_SIDE or max(map(len, cells)) > LONGEST_SIDE:
        raise InputError(
            f"the lab takes grids of up to {LONGEST_SIDE} by {LONGEST_SIDE}; tdlab train takes larger maps"
        )
    if not all(re.fullmatch(r"[.#SGCH]+", row) for row in cells):
        raise InputError("a cell must be one of . # S G C H")
    wind = [count("the wind", push, high=LONGEST_SIDE) for push in board["wind"]]
    settings = {
        "gamma": spelled(number("gamma", board["gamma"], 0, 1)),
        "step_reward": _reward(board["step_reward"]),
        "bump_reward": board["bump_reward"] is not None and _reward(board["bump_reward"]),
        "moves": board["moves"] != 4 and count("moves", board["moves"]),
        "slip": board["slip"] != 0 and spelled(number("slip", board["slip"], 0, 1)),
        "start": "S" not in "".join(cells) and "any",
        "wind": any(wind) and " ".join(map(str, wind)),
        "stochastic_wind": flag("stochastic_wind", board["stochastic_wind"]) and any(wind) and "true",
        "rewards": " ".join(f"{_cell(*cell)}={_reward(reward)}" for *cell, reward in board["rewards"]),
        "jumps": " ".join(f"{_cell(*j[:2])} -> {_cell(*j[2:4])} = {_reward(j[4])}" for j in board["jumps"]),
    }
    return [*(f"{key}: {value}" for key, value in settings.items() if value), "", *cells]


def spelled(value: float) -> str:
    """With every digit, so that a command line repeats the run."""
    return repr(value).removesuffix(".0")


def _cell(row: Any, column: Any) -> tuple[int, int]:
    return count("a row", row), count("a column", column)


def _reward(value: Any) -> str:
    return spelled(number("a reward", value, -LARGEST_REWARD, LARGEST_REWARD))
