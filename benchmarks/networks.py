"""Networks: what their defaults reach, and their speed beside PyTorch."""

import time
from functools import partial
from statistics import median

import tdlab as td
from benchmarks.single import TEXTBOOK, learning
from benchmarks.timing import one_core, race, show

UPDATES = 3000  # from replay, in one measurement
SEEDS = range(400, 410)  # none was used in tuning
GOALS = [
    (td.Sarsa, "CartPole-v1", {"lam": 0.8}, 475),
    (td.QLearning, "CartPole-v1", {}, 475),
    (td.QLearning, "Acrobot-v1", {}, -100),
    (td.QLearning, "LunarLander-v3", {}, 200),
]


def quality() -> None:
    for method, task, keywords, goal in GOALS:
        means, times = [], []
        for seed in SEEDS:
            began = time.process_time()
            agent = method(task, features="mlp", seed=seed, **keywords).learn(progress=False)
            times.append(time.process_time() - began)
            means.append(td.evaluate(agent, 100, progress=False).mean)
        show(
            f"{method.method} {keywords or ''} on {task}: the mean of 100 greedy episodes, for each of ten seeds",
            ["goal", "seeds that reach it", "median", "worst", "longest, s"],
            [goal, sum(mean >= goal for mean in means), median(means), min(means), max(times)],
        )


def speed() -> None:
    rows, task, settings = [], "CartPole-v1", TEXTBOOK | {"alpha": 1e-3}
    with one_core():
        from benchmarks.baselines import sb3_baseline, torch_traces  # here, so that their threads share the one core

        for every in 1, 8:
            # A short warm-up, so that the schedule holds for nearly every step.
            mlp = td.MLP(batch=64, replay=200_000, every=every, warm_up=100, target_every=250, scale=50)
            contenders = {
                "SB3": partial(sb3_baseline.steps_per_second, task, mlp, UPDATES * every, **settings),
                "td": learning(td.QLearning, task, runs=1, steps=UPDATES * every, features=mlp, **settings),
            }
            rows.append([f"replay, an update every {every}", *race(contenders, 3).values()])
        settings |= {"alpha": 0.05, "lam": 0.8}
        contenders = {
            "torch": partial(torch_traces.steps_per_second, mlp.hidden, 5000, **settings),
            "td": learning(td.Sarsa, task, runs=1, steps=300_000, features=td.MLP(scale=50), **settings),
        }
        rows.append(["Sarsa(λ = 0.8)", *race(contenders, 3).values()])
    show(
        f"CartPole, layers {mlp.hidden}, one core: thousands of steps a second",
        ["credit", "PyTorch", "tdlab", "ratio"],
        *([name, theirs / 1e3, ours / 1e3, ours / theirs] for name, theirs, ours in rows),
    )


def main() -> None:
    speed()
    quality()
