"""The algorithms as Sutton and Barto print them, in plain loops that share nothing with the engine."""

import itertools
from typing import NamedTuple

import numpy as np

from tdlab.runtime.watching import watch


class Step(NamedTuple):
    s: int
    a: int
    r: float
    s2: int
    a2: int
    terminated: bool
    rho: float = 1  # pi / mu, for off-policy prediction


def experience(agent, steps=600):
    """Learn for at least `steps`, up to the end of an episode, and return the episodes."""
    seen = list(watch(agent.batch, steps)[0])
    while agent.history["steps"].sum() < agent.steps:
        seen += list(watch(agent.batch, 1)[0])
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


def feed(agent, episodes):
    """Pass the episodes to `update`. One that does not terminate is cut off."""
    for episode in episodes:
        for t, step in enumerate(episode, 1):
            agent.update(step.s, step.a, step.r, step.s2, step.terminated, t == len(episode), step.a2)
    return agent


def without_actions(episodes, rho=None):
    """Prediction is Sarsa with a single action. `rho` is a (states, actions) table of pi / mu."""
    return [
        [step._replace(a=0, a2=0, rho=1 if rho is None else rho[step.s, step.a]) for step in episode]
        for episode in episodes
    ]


def carry(correction, pi, mu):
    return {"watkins": pi > 0, "tree-backup": pi, "retrace": min(1, pi / mu), "importance": pi / mu}[correction]


def plain_return(method, q, steps, gamma, epsilon):
    """7.1, 7.4 and 7.7: the rewards, then the value of what comes next."""
    rewards = sum(gamma**i * step.r for i, step in enumerate(steps))
    return rewards + gamma ** len(steps) * next_value(method, q, steps[-1], epsilon)


def corrected_return(method, q, steps, gamma, epsilon, cs):
    """The first estimate plus a sum of TD errors, each weighted by the c of every step since (exercises 7.8, 7.11)."""
    errors = [plain_return(method, q, [step], gamma, epsilon) - q[step.s, step.a] for step in steps]
    return q[steps[0].s, steps[0].a] + np.cumprod([1, *[gamma * c for c in cs[1:]]]) @ errors


def n_step(q, episodes, alpha, n, target):
    """`target(steps, rows)` gives a return, where `rows` are the values that those steps' actions were chosen from.

    The returns still waiting when an episode ends are all computed before any is used.
    """
    for episode in episodes:
        rows = []
        for end, newest in enumerate(episode, 1):
            rows.append(q[newest.s].copy())
            due = [end - n] if end >= n else []
            left = range(max(end - n + 1, 0), end) if end == len(episode) else []
            for times in (due, left):
                for step, g in [(episode[t], target(episode[t:end], rows[t:])) for t in times]:
                    q[step.s, step.a] += alpha * step.rho * (g - q[step.s, step.a])
    return q


def traced(method, q, episodes, alpha, gamma, epsilon, lam, *, replacing=False, c=lambda row, action: 1):
    """12.5 to 12.7, 12.12 and 12.23, with a trace for every cell."""
    for episode in episodes:
        z = np.zeros(q.shape)
        for step in episode:
            error = step.r + gamma * next_value(method, q, step, epsilon) - q[step.s, step.a]
            z *= gamma * lam * c(q[step.s], step.a)
            z[step.s, step.a] = 1 if replacing else z[step.s, step.a] + 1
            z *= step.rho
            q += alpha * error * z
    return q


def differential(method, q, episodes, alpha, beta, epsilon, lam=0):
    """10.3, with accumulating traces. Returns the table and the average reward."""
    average = 0
    for episode in episodes:
        z = np.zeros(q.shape)
        for step in episode:
            error = step.r - average + next_value(method, q, step, epsilon) - q[step.s, step.a]
            z *= lam
            z[step.s, step.a] += 1
            q += alpha * error * z
            average += beta * error
    return q, average


def returns(episodes, gamma, *, first_visit):
    """For each state: the returns that followed it, and the product of pi / mu along each (5.3)."""
    found = {}
    for episode in episodes:
        for t, step in enumerate(episode):
            if not (first_visit and step.s in [earlier.s for earlier in episode[:t]]):
                g = sum(gamma**i * later.r for i, later in enumerate(episode[t:]))
                found.setdefault(step.s, []).append((g, np.prod([later.rho for later in episode[t:]])))
    return {state: np.transpose(pairs) for state, pairs in found.items()}


def online_lambda_return(q, episodes, alpha, gamma, lam):
    """12.4: at each horizon, redo the episode's updates with truncated lambda-returns."""
    for episode in episodes:
        start, bootstraps = q.copy(), []
        for horizon, newest in enumerate(episode, 1):
            bootstraps.append(next_value("sarsa", q, newest, 0))
            targets, g = [], bootstraps[-1]
            for step, v in zip(episode[:horizon][::-1], bootstraps[::-1], strict=True):
                g = step.r + gamma * ((1 - lam) * v + lam * g)
                targets.append(g)
            q = start.copy()
            for step, g in zip(episode, targets[::-1], strict=False):
                q[step.s, step.a] += alpha * (g - q[step.s, step.a])
    return q
