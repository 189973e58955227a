"""Learning with features: tile coding, and the network beside Stable-Baselines3's DQN."""

from functools import partial

import tdlab as td
from benchmarks.single import TEXTBOOK, learning
from benchmarks.timing import one_core, race, show

UPDATES = 3000  # of the network, in one measurement


def tiles() -> None:
    settings = TEXTBOOK | {"features": td.Tiles(8, 8), "lam": 0.9}
    contenders = {
        trace: learning(td.Sarsa, "MountainCar-v0", runs=2, steps=1_000_000, trace=trace, **settings)
        for trace in ("replacing", "accumulating", "dutch")
    }
    with one_core():
        rates = race(contenders, 3)
    show(
        "Sarsa(λ = 0.9) on MountainCar with 8 tilings of 8x8, one core",
        ["trace", "M steps/s"],
        *([trace, r / 1e6] for trace, r in rates.items()),
    )


def network() -> None:
    rows, task, settings = [], "CartPole-v1", TEXTBOOK | {"alpha": 1e-3}
    with one_core():
        from benchmarks.baselines import sb3_baseline  # imported here, so that its threads share the one core

        for every in 1, td.MLP().every:
            mlp = td.MLP(every=every, warm_up=100)  # short, so that the schedule holds for nearly every step
            steps = UPDATES * every
            contenders = {
                "SB3": partial(sb3_baseline.steps_per_second, task, mlp, steps, **settings),
                "td": learning(td.QLearning, task, runs=1, steps=steps, features=mlp, **settings),
            }
            theirs, ours = race(contenders, 3).values()
            rows.append([every, theirs / 1e3, ours / 1e3, ours / theirs])
    show(
        f"CartPole, layers {mlp.hidden}, batches of {mlp.batch}, one core: thousands of steps a second",
        ["steps per update", "Stable-Baselines3", "tdlab", "ratio"],
        *rows,
    )


def main() -> None:
    tiles()
    network()
