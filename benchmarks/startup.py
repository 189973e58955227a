"""What a command costs from start to exit."""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial

import tdlab
from benchmarks import methods, problems
from benchmarks.timing import race, rate, show

SHORT = ["-m", "tdlab", "train", "cliff", "--episodes", "500"]
LONG = ["-m", "tdlab", "train", "--steps=4000000", "--alpha=0.1", "--epsilon=0.1"]
SIMULATOR = [f"{problems.__file__}:simulator", "--env-arg=states=100", "--env-arg=actions=4", "--env-arg=seed=0"]


def python(*arguments: str, **variables: str) -> None:
    subprocess.run([sys.executable, *arguments], env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)


def first_run(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as empty:
        python(*arguments, NUMBA_CACHE_DIR=empty)


def main() -> None:
    compileall.compile_dir(tdlab.__path__[0], quiet=1)  # as installing it does
    commands = {
        'python -c "import numba, gymnasium"': partial(python, "-c", "import numba, gymnasium"),
        "tdlab train cliff --episodes 500": partial(python, *SHORT),
        "the same, with nothing compiled yet": partial(first_run, *SHORT),
        **{
            f"the same with {options}": partial(first_run, *SHORT, *options.split())
            for options in ("--method sarsa --lam 0.9", "--method expected-sarsa", "--planning 5")
        },
        "4,000,000 steps on the cliff": partial(python, *LONG, "cliff"),
        "the same, with nothing compiled": partial(first_run, *LONG, "cliff"),
        "4,000,000 steps on a simulator": partial(python, *LONG, *SIMULATOR),
        "4,000,000 steps of a user's rule": partial(python, *LONG, "cliff", f"--method={methods.__file__}:as_rule"),
        **{
            f"tdlab train {task}": partial(python, "-m", "tdlab", "train", task)
            for task in ("Taxi-v4", "FrozenLake8x8-v1")
        },
    }
    seconds = {name: 1 / best for name, best in race({n: rate(run, 1) for n, run in commands.items()}).items()}
    base = next(iter(seconds.values()))
    show("Whole commands", ["command", "seconds", "ratio"], *([name, s, s / base] for name, s in seconds.items()))
