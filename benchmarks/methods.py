"""Users' own methods, beside the built-in that they repeat and beside a Python loop."""

from functools import partial
from typing import Any

import numpy as np

import tdlab as td
from benchmarks.single import TEXTBOOK
from benchmarks.timing import one_core, race, rate, show

STEPS, SEEDS = 20_000_000, 64


@td.target
def as_target(q_next: Any) -> float:
    return q_next.max()


@td.rule
def as_rule(step: Any, q: Any, alpha: float, gamma: float) -> None:
    v_next = 0.0 if step.terminated else q[step.next_state].max()
    q[step.state, step.action] += alpha * (step.reward + gamma * v_next - q[step.state, step.action])


@td.target
def mellowmax(q_next: Any, omega: float = 5.0) -> float:
    top = np.max(q_next)
    weights = np.exp(omega * (q_next - top))
    return top + np.log(np.mean(weights)) / omega


def in_python(env: Any, steps: int) -> None:
    """The same lines in the usual loop, on lists made from the model so that the environment costs little."""
    first, after, rewards, ends = (x.tolist() for x in (env.first, env.next_state, env.reward, env.terminated))
    q, rng, actions = np.zeros((env.n_states, env.n_actions)), np.random.default_rng(0), env.n_actions
    start = state = int(env.start.argmax())
    for _ in range(steps):
        action = int(rng.integers(actions) if rng.random() < 0.1 else q[state].argmax())
        i = first[state * actions + action]
        v_next = 0.0 if ends[i] else mellowmax.function(q[after[i]])
        q[state, action] += 0.1 * (rewards[i] + 0.99 * v_next - q[state, action])
        state = start if ends[i] else after[i]


def wide(states: int, actions: int) -> Any:
    rng = np.random.default_rng(0)
    moves = np.eye(states)[rng.integers(states, size=(states, actions))]
    return td.MDP.from_arrays(moves, rng.normal(size=(states, actions)), start=0, name=f"{actions} actions")


def main() -> None:
    rows = []
    with one_core():
        for env in td.make("cliff"), td.make("Taxi-v4"), td.make("FrozenLake8x8-v1"), wide(200, 50):
            methods = {"built-in": td.QLearning, "target": as_target, "rule": as_rule}
            agents = {name: method(env, **TEXTBOOK, seed=0) for name, method in (methods | {"mm": mellowmax}).items()}
            timed = {name: rate(partial(agent.learn, STEPS // 4), STEPS // 4) for name, agent in agents.items()}
            alone = race(timed | {"python": rate(partial(in_python, env, 20_000), 20_000)})
            sweep = partial(td.sweep, env=env, seeds=SEEDS, steps=STEPS // SEEDS, exact=False, jobs=1, **TEXTBOOK)
            swept = race({name: rate(partial(sweep, method), STEPS) for name, method in methods.items()})
            shares = [rates[name] / rates["built-in"] for name in ("target", "rule") for rates in (alone, swept)]
            rows.append([env.name, *shares, alone["mm"] / alone["python"]])
    columns = ["task", "target", "target in a sweep", "rule", "rule in a sweep", "mellowmax / Python loop"]
    show("Q-learning as a user writes it: share of the built-in's speed", columns, *rows)
