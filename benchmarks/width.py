"""Every method on every kind and size of environment, through Python, a sweep and the command."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks import problems
from benchmarks.timing import race, rate, show

METHODS = ["q-learning", "sarsa", "expected-sarsa", "td", "monte-carlo"]
SEEDS = 16
CASES = {  # the problem, its size, and the steps of one run
    "model, 10 x 2": ("model", {"states": 10, "actions": 2}, 4_000_000),
    "model, 1,000 x 12": ("model", {"states": 1000, "actions": 12}, 4_000_000),
    "model, 1,000 x 500": ("model", {"states": 1000, "actions": 500}, 2_000_000),
    "masked model, 1,000 x 100": ("model", {"states": 1000, "actions": 100, "legal": 0.5}, 2_000_000),
    "model, 10^6 x 4": ("model", {"states": 10**6, "actions": 4}, 4_000_000),
    "grid, 10 x 10": ("grid", {"side": 10}, 4_000_000),
    "grid, 1,000 x 1,000": ("grid", {"side": 1000}, 4_000_000),
    "simulator, 100 x 4": ("simulator", {"states": 100, "actions": 4}, 4_000_000),
    "simulator, 10^6 x 20": ("simulator", {"states": 10**6, "actions": 20}, 2_000_000),
    "Python, 100 x 4": ("python", {"states": 100, "actions": 4}, 20_000),
    "continuous, on tiles": ("continuous", {}, 400_000),
}


def settings(method):
    return {"alpha": 0.1} | ({} if method == "td" else {"epsilon": 0.1})


def in_python(case, seed):
    """Print each method's rates alone and in a sweep."""
    from tdlab import evaluate, make, sweep
    from tdlab.agents.builtin import BY_NAME
    from tdlab.jit import kernels

    kernels.PATIENCE = 0  # the tables are of compiled code, however short the run
    problem, size, steps = CASES[case]
    env, found = make(getattr(problems, problem)(**size, seed=seed)), {}
    for method in METHODS:
        agent = partial(BY_NAME[method], env, seed=0, **settings(method))
        study = partial(sweep, method, env, seeds=SEEDS, steps=steps // 4, jobs=1, progress=False, **settings(method))
        alone = rate(lambda agent=agent: agent().learn(steps, progress=False), steps)
        found[method] = list(race({"alone": alone, "sweep": rate(study, SEEDS * steps // 4)}, 2).values())
        if not env.model:
            evaluate(agent(), 1)  # compiles what the command's verdict needs
    print(json.dumps(found))


def timed(arguments, cache):
    """A Python process's output, seconds and peak MB."""
    began, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, env=variables) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, arguments
    return output, time.perf_counter() - began, usage.ru_maxrss // 1000


def main(cases=CASES):
    seed, alone, swept, commands = secrets.randbelow(10**6), [], [], []
    for case in cases:
        problem, size, steps = CASES[case]
        train = ["-m", "tdlab", "train", f"{problems.__file__}:{problem}", f"--steps={steps}"]
        train += [f"--env-arg={key}={value}" for key, value in (size | {"seed": seed}).items()]
        with tempfile.TemporaryDirectory() as cache:
            output, _, peak = timed(["-c", f"from {__name__} import *; in_python({case!r}, {seed})"], cache)
            options = [[f"--{key}={value}" for key, value in ({"method": m} | settings(m)).items()] for m in METHODS]
            timed([*train, *options[0]], cache)  # compiles the solver of large models
            _, seconds, peaks = zip(*(timed([*train, *each], cache) for each in options), strict=True)
        found = json.loads(output)
        alone.append([case, *(found[method][0] / 1e6 for method in METHODS)])
        swept.append([case, *(found[method][1] / 1e6 for method in METHODS), peak])
        commands.append([case, f"{steps:,}", *seconds, max(peaks)])
    show(f"One run, in M steps/s (seed {seed})", ["problem", *METHODS], *alone)
    show(f"A sweep of {SEEDS} seeds on one core, in M steps/s", ["problem", *METHODS, "peak MB"], *swept)
    show("The whole command, verdict included, in seconds", ["problem", "steps", *METHODS, "peak MB"], *commands)
