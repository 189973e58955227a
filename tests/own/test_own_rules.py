"""What a rule is given, and that it works wherever a built-in method does."""

import copy
import pickle

import numpy as np
import pytest
from models import random_model, random_policy

import tdlab as td

BOOK = {"alpha": 0.3, "epsilon": 0.2, "seed": 3}


@td.rule(compiled=False)
def q_learning(step, q, alpha, gamma):
    v_next = 0.0 if step.terminated else q[step.next_state].max()
    q[step.state, step.action] += alpha * (step.reward + gamma * v_next - q[step.state, step.action])


@td.rule(compiled=False)
def sarsa(step, q, alpha, gamma):
    v_next = 0.0 if step.terminated else q[step.next_state, step.next_action]
    q[step.state, step.action] += alpha * (step.reward + gamma * v_next - q[step.state, step.action])


@td.rule(compiled=False)
def expected_sarsa(step, q, alpha, gamma, epsilon):
    row = q[step.next_state]
    mean = (row[:2] + row[2:]).sum() / 4  # in the order in which the built-in adds
    v_next = 0.0 if step.terminated else epsilon * mean + (1 - epsilon) * row.max()
    q[step.state, step.action] += alpha * (step.reward + gamma * v_next - q[step.state, step.action])


@pytest.mark.parametrize(
    ("own", "built_in"), [(q_learning, td.QLearning), (sarsa, td.Sarsa), (expected_sarsa, td.ExpectedSarsa)]
)
def test_it_gives_the_built_ins_table_bit_for_bit(own, built_in):
    assert np.array_equal(own("cliff", **BOOK).learn(2000).q, built_in("cliff", **BOOK).learn(2000).q)


def test_illegal_actions_are_minus_infinity_and_keep_their_values():
    ours, theirs = (method("tiny", q0=1, **BOOK) for method in (q_learning, td.QLearning))
    rng = np.random.default_rng(0)
    for state, after in zip(range(300), rng.permutation(300) % 3, strict=True):
        mask, next_mask = rng.permutation([1, 1, 0, 0]), rng.permutation([1, 0, 1, 0])
        for agent in ours, theirs:
            action = agent.act(3 + state % 3, mask=mask)
            agent.update(3 + state % 3, action, -1, 3 + (state + 1 + after % 2) % 3, False, next_mask=next_mask)
        assert np.array_equal(ours.q, theirs.q)


def test_the_action_just_taken_is_updated_even_if_the_next_mask_bars_it():
    agent = q_learning("tiny", q0=1, **BOOK)
    agent.update(0, 2, -1, 0, False, next_mask=[1, 1, 0, 1])
    assert agent.q[0].tolist() == [1, 1, -np.inf, 1]
    agent.act(0, mask=[1, 1, 1, 1])
    assert agent.q[0] == pytest.approx([1, 1, 0.7, 1])


def test_prediction_is_given_the_policy_that_it_learns_about():
    env, seen = random_model(), []
    pi, mu = random_policy(env, 1), random_policy(env, 2)

    @td.rule(compiled=False)
    def watching(v, rho, pi, pi_next, time):
        v[0] = 5
        seen.extend([rho, *pi, *pi_next, time])

    agent = watching(env, policy=pi, behavior=mu)
    agent.update(1, 2, 0, 3, False)
    assert seen == pytest.approx([pi[1, 2] / mu[1, 2], *pi[1], *pi[3], 0])
    assert agent.v.tolist() == [5, 0, 0, 0, 0, 0]


def test_a_step_cannot_be_unpacked_as_that_would_hide_its_next_action():
    @td.rule(compiled=False)
    def unpacking(step, q, alpha, gamma):
        s, a, r, s2, a2, _ = step
        q[s, a] += alpha * (r + gamma * q[s2, a2] - q[s, a])

    with pytest.raises(td.InputError, match=r"read a step by name, as step\.state"):
        unpacking("cliff", **BOOK).learn(1)


def least_tried(state, counts):
    return -counts[state]


@td.rule(tables={"counts": td.Table("state,action", dtype=int)}, scores=least_tried, compiled=False)
def curious(step, q, counts, rng, alpha, gamma, noise=0.0):
    counts[step.state, step.action] += 1
    q_learning.function(step, q, alpha, gamma)
    q[step.state, step.action] += noise * rng.normal()


def test_exploration_goes_by_scores_and_the_policy_by_values():
    agent = curious("tiny", alpha=1, epsilon=0.0, seed=0).learn(2000)
    assert np.ptp(agent.tables["counts"], axis=1).max() <= 1
    assert td.check(agent, quiet=True).gap == 0
    assert td.evaluate(agent, 5).mean == 7


def test_scores_of_the_wrong_length_are_refused():
    method = td.rule(
        curious.function,
        tables=curious.declaration.tables,
        scores=lambda state, counts: counts[state, :2],
        compiled=False,
    )
    with pytest.raises(td.InputError, match="must return a number for each action"):
        method("tiny", **BOOK).learn(1)


def test_copies_and_saved_files_go_on_exactly(tmp_path):
    agent = curious("tiny", noise=0.1, **BOOK).learn(203)
    agent.save(tmp_path / "a.npz")
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), td.load(tmp_path / "a.npz", method=curious)]
    agent.learn(200)
    for other in copies:
        assert type(other) is curious
        assert np.array_equal(other.learn(200).q, agent.q)
        assert np.array_equal(other.tables["counts"], agent.tables["counts"])


def version(step_size=1, shape="state,action"):
    @td.rule(tables={"counts": td.Table(shape, dtype=int)}, scores=least_tried, compiled=False)
    def curious(step, q, counts, rng, alpha, gamma, noise=0.0):
        counts[step.state, step.action] += step_size
        q_learning.function(step, q, alpha, gamma)

    return curious


def test_a_file_needs_the_same_function_again(tmp_path):
    version()("tiny", **BOOK).learn(100).save(path := tmp_path / "a.npz")
    assert td.load(path, method=version()).steps == 100
    with pytest.raises(td.InputError, match="pass it as method="):
        td.load(path)
    with pytest.raises(td.InputError, match="it learned by curious, not by sarsa"):
        td.load(path, method=sarsa)
    for edited in version(step_size=2), version(shape="6,action"):  # neither changes a single TD error
        with pytest.raises(td.InputError, match="does not update as it did"):
            td.load(path, method=edited)
    assert td.load(path, method=version(step_size=2), transfer=True).learn(10).steps == 110


def test_explain_shows_what_changed():
    row = q_learning("cliff", **BOOK).explain(1).iloc[0]
    assert (row["old"], row["alpha"], row["new"]) == (0, 0.3, pytest.approx(0.3 * row["reward"]))
    assert "target" not in row


def walk(state, action, rng):
    after = max(state + (1 if action == 1 else -1), 0)
    return min(after, 4), -1.0, after == 5


def test_an_actor_critic_is_judged_by_its_actor_on_a_simulator():
    rule = td.rules.actor_critic
    tables, scores = rule.declaration.tables, rule.declaration.scores.function
    in_python = td.rule(rule.function, tables=tables, scores=scores, compiled=False, exploration="softmax(1)")
    agent = in_python(td.Simulator(walk, start=0, states=5, actions=2), actor_alpha=0.1, seed=0).learn(3000)
    assert agent.policy.tolist() == agent.tables["theta"].argmax(axis=1).tolist() == [1] * 5
    assert td.evaluate(agent, 3).mean == -5
    assert pickle.loads(pickle.dumps(rule.function)) is rule.function


def test_it_competes():
    game = td.RepeatedGame([[(3, 3), (0, 5)], [(5, 0), (1, 1)]], memory=1, gamma=0.9)
    ours, theirs = (
        td.compete(game, [{"method": method}, {}], alpha=0.1, epsilon=0.1, seeds=3, steps=2000, stable_for=300)
        for method in (q_learning, td.QLearning)
    )
    assert ours.runs.equals(theirs.runs)
    assert np.array_equal(ours.policies, theirs.policies)
