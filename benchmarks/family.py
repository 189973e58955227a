"""The multi-step methods, as a share of one-step speed."""

import tdlab as td
from benchmarks.single import TEXTBOOK, learning
from benchmarks.timing import one_core, race, show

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
    rows = ([name, rate / 1e6, rate / rates["Sarsa"]] for name, rate in rates.items())
    show("The family on Taxi, one run", ["method", "M steps/s", "share of one-step"], *rows)

    grids = {f"{side**2:,}": open_grid(side) for side in (100, 316, 1000)}
    with one_core():
        rates = race(
            {size: learning(td.Sarsa, grid, 1, 2_000_000, **TEXTBOOK, lam=0.9) for size, grid in grids.items()}
        )
    show("Sarsa, lam=0.9, on open grids", ["states", "M steps/s"], *([size, r / 1e6] for size, r in rates.items()))
