"""Wrong declarations and settings are refused by name, before anything is compiled."""

import inspect

import numpy as np
import pytest

import tdlab as td
from tdlab.games.tictactoe import tic_tac_toe


def writer(arguments, body="q[0, 0] += 1"):
    exec(f"def mine({arguments}):\n    {body}", scope := {})
    return scope["mine"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ("q_nxt", {}, "q_next"),
        ("q_next, weight", {}, "give it a default"),
        ("*values", {}, r"cannot take \*values"),
        ("q_next=1", {}, "cannot have a default"),
        ("q_next, alpha=0.1", {}, "cannot ask for alpha"),
        ("q_next, lam=0.5", {}, "lam, which already has a meaning"),
        ("q_next, seeds=3", {}, "seeds, which already has a meaning"),
        ("q_next", {"alfa": 0.1}, "alpha"),
        ("q_next", {"compiled": "no"}, "compiled"),
    ],
)
def test_wrong_targets(arguments, keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.target(writer(arguments, "return 0"), **keywords)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (np.max, {}, "plain function"),
        (writer("step"), {}, "exactly one of q, v and w"),
        (writer("q, v"), {}, "exactly one of q, v and w"),
        (writer("q", "return q.max()"), {}, "never writes to q"),
        (writer("q, x"), {}, "x and x_next go with w"),
        (writer("step, v", "v[0] = step.next_action"), {}, "no step.next_action"),
        (writer("q, counts"), {}, "counts"),
        (writer("q"), {"tables": ["counts"]}, "tables must be a dict"),
        (writer("q"), {"tables": {"rho": "state"}}, "cannot be called rho"),
        (writer("q"), {"tables": {"t": "states"}}, "state"),
        (writer("q"), {"tables": {"t": "state,"}}, "axis"),
        (writer("q"), {"tables": {"t": td.Table(1, "zero")}}, "fill must be a number"),
        (writer("q"), {"tables": {"t": td.Table(1, np.zeros(2))}}, "fill must be a number"),
        (writer("q"), {"tables": {"t": td.Table(1, 0.5, dtype=int)}}, "int cannot be filled with 0.5"),
        (writer("q"), {"tables": {"t": td.Table(1, dtype=str)}}, "dtype"),
        (writer("q"), {"tables": {"t": td.Table(1, "q0", per_episode=True)}}, "not with q0"),
        (writer("q"), {"scores": writer("step")}, "step"),
        (writer("q, alpha=0.1"), {"scores": writer("q, alpha")}, "cannot ask for alpha"),
    ],
)
def test_wrong_rules(function, keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.rule(function, **keywords)


def rule(arguments, **keywords):
    return td.rule(writer(arguments), compiled=False, **keywords)


def target(arguments, body="return 0"):
    return td.target(writer(arguments, body), compiled=False)


@pytest.mark.parametrize(
    ("method", "env", "keywords", "message"),
    [
        (target("weight=1.0"), "cliff", {"wieght": 2}, "weight"),
        (target("weight=1.0"), "cliff", {"weight": [1, 2]}, "weight must be"),
        (target("weight=None"), "cliff", {}, "weight must be"),
        (target("q_next"), "cliff", {"double": True}, "double has no meaning for mine"),
        (target("epsilon"), "cliff", {"exploration": "softmax(1)"}, "must explore by epsilon"),
        (target("next_state"), "MountainCar-v0", {}, "needs numbered states"),
        (target("next_state"), tic_tac_toe, {}, "needs numbered states"),
        (rule("q"), "cliff", {"n": 3}, "n has no meaning for mine"),
        (rule("q"), "cliff", {"features": "tiles"}, "asks for w, x and x_next"),
        (rule("q"), tic_tac_toe, {}, "does not play games"),
        (rule("w"), "cliff", {"features": "mlp"}, "use linear features"),
        (rule("w", tables={"t": "state"}), "MountainCar-v0", {}, "continuous states"),
        (rule("q", tables={"t": "feature"}), "cliff", {}, "feature axis"),
        (rule("q, k=2", tables={"t": "k"}), "cliff", {"k": 0}, "k must be"),
        (rule("q", tables={"t": td.Table("state", "q0")}), "tiny", {"q0": np.ones((9, 4))}, "cannot fill the table t"),
    ],
)
def test_wrong_settings(method, env, keywords, message):
    with pytest.raises(td.InputError, match=message):
        method(env() if callable(env) else env, **keywords)


def test_an_undecorated_function_is_told_what_it_lacks():
    with pytest.raises(td.InputError, match=r"put @td\.target or @td\.rule above it"):
        td.sweep(writer("q_next"), "cliff")


def test_help_lists_a_methods_keywords():
    assert all(word in inspect.getdoc(td.rules.maxmin) for word in ["Lan and others", "estimators:", "epsilon:"])


def test_tables_have_their_shapes_fills_and_types():
    tables = {"a": "state*action,2", "b": td.Table("k,action", -1, dtype=int), "c": td.Table("state,action", "q0")}
    made = rule("q, k=2", tables=tables)("tiny", k=5, q0=3).tables
    found = {name: (table.shape, table.dtype, table.flat[0]) for name, table in made.items()}
    assert found == {"a": ((36, 2), float, 0), "b": ((5, 4), int, -1), "c": ((9, 4), float, 3)}
