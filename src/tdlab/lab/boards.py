"""From a map's text to a grid, and to the board that the page paints on. The page's board.js writes the text."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.envs.builtin.catalogue import GRIDS
from tdlab.envs.grid import FALL_REWARD, GridWorld
from tdlab.envs.maps import names_a_file, read_map
from tdlab.errors import InputError, number, one_of
from tdlab.io.files import read_text

LONGEST_SIDE = 24
LONGEST_MAP = 50_000  # characters
LARGEST_REWARD = 1e6
TOO_LARGE = f"the lab takes grids of up to {LONGEST_SIDE} by {LONGEST_SIDE}; tdlab train takes larger maps"

Board = dict[str, Any]


def read_grid(text: str) -> GridWorld:
    if len(text) > LONGEST_MAP:
        raise InputError(TOO_LARGE)
    lines = str.splitlines(text.removeprefix("\ufeff"))  # a list of lines is never taken for the name of a file
    rows, _ = read_map(lines)
    if max(len(rows), len(rows[0])) > LONGEST_SIDE:
        raise InputError(TOO_LARGE)
    grid = GridWorld(lines)
    number("a reward", float(abs(grid.reward).max(initial=0)), high=LARGEST_REWARD)
    return grid


def named_grid(name: str) -> Any:
    """A built-in grid or a map file, as the command line names them."""
    if name in GRIDS or not names_a_file(name):
        return GRIDS[one_of("grid", name, GRIDS)]()
    path = Path(name).expanduser()
    with suppress(OSError):  # read_text says what is wrong
        if path.stat().st_size > 20 * LONGEST_MAP:
            raise InputError(TOO_LARGE)
    return read_grid(read_text(os.fspath(path)))


def board_of(grid: Any) -> Board:
    """A cell has a `kind`. It has a `reward` if that is not the usual one, and perhaps a `jump`."""
    settings, (rows, columns) = grid.settings, grid.layout.shape
    letters, starts = "".join(grid.layout.cells), grid.start > 0
    anywhere = "S" not in letters and starts.sum() == letters.count(".") + letters.count("J")
    cells: list[dict[str, Any]] = []
    for letter, is_start, reward in zip(letters, starts, grid.cell_rewards.ravel().tolist(), strict=True):
        cells.append({"kind": "S" if is_start and not anywhere else letter.replace("J", ".")})
        if letter != "#" and reward != (FALL_REWARD if letter in "CH" else settings.step_reward):
            cells[-1]["reward"] = reward
    for state, target, reward in grid.jumps:
        cells[state]["jump"] = [*divmod(target, columns), reward]
    shared = "gamma", "step_reward", "bump_reward", "moves", "slip", "stochastic_wind", "limit"
    return {name: getattr(settings, name) for name in shared} | {
        "rows": rows,
        "columns": columns,
        "cells": np.reshape(np.array(cells), (rows, columns)).tolist(),
        "wind": grid.layout.wind,
        "goalless": grid.goals_given and "G" not in letters,
    }
