"""Users' functions give Python's result or exception, compiled or not."""

import heapq
import math
import os
import random
import signal
import threading
import types
from random import random as imported_random

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from models import uncompiled

import tdlab as td
from tdlab.jit.user import differences

EXPLORE = {"alpha": 1, "epsilon": 1, "seed": 0}
STOCK, SMALL, ROUGH = np.array([3, 5], np.uint16), np.array([100, 120], np.int8), np.array([0.1, 0.7], np.float32)
COSTS, FLAGS, PAIR = list(range(100)), np.array([True, True]), [1, 2]


def learned(reward):
    """At alpha 1, on a problem of one step, Q is the reward."""
    env = td.Simulator(lambda state, action, rng: (0, reward(action, rng), True), states=1, actions=2, gamma=1)
    return td.QLearning(env, **EXPLORE).learn(100)


def whole_list(a, rng):
    cash = [0, 0]
    cash[a] += 0.9
    return sum(cash)


def whole_dict(a, rng):
    cash = {0: 0, 1: 0}
    cash[a] = 0.5
    return cash[0] + cash[1]


def forgotten_else(a, rng):
    if a == 1:
        reward = -5.0
    return reward


def never_looped(a, rng):
    for i in range(a):  # noqa: B007
        pass
    return i


def every_branch(a, rng):
    if a == 0:
        reward = 1.5
    elif a == 1:
        reward = 2.5
    return reward


def factorial(a, rng):
    product = 1
    for i in range(1, 15 + 10 * a):
        product *= i
    return product / 1e20


def cheapest(a, rng):
    queue = [3.0, 1.0 + a]
    heapq.heapify(queue)
    return heapq.heappop(queue)


def ways(n):
    return 1.0 if n in (0, 1) else ways(n - 1) + ways(n - 2)


def caught(a, rng):
    try:
        return math.sqrt(a - 1)
    except Exception:
        return 7.0


# Each with what it must say of its route: nothing where it stays compiled.
RISKY = {
    "fraction in a list": (whole_list, "cut it to a whole one"),
    "fraction in a dict": (whole_dict, "cannot be compiled"),
    "negative power": (lambda a, rng: 100 * 2 ** -(a + 1), "negative or a huge power"),
    "overflow": (factorial, "too large for 64 bits"),
    "overflow in a sum": (lambda a, rng: sum([2**62, 2**62 * a]) / 2**62, "too large"),
    "huge float made whole": (lambda a, rng: int(1e30 * a) % 7, "too large for 64 bits"),
    "long shift": (lambda a, rng: (1 << 60 + 10 * a) * 1e-18, "too large for 64 bits"),
    "unsigned made whole": (lambda a, rng: max(int(STOCK[0]) - int(STOCK[a]), 0), None),
    "small whole numbers": (lambda a, rng: (SMALL + SMALL)[a] + (SMALL * 2)[a] * 0, "int8"),
    "single precision": (lambda a, rng: 1.0 * (ROUGH[a] == 0.1), "float32"),
    "single made double": (lambda a, rng: float(ROUGH[a]) * 3, None),
    "long lists joined": (lambda a, rng: (COSTS + COSTS)[3], "long list"),
    "long list repeated": (lambda a, rng: (COSTS[1:] * 2)[3], "long list"),
    "long list read": (lambda a, rng: COSTS[a - 1] + len(COSTS) + sum(COSTS), None),
    "list against tuple": (lambda a, rng: 1.0 * (PAIR == (1, 2)), "gives another result"),
    "NumPy's truth values": (lambda a, rng: 1.0 * (FLAGS[0] + FLAGS[a]), "truth values"),
    "Python's truth values": (lambda a, rng: (a > 0) + (a < 5), None),
    "rounding a tie": (lambda a, rng: round(0.245 + a, 2), "tie"),
    "forgotten else": (forgotten_else, None),
    "loop never entered": (never_looped, None),
    "every branch assigns": (every_branch, None),
    "root of a negative": (lambda a, rng: 1.0 if math.sqrt(a - 1) >= 0 else 7.0, None),
    "logarithm of zero": (lambda a, rng: max(math.log(a), -9.0), None),
    "exponential overflows": (lambda a, rng: 1 / math.exp(1000.0 * a), None),
    "complex power": (lambda a, rng: abs((a - 1.0) ** 0.5), "no real value"),
    "caught error": (caught, "try"),
    "impossible binomial": (lambda a, rng: rng.binomial(10, 1.2), None),
    "impossible Poisson": (lambda a, rng: rng.poisson(a - 2), None),
    "impossible spread": (lambda a, rng: rng.normal(0, scale=-2), None),
    "endless recursion": (lambda a, rng: ways(a - 1), "ways calls itself"),
    "heap": (cheapest, None),
}


@pytest.mark.parametrize("name", RISKY)
def test_risky_code_does_what_python_does(name, caplog):
    reward, notice = RISKY[name]
    try:
        truth = [float(reward(action, np.random.default_rng())) for action in (0, 1)]
    except Exception as error:
        with pytest.raises(type(error)):
            learned(reward)
    else:
        agent = learned(reward)
        np.testing.assert_allclose(agent.q[0], truth, rtol=1e-14)
        assert notice or agent.env.route == "compiled"
    assert notice in caplog.text if notice else not caplog.text
    assert not notice or "another result" in notice or "(test_compiled_code.py, line" in caplog.text


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["s", "a", "s", "a", "2", "3", "-7", "0.5", "-1.25", "big", "huge", "((s > a) + (a > 0))"])
    x, y = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    forms = [f"({x} {op} {y})" for op in ["+", "-", "*", "*", "/", "//", "%"]] + [
        f"(2 * ({x} {op} {y}))" for op in ["<", "=="]
    ]
    forms += [f"({x} ** ({y} % 5 - 1))", f"(int({x}) << int({y}) % 70)", f"(int({x}) >> int({y}) % 70)"]
    forms += [f"{f}({x})" for f in ["abs", "int", "round", "float", "-", "math.floor", "math.sqrt", "math.log"]]
    return rng.choice([*forms, f"min({x}, {y})", f"round({x}, 1)", f"({x} if s % 2 else {y})"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("TDLAB_GENERATED", 6))))
def test_generated_arithmetic_is_pythons_or_is_handed_to_python(seed):
    from tdlab.runtime.callbacks.simulator import refresh

    rng = random.Random(seed)
    lines = [f"    if which == {i}: return math.atan({expression(rng, 3)} % 1000.3)" for i in range(12)]
    source = "def reward(which, s, a):\n" + "\n".join(lines) + "\n    return 0.0\n"
    names = {"math": math, "big": 10**9, "huge": 2**61}
    exec(source + "def step(s, a, rng):\n    return 0, reward(a // 3, s - 4, a % 3), True", names)
    env, claim, answered = td.Simulator(names["step"], states=9, actions=36), np.zeros(1), 0
    twin = refresh(env)
    twin.due[:] = 0  # so that only the compiled checks stand between a difference and the table
    for state, action in np.ndindex(9, 36):
        if twin.function.ctypes(state, action, 0, claim.ctypes.data) >= 0:
            assert claim[0] == pytest.approx(names["step"](state, action, None)[1], rel=1e-12), lines[action // 3]
            answered += 1
    assert answered > 50


def test_every_distribution_draws_as_numpy_does():
    def reward(a, rng):
        counts = rng.binomial(10, 0.3) + rng.binomial(500, 0.4 + 0.3 * a) + rng.poisson(3) + rng.poisson(90)
        counts += rng.geometric(0.1 + 0.5 * a) + rng.negative_binomial(3, 0.4) + rng.integers(2, 9)
        return counts + rng.gamma(2.0) + rng.beta(2, 3) + rng.lognormal(sigma=0.5) + rng.triangular(0, 1, 3)

    compiled, in_python = learned(reward).learn(20_000), learned(uncompiled(reward)).learn(20_000)
    assert compiled.env.route == "compiled" != in_python.env.route
    np.testing.assert_allclose(compiled.history["return"], in_python.history["return"])


@pytest.mark.parametrize("name", differences.DRAWS)
def test_no_draw_passes_that_numpy_refuses(name):
    valid, rng = differences.DRAWS[name], np.random.default_rng(0)
    for arguments in rng.choice([-1, 0, 0.5, 1, 2], (200, valid.__code__.co_argcount)).tolist():
        assert not valid(*arguments) or getattr(rng, name)(*arguments) is not None


SHARED = np.random.default_rng()


@pytest.mark.parametrize(
    "reward",
    [lambda a, rng: imported_random(), lambda a, rng: np.random.rand(), lambda a, rng: SHARED.random()],  # noqa: NPY002
)
def test_a_global_generator_is_named(reward, caplog):
    assert not learned(reward).env.compiled
    assert "global generator" in caplog.text


def test_a_counter_outside_the_function_counts():
    calls = 0

    def reward(a, rng):
        nonlocal calls
        calls += 1
        return calls

    assert learned(reward).history["return"].tolist() == list(range(1, 101))


def late_difference(state, action, rng):
    """Compiled code takes the list for a tuple, which no check foresees."""
    return min(state + 1, 999), 1.0 * (state == 900 and PAIR == (1, 2)) - 0.001 * action, state == 999


def test_nothing_learned_from_a_mismatch_survives():
    def agent(step):
        return td.QLearning(td.Simulator(step, states=1000, actions=2), **EXPLORE)

    truth = agent(uncompiled(late_difference)).learn(3000).q
    assert (agent(late_difference).learn(3000).q == truth).all()

    paused = agent(late_difference).learn(500)
    with pytest.raises(td.InputError, match=r"late_difference\(900, ., rng\) gives another.*after step 0"):
        paused.learn(2500)
    assert paused.steps == 0 and not paused.q.any()
    assert (paused.learn(3000).q == truth).all()


def test_comparing_goes_on_through_the_run():
    from tdlab.runtime.callbacks.simulator import refresh

    env = td.Simulator(lambda s, a, rng: (rng.integers(10_000), 1.0, False), states=10_000, actions=2)
    agent, twin = td.QLearning(env, **EXPLORE).learn(200_000), refresh(env)
    twin.due[:] = 0
    twin.ran_for(86_400)  # pays for every slot, however slow the machine
    assert twin.due.all()
    before = twin._compared
    agent.learn(5000)
    assert twin._compared > before + 1000


def test_a_feature_function_is_held_to_python_too():
    def features(x):
        return np.array([1.0, x[0] + (x[0] > 0.5 and PAIR == (1, 2))])

    env = td.Simulator(lambda x, action, rng: (rng.random(), x, False), start=0.1, states=(0.0, 1.0), actions=1)
    ours, truth = (
        td.TD(env, features=td.Linear(f), alpha=0.1, seed=0).learn(500).weights
        for f in (features, uncompiled(features))
    )
    np.testing.assert_allclose(ours, truth)


def test_ctrl_c_ends_an_endless_step():
    def reward(a, rng):
        while a and rng.integers(3) != 5:
            pass
        return 0.0

    env = td.Simulator(lambda state, action, rng: (0, reward(state, rng), True), start=0, states=2, actions=2)
    agent = td.QLearning(env, **EXPLORE).learn(1)
    env.start = (1,)
    threading.Timer(4, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10)


class Rules:
    cap = 3

    def allowed(self, state):
        return range(self.cap)


@pytest.mark.parametrize("form", ["attribute", "method", "dict"])
def test_legal_actions_never_go_stale(form):
    rules = types.SimpleNamespace(cap=3) if form == "attribute" else Rules()
    rules.cap, table = 3, vars(rules)
    legal = {"attribute": lambda s: range(rules.cap), "dict": lambda s: range(table["cap"])}.get(form) or rules.allowed
    env = td.Simulator(lambda s, a, rng: (0, 1.0 * a, True), states=1, actions=3, legal=legal)
    earlier = td.QLearning(env, **EXPLORE).learn(100)
    rules.cap = 2
    assert td.QLearning(env, **EXPLORE).learn(100).q[0].tolist() == [0, 1, -np.inf] == earlier.learn(9).q[0].tolist()


def test_an_objects_attributes_compile_and_never_go_stale():
    shop = types.SimpleNamespace(price=5.0)
    agent = learned(lambda a, rng: shop.price)
    shop.price = 900.0
    assert agent.learn(100).q[0].tolist() == [900, 900] and agent.env.compiled


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("actions", [3, [-1, 1], [1, 0], ["up", "down"], [(0, 1), (1, 0)], [0.5, 1.5]])
@pytest.mark.parametrize(("states", "start"), [(2, 1), ((2, 3), (1, 1)), ((0.0, 1.0), 0.5), ([(0, 1)] * 2, (0.5, 0.5))])
def test_a_simulator_keeps_gymnasiums_contract(actions, states, start):
    env = td.Simulator(
        lambda state, action, rng: (state, rng.random(), False), start=start, states=states, actions=actions
    )
    check_env(env)
    assert all(env.step(env.action_space.sample())[1] < 1 for _ in range(10))


def test_a_sweep_keeps_nothing_from_a_mismatch(tmp_path):
    def returns(step, **where):
        env = td.Simulator(step, states=1000, actions=2)
        return td.sweep(td.QLearning, env, seeds=3, steps=2000, alpha=1, epsilon=1, jobs=1, **where).runs.mean_return

    assert (returns(late_difference, out=tmp_path) == returns(uncompiled(late_difference))).all()


def test_a_game_is_held_to_python_too():
    def move(heap, take):
        return heap - 1, 8 * 2 ** -(take + 1), heap == 1

    agent = td.QLearning(td.Game(move, start=1, positions=2, actions=2), **EXPLORE).learn(10)
    assert agent.values([1]).tolist() == [[4, 2]]


def test_an_agent_keeps_its_environment():
    with pytest.raises(td.InputError, match="keeps its environment"):
        td.QLearning("tiny").env = td.make("cliff")


def test_a_second_thread_is_refused():
    began, release = threading.Event(), threading.Event()

    def wait(state, action, rng):
        began.set()
        return 0, 1.0 * release.wait(), True

    agent = td.QLearning(td.Simulator(wait, states=1, actions=2, gamma=1), **EXPLORE)
    (first := threading.Thread(target=agent.learn, args=(10,))).start()
    began.wait()
    for call in lambda: agent.learn(10), lambda: agent.act(0), lambda: agent.update(0, 0, 1, 0, True):
        with pytest.raises(td.InputError, match="another thread"):
            call()
    release.set()
    first.join()
    assert agent.steps == 10


def test_whole_numbers_are_drawn_as_numpy_draws_them():
    highs = np.array([1, 2, 7, 1000, 2**31, 2**32 - 1, 2**32, 2**32 + 1, 2**50])

    def reward(a, rng):
        high = highs[rng.integers(len(highs))]
        return 1.0 * (rng.integers(high) + rng.integers(-3, high, endpoint=True) + rng.integers(5))

    compiled, in_python = learned(reward).learn(2000), learned(uncompiled(reward)).learn(2000)
    assert compiled.env.route == "compiled" != in_python.env.route
    assert compiled.history.equals(in_python.history)
