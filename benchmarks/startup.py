"""What a command costs from start to exit."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.timing import race, rate, show

SHORT = ["-m", "tdlab", "train", "cliff", "--episodes", "100"]


def python(*arguments: str, **variables: str) -> None:
    subprocess.run([sys.executable, *arguments], env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)


def first_run() -> None:
    with tempfile.TemporaryDirectory() as empty:
        python(*SHORT, NUMBA_CACHE_DIR=empty)


def main() -> None:
    commands = {
        'python -c "import numba, gymnasium"': partial(python, "-c", "import numba, gymnasium"),
        "tdlab train cliff --episodes 100": partial(python, *SHORT),
        "the same, with nothing compiled yet": first_run,
        **{
            f"tdlab train {task}": partial(python, "-m", "tdlab", "train", task)
            for task in ("cliff", "Taxi-v4", "FrozenLake8x8-v1", "windy-stochastic")
        },
    }
    seconds = {name: 1 / best for name, best in race({n: rate(run, 1) for n, run in commands.items()}, 3).items()}
    base = next(iter(seconds.values()))
    show("Whole commands", ["command", "seconds", "ratio"], *([name, s, s / base] for name, s in seconds.items()))
