"""n-step returns and traces, against identities, textbook loops and hand calculations."""

import numpy as np
import pytest
import textbook
from models import model, random_model, random_policy, ring
from textbook import Step

import tdlab as td

ENV = random_model()
PI, MU = random_policy(ENV, 0), random_policy(ENV, 1)
ALPHA, GAMMA, EPSILON, LAM = 0.3, 0.9, 0.4, 0.7
CORRECTIONS = ["watkins", "tree-backup", "retrace", "importance"]
TRACES = ["accumulating", "replacing", "dutch"]
CORRECTED = [*[(td.QLearning, name) for name in CORRECTIONS], *[(td.ExpectedSarsa, name) for name in CORRECTIONS[1:]]]


def learned(method, env=ENV, **keywords):
    """An agent's table, a blank one, and its episodes as the textbook loops take them."""
    predicts = method is td.TD
    agent = method(env, alpha=ALPHA, seed=0, **({"policy": PI} if predicts else {"epsilon": EPSILON}), **keywords)
    blank, episodes = agent.q.copy(), textbook.experience(agent)
    if predicts:
        episodes = textbook.without_actions(episodes, PI / keywords.get("behavior", PI))
    return agent.q, blank, episodes


def rule(method):
    return "sarsa" if method is td.TD else method.method


def carry(method, correction, row, row_then, action):
    pi = textbook.soft(row, 0 if method is td.QLearning else EPSILON)
    return textbook.carry(correction, pi[action], textbook.soft(row_then, EPSILON)[action])


def assert_same(q, expected):
    assert q.any()
    np.testing.assert_allclose(q, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("method", [td.QLearning, td.Sarsa, td.ExpectedSarsa, td.TD])
@pytest.mark.parametrize(
    "keywords", [{"n": 1}, {"n": 1, "lam": LAM}, *[{"lam": 0, "trace": t} for t in TRACES]], ids=str
)
def test_n_of_one_and_lam_of_zero_are_the_one_step_method(method, keywords):
    q, blank, episodes = learned(method, **keywords)
    assert_same(q, textbook.one_step(rule(method), blank, episodes, ALPHA, GAMMA, EPSILON))


@pytest.mark.parametrize(("method", "keywords"), [(td.Sarsa, {"epsilon": EPSILON}), (td.TD, {"policy": PI})])
def test_n_past_the_end_is_every_visit_monte_carlo(method, keywords):
    agents = (
        method(ENV, n=10, alpha=ALPHA, seed=0, **keywords),
        td.MonteCarlo(ENV, visits="every", alpha=ALPHA, seed=0, **keywords),
    )
    for agent in agents:
        assert {episode[-1].terminated for episode in textbook.experience(agent)} == {True, False}
    assert_same(agents[0].q, agents[1].q)


@pytest.mark.parametrize("method", [td.Sarsa, td.TD])
@pytest.mark.parametrize("lam", [LAM, 1])
def test_dutch_traces_are_the_online_lambda_return_algorithm(method, lam):
    q, blank, episodes = learned(method, lam=lam, trace="dutch")
    assert_same(q, textbook.online_lambda_return(blank, episodes, ALPHA, GAMMA, lam))


@pytest.mark.parametrize("keywords", [{}, {"n": 3}, {"lam": LAM}], ids=str)
def test_expected_sarsa_with_a_greedy_is_q_learning(keywords):
    assert_same(learned(td.ExpectedSarsa, policy="greedy", **keywords)[0], learned(td.QLearning, **keywords)[0])


@pytest.mark.parametrize("method", [td.Sarsa, td.ExpectedSarsa, td.TD])
@pytest.mark.parametrize(("n", "lam"), [(2, None), (5, None), (4, LAM)])
def test_n_step_returns_and_their_lambda_weighted_mean(method, n, lam):
    q, table, episodes = learned(method, n=n, lam=lam)

    def target(steps, rows):
        gs = [textbook.plain_return(rule(method), table, steps[: k + 1], GAMMA, EPSILON) for k in range(len(steps))]
        if lam is None:
            return gs[-1]
        return (1 - lam) * sum(lam**k * g for k, g in enumerate(gs[:-1])) + lam ** (len(gs) - 1) * gs[-1]  # 12.9

    assert_same(q, textbook.n_step(table, episodes, ALPHA, n, target))


@pytest.mark.parametrize(("method", "correction"), CORRECTED)
@pytest.mark.parametrize("lam", [1, LAM])
def test_corrected_n_step_returns(method, correction, lam):
    q, table, episodes = learned(method, n=3, lam=lam, correction=correction)

    def target(steps, rows):
        cs = [lam * carry(method, correction, table[s.s], row, s.a) for s, row in zip(steps, rows, strict=True)]
        return textbook.corrected_return(method.method, table, steps, GAMMA, EPSILON, cs)

    assert_same(q, textbook.n_step(table, episodes, ALPHA, 3, target))


@pytest.mark.parametrize("n", [None, 3])
def test_off_policy_prediction_weighs_each_decision(n):
    q, table, episodes = learned(td.TD, n=n, behavior=MU)

    def target(steps, rows):
        return textbook.corrected_return("sarsa", table, steps, GAMMA, 0, [step.rho for step in steps])

    assert_same(q, textbook.n_step(table, episodes, ALPHA, n or 1, target))


@pytest.mark.parametrize("trace", TRACES[:2])
@pytest.mark.parametrize(
    ("method", "keywords"), [(td.Sarsa, {}), (td.ExpectedSarsa, {}), (td.TD, {}), (td.TD, {"behavior": MU})]
)
def test_accumulating_and_replacing_traces(method, keywords, trace):
    q, blank, episodes = learned(method, lam=LAM, trace=trace, **keywords)
    replacing = trace == "replacing"
    assert_same(q, textbook.traced(rule(method), blank, episodes, ALPHA, GAMMA, EPSILON, LAM, replacing=replacing))


@pytest.mark.parametrize(("method", "correction"), CORRECTED)
def test_corrected_traces(method, correction):
    def c(row, action):
        return carry(method, correction, row, row, action)

    q, blank, episodes = learned(method, lam=LAM, correction=correction)
    assert_same(q, textbook.traced(method.method, blank, episodes, ALPHA, GAMMA, EPSILON, LAM, c=c))


def test_dropping_faded_traces_changes_nothing_in_long_episodes():
    q, blank, episodes = learned(td.Sarsa, random_model(states=30, ending=0.001, limit=300), lam=0.5)
    assert_same(q, textbook.traced("sarsa", blank, episodes, ALPHA, GAMMA, EPSILON, 0.5))


@pytest.mark.parametrize("keywords", [{"n": 3}, *[{"lam": 1, "trace": trace} for trace in TRACES]], ids=str)
@pytest.mark.parametrize("announced", [True, False])
def test_credit_does_not_outlive_an_episode(keywords, announced):
    agent = td.Sarsa(ring(), alpha=0.5, gamma=1, epsilon=0.1, **keywords)
    agent.update(0, 0, 0, 1, False, announced, 0)
    agent.update(1 if announced else 2, 0, 8, 0, True)
    assert agent.q[:, 0].tolist() == ([0, 4, 0] if announced else [0, 0, 4])


@pytest.mark.parametrize("keywords", [{"n": 2}, *[{"lam": 1, "trace": trace} for trace in TRACES]], ids=str)
@pytest.mark.parametrize(("action", "earlier"), [(0, -50), (1, 0)])
def test_watkins_cuts_credit_at_an_exploratory_action(keywords, action, earlier):
    agent = td.QLearning(ring(), alpha=0.5, gamma=1, epsilon=0.1, q0=[[0, -1, -1]] * 3, **keywords)
    textbook.feed(agent, [[Step(0, 0, 0, 1, action, False), Step(1, action, -100, 2, 0, True)]])
    assert agent.q[0, 0] == earlier


def test_a_trace_carries_the_step_size_of_the_visit_that_laid_it():
    agent = td.Sarsa(ring(), alpha="1/n", gamma=1, epsilon=0.1, lam=1)
    textbook.feed(agent, [[Step(0, 0, 0, 1, 0, True)], [Step(0, 0, 0, 1, 0, False), Step(1, 0, 6, 2, 0, True)]])
    assert agent.q[:, 0].tolist() == [6 / 2, 6 / 1, 0]


ONE_CHOICE = model([(0, action, 1, 0, 1, True) for action in range(3)])
OVERSHOOTING = {"policy": [0], "behavior": [[0.2, 0.4, 0.4]], "q0": 0.5}  # an error is multiplied by 1 - 5


@pytest.mark.parametrize(
    ("method", "env", "keywords"),
    [
        (td.TD, ONE_CHOICE, OVERSHOOTING),
        (td.TD, ONE_CHOICE, {**OVERSHOOTING, "n": 2}),
        (td.TD, ONE_CHOICE, {**OVERSHOOTING, "lam": 0.5}),
        (td.Sarsa, random_model(ending=0.01, limit=500), {"lam": 1, "gamma": 1, "epsilon": 1}),
        (td.Sarsa, random_model(ending=0), {"average_reward": True, "beta": 1, "epsilon": 1}),
    ],
)
def test_divergence_is_an_error_and_leaves_a_finite_table(method, env, keywords):
    agent = method(env, alpha=1, seed=0, **keywords)
    for _ in range(2):
        with pytest.raises(td.Diverged, match="smaller alpha"):
            agent.learn(1_000_000)
    assert np.isfinite(agent.q).all()
