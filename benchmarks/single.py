"""One run through `learn`, history included, beside hand-written C."""

from functools import partial
from statistics import geometric_mean

import tdlab as td
from benchmarks.baselines import c_baseline
from benchmarks.timing import Rate, one_core, race, rate, show

RUNS, STEPS = 32, 500_000
TEXTBOOK = {"alpha": 0.1, "epsilon": 0.1, "gamma": 0.99}


def learning(method: type[td.Agent], env: object, runs: int = RUNS, steps: int = STEPS, **settings: object) -> Rate:
    """Fresh agents one after another, their construction included."""

    def work() -> None:
        for seed in range(runs):
            method(env, seed=seed, **settings).learn(steps, progress=False)

    return rate(work, runs * steps)


def main() -> None:
    rows = []
    for task in c_baseline.TASKS:
        env = td.make(task)
        contenders = {
            "C": partial(c_baseline.steps_per_second, task, RUNS, STEPS),
            **{
                method.method: learning(method, env, **TEXTBOOK)
                for method in (td.QLearning, td.Sarsa, td.ExpectedSarsa)
            },
            "defaults": learning(td.QLearning, env),
        }
        with one_core():
            c, q, *others = race(contenders).values()
        rows.append([task, c / 1e6, q / 1e6, q / c, *(other / q for other in others)])
    show(
        "One run, one core: millions of steps a second, and ratios",
        ["task", "C", "Q-learning", "Q / C", "Sarsa / Q", "Expected Sarsa / Q", "default settings / Q"],
        *rows,
        ["geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:])],
    )
