"""How close default runs come to the optimum, and whether the verdict knows. Runs share the cores."""

import logging
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.spaces import Discrete

import tdlab as td
from benchmarks.quality import fresh, tuned
from benchmarks.timing import show
from tdlab.runtime.tracking import Truth
from tdlab.scoring.estimates import doubts_about

SEEDS, GRIDS = 10, 100
TUNED = {f"lost sales, lead {lead}": partial(tuned.lost_sales, lead) for lead in (2, 3, 4)}
TUNED |= {name: getattr(tuned, name) for name in ("bus", "seats", "queues", "shop", "patience", "put", "battery")}
TUNED |= {"thermostat": tuned.Tank, "fishery": tuned.fishery, "auctions": tuned.auctions}
FRESH = {problem.__name__: problem for problem in fresh.PROBLEMS}
BUILT_IN = ["cliff", "windy", "windy-king", "windy-stochastic", "maze", "grid-5x5", "blackjack", "access-control"]
BUILT_IN += ["maximization-bias", "Taxi-v4", "FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalkingSlippery-v1"]
METHODS = [td.QLearning, td.Sarsa, td.ExpectedSarsa, td.MonteCarlo]
BUDGETS = [1000, 3000, 10_000, 25_000, 70_000, 200_000, 600_000, 1_500_000, 5_000_000, 20_000_000]


class Sealed(gymnasium.Env):
    """A simulator as an ordinary environment, whose state cannot be set."""

    def __init__(self, simulator):
        self.simulator = simulator
        self.observation_space, self.action_space = map(Discrete, (simulator.n_states, simulator.n_actions))

    def reset(self, *, seed=None, options=None):
        state, info = self.simulator.reset(seed=seed)
        return self.simulator.state_index(state), info

    def step(self, action):
        state, *rest = self.simulator.step(self.simulator.action_at(action))
        return self.simulator.state_index(state), *rest


def judge(name, agent):
    """A function that gives the agent's gap, as a share of the optimum."""
    if name == "put":
        return lambda: 1 - td.evaluate(agent, 1_000_000, progress=False).discounted / 4.478
    if name == "battery":
        return lambda: 1 - td.evaluate(agent, 100, max_steps=100_000, progress=False).mean / 100_000 / 3.17
    if name == "thermostat":
        return lambda: 1 - td.evaluate(agent).mean / 20
    truth = Truth(agent.env.env.simulator if hasattr(agent.env, "env") else agent.env, agent.settings)
    stake = abs(truth.solution.start_value - (1000 / (1 - agent.gamma) if name == "shop" else 0)) or 1
    return lambda: float(truth.gap(truth.start_values(agent.policy[None], agent.q[None])[0])) / stake


def finished_runs(name, make, seeds):
    """[seed, gap or steps or seconds or whether done or whether settled]"""
    env, rows = td.make(make()), []
    for seed in range(seeds):
        began = time.perf_counter()
        agent = td.QLearning(env, seed=seed).learn(progress=False)
        seconds, settled = time.perf_counter() - began, bool(env.model or doubts_about(agent) == [])
        rows.append([judge(name, agent)(), agent.steps, seconds, agent.stopped == "done", settled])
    return np.array(rows)


def table(pool, title, problems, seeds):
    results = list(pool.map(finished_runs, problems, problems.values(), [seeds] * len(problems)))
    header = ["problem", "median gap", "worst gap", "within 1%", "median steps", "most seconds", "done", "settled"]
    rows = [
        [
            *[name, f"{np.median(gap):.2%}", f"{gap.max():.2%}", int((gap <= 0.01).sum())],
            *[f"{np.median(steps):.0e}", f"{seconds.max():.1f}", int(done.sum()), int(settled.sum())],
        ]
        for name, (gap, steps, seconds, done, settled) in zip(problems, map(np.transpose, results), strict=True)
    ]
    show(f"{title}: Q-learning with no settings, {seeds} seeds", header, *rows)


def lake(seed):
    return gymnasium.make("FrozenLake-v1", desc=generate_random_map(6 + seed % 7, seed=seed))


def hazard_gaps(seed):
    """Of each method, on a random grid whose best policy reaches the goal."""
    rng = np.random.default_rng(seed)
    while True:
        hazards = rng.uniform(0.08, 0.3)
        odds = [0.92 - hazards, 0.8 * hazards, 0.2 * hazards, 0.08]
        cells = rng.choice(list(".CH#"), rng.integers(4, 13, size=2), p=odds)
        cells[0, 0], cells[-1, -1] = "S", "G"
        grid = td.GridWorld(["".join(row) for row in cells], slip=rng.choice([0, 0, 0.1, 0.2]))
        try:
            best = td.solve(grid)
        except td.InputError:
            continue
        if best.start_value > -50 and td.check(best.q, grid, quiet=True).ends:
            checks = [td.check(method(grid, seed=seed).learn(progress=False), quiet=True) for method in METHODS]
            return [check.relative_gap if check.ends else np.inf for check in checks]


def early_verdicts(name, make, kind):
    """[run, gap or whether settled]. The verdict is the one given where no model is known."""
    rows, env = [], make()
    env = td.make(Sealed(env), mask=env.masked) if kind == "Gymnasium" else env
    for seed, method in enumerate([td.QLearning, td.Sarsa]):
        agent = method(env, seed=seed, **{"alpha": 0.1, "epsilon": 0.1} if kind == "alpha and epsilon of 0.1" else {})
        gap = judge(name, agent)
        for budget in BUDGETS[: 6 if kind == "Gymnasium" else None]:
            agent.learn(steps=budget - agent.steps, progress=False)
            rows.append([gap(), doubts_about(agent) == []])
    return rows


def hazards(pool, grids):
    gaps = np.array(list(pool.map(hazard_gaps, range(1000, 1000 + grids)))).T
    rows = [
        [method.__name__, int((gap <= 0.25).sum()), f"{np.median(gap):.2%}", f"{gap.max():.1%}"]
        for method, gap in zip(METHODS, gaps, strict=True)
    ]
    show(f"{grids} random grids with cliffs and holes", ["method", "within 25%", "median gap", "worst gap"], *rows)


def verdicts(pool, kinds=("simulator", "alpha and epsilon of 0.1", "Gymnasium")):
    problems = FRESH | {name: TUNED[name] for name in ("lost sales, lead 2", "bus", "seats", "queues", "patience")}
    rows = []
    for kind in kinds:
        gap, settled = np.vstack(list(pool.map(early_verdicts, problems, problems.values(), [kind] * len(problems)))).T
        rows.append([kind, len(gap), int((gap > 0.05).sum()), int(settled.sum()), int(settled[gap > 0.05].sum())])
    show("Runs that were stopped early", ["", "runs", "over 5% short", "called settled", "both"], *rows)


def workers():
    return ProcessPoolExecutor(initializer=logging.disable)


def main():
    with workers() as pool:
        table(pool, "Tuned on", TUNED, SEEDS)
        table(pool, "Written afterwards", FRESH, SEEDS)
        lakes = {f"lake {seed}": partial(lake, seed) for seed in range(100, 112)}
        table(pool, "Models", {name: partial(td.make, name) for name in BUILT_IN} | lakes, SEEDS)
        hazards(pool, GRIDS)
        verdicts(pool)
