"""Learning with tile coding."""

import tdlab as td
from benchmarks.single import TEXTBOOK, learning
from benchmarks.timing import one_core, race, show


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


def main() -> None:
    tiles()
