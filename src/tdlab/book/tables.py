"""Chapters 3 to 5: exact values and Monte Carlo."""

from typing import Any

import numpy as np
import pandas as pd

import tdlab as td
from tdlab.plots import panels, plot_lines, plot_values


def figure_3_2() -> tuple[Any, pd.DataFrame]:
    """The values of the random policy in the grid world."""
    v = td.solve("grid-5x5", policy="random").v
    return plot_values("grid-5x5", v, title="Random policy").figure, pd.DataFrame(v.reshape(5, 5))


def figure_3_5() -> tuple[Any, pd.DataFrame]:
    """The optimal values of the grid world."""
    best = td.solve("grid-5x5")
    ax = plot_values("grid-5x5", best.v, best.policy, title="An optimal policy")
    return ax.figure, pd.DataFrame(best.v.reshape(5, 5))


def figure_4_1() -> tuple[Any, pd.DataFrame]:
    """Iterative policy evaluation, and the policy that is greedy at each stage."""
    figure, axes = panels(3, 2, size=(4, 3.8))
    rows = []
    for ax, sweeps in zip(axes, [1, 2, 3, 10, 100, None], strict=True):
        values = td.solve("grid-4x4", policy="random", horizon=sweeps)  # k sweeps from 0 look k steps ahead
        greedy = td.solve("grid-4x4", policy="random", horizon=sweeps and sweeps + 1).policy
        plot_values("grid-4x4", values.v, greedy, ax, title=f"k = {sweeps or '∞'}")
        rows += [{"sweeps": sweeps or np.inf, "state": state, "value": value} for state, value in enumerate(values.v)]
    return figure, pd.DataFrame(rows)


def figure_5_3(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """Ordinary and weighted importance sampling of one blackjack state."""
    start = (13, 2, 1)
    env = td.make("blackjack", start=start)
    policy = (np.indices((32, 11, 2))[0] < 20).ravel()  # hit below 20
    truth, rows = td.solve(env, policy=policy).start_value, []
    for sampling in "ordinary", "weighted":
        for seed in range(runs):
            agent = td.MonteCarlo(env, policy=policy, behavior="random", sampling=sampling, seed=seed)
            for episodes in np.unique(np.geomspace(1, 10_000, 33).round()):
                estimate = agent.learn(episodes=episodes - agent.episodes).values([start]).item()
                rows.append({"sampling": sampling, "episodes": episodes, "squared_error": (estimate - truth) ** 2})
    data = pd.DataFrame(rows).groupby(["sampling", "episodes"], as_index=False).mean()
    figure, (ax,) = panels()
    plot_lines(
        ax, data, "episodes", "squared_error", "sampling", xscale="log", ylim=(0, 5), ylabel="mean squared error"
    )
    return figure, data
