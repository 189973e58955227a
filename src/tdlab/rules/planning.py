# mypy: allow-untyped-defs
"""Planning with the book's model, which remembers the last outcome of each action and so suits tasks without chance."""

import numpy as np

import tdlab as td
from tdlab.rules.queues import END, pop, push, relink

Tables = dict[str, str | td.Table]
MODEL: Tables = {"rewards": "state,action", "leads_to": td.Table("state,action", END, dtype=int)}


def model_error(q, rewards, leads_to, gamma, s, a):
    """The TD error of a remembered step. It is 0 for an action that a mask has barred since."""
    v_next = 0.0 if leads_to[s, a] == END else q[leads_to[s, a]].max()
    return rewards[s, a] + gamma * v_next - q[s, a] if q[s, a] > -np.inf else 0.0


@td.rule(tables=MODEL | {"tried": "state,action", "seen": td.Table("state", dtype=int), "n": td.Table(1, dtype=int)})
def dyna_q_plus(step, q, rewards, leads_to, tried, seen, n, rng, time, gamma, alpha=0.1, planning=10, kappa=1e-4):
    """Dyna-Q+ (Sutton and Barto 8.3). In planning, an action last tried tau steps ago earns kappa * sqrt(tau) more.

    An untried action is taken to stay in place and pay nothing. `kappa=0` leaves those out, and is Dyna-Q (8.2).

    Example:
        >>> agent = td.rules.dyna_q_plus("maze", planning=50, epsilon=0.1, seed=0).learn(episodes=20)
    """
    s, a, now = step.state, step.action, time + 1
    if not tried[s].any():  # the first n of `seen` are the states so far
        seen[n[0]], leads_to[s] = s, s
        n[0] += 1
    rewards[s, a], leads_to[s, a], tried[s, a] = step.reward, END if step.terminated else step.next_state, now
    q[s, a] += alpha * model_error(q, rewards, leads_to, gamma, s, a)
    for _ in range(planning):
        s, a = seen[rng.integers(n[0])], rng.integers(q.shape[1])
        while not (tried[s, a] or (kappa and q[s, a] > -np.inf)):
            a = rng.integers(q.shape[1])
        q[s, a] += alpha * (model_error(q, rewards, leads_to, gamma, s, a) + kappa * np.sqrt(now - tried[s, a]))


LISTS: Tables = {"first": td.Table("state", END, dtype=int), "following": td.Table("state*action", END, dtype=int)}


@td.rule(tables=MODEL | LISTS | {"queue": "state*action,2", "updates": "1"})
def prioritized_sweeping(
    step, q, rewards, leads_to, first, following, queue, updates, gamma, alpha=0.5, planning=5, theta=1e-4
):
    """Prioritized sweeping (Sutton and Barto 8.4). It plans backward from changes, largest TD error first.

    Errors of `theta` or less are ignored. Each step makes at most `planning` updates, which the table `updates` counts.

    Example:
        >>> agent = td.rules.prioritized_sweeping("maze", epsilon=0.1, seed=0).learn(episodes=20)
    """
    s, a, after, actions = step.state, step.action, END if step.terminated else step.next_state, q.shape[1]
    relink(first, following, s * actions + a, leads_to[s, a], after)
    rewards[s, a], leads_to[s, a] = step.reward, after
    push(queue, s * actions + a, abs(model_error(q, rewards, leads_to, gamma, s, a)), theta)
    for _ in range(planning):
        pair = pop(queue)
        if pair == END:
            break
        s, a = divmod(pair, actions)
        q[s, a] += alpha * model_error(q, rewards, leads_to, gamma, s, a)
        updates[0] += 1
        pair = first[s]
        while pair != END:  # each pair that leads to s
            push(queue, pair, abs(model_error(q, rewards, leads_to, gamma, pair // actions, pair % actions)), theta)
            pair = following[pair]
