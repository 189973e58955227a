"""Small models for tests."""

import functools

import numpy as np

from tdlab.envs.mdp import MDP, Outcomes


def model(rows, *, states=None, actions=None, start=0, **keywords):
    """Rows of (state, action, probability, next state, reward, terminated)."""
    outcomes = Outcomes(*np.array(rows, float).T)
    states = states or int(max(outcomes.state.max(), outcomes.next_state.max())) + 1
    actions = actions or int(outcomes.action.max()) + 1
    return MDP(outcomes, states=states, actions=actions, start=np.eye(states)[start], **keywords)


def ring(states=3, actions=3, **keywords):
    """Every action moves on and pays nothing: a blank slate for transitions fed by hand."""
    return model(
        [(s, a, 1, (s + 1) % states, 0, 0) for s in range(states) for a in range(actions)], limit=100, **keywords
    )


def random_model(seed=0, states=6, actions=3, *, masked=False, ending=0.15, limit=9, gamma=0.9):
    """Uneven odds, self-loops, and episodes that both terminate and are cut off."""
    rng, rows = np.random.default_rng(seed), []
    for state in range(states):
        barred = rng.integers(actions) if masked else None
        for action in set(range(actions)) - {barred}:
            odds = np.append(rng.dirichlet(np.ones(3)) * (1 - ending), ending)
            rows += [(state, action, p, rng.integers(states), rng.normal(), i == 3) for i, p in enumerate(odds)]
    return model(rows, states=states, actions=actions, limit=limit, gamma=gamma)


def mixing_model(states=4, actions=3, *, masked=False, ending=0.3, **keywords):
    """Any action can lead anywhere, so that every policy visits every state often. Some actions pay clearly more."""
    rng, rows = np.random.default_rng(0), []
    for state in range(states):
        pay = rng.permutation(np.linspace(-1, 1, actions)) + rng.uniform(-0.5, 0.5)
        for action in set(range(actions)) - {state % actions if masked else None}:
            odds = rng.dirichlet(np.full(states, 4)) * (1 - ending)
            rows += [(state, action, p, to, pay[action] + rng.normal(0, 0.3), False) for to, p in enumerate(odds)]
            rows += [(state, action, ending, 0, pay[action], True)] if ending else []
    return model(rows, **keywords)


def random_policy(env, seed=0):
    """(states, actions) uneven probabilities, none of them tiny, for the legal actions."""
    odds = np.random.default_rng(seed).uniform(1, 4, env.mask.shape) * env.mask
    return odds / odds.sum(axis=1, keepdims=True)


def uncompiled(function):
    """The same function in a form that tdlab leaves to Python."""
    return functools.partial(functools.wraps(function)(lambda *arguments: function(*arguments)))
