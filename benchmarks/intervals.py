"""How often `fit`'s 95% intervals hold the true value of the policy that it recommends."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import tdlab as td
from benchmarks.timing import show

LOGS = 100


def offers(rng):
    """One decision, in 50 situations. Its five actions differ by less than the noise of a sale."""
    P = np.zeros((51, 5, 51))
    P[..., 50] = 1
    mean = rng.uniform(2, 6, (51, 1)) + rng.normal(0, 0.4, (51, 5))
    return P, mean, np.arange(50), [0.3, 0.25, 0.2, 0.15, 0.1], 1, lambda mean: mean * rng.gamma(2, 0.5, len(mean))


def tangle(rng):
    """30 states, each with three actions that lead to three others at random. It never ends."""
    P = np.zeros((31, 3, 31))
    for pair in np.ndindex(30, 3):
        P[pair][rng.choice(30, 3, replace=False)] = rng.dirichlet(np.ones(3))
    return P, rng.normal(0, 0.5, (31, 3)), np.arange(30), [0.5, 0.3, 0.2], 20, rng.normal


def roads(rng):
    """Eight stages of four towns. Each road leads surely to a town of the next stage, and takes a random time."""
    P = np.zeros((33, 4, 33))
    for state, action in np.ndindex(32, 4):
        P[state, action, min(state // 4 * 4 + 4 + action, 32)] = 1
    return P, -rng.uniform(4, 6, (33, 4)), np.arange(4), [0.25] * 4, 8, lambda mean: rng.normal(mean, 2)


SIZES = {offers: (1500, 30_000), tangle: (50, 1000), roads: (100, 2000)}  # episodes


def drawn_log(P, mean, starts, habit, length, paid, episodes, rng):
    end, state, episode, parts = len(P) - 1, rng.choice(starts, episodes), np.arange(episodes), []
    for _ in range(length):
        action = rng.choice(len(habit), len(state), p=habit)
        after = (P[state, action].cumsum(axis=1) > rng.random((len(state), 1))).argmax(axis=1)
        step = {"state": state, "action": action, "reward": paid(mean[state, action]), "next_state": after}
        parts.append(pd.DataFrame({"episode": episode, **step, "terminated": after == end}))
        state, episode = after[after != end], episode[after != end]
    return pd.concat(parts)


def trial(family, episodes, seed, gamma=0.9):
    """Whether the headline and the states are covered, their widths beside a fixed policy's, and the error."""
    rng = np.random.default_rng(seed)
    P, mean, starts, habit, *rest = family(rng)
    log = drawn_log(P, mean, starts, habit, *rest, episodes, rng)
    fit = td.fit(log, gamma, bootstrap=50)
    fixed = td.fit(log, gamma, policy=fit.policy, bootstrap=50)
    pi = np.tile(habit, (len(P), 1))
    pi[list(fit.policy)] = np.eye(len(habit))[list(fit.policy.values())]
    moves = np.einsum("sa,sat->st", pi, P)[:-1, :-1]
    v = np.linalg.solve(np.eye(len(moves)) - gamma * moves, (pi * mean).sum(axis=1)[:-1])
    truth, (value, low, high, _), table = v[starts].mean(), fit.score, fit.table
    in_states = (table["low"] <= v[table["state"]]) & (v[table["state"]] <= table["high"])
    wider = (high - low) / (fixed.score.high - fixed.score.low)
    wider_in_states = (table["high"] - table["low"]).mean() / (fixed.table["high"] - fixed.table["low"]).mean()
    return low <= truth <= high, in_states.mean(), wider, wider_in_states, value - truth, fit.start_value - truth


def main(logs=LOGS):
    rows = []
    with ProcessPoolExecutor() as pool:
        for family, sizes in SIZES.items():
            for size in sizes:
                found = np.mean(list(pool.map(trial, [family] * logs, [size] * logs, range(logs))), axis=0)
                rows.append([family.__name__, f"{size:,}", f"{found[0]:.0%}", f"{found[1]:.0%}", *found[2:]])
    header = ["from the start", "in each state", "width / a fixed policy's", "the same by state"]
    show(f"Coverage over {logs} logs", ["family", "episodes", *header, "mean error", "of the table"], *rows)
