"""Many runs through `sweep`, curves and exact gaps included, beside hand-tuned JAX."""

import cProfile
import pstats
import resource
from functools import partial
from statistics import geometric_mean
from typing import Any

import tdlab as td
from benchmarks.baselines import c_baseline, packaged
from benchmarks.single import STEPS, TEXTBOOK
from benchmarks.timing import Rate, one_core, race, rate, show

SEEDS = 256


def sweeping(method: Any, env: Any, jobs: int = 1, seeds: int = SEEDS, steps: int = STEPS, **settings: Any) -> Rate:
    return rate(
        partial(td.sweep, method, env, seeds=seeds, steps=steps, jobs=jobs, progress=False, **settings), seeds * steps
    )


def beside_peers() -> None:
    rows = []
    with one_core():
        from benchmarks.baselines import jax_baseline  # imported here, so that its threads share the one core

        for task in c_baseline.TASKS:
            contenders = {
                "C": partial(c_baseline.steps_per_second, task),
                "JAX": partial(jax_baseline.steps_per_second, task),
                "td": sweeping(td.QLearning, task, **TEXTBOOK),
            }
            slow = {
                peer: partial(getattr(packaged, peer), task) for peer in ("numpy_loop", "table_rl", "bettermdptools")
            }
            rates = race(slow | contenders, 3)
            rows.append(
                [task, *(r / 1e6 for r in rates.values()), rates["td"] / rates["C"], rates["td"] / rates["JAX"]]
            )
    show(
        f"{SEEDS} seeds x {STEPS:,} steps, one core: millions of steps a second",
        ["task", "NumPy loop", "table-rl", "bettermdptools", "C", "JAX", "tdlab", "times C", "times JAX"],
        *rows,
        ["geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:])],
    )


def other_settings() -> None:
    lake = "FrozenLake8x8-v1"
    cases = {
        "Q-learning": (td.QLearning, lake, TEXTBOOK),
        "default settings": (td.QLearning, lake, {}),
        "a linear schedule": (td.QLearning, lake, TEXTBOOK | {"epsilon": "linear(1, 0.1, steps=100000)"}),
    }
    with one_core():
        rates = race({name: sweeping(method, env, seeds=128, **more) for name, (method, env, more) in cases.items()}, 3)
    show("Other sweeps, one core", ["on FrozenLake 8x8", "M steps/s"], *([name, r / 1e6] for name, r in rates.items()))


def two_cores() -> None:
    fickle = td.make("Taxi-v4", fickle_passenger=True)
    rows = []
    for name, env, size in ("Taxi", "Taxi-v4", {}), ("Taxi in Python", fickle, {"seeds": 16, "steps": 20_000}):
        one, two = race({jobs: sweeping(td.QLearning, env, jobs, **size, **TEXTBOOK) for jobs in (1, 2)}, 3).values()
        rows.append([name, two / one])
    show("Two cores against one", ["environment", "ratio"], *rows)


def short_runs() -> None:
    from tdlab.runtime.batch import Batch
    from tdlab.studies.work import Worker

    profile, do = cProfile.Profile(), Worker.do
    study = partial(td.sweep, td.QLearning, "cliff", episodes=100, alpha=0.5, epsilon=0.1, jobs=1, progress=False)
    study(seeds=100)
    seconds = 1 / rate(partial(study, seeds=100_000), 1)()
    Worker.do = lambda self, tasks: profile.runcall(do, self, tasks)
    study(seeds=100_000)
    Worker.do = do
    code = Batch.advance.__code__
    engine = pstats.Stats(profile).stats[code.co_filename, code.co_firstlineno, code.co_name][2]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    show(
        "100,000 runs of 100 episodes on the cliff",
        ["seconds", "share in the engine", "peak MB"],
        [seconds, engine / seconds, peak],
    )


def main() -> None:
    short_runs()
    two_cores()
    other_settings()
    beside_peers()
