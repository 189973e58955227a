"""Sweeps of each method and shape of problem beside JAX, on problems that are generated afresh."""

import secrets
from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy import sparse

import tdlab as td
from benchmarks import problems
from benchmarks.methods import as_rule, as_target
from benchmarks.single import TEXTBOOK
from benchmarks.sweeps import sweeping
from benchmarks.timing import one_core, race, show

SEEDS = 32
CASES = {  # our method and keywords, JAX's method, states, actions, the share that is legal, and our steps in a run
    "Q-learning": (td.QLearning, {}, "q-learning", 100, 4, 1, 1_000_000),
    "Sarsa": (td.Sarsa, {}, "sarsa", 100, 4, 1, 1_000_000),
    "Expected Sarsa": (td.ExpectedSarsa, {}, "expected-sarsa", 100, 4, 1, 1_000_000),
    "TD(0)": (td.TD, {"epsilon": None}, "td", 100, 4, 1, 1_000_000),
    "Sarsa(λ = 0.9)": (td.Sarsa, {"lam": 0.9}, "sarsa-lambda", 100, 4, 1, 200_000),
    "Sarsa, n = 4": (td.Sarsa, {"n": 4}, "sarsa-4", 100, 4, 1, 500_000),
    "Dyna-Q, 5 updates": (td.QLearning, {"planning": 5}, "dyna", 100, 4, 1, 200_000),
    "masks, 6 actions": (td.QLearning, {}, "q-learning", 100, 6, 0.6, 1_000_000),
    "9 actions": (td.QLearning, {}, "q-learning", 100, 9, 1, 1_000_000),
    "500 actions": (td.QLearning, {}, "q-learning", 100, 500, 1, 500_000),
    "Expected Sarsa, 500 actions": (td.ExpectedSarsa, {}, "expected-sarsa", 100, 500, 1, 500_000),
    "10^5 states": (td.QLearning, {}, "q-learning", 100_000, 4, 1, 500_000),
    "a user's target": (as_target, {}, "q-learning", 100, 4, 1, 1_000_000),
    "a user's rule": (as_rule, {}, "q-learning", 100, 4, 1, 1_000_000),
}


def even_model(states, actions, legal, rng):
    """Three equally likely successors, as the JAX loop needs."""
    successors, pairs = rng.integers(states, size=(states, actions, 3)), states * actions
    rewards, mask = np.round(rng.normal(size=(states, actions)) * 256) / 256, rng.random((states, actions)) < legal
    mask[:, 0] = True
    moves = sparse.csr_array((np.full(3 * pairs, 1 / 3), successors.ravel(), np.arange(pairs + 1) * 3), (pairs, states))
    return td.MDP.from_arrays(moves, rewards, mask=mask, start=0, limit=problems.LIMIT), successors, rewards, mask


def cells(seed, peer):
    """Each case's name, our sweep, and the forms of JAX's loop."""
    rng, sweep = np.random.default_rng(seed), partial(sweeping, seeds=SEEDS, exact=False)
    for name, (method, keywords, theirs, states, actions, legal, steps) in CASES.items():
        env, successors, rewards, mask = even_model(states, actions, legal, rng)
        loop = partial(peer.tabular, theirs, peer.model_world(successors, rewards), mask, problems.LIMIT)
        forms = [loop, partial(loop, dense=True)] if "lam" in keywords else [loop]
        yield name, sweep(method, env, steps=steps, **TEXTBOOK | keywords), forms
    world = peer.simulated_world(100, int(np.random.default_rng(seed).integers(1, 1000)))
    loop = partial(peer.tabular, "q-learning", world, np.ones((100, 4), bool), problems.LIMIT)
    yield "a simulator", sweep(td.QLearning, problems.simulator(100, 4, seed), steps=1_000_000, **TEXTBOOK), [loop]
    tiles = TEXTBOOK | {"features": td.Tiles(8, 8)}
    yield "Sarsa on tiles", sweep(td.Sarsa, "MountainCar-v0", steps=200_000, **tiles), [peer.mountain_car]


def main(only=()):
    seed, rows = secrets.randbelow(10**6), []
    with one_core():
        from benchmarks.baselines import jax_methods as peer  # imported here, so that its threads share the one core

        for name, ours, forms in cells(seed, peer):
            if not only or name in only:
                theirs = {(form, seeds): peer.measure(form, seeds) for form in forms for seeds in (8, 64, 256)}
                rates = race(theirs | {"td": ours}, 3)
                own, best = rates.pop("td"), max(rates.values())
                rows.append([name, best / 1e6, own / 1e6, own / best])
    mean = ["geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:])]
    show(f"Sweeps on one core, in M steps/s (seed {seed})", ["case", "JAX", "tdlab", "ratio"], *rows, mean)
