"""The algorithms as Sutton and Barto print them, in plain loops that share nothing with the engine."""

import itertools
from typing import NamedTuple

import numpy as np

from tdlab.agents.watching import watch


class Step(NamedTuple):
    s: int
    a: int
    r: float
    s2: int
    a2: int
    terminated: bool


def experience(agent, steps=600):
    """Learn for at least `steps`, up to the end of an episode, and return the episodes."""
    seen = list(watch(agent, steps)[0])
    while agent.history["steps"].sum() < agent.steps:
        seen += list(watch(agent, 1)[0])
    episodes = itertools.groupby(seen, key=lambda step: step["episode_began"])
    return [[Step(*step.tolist()[:6]) for step in episode] for _, episode in episodes]


def greedy(row):
    return (row == row.max()) / (row == row.max()).sum()


def soft(row, epsilon):
    return epsilon * np.isfinite(row) / np.isfinite(row).sum() + (1 - epsilon) * greedy(row)


def mean(probabilities, row):
    return sum(p * value for p, value in zip(probabilities, row, strict=True) if p)


def next_value(method, q, step, epsilon):
    row = q[step.s2]
    if step.terminated:
        return 0
    if method == "sarsa":
        return row[step.a2]
    return row.max() if method == "q-learning" else mean(soft(row, epsilon), row)


def one_step(method, q, episodes, alpha, gamma, epsilon):
    for step in itertools.chain(*episodes):
        q[step.s, step.a] += alpha * (step.r + gamma * next_value(method, q, step, epsilon) - q[step.s, step.a])
    return q


def without_actions(episodes):
    """Prediction is Sarsa with a single action."""
    return [[step._replace(a=0, a2=0) for step in episode] for episode in episodes]


def n_step(method, q, episodes, alpha, gamma, epsilon, n):
    """7.2, 7.4 and 7.7, for episodes that terminate."""
    for episode in episodes:
        for t, step in enumerate(episode):
            ahead = episode[t : t + n]
            g = sum(gamma**i * later.r for i, later in enumerate(ahead))
            g += gamma ** len(ahead) * next_value(method, q, ahead[-1], epsilon)
            q[step.s, step.a] += alpha * (g - q[step.s, step.a])
    return q


def traced(method, q, episodes, alpha, gamma, epsilon, lam, *, replacing=False, c=lambda row, action: 1):
    for episode in episodes:
        z = np.zeros(q.shape)
        for step in episode:
            error = step.r + gamma * next_value(method, q, step, epsilon) - q[step.s, step.a]
            z *= gamma * lam * c(q[step.s], step.a)
            z[step.s, step.a] = 1 if replacing else z[step.s, step.a] + 1
            q += alpha * error * z
    return q


def online_lambda_return(q, episodes, alpha, gamma, lam):
    """12.4: at each horizon, redo the episode's updates with truncated lambda-returns."""
    for episode in episodes:
        start, bootstraps = q.copy(), []
        for horizon, newest in enumerate(episode, 1):
            bootstraps.append(next_value("sarsa", q, newest, 0))
            returns, g = [], bootstraps[-1]
            for step, v in zip(episode[:horizon][::-1], bootstraps[::-1], strict=True):
                g = step.r + gamma * ((1 - lam) * v + lam * g)
                returns.append(g)
            q = start.copy()
            for step, g in zip(episode, returns[::-1], strict=False):
                q[step.s, step.a] += alpha * (g - q[step.s, step.a])
    return q
