"""The multi-step methods, as a share of one-step speed."""

from functools import partial

import tdlab as td
from benchmarks.single import TEXTBOOK, learning
from benchmarks.timing import one_core, race, rate, show

METHODS = {
    "Sarsa": (td.Sarsa, {}),
    "Sarsa, lam=0.9": (td.Sarsa, {"lam": 0.9}),
    "Sarsa, lam=0.9, dutch": (td.Sarsa, {"lam": 0.9, "trace": "dutch"}),
    "Q-learning, lam=0.9": (td.QLearning, {"lam": 0.9}),
    "Sarsa, n=4": (td.Sarsa, {"n": 4}),
    "Sarsa, n=16": (td.Sarsa, {"n": 16}),
    "Q-learning, n=4": (td.QLearning, {"n": 4}),
    "Monte Carlo": (td.MonteCarlo, {}),
    "double Q-learning": (td.QLearning, {"double": True}),
}


def open_grid(side: int) -> td.MDP:
    rows = [*["." * side] * (side - 1), "." * (side - 1) + "G"]
    return td.GridWorld(rows, start="any", limit=200)


def main() -> None:
    taxi = td.make("Taxi-v4")
    with one_core():
        rates = race({name: learning(m, taxi, 4, 1_000_000, **TEXTBOOK, **more) for name, (m, more) in METHODS.items()})
    rows = ([name, speed / 1e6, speed / rates["Sarsa"]] for name, speed in rates.items())
    show("The family on Taxi, one run", ["method", "M steps/s", "share of one-step"], *rows)

    agents = {f"{side**2:,}": td.Sarsa(open_grid(side), **TEXTBOOK, lam=0.9, seed=0) for side in (316, 1000)}
    with one_core():
        rates = race({size: rate(partial(agent.learn, 10**6), 10**6) for size, agent in agents.items()})
    rows = ([size, speed / 1e6] for size, speed in rates.items())
    show("Sarsa, lam=0.9, in 200-step walks on open grids", ["states", "M steps/s"], *rows)
