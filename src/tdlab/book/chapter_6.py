"""Chapter 6: temporal-difference learning."""

from typing import Any

import numpy as np
import pandas as pd

import tdlab as td
from tdlab.plots import panels, plot_lines, plot_values


def example_6_1() -> tuple[Any, pd.DataFrame]:
    """Driving home: the changes that Monte Carlo and TD recommend."""
    elapsed, to_go = np.array([0, 5, 20, 30, 40, 43]), np.array([30, 35, 15, 10, 3, 0])
    data = pd.DataFrame({"place": td.TD("driving-home").states, "before": elapsed + to_go})
    figure, axes = panels(2)
    for ax, method, name in zip(axes, [td.MonteCarlo, td.TD], ["Monte Carlo", "TD"], strict=True):
        agent = method("driving-home", policy="random", alpha=1, q0=to_go).learn(episodes=1)
        data[name] = elapsed + agent.v
        plot_lines(ax, data, "place", "before", title=name, ylabel="predicted total minutes", xlabel="", ylim=(28, 45))
        for place, (old, new) in enumerate(zip(data["before"], data[name], strict=True)):
            if new != old:
                ax.annotate("", (place, new), (place, old), arrowprops={"arrowstyle": "->", "color": "#d55e00"})
        ax.tick_params(axis="x", rotation=20)
    return figure, data


def example_6_2(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """The random walk: TD(0) and constant-alpha Monte Carlo."""
    figure, (left, right) = panels(2, size=(6.5, 4.2))
    agent = td.TD("random-walk", alpha=0.1, q0=0.5, seed=0)
    values = {"true": td.solve("random-walk", policy="random").v}
    values |= {f"{n} episodes": agent.learn(episodes=n - agent.episodes).v for n in (0, 1, 10, 100)}
    estimates = pd.DataFrame(values)[1:6].assign(state=list("ABCDE")).melt("state", var_name="after")
    plot_lines(left, estimates, "state", "value", "after")

    shared: dict[str, Any] = {"seeds": runs, "episodes": 100, "q0": 0.5, "policy": "random"}
    by_td = td.sweep(td.TD, "random-walk", alpha=[0.05, 0.1, 0.15], **shared)
    by_mc = td.sweep(td.MonteCarlo, "random-walk", alpha=[0.01, 0.02, 0.03, 0.04], visits="every", **shared)
    data = pd.concat([by_td.curves, by_mc.curves])[["method", "alpha", "episode", "rms_error"]]
    plot_lines(right, data, "episode", "rms_error", ["method", "alpha"], ylim=(0, 0.25), ylabel="RMS error")
    return figure, data


def figure_6_2(runs: int = 100) -> tuple[Any, pd.DataFrame]:
    """Batch TD(0) and batch Monte Carlo on the random walk."""
    walk, sizes = td.make("random-walk"), np.array([1, 2, 3, 5, 7, 10, 15, 25, 35, 50, 75, 100])
    log = td.TD(walk, seed=0).record(1200 * runs).query("episode <= 100 * @runs")
    run, number = np.divmod(log["episode"] - 1, 100)
    here, there = (np.array([cell[1] for cell in log[column]]) for column in ("state", "next_state"))
    rows = []
    for size in sizes:  # the runs do not share states, so one fit serves them all
        batch = log.assign(state=7 * run + here, next_state=7 * run + there)[number < size].drop(columns="action")
        for method, visits in ("td", None), ("monte-carlo", "every"):
            table, v = td.fit(batch, 1, method, visits=visits).table, np.full(7 * runs, 0.5)
            v[table["state"].astype(int)] = table["value"]
            errors = v.reshape(runs, 7)[:, 1:6] - np.arange(1, 6) / 6
            rows.append({"method": method, "episodes": size, "rms_error": np.sqrt((errors**2).mean(axis=1)).mean()})
    figure, (ax,) = panels()
    plot_lines(ax, data := pd.DataFrame(rows), "episodes", "rms_error", "method", ylim=(0, 0.25), ylabel="RMS error")
    return figure, data


def example_6_4() -> tuple[Any, pd.DataFrame]:
    """You are the predictor: A, 0, B, 0 once; B, 1 six times; B, 0 once."""
    log = pd.DataFrame({"episode": [1, 1, 2, 3], "state": list("ABBB"), "reward": [0, 0, 1, 0], "count": [1, 1, 6, 1]})
    data = pd.DataFrame({"state": ["A", "B"]} | {m: td.fit(log, 1, m).table["value"] for m in ("td", "monte-carlo")})
    figure, (ax,) = panels()
    drawn = data.plot.bar(x="state", ax=ax, rot=0, color=["#0072b2", "#e69f00"], ylabel="batch value", ylim=(0, 1))
    for bars in drawn.containers:
        ax.bar_label(bars)
    return figure, data


def example_6_5() -> tuple[Any, pd.DataFrame]:
    """Sarsa in the windy grid world, with the king's moves and the gusts of Exercises 6.9 and 6.10."""
    worlds = {name: td.make(name) for name in ("windy", "windy-king", "windy-stochastic")}
    worlds["windy, 9 moves"] = td.make("windy", moves=9)
    agents = {name: td.Sarsa(env, alpha=0.5, epsilon=0.1, seed=0).learn(8000) for name, env in worlds.items()}
    data = pd.concat(a.history.assign(world=name, time_steps=a.history["steps"].cumsum()) for name, a in agents.items())
    figure, (left, right) = panels(2, size=(6.5, 4.5))
    plot_lines(left, data, "time_steps", "episode", "world", ylabel="episodes")
    best = td.solve("windy")
    plot_values("windy", best.v, best.policy, right, title="The optimal path takes 15 steps")
    return figure, data


def example_6_6(runs: int = 500) -> tuple[Any, pd.DataFrame]:
    """Sarsa and Q-learning on the cliff."""
    study = td.sweep([td.Sarsa, td.QLearning], "cliff", seeds=runs, episodes=500, alpha=0.5, epsilon=0.1, exact=False)
    data = study.curves[["method", "episode", "return"]]
    figure, (ax,) = panels()
    plot_lines(ax, data, "episode", "return", "method", ylim=(-100, 0), ylabel="sum of rewards during episode")
    return figure, data


def figure_6_3(runs: int = 50_000, long_run: int = 100_000) -> tuple[Any, pd.DataFrame]:
    """Interim and asymptotic performance on the cliff, by step size."""
    methods, parts = [td.Sarsa, td.ExpectedSarsa, td.QLearning], []
    for stage, seeds, episodes in ("interim", runs, 100), ("asymptotic", 10, long_run):
        alphas = np.arange(1, 11) / 10
        study = td.sweep(
            methods, "cliff", seeds=seeds, episodes=episodes, alpha=alphas, epsilon=0.1, points=1, exact=False
        )
        parts.append(study.curves.assign(stage=stage)[["stage", "method", "alpha", "return"]])
    data = pd.concat(parts)
    figure, (ax,) = panels(size=(7.5, 4.5))
    plot_lines(ax, data, "alpha", "return", ["stage", "method"], ylim=(-160, 0), ylabel="return per episode")
    return figure, data


def figure_6_5(runs: int = 10_000) -> tuple[Any, pd.DataFrame]:
    """Maximization bias, and double learning."""
    settings: dict[str, Any] = {"alpha": 0.1, "epsilon": 0.1, "double": [False, True], "exact": False}
    curves = td.sweep(td.QLearning, "maximization-bias", seeds=runs, episodes=300, points=300, **settings).curves
    method = np.where(curves["double"], "Double Q-learning", "Q-learning")
    data = pd.DataFrame({"method": method, "episode": curves["episode"], "left": 100 * (curves["length"] - 1)})
    figure, (ax,) = panels(size=(7, 4.2))
    plot_lines(ax, data, "episode", "left", "method", ylim=(0, 100), ylabel="% left from A (5 is optimal)")
    ax.axhline(5, color="grey", linestyle=":")
    return figure, data
