"""From a step function to its exact optimum: the whole `tdlab solve` command."""

import json
import subprocess
import sys
import time
from typing import Any

import numpy as np

import tdlab as td
from benchmarks.timing import show


def lost_sales() -> td.Simulator:
    """Zipkin (2008), with a lead time of 4. The published optimum is -4.73."""

    def step(state: Any, order: int, rng: Any) -> Any:
        stock, *pipeline = state
        demand = rng.poisson(5)
        left = max(stock - demand, 0)
        pipeline = pipeline + [order]  # noqa: RUF005
        return (min(left + pipeline[0], 30), *pipeline[1:]), -left - 4.0 * max(demand - stock, 0), False

    return td.Simulator(step, states=(31, 11, 11, 11), actions=11, continuing=True)


def car_rental() -> td.Simulator:
    """Sutton and Barto's Example 4.2."""

    def step(state: Any, move: int, rng: Any) -> Any:
        first, second = min(state[0] - move, 20), min(state[1] + move, 20)
        rented = min(first, rng.poisson(3)), min(second, rng.poisson(4))
        after = min(first - rented[0] + rng.poisson(3), 20), min(second - rented[1] + rng.poisson(2), 20)
        return after, 10.0 * (rented[0] + rented[1]) - 2.0 * abs(move), False

    def moves(state: Any) -> range:
        return range(-min(state[1], 5), min(state[0], 5) + 1)

    return td.Simulator(step, states=(21, 21), actions=range(-5, 6), legal=moves, continuing=True, gamma=0.9)


def racetrack() -> td.Simulator:
    """After their Exercise 5.12. Its states are left to be found."""
    track, starts = np.zeros((32, 17), bool), [(31, column, 0, 0) for column in range(3, 9)]
    track[:, 3:9] = track[:6, 3:] = track[4:22, :3] = True

    def step(state: Any, push: Any, rng: Any) -> Any:
        row, column, up, right = state
        if rng.random() >= 0.1:
            up, right = min(max(up + push[0], 0), 4), min(max(right + push[1], 0), 4)
        cells = max(up, right, 1)
        for i in range(1, cells + 1):
            y, x = row - round(up * i / cells), column + round(right * i / cells)
            if y < 0 or not track[y, x]:
                return starts[rng.integers(len(starts))], -1.0, False
            if x == 16:
                return state, -1.0, True
        return (row - up, column + right, up, right), -1.0, False

    return td.Simulator(step, start=starts, actions=[(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)], gamma=1)


def main() -> None:
    rows = []
    for name, *options in ["lost_sales", "--average-reward"], ["car_rental"], ["racetrack"]:
        command, seconds = [sys.executable, "-m", "tdlab", "solve", f"{__file__}:{name}", "--json", *options], []
        for _ in range(2):  # the first may compile the search, which is then cached
            began = time.perf_counter()
            report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            seconds.append(time.perf_counter() - began)
        rows.append([name, f"{report['start_value']:.6g}", report["cut"], min(seconds)])
    show("tdlab solve on a simulator", ["problem", "optimum", "cut", "seconds"], *rows)
