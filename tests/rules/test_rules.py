"""Each shipped rule, compiled, against a plain loop that is given the same transitions.

Every run here is made by `record`, with settings of the same kinds, so that each rule compiles once.
"""

import copy
import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from models import mixing_model, random_model, random_policy
from scipy.special import logsumexp, softmax

import tdlab as td
from tdlab.rules import queues

CHANCY, GAMMA = random_model(actions=4, limit=30), 0.9


@pytest.fixture(autouse=True)
def nothing_falls_back_to_python(caplog):
    yield
    assert not caplog.get_records("call")


def experience(agent, steps=400):
    return list(agent.record(steps).itertuples())


def generators(seed, steps):
    """The rng that a rule is given at each step."""
    given = []

    @td.rule(compiled=False)
    def watching(q, rng):
        q[0, 0] = 0.0
        given.append(copy.deepcopy(rng))

    agent = watching(CHANCY, seed=seed)
    for _ in range(steps):
        agent.update(0, 0, 0, 0, False)
    return given


def test_mellowmax():
    agent, q = td.rules.mellowmax(CHANCY, alpha=0.3, omega=2, q0=0, seed=1), np.zeros((6, 4))
    for t in experience(agent):
        soft = (logsumexp(2 * q[t.next_state]) - math.log(4)) / 2
        q[t.state, t.action] += 0.3 * (t.reward + GAMMA * soft * (not t.terminated) - q[t.state, t.action])
    assert agent.q == pytest.approx(q)


@pytest.mark.parametrize(("omega", "value"), [(0, 2000), (1e-9, 2000), (1e6, 4000), (-1e6, 0)])
def test_mellowmax_runs_from_the_least_through_the_mean_to_the_largest(omega, value):
    assert td.rules.mellowmax.function(np.array([0.0, 2000, 4000]), omega) == pytest.approx(value, abs=0.01)


@pytest.mark.parametrize("estimators", [1, 3])
def test_maxmin(estimators):
    agent = td.rules.maxmin(CHANCY, alpha=0.3, estimators=estimators, q0=0.5, seed=1)
    tables = np.full((estimators, 6, 4), 0.5)
    for t, rng in zip(experience(agent), generators(1, 400), strict=True):
        target = t.reward + GAMMA * tables.min(axis=0)[t.next_state].max() * (not t.terminated)
        q = tables[rng.integers(estimators)]
        q[t.state, t.action] += 0.3 * (target - q[t.state, t.action])
    assert agent.tables["estimates"] == pytest.approx(tables)
    assert agent.q == pytest.approx(tables.min(axis=0))


@pytest.mark.parametrize("kappa", [0, 0.05])
def test_dyna_q_plus(kappa):
    agent, q, model = td.rules.dyna_q_plus(CHANCY, planning=3, kappa=kappa, q0=0, seed=1), np.zeros((6, 4)), {}

    def learn(s, a, reward, after, ended):
        q[s, a] += 0.1 * (reward + GAMMA * q[after].max() * (not ended) - q[s, a])

    for now, (t, rng) in enumerate(zip(experience(agent), generators(1, 400), strict=True), 1):
        learn(t.state, t.action, t.reward, t.next_state, t.terminated)
        untried = dict.fromkeys(range(4), (0, t.state, False, 0)) if kappa else {}
        model.setdefault(t.state, untried)[t.action] = t.reward, t.next_state, t.terminated, now
        for _ in range(3):
            s, a = list(model)[rng.integers(len(model))], None
            while a not in model[s]:
                a = rng.integers(4)
            reward, after, ended, then = model[s][a]
            learn(s, a, reward + kappa * math.sqrt(now - then), after, ended)
    assert agent.q == pytest.approx(q)


def test_prioritized_sweeping():
    agent = td.rules.prioritized_sweeping(CHANCY, planning=3, theta=0.01, q0=0, seed=1)
    q, model, queue = np.zeros((6, 4)), {}, {}

    def error(pair):
        reward, after, ended = model[pair]
        return reward + GAMMA * q[after].max() * (not ended) - q[pair]

    def consider(pair):
        if abs(error(pair)) > 0.01:
            queue[pair] = max(abs(error(pair)), queue.get(pair, 0))

    for t in experience(agent):
        model[t.state, t.action] = t.reward, t.next_state, t.terminated
        consider((t.state, t.action))
        for _ in range(3):
            if queue:
                del queue[pair := max(queue, key=queue.get)]
                q[pair] += 0.5 * error(pair)
                for earlier in [each for each in model if model[each][1:] == (pair[0], False)]:
                    consider(earlier)
    assert agent.q == pytest.approx(q)


def test_the_queue_keeps_its_order_when_its_table_grows():
    queue, priorities = np.zeros((7, 2)), np.random.default_rng(0).uniform(1, 2, 20)
    for item, priority in enumerate(priorities):
        queue = np.vstack([queue, np.zeros((13, 2))]) if item == 7 else queue
        queues.push(queue, item, priority, 0)
    assert [queues.pop(queue) for _ in range(21)] == [*np.argsort(-priorities), queues.END]


@pytest.mark.parametrize("rule", [td.rules.dyna_q_plus, td.rules.prioritized_sweeping])
def test_planning_leaves_a_barred_action_alone(rule):
    tables = {
        name: np.full(table.sizes({"state": 2, "action": 3}), table.fill, table.dtype)
        for name, table in rule.declaration.tables.items()
    }
    q = np.array([[0, 0, -np.inf], [0, 0, 0]])
    for time, (s, a) in enumerate([(0, 0), (0, 1), (1, 0)] + [(0, 1), (1, 0)] * 100):
        step = SimpleNamespace(state=s, action=a, reward=1.0, next_state=1 - s, terminated=False)
        more = {"rng": np.random.default_rng(time), "time": time, "kappa": 1e-9} if "seen" in tables else {}
        rule.function(step, q, gamma=0.5, alpha=1, **tables, **more)
        q[0, 0] = -np.inf
    assert q[0] == pytest.approx([-np.inf, 2, -np.inf], abs=1e-3)


@pytest.mark.parametrize("discounted", [False, True])
def test_actor_critic(discounted):
    agent = td.rules.actor_critic(CHANCY, alpha=0.2, actor_alpha=0.3, discounted=discounted, seed=1)
    v, theta, age = np.zeros(6), np.zeros((6, 4)), defaultdict(int)
    for t in experience(agent):
        delta = t.reward + GAMMA * v[t.next_state] * (not t.terminated) - v[t.state]
        v[t.state] += 0.2 * delta
        weight = GAMMA ** age[t.episode] if discounted else 1
        theta[t.state] += 0.3 * weight * delta * (np.eye(4)[t.action] - softmax(theta[t.state]))
        age[t.episode] += 1
    assert agent.tables["theta"] == pytest.approx(theta)
    assert agent.batch.memory["critic"][0] == pytest.approx(v)


@pytest.mark.parametrize("rule", ["mellowmax", "maxmin", "dyna_q_plus", "prioritized_sweeping"])
def test_control_finds_the_shortest_way_along_the_cliff(rule):
    agent = getattr(td.rules, rule)("cliff", seed=0, **{"alpha": 0.5} if rule.startswith("m") else {})
    agent.record(50_000)
    assert td.check(agent, quiet=True).start_value == pytest.approx(-13)


def test_the_actor_learns_to_get_past_the_cliff():
    agent = td.rules.actor_critic("cliff", seed=0)
    agent.record(200_000)
    assert td.solve("cliff", policy=agent.tables["theta"].argmax(axis=1)).start_value >= -17  # the top row's


MIXING = mixing_model(gamma=GAMMA, limit=6)
PI, MU, X = random_policy(MIXING, 1), random_policy(MIXING, 2), np.random.default_rng(0).normal(size=(4, 3))


def predictor(rule, env=MIXING, alpha=0.02, x=X, weights=None, **keywords):
    keywords = {"policy": PI, "behavior": MU, "seed": 1} | keywords
    return rule(env, alpha=td.LinearDecay(alpha, alpha, steps=1), features=td.Linear(x, weights, False), **keywords)


def featured(agent):
    """Each step as (whether it begins an episode, x, reward, the next x, rho)."""
    episode = 0
    for t in experience(agent):
        rho = PI[t.state, t.action] / MU[t.state, t.action]
        yield episode != (episode := t.episode), X[t.state], t.reward, X[t.next_state] * (not t.terminated), rho


def test_emphatic_td():
    agent, w = predictor(td.rules.emphatic_td, lam=0.6), np.zeros(3)
    for begins, x, reward, x_next, rho in featured(agent):
        if begins:
            e = followon = rho_before = 0
        followon = rho_before * GAMMA * followon + 1
        e = rho * (GAMMA * 0.6 * e + (0.6 + 0.4 * followon) * x)
        w, rho_before = w + 0.02 * (reward + GAMMA * w @ x_next - w @ x) * e, rho
    assert agent.weights == pytest.approx(w)


def test_tdc():
    agent, w, h = predictor(td.rules.tdc, lam=0.6, eta=3), np.zeros(3), np.zeros(3)
    for begins, x, reward, x_next, rho in featured(agent):
        if begins:
            e = 0
        e, delta = rho * (x + GAMMA * 0.6 * e), reward + GAMMA * w @ x_next - w @ x
        w, h = w + 0.02 * delta * e - 0.02 * GAMMA * 0.4 * (e @ h) * x_next, h + 0.06 * delta * e - 0.06 * (h @ x) * x
    assert agent.weights == pytest.approx(w)
    assert agent.tables["h"] == pytest.approx(h)


def test_tdrc():
    agent, w, h = predictor(td.rules.tdrc, beta=0.7), np.zeros(3), np.zeros(3)
    for _, x, reward, x_next, rho in featured(agent):
        delta = reward + GAMMA * w @ x_next - w @ x
        w = w + 0.02 * rho * delta * x - 0.02 * rho * GAMMA * (h @ x) * x_next
        h = h + 0.02 * (rho * delta - h @ x) * x - 0.02 * 0.7 * h
    assert agent.weights == pytest.approx(w)


def test_vtrace_adds_up_to_the_papers_forward_view():
    """With so small a step, the values hardly move, and the updates are the sum of (v_s - V(s)) x(s)."""
    w, total = np.array([1.0, -2.0, 0.5]), np.zeros(3)
    agent, ahead = predictor(td.rules.vtrace, alpha=1e-9, weights=w, lam=0.8, rho_bar=1.2, c_bar=0.9), 0
    for begins, x, reward, x_next, rho in reversed(list(featured(agent))):
        ahead = min(1.2, rho) * (reward + GAMMA * w @ x_next - w @ x) + GAMMA * 0.8 * min(0.9, rho) * ahead
        total += ahead * x
        ahead *= not begins
    assert (agent.weights - w) / 1e-9 == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("rule", ["emphatic_td", "tdc", "tdrc", "vtrace"])
def test_prediction_reaches_the_values_of_its_policy(rule):
    """For V-trace that is the policy of the paper's equation 3."""
    policy = np.eye(3)[td.solve(MIXING).policy] * 0.7 + 0.1
    agent = predictor(getattr(td.rules, rule), alpha=0.001, x=np.eye(4), policy=policy)
    agent.record(200_000)
    odds = np.minimum(MU, policy) if rule == "vtrace" else policy
    truth = td.solve(MIXING, policy=odds / odds.sum(axis=1, keepdims=True)).v
    assert abs(truth - td.solve(MIXING, policy=MU).v).min() > 0.5
    assert agent.weights == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize("keywords", [{"lam": 1.5}, {"lam": -1}])
def test_lambda_keeps_its_range(keywords):
    with pytest.raises(td.InputError, match="lam must"):
        td.rules.tdc("random-walk", **keywords)
