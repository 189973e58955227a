"""The whole `tdlab fit` command, beside a process that only reads the same file with pandas."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import show

STATES, ACTIONS, EPISODE = 10_000, 4, 100
ROUNDS = 3
LOGS = [(1_000_000, "whole"), *((10_000_000, kind) for kind in ("whole", "continuous", "text", "quoted"))]
READ = """
import sys, time, pandas
began = time.perf_counter()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - began)
"""


def write_log(path: str, rows: int, kind: str) -> None:
    """Random play on a tangled graph, with three outcomes for each pair."""
    import numpy as np
    import pandas as pd

    rng, shape = np.random.default_rng(0), (rows // EPISODE, EPISODE)
    successors, paid = rng.integers(STATES, size=(STATES, ACTIONS, 3)), rng.integers(-1, 2, (STATES, ACTIONS))
    action, luck = rng.integers(ACTIONS, size=shape), rng.integers(3, size=shape)
    state = np.repeat(rng.integers(STATES, size=(shape[0], 1)), EPISODE + 1, axis=1)
    for step in range(EPISODE):
        state[:, step + 1] = successors[state[:, step], action[:, step], luck[:, step]]
    noise = rng.normal(size=shape).round(6) if kind == "continuous" else rng.integers(-1, 2, shape)
    labels = (
        np.array([f"s{number}" for number in range(STATES)], object)
        if kind in ("text", "quoted")
        else np.arange(STATES)
    )
    columns = {
        "episode": np.arange(rows) // EPISODE,
        "state": labels[state[:, :-1]],
        "action": action,
        "reward": (paid[state[:, :-1], action] + noise).round(6),
        "next_state": labels[state[:, 1:]],
        "done": (np.arange(rows) % EPISODE == EPISODE - 1).astype(int),
    }
    quoting = csv.QUOTE_NONNUMERIC if kind == "quoted" else csv.QUOTE_MINIMAL
    pd.DataFrame({name: column.ravel() for name, column in columns.items()}).to_csv(path, index=False, quoting=quoting)


def run(*arguments: str) -> tuple[float, float, bytes]:
    """Seconds, peak GB and output of a fresh Python."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, output


def main() -> None:
    results = []
    with TemporaryDirectory() as folder:
        log, out = str(Path(folder, "log.csv")), str(Path(folder, "policy.csv"))
        for rows, kind in LOGS:
            # In a process of its own, since a child's peak memory counts its parent's.
            run("-c", f"from benchmarks.logs import write_log; write_log({log!r}, {rows}, {kind!r})")
            turns = [(run("-c", READ, log), run("-m", "tdlab", "fit", log, "--out", out)) for _ in range(ROUNDS)]
            reads, fits = zip(*turns, strict=True)
            fit, process, call = min(fits)[0], min(reads)[0], min(float(output) for *_, output in reads)
            results.append([f"{rows:,}", kind, fit, fit / process, fit / call, max(peak for _, peak, _ in fits)])
    show(
        f"tdlab fit on {STATES:,} states, whose rewards are whole or continuous, or whose labels are text",
        ["rows", "log", "seconds", "/ a process that only reads", "/ the read_csv call alone", "peak GB"],
        *results,
    )
