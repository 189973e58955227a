"""Every combination of keywords is refused by name, or learns the exact values.

Each combination of compiled parts takes a second or two to compile, so only enough are run to cover every pair of
choices, each with all its run-time options. TDLAB_ALL_COMBINATIONS=1 runs them all.
"""

import itertools
import os
import re
from collections import defaultdict

import numpy as np
import pytest
import textbook
from models import mixing_model, random_policy
from scipy.special import softmax

import tdlab as td
from tdlab.agents.builtin import BY_NAME
from tdlab.methods.keywords import CORRECTIONS, TRACES
from tdlab.methods.settling import settle, taken_by

METHODS = {name: set(taken_by(BY_NAME[name].declaration)) for name in BY_NAME}

OPTIONS = {
    "n": [3],
    "lam": [0.6],
    "trace": TRACES,
    "correction": CORRECTIONS,
    "planning": [2],
    "double": [True],
    "average_reward": [True],
    "exploration": ["epsilon-greedy(0.6)", "softmax(1)", "ucb(3)"],
    "policy": ["greedy", "table"],
    "behavior": ["table"],
    "visits": ["every"],
    "sampling": ["ordinary"],
    "exploring_starts": [True],
}
SHAPES = {"narrow": {}, "wide and masked": {"actions": 9, "masked": True}}
MODELS = {
    (shape, endless): mixing_model(**keywords, **({"ending": 0} if endless else {"limit": 6, "gamma": 0.8}))
    for shape, keywords in SHAPES.items()
    for endless in (False, True)
}
# The step size ends near 8 / 40,000, which leaves a standard error near 0.015, or twice that under importance weights.
ALPHA, STEPS, TOLERANCE = td.VisitDecay(0.1, scale=80), 400_000, 0.12


def problem(shape, options):
    env = MODELS[shape, "average_reward" in options]
    tables = {"policy": random_policy(env, 0), "behavior": random_policy(env, 1)}
    return env, {name: tables[name] if value == "table" else value for name, value in options.items()}


def sort_combinations():
    """Those accepted, grouped by the parts that they compile, and those refused, with the message."""
    accepted, refused = defaultdict(list), []
    for method, names in METHODS.items():
        axes = [[None, *[(name, value) for value in values]] for name, values in OPTIONS.items() if name in names]
        for chosen in itertools.product(*axes):
            options = dict(filter(None, chosen))
            try:
                settings = settle(BY_NAME[method].declaration, *problem("narrow", options))
            except td.InputError as error:
                refused.append((options, str(error)))
                continue
            credit = next((name for name in ("n", "lam", "planning") if name in options), None)
            policies = [options.get(name) for name in ("exploration", "policy", "behavior")]
            for shape in SHAPES:
                accepted[shape, method, credit, *policies, settings.double, settings.average_reward].append(options)
    return accepted, refused


def covering(candidates):
    """A few of the candidates that between them hold every pair of choices that any does."""
    pairs = {parts: set(itertools.combinations(enumerate(parts), 2)) for parts in candidates}
    missing = set().union(*pairs.values())
    while missing:
        best = max(pairs, key=lambda parts: len(pairs[parts] & missing))
        missing -= pairs[best]
        yield best


ACCEPTED, REFUSED = sort_combinations()


def target_policy(agent):
    """The policy whose values are due, or None for the best one."""
    settings, way = agent.settings, agent.settings.exploration
    if settings.predicts:
        return agent.predicted_policy
    if settings.greedy or settings.policy is not None:
        return None if settings.greedy else settings.policy
    if isinstance(way, td.EpsilonGreedy):
        return [textbook.soft(row, getattr(way.epsilon, "end", way.epsilon)) for row in agent.q]
    return softmax(agent.q, axis=1) if isinstance(way, td.Softmax) else None  # UCB explores less and less


def error(method, shape, options):
    env, keywords = problem(shape, options)
    if method == "expected-sarsa" and options.get("policy") == "table" and options.get("exploration") == "ucb(3)":
        keywords["exploration"] = "ucb(300)"  # the target needs the values of poor actions too
    sampling = settle(BY_NAME[method].declaration, env, keywords).sampling
    # Ordinary sampling scales a return by up to five ratios. Its error, near 0.3 after STEPS, falls as 1 / sqrt(steps).
    steps = 25 * STEPS if sampling == "ordinary" and options["policy"] == "greedy" else STEPS
    agent = BY_NAME[method](env, alpha=None if sampling else ALPHA, seed=0, **keywords).learn(steps)
    exact = td.solve(env, policy=target_policy(agent), average_reward=agent.settings.average_reward)
    errors = agent.v - (exact.v if agent.settings.predicts else exact.q.max(axis=1))
    if agent.settings.average_reward:  # differential values are fixed only up to a constant
        errors = np.append(errors - errors.mean(), agent.average_reward - exact.gain)
    return abs(errors).max()


@pytest.mark.parametrize(
    "parts",
    list(ACCEPTED if os.environ.get("TDLAB_ALL_COMBINATIONS") else covering(ACCEPTED)),
    ids=lambda parts: "-".join(map(str, parts)),
)
def test_an_accepted_combination_learns_the_exact_values(parts):
    shape, method, *_ = parts
    errors = {str(options): error(method, shape, options) for options in ACCEPTED[parts]}
    assert not {options: size for options, size in errors.items() if not size < TOLERANCE}


@pytest.mark.parametrize(("shape", "endless"), MODELS)
def test_the_tolerance_tells_the_policies_apart(shape, endless):
    env = MODELS[shape, endless]
    best = td.solve(env, average_reward=endless)
    soft = td.solve(env, policy=[textbook.soft(row, 0.6) for row in best.q], average_reward=endless)
    assert (best.gain - soft.gain if endless else (best.v - soft.q.max(axis=1)).max()) > 3 * TOLERANCE


def test_a_refusal_names_a_keyword_that_was_given():
    assert REFUSED
    for options, message in REFUSED:
        assert options.keys() & set(re.findall(r"\w+", message)), message


@pytest.mark.parametrize("method", METHODS)
def test_a_keyword_of_another_method_is_refused(method):
    for name in set().union(*METHODS.values()) - METHODS[method]:
        with pytest.raises(td.InputError, match=f"{name} has no meaning for {method}"):
            BY_NAME[method]("tiny", **{name: 1})


UCB_TRACES = {"average_reward": True, "lam": 0.6, "exploration": "ucb"}


@pytest.mark.parametrize(
    ("method", "endless", "keywords", "message"),
    [
        (td.Sarsa, False, {"epsilon": 0.1, "exploration": "ucb"}, "epsilon cannot be combined with exploration"),
        (td.Sarsa, False, {"average_reward": True}, "tasks that never end"),
        (td.Sarsa, True, {"average_reward": True, "gamma": 0.9}, "gamma cannot be combined with average_reward"),
        (td.Sarsa, True, {"alpha": 0.1, "beta": 0.1}, "beta has no meaning here: it is for average_reward"),
        (td.MonteCarlo, False, {"policy": "random", "practice": True}, "practice has no meaning"),
        (td.Sarsa, True, UCB_TRACES, "average_reward cannot be combined with lam and ucb"),
        (td.ExpectedSarsa, True, UCB_TRACES, "average_reward cannot be combined with lam and ucb"),
        (td.MonteCarlo, True, {}, "needs episodes"),
        (td.MonteCarlo, False, {"practice": True, "exploring_starts": True}, "practice cannot be combined"),
        (td.MonteCarlo, False, {"policy": "greedy", "alpha": 0.1}, "alpha cannot be combined with weighted"),
        (td.MonteCarlo, False, {"policy": "greedy", "exploration": "ucb"}, "ucb is not random"),
        (td.TD, False, {"behavior": [0, 0, 0, 0]}, "behavior never takes action 1"),
    ],
)
def test_other_meaningless_settings_are_refused(method, endless, keywords, message):
    with pytest.raises(td.InputError, match=message):
        method(MODELS["narrow", endless], **keywords)


def test_importance_traces_are_refused_from_where_their_variance_is_infinite():
    keywords = {"average_reward": True, "policy": "random", "correction": "importance", "epsilon": 0.3}
    mean_square = (1 / 9) / 0.8 + 2 * (1 / 9) / 0.1  # of pi / mu, over three actions
    td.ExpectedSarsa(MODELS["narrow", True], lam=0.99 / mean_square**0.5, **keywords)
    with pytest.raises(td.InputError, match="average_reward cannot be combined with lam and correction='importance'"):
        td.ExpectedSarsa(MODELS["narrow", True], lam=1.01 / mean_square**0.5, **keywords)
