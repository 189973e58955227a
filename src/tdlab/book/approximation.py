"""Chapters 9 to 11: function approximation."""

from typing import Any

import numpy as np
import pandas as pd

import tdlab as td
from tdlab.book.eligibility import early_error
from tdlab.plots import panels, plot_lines


def figure_9_1(episodes: int = 100_000) -> tuple[Any, pd.DataFrame]:
    """Gradient Monte Carlo with state aggregation on the 1000-state random walk."""
    walk = td.make("random-walk-1000")
    agent = td.MonteCarlo(walk, policy="random", features=td.Aggregate(10), alpha=2e-5, seed=0).learn(episodes=episodes)
    visits = td.TD(walk, seed=0).record(10 * episodes)["state"].value_counts(normalize=True).sort_index()
    data = pd.DataFrame(
        {"state": np.arange(1, 1001), "true": td.solve(walk, policy="random").v, "Monte Carlo": agent.v}
    )
    figure, (left, right) = panels(2)
    plot_lines(left, data.melt("state", var_name="values"), "state", "value", "values")
    plot_lines(right, data := data.assign(share_of_time=visits), "state", "share_of_time")
    return figure, data


def figure_9_2(runs: int = 100, episodes: int = 100_000) -> tuple[Any, pd.DataFrame]:
    """Semi-gradient TD and n-step TD with state aggregation on the 1000-state random walk."""
    walk = td.make("random-walk-1000")
    agent = td.TD(walk, features=td.Aggregate(10), alpha=2e-4, seed=0).learn(episodes=episodes)
    values = pd.DataFrame({"state": np.arange(1, 1001), "true": td.solve(walk, policy="random").v, "TD": agent.v})
    errors = early_error(walk, runs, "n", n=[2**k for k in range(10)], features=td.Aggregate(20))
    figure, (left, right) = panels(2, size=(6.5, 4.5))
    plot_lines(left, values.melt("state", var_name="values"), "state", "value", "values")
    plot_lines(
        right, errors, "alpha", "rms_error", "n", ylim=(0.25, 0.55), ylabel="RMS error over the first 10 episodes"
    )
    return figure, pd.concat([values.assign(panel="left"), errors.assign(panel="right")])


def figure_10_2(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """Semi-gradient Sarsa with tile coding on the mountain car."""
    car = td.make("MountainCar-v0", max_episode_steps=-1)
    tiles = td.Tiles(8, 8, low=(-1.2, -0.07), high=(0.5, 0.07))
    study = td.sweep(td.Sarsa, car, seeds=runs, episodes=500, features=tiles, gamma=1, epsilon=0, alpha=[0.1, 0.2, 0.5])
    data = study.curves[["alpha", "episode", "length"]]
    figure, (ax,) = panels()
    plot_lines(ax, data, "episode", "length", "alpha", yscale="log", ylabel="steps per episode")
    ax.set_title("α is shared by 8 tilings")
    return figure, data


def figure_10_5() -> tuple[Any, pd.DataFrame]:
    """Differential Sarsa on the access-control queue."""
    agent = td.Sarsa("access-control", average_reward=True, alpha=0.01, beta=0.01, epsilon=0.1, seed=0).learn(2_000_000)
    free, priority = np.repeat(range(11), 4), np.tile([1, 2, 4, 8], 11)
    gain = td.check(agent, quiet=True).start_value
    data = pd.DataFrame(
        {"free_servers": free, "priority": priority, "value": agent.v, "accept": agent.policy, "gain": gain}
    )
    figure, (left, right) = panels(2)
    left.imshow(agent.policy.reshape(11, 4).T[:, 1:], cmap="Blues", vmin=0, vmax=1.4, extent=(0.5, 10.5, 3.5, -0.5))
    left.set(
        xlabel="free servers", ylabel="priority", title=f"Accept (blue): earns {gain:.3f} a step", xticks=range(1, 11)
    )
    left.set_yticks(range(4), ["1", "2", "4", "8"])
    plot_lines(right, data, "free_servers", "value", "priority", ylabel="differential value of the best action")
    return figure, data


def bairds_weights(sampled: Any, expected_update: Any, names: list[str]) -> tuple[Any, pd.DataFrame]:
    """An agent's weights step by step, beside those of the same update averaged over all states."""
    x = np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]  # the features of Figure 11.1
    w, v, rows = sampled.weights, np.zeros(8), []
    for step in range(1001):
        for name, weights in zip(names, (sampled.weights, w), strict=True):
            rows += [
                {"method": name, "step": step, "weight": f"w{i + 1}", "value": value} for i, value in enumerate(weights)
            ]
        sampled.learn(1)
        w, v = expected_update(x, 0.99 * x[6] @ w - x @ w, w, v)
    data = pd.DataFrame(rows)
    figure, axes = panels(2)
    for ax, name in zip(axes, names, strict=True):
        plot_lines(ax, data[data.method == name], "step", "value", "weight", title=name)
    return figure, data


def figure_11_2() -> tuple[Any, pd.DataFrame]:
    """Divergence on Baird's counterexample."""

    def dynamic_programming(x: Any, errors: Any, w: Any, v: Any) -> Any:
        return w + 0.01 * errors @ x / 7, v

    return bairds_weights(
        td.TD("baird", alpha=0.01, seed=0), dynamic_programming, ["Off-policy TD", "Semi-gradient DP"]
    )


def figure_11_5() -> tuple[Any, pd.DataFrame]:
    """TDC on Baird's counterexample."""

    def expected_tdc(x: Any, errors: Any, w: Any, v: Any) -> Any:
        return w + 0.005 * (errors @ x / 7 - 0.99 * x[6] * (x @ v).mean()), v + 0.05 * (errors - x @ v) @ x / 7

    return bairds_weights(
        td.TD("baird", solver="tdc", alpha=0.005, beta=0.05, seed=0), expected_tdc, ["TDC", "Expected TDC"]
    )
