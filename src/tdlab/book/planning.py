"""Chapter 8: planning."""

from typing import Any

import numpy as np
import pandas as pd

import tdlab as td
from tdlab.plots import panels, plot_lines


def figure_8_2(runs: int = 30) -> tuple[Any, pd.DataFrame]:
    """Dyna-Q in the maze."""
    study = td.sweep(td.QLearning, "maze", seeds=runs, episodes=50, alpha=0.1, epsilon=0.1, planning=[0, 5, 50])
    data = study.curves[["planning", "episode", "length"]]
    figure, (ax,) = panels()
    plot_lines(ax, data[data.episode > 1], "episode", "length", "planning", ylim=(0, 850), ylabel="steps per episode")
    return figure, data


def in_a_changing_maze(maze: str, runs: int, steps: int, planning: int, kappa: float) -> tuple[Any, pd.DataFrame]:
    dyna = {"method": td.rules.dyna_q_plus}
    contenders = {"Dyna-Q+": dyna | {"kappa": kappa}, "Dyna-Q": dyna | {"kappa": 0}}
    study = td.sweep(contenders, maze, seeds=runs, steps=steps, alpha=1, epsilon=0.1, planning=planning, points=120)
    data = study.curves[["method", "step", "total_reward"]]
    figure, (ax,) = panels(size=(7, 4.2))
    plot_lines(ax, data, "step", "total_reward", "method", xlabel="time steps", ylabel="cumulative reward")
    ax.axvline(td.make(maze).changes[0], color="grey", linestyle=":")
    return figure, data


def figure_8_4(runs: int = 500) -> tuple[Any, pd.DataFrame]:
    """The blocking maze: Dyna-Q+ is quicker to find the new way."""
    return in_a_changing_maze("blocking-maze", runs, steps=3000, planning=10, kappa=1e-4)


def figure_8_5(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """The shortcut maze: only Dyna-Q+ finds the shorter way that opens."""
    return in_a_changing_maze("shortcut-maze", runs, steps=6000, planning=50, kappa=1e-3)


def example_8_4(runs: int = 10, sizes: int = 6) -> tuple[Any, pd.DataFrame]:
    """Prioritized sweeping on ever finer mazes."""
    cells, rows = np.array([list(row) for row in td.make("maze").layout.cells]), []  # type: ignore[attr-defined]
    for size in range(sizes):
        down, across = 2 ** (size // 2), 2 ** ((size + 1) // 2)
        finer = cells.repeat(down, axis=0).repeat(across, axis=1)
        maze = td.GridWorld(["".join(row) for row in finer], start=(2 * down, 0), step_reward=0, rewards={"G": 1})
        near_optimal = int(1.2 * td.evaluate(td.solve(maze).policy, maze, 1).steps)
        for name, method in {"Dyna-Q": td.QLearning, "prioritized sweeping": td.rules.prioritized_sweeping}.items():
            for seed in range(runs):
                agent = method(maze, alpha=1, epsilon=0.1, gamma=0.95, planning=5, seed=seed)
                while td.evaluate(agent, 1, max_steps=near_optimal).cut_off:
                    agent.learn(episodes=1 + agent.episodes // 20)
                updates = agent.tables["updates"].item() if agent.tables else 6 * agent.steps
                rows.append({"method": name, "states": 47 * down * across, "updates": updates})
    data = pd.DataFrame(rows).groupby(["method", "states"], as_index=False).mean()
    figure, (ax,) = panels(size=(7.5, 4.2))
    plot_lines(ax, data, "states", "updates", "method", xscale="log", yscale="log", ylabel="updates until near optimal")
    return figure, data
