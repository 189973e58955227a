"""2048, and the four 6-tuple network of Yeh, Wu and others (2016)."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlab.agents.agent import Agent
from tdlab.envs.builtin.game2048 import LINE
from tdlab.envs.game import AnyGame
from tdlab.envs.spaces import Coding
from tdlab.errors import count
from tdlab.methods.ntuples import NTuple, square_symmetries
from tdlab.runtime.layout import NEVER
from tdlab.runtime.training import train
from tdlab.runtime.trials import trial_batch

NETWORK = NTuple(
    [(0, 1, 2, 3, 4, 5), (4, 5, 6, 7, 8, 9), (0, 1, 2, 4, 5, 6), (4, 5, 6, 8, 9, 10)], square_symmetries(4)
)


class Twenty48(AnyGame):
    """A position is 16 cells, row by row, each the power of two of its tile, or 0. Two 32,768s do not merge.

    Example:
        >>> game = td.games.twenty48.Twenty48()
    """

    name, route, gamma, n_actions = "2048", "compiled", 1.0, 4
    moves = ("down", "left", "up", "right")  # the engine counts cells from the last, which turns the board round

    def __init__(self) -> None:
        self.coding = Coding(spaces.Tuple([spaces.Discrete(16)] * 16), "position")
        self.ranges = self.coding.ranges
        self.usual = {"alpha": 0.1, "epsilon": 0.0, "features": NETWORK}

    @cached_property
    def lines(self) -> Any:
        lines, cells = np.zeros(1 << 16, LINE), np.arange(1 << 16)[:, None] >> np.arange(0, 16, 4) & 15
        slid, lines["score"] = _slide(cells)
        lines["toward_first"] = slid @ 16 ** np.arange(4)
        lines["toward_last"] = _slide(cells[:, ::-1])[0] @ 16 ** np.arange(4)[::-1]
        return lines

    def state_index(self, observation: Any) -> Any:
        return np.array([self.coding.number(observation)], np.uint64).view(np.int64)

    def state_label(self, state: Any) -> Any:
        return self.coding.member(int(np.ravel(state)[0]) % 2**64)

    def action_index(self, action: Any) -> int:
        return self.moves.index(action) if action in self.moves else count("action", action, high=3)

    def action_at(self, column: int) -> Any:
        return self.moves[column]

    action_label = action_at  # type: ignore[assignment]


def _slide(cells: Any) -> tuple[Any, Any]:
    """[line, cell] pushed toward the first cell, and each line's score."""

    def packed(lines: Any) -> Any:
        return np.take_along_axis(lines, np.argsort(lines == 0, axis=1, kind="stable"), axis=1)

    cells, score = packed(cells), np.zeros(len(cells))
    for i in range(3):
        merges = (cells[:, i] == cells[:, i + 1]) & (cells[:, i] > 0) & (cells[:, i] < 15)
        cells[merges, i], cells[merges, i + 1] = cells[merges, i] + 1, 0
        score += merges * 2.0 ** cells[:, i]
    return packed(cells), score


def one_game(agent: Agent) -> tuple[Any, float]:
    """Every board of one greedy game, as [move, cell], and its score. The agent does not change.

    Args:
        agent: One that has learned 2048.

    Example:
        >>> agent = td.QLearning(td.games.twenty48.Twenty48(), features=td.NTuple([(0, 1, 2, 3)]), seed=0)
        >>> boards, score = td.games.twenty48.one_game(agent)
    """
    trial, boards = trial_batch(agent.batch, agent.seed ^ 1 << 63, NEVER, 1), list[Any]()
    while True:
        train(trial, 1)
        if trial.runs["episodes"][0]:
            return np.array(boards), float(trial.history["reward"][0, 0])
        boards.append(agent.env.state_label(trial.memory["points"][0, trial.runs["state"][0]]))
