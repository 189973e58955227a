"""Chapters 7 and 12: n-step returns and eligibility traces."""

from typing import Any

import numpy as np
import pandas as pd

import tdlab as td
from tdlab.plots import panels, plot_lines

ALPHAS = np.r_[0.01, 0.03, np.arange(1, 21) / 20]
LAMBDAS = [0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1]


def early_error(env: Any, runs: int, by: str, **settings: Any) -> pd.DataFrame:
    """The RMS error at the end of each of the first ten episodes, averaged. It is NaN where a run diverges."""
    study = td.sweep(td.TD, env, seeds=runs, episodes=10, alpha=ALPHAS, **settings)
    errors = study.runs.groupby([by, "alpha"])["mean_rms_error"].agg(lambda runs: runs.mean(skipna=False))
    return errors.rename("rms_error").reset_index()


def figure_7_2(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """n-step TD on the 19-state random walk."""
    data = early_error(td.make("random-walk", length=19, left_reward=-1), runs, "n", n=[2**k for k in range(10)])
    figure, (ax,) = panels(size=(7, 4.5))
    plot_lines(ax, data, "alpha", "rms_error", "n", ylim=(0.25, 0.55), ylabel="RMS error over the first 10 episodes")
    return figure, data


def beside_the_lambda_return(trace: str, runs: int) -> tuple[Any, pd.DataFrame]:
    """With n past any episode's end, the update waits for the whole lambda-return."""
    walk, parts = td.make("random-walk", length=19, left_reward=-1), []
    figure, axes = panels(2, size=(6.5, 4.5))
    ways: dict[str, Any] = {f"{trace} traces": {"trace": trace}, "offline λ-return": {"n": 4096}}
    for ax, (name, how) in zip(axes, ways.items(), strict=True):
        parts.append(early_error(walk, runs, "lam", lam=LAMBDAS, **how).assign(method=name))
        plot_lines(ax, parts[-1], "alpha", "rms_error", "lam", title=name, ylim=(0.25, 0.55), ylabel="RMS error")
    return figure, pd.concat(parts)


def figure_12_6(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """TD(lambda) beside the offline lambda-return, on the 19-state random walk."""
    return beside_the_lambda_return("accumulating", runs)


def figure_12_8(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """True online TD(lambda) beside the offline lambda-return."""
    return beside_the_lambda_return("dutch", runs)


def figure_12_10(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """Sarsa(lambda) with replacing traces on the mountain car."""
    car = td.make("MountainCar-v0", max_episode_steps=5000)  # the book has no limit; few episodes come near this one
    tiles = td.Tiles(8, 8, low=(-1.2, -0.07), high=(0.5, 0.07))
    lambdas, alphas = [0, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99], [0.2, 0.4, 0.6, 0.8, 1]
    study = td.sweep(
        td.Sarsa, car, seeds=runs, episodes=50, points=1, features=tiles, gamma=1, epsilon=0, lam=lambdas, alpha=alphas
    )
    data = study.curves[["lam", "alpha", "length"]]
    figure, (ax,) = panels(size=(7, 4.5))
    plot_lines(ax, data, "alpha", "length", "lam", ylim=(160, 300))
    ax.set(xlabel="α × 8 tilings", ylabel="steps per episode, first 50")
    return figure, data
