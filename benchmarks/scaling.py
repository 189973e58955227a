"""Everyday jobs at a usual size and ten times that, to show any whose time grows faster than its size."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tdlab as td
from benchmarks import problems
from benchmarks.logs import write_log
from benchmarks.timing import one_core, show
from examples.pig import pig
from tdlab.io.files import as_json
from tdlab.lab.choices import BUILT_IN
from tdlab.lab.experiment import Experiment

PLAIN = {"alpha": 0.1, "epsilon": 0.1}


@td.target
def blend(q_next, weight=0.9):
    return weight * q_next.max() + (1 - weight) * q_next.mean()


def shop(states):
    most = states // 11 - 1

    def day(state, order, rng):
        stock, coming = state
        demand = rng.poisson(5)
        left = max(stock - demand, 0)
        return (min(left + coming, most), order), -left - 4.0 * max(demand - stock, 0), False

    return td.Simulator(day, states=(most + 1, 11), actions=11, continuing=True)


def top_up(state):
    return min(max(16 - sum(state), 0), 10)


def trained(env):
    return td.QLearning(env, seed=0, **PLAIN).learn(10**6)


def command(*arguments):
    line = [sys.executable, "-m", "tdlab", *arguments]
    return partial(subprocess.run, line, cwd=Path(__file__).parents[1], check=True, capture_output=True)


def study(settings, out=None):
    alpha = np.linspace(0.05, 0.9, settings // 2).tolist()
    return td.sweep([td.Sarsa, td.QLearning], "cliff", seeds=10, episodes=100, alpha=alpha, epsilon=0.1, out=out)


def resumed(settings):
    study(settings, folder := tempfile.mkdtemp(dir="."))
    return partial(study, settings, folder)


def reported(settings):
    made = study(settings)
    return lambda: (made.summary(), made.plot().savefig("study.png"))


def log(rows):
    write_log("log.csv", rows, "whole")
    return Path("log.csv").resolve()


def model_file(states):
    model = problems.model(states, 4, 0)
    columns = {name: getattr(model, name) for name in ("next_state", "probability", "reward")}
    pd.DataFrame({"state": model.pair // 4, "action": model.pair % 4, **columns}).to_csv("model.csv", index=False)
    return "model.csv"


def saved(states):
    agent = trained(problems.model(states, 4, 0))
    return lambda: (agent.save("agent.npz"), td.load("agent.npz"))


def lab(cells):
    side = round(cells**0.5)
    rows = "\n".join(["S".ljust(side, "."), *["." * side] * (side - 2), "G".rjust(side, ".")])
    tab = Experiment(rows, [{"method": name, "settings": {}} for name in ("q-learning", "sarsa")], 0, BUILT_IN)
    return lambda: [as_json(tab.advance(100)) for _ in range(50)]


JOBS = {  # the usual size, what it counts, and a function that prepares the job
    "your own target": (10**6, "steps", lambda n: partial(blend("cliff", **PLAIN).learn, n)),
    "learn by default": (100, "states", lambda n: td.QLearning(problems.model(n, 4, 0), seed=0).learn),
    "solve a simulator": (2200, "states", lambda n: partial(td.solve, shop(n))),
    "tdlab solve on it": (2200, "states", lambda n: command("solve", f"{__file__}:shop", f"--env-arg=states={n}")),
    "check it with a baseline": (
        2200,
        "states",
        lambda n: partial(td.check, trained(shop(n)), baseline=top_up, quiet=True),
    ),
    "sweep it": (20, "seeds", lambda n: partial(td.sweep, td.QLearning, shop(231), seeds=n, steps=10**5, **PLAIN)),
    "sweep into a folder": (40, "settings", lambda n: partial(study, n, tempfile.mkdtemp(dir="."))),
    "reopen that": (40, "settings", resumed),
    "summarise and plot it": (40, "settings", reported),
    "fit": (10**5, "rows", lambda n: partial(lambda path: str(td.fit(path)), log(n))),
    "tdlab fit": (10**5, "rows", lambda n: command("fit", log(n))),
    "fit online": (10**5, "rows", lambda n: partial(td.fit, log(n), online=True, alpha=0.1)),
    "read a model's file": (10**4, "states", lambda n: partial(td.make, model_file(n))),
    "save and load": (10**4, "states", saved),
    "check a game": (12_000, "positions", lambda n: partial(td.check, trained(pig(round(n ** (1 / 3)))), quiet=True)),
    "play a match": (500, "games", lambda n: partial(td.evaluate, trained(pig()), episodes=n)),
    "50 answers of the lab": (50, "cells", lab),
}


def seconds(job):
    """Of the processor, commands included."""
    began = time.process_time() + sum(os.times()[2:4])
    job()
    return time.process_time() + sum(os.times()[2:4]) - began


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder), one_core():
        for name, (size, unit, prepare) in JOBS.items():
            _, usual, larger = (seconds(prepare(n)) for n in (size, size, 10 * size))  # the first compiles
            rows.append([name, f"{size:,} {unit}", usual, larger, larger / usual])
    show("Seconds on one core", ["job", "usual size", "at that", "at ten times that", "ratio"], *rows)
