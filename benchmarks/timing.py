"""Side-by-side timing on a noisy machine."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Rate = Callable[[], float]


def rate(work: Callable[[], object], units: float) -> Rate:
    """A measurement of units per second."""

    def measure() -> float:
        began = time.perf_counter()
        work()
        return units / (time.perf_counter() - began)

    return measure


def race(contenders: dict[str, Rate], rounds: int = 5) -> dict[str, float]:
    """Each contender's best rate. They take turns, so that a slow spell falls on all, and compiling never counts."""
    results = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: max(result[name] for result in results) for name in contenders}


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def show(title: str, *rows: list[object]) -> None:
    """Print a Markdown table whose first row is its header."""
    cells = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    cells.insert(1, ["---", *["--:"] * (len(cells[0]) - 1)])
    print(f"\n{title}\n", *(f"| {' | '.join(row)} |" for row in cells), sep="\n", flush=True)
