"""Explanations, true-error curves and stopping once stable."""

import json

import numpy as np
import pytest
from models import random_model

import tdlab as td
from tdlab.cli import main

BOOK = {"alpha": 0.3, "epsilon": 0.2}


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (td.QLearning, BOOK),
        (td.Sarsa, BOOK),
        (td.Sarsa, {**BOOK, "n": 3}),
        (td.QLearning, {**BOOK, "planning": 2}),
        (td.MonteCarlo, {"epsilon": 0.2}),
    ],
)
def test_a_pencil_can_follow_the_explanation_to_the_table_that_learn_gives(method, keywords):
    agent, q = method(random_model(), seed=0, **keywords), np.zeros((6, 3))
    for row in agent.explain(steps=200).itertuples():
        if row.why.endswith(("the best", "taken next")):
            assert row.next_value == q[row.next_state, int(row.why[0])]
        assert row.why != "nothing: the end" or row.next_value == 0
        assert row.old == q[row.state, row.action]
        assert row.target == pytest.approx(row.reward + 0.9 * row.next_value)
        assert row.error == pytest.approx(row.target - row.old)
        assert row.new == pytest.approx(row.old + row.alpha * row.error)
        q[row.state, row.action] = row.new
    assert (q == agent.q).all()
    assert (q == method(random_model(), seed=0, **keywords).learn(200).q).all()


def test_the_curve_holds_what_check_would_have_said_and_changes_nothing():
    agent = td.QLearning(random_model(), seed=0, **BOOK).learn(episodes=50, track=20)
    assert agent.curve["episodes"].tolist() == [0, 20, 40, 50]
    for row in agent.curve.itertuples():
        then = td.check(td.QLearning(random_model(), seed=0, **BOOK).learn(episodes=row.episodes))
        assert (row.rms_error, row.start_value, row.gap) == pytest.approx((then.rms_error, then.start_value, then.gap))


def test_the_random_walk_starts_at_its_known_error():
    curve = td.TD("random-walk", alpha=0.1, q0=0.5, seed=0).learn(episodes=100, track=True).curve
    assert len(curve) == 101
    assert curve["rms_error"][0] == pytest.approx(0.2357, abs=1e-4)


def test_learning_stops_once_the_policy_is_stable():
    agent = td.QLearning("tiny", seed=0, **BOOK).learn(episodes=10**7, until_stable=20)
    assert agent.stable
    earlier = [td.QLearning("tiny", seed=0, **BOOK).learn(episodes=agent.episodes - back) for back in range(22)]
    assert [(then.policy == agent.policy).all() for then in earlier] == [True] * 21 + [False]
    assert not agent.learn(episodes=5, until_stable=20).stable


def command(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_saves_resumes_and_evaluates(capsys, tmp_path):
    train, file = ["train", "cliff", "--alpha", 0.5, "--epsilon", 0.1, "--seed", 0], tmp_path / "a.npz"
    whole = command(capsys, *train, "--steps", 30_000)
    command(capsys, *train, "--steps", 10_000, "--save", file)
    command(capsys, *train, "--steps", 10_000, "--resume", file, "--save", file)
    assert command(capsys, "train", "--steps", 10_000, "--resume", file, "--save", file)["v"] == whole["v"]
    assert command(capsys, "evaluate", file)["mean"] == -13
    assert main(["train", "--resume", str(file), "--alpha", "0.2"]) == 2
    assert "--alpha cannot change" in capsys.readouterr().err


def test_the_command_explains(capsys):
    first, *rest = command(capsys, "explain", "tiny", "--steps", 4, "--alpha", 0.5, "--epsilon", 0.1)["updates"]
    assert len(rest) == 3
    assert (first["state"], first["target"], first["new"]) == ([0, 0], -1, -0.5)
