"""Short work runs as plain Python, and gives what compiled code gives, bit for bit."""

import os
import signal
import subprocess
import sys

import pytest

import tdlab as td
from tdlab.engine.learner import Learner
from tdlab.jit import kernels
from tdlab.runtime import batch

BOOK = {"alpha": 0.3, "epsilon": 0.2}
CASES = [
    (td.QLearning, "cliff", {}),
    (td.QLearning, "grid-5x5", {"double": True, "planning": 2, "exploration": "ucb(2)"}),
    (td.Sarsa, "FrozenLake-v1", BOOK | {"lam": 0.8, "trace": "dutch"}),
    (td.ExpectedSarsa, ("Taxi-v4", {"mask": True}), {"alpha": "1/n", "exploration": "softmax(1)", "n": 3}),
    (td.ExpectedSarsa, ("windy", {"moves": 9}), BOOK),
    (td.MonteCarlo, "blackjack", {"exploring_starts": True}),
    (td.TD, "random-walk", {"alpha": 0.1}),
]


@pytest.fixture
def patient(monkeypatch):
    """Whatever was compiled before."""
    monkeypatch.setattr(kernels, "_specialised", kernels._Specialised)
    for name in "PATIENCE", "PATIENCE_IF_CACHED":
        monkeypatch.setattr(kernels, name, 1e9)


@pytest.mark.parametrize(("method", "env", "keywords"), CASES)
def test_a_run_is_the_same_wherever_it_switches_to_compiled_code(method, env, keywords, patient):
    env = td.make(env) if isinstance(env, str) else td.make(env[0], **env[1])
    plain, mixed = (method(env, seed=0, **keywords).learn(200) for _ in range(2))
    mixed.batch.expect(10**9)
    for agent in plain, mixed:
        agent.learn(1000)
    assert [bool(agent.batch._learn.special.compiled.signatures) for agent in (plain, mixed)] == [False, True]
    assert all(array.tobytes() == mixed.batch.memory[name].tobytes() for name, array in plain.batch.memory.items())


def test_episodes_that_prove_long_are_compiled_and_short_ones_are_not(patient):
    quick, wandering = (method("cliff", seed=0).learn(episodes=200) for method in (td.QLearning, td.TD))
    assert [bool(agent.batch._learn.special.compiled.signatures) for agent in (quick, wandering)] == [False, True]


def test_an_online_fit_is_compiled_at_once_if_its_log_is_long(patient, monkeypatch):
    def errors_and_compilations(short):
        monkeypatch.setattr(batch, "SHORT", short)
        compiled = []
        monkeypatch.setattr(kernels._Specialised, "entry", lambda self: compiled.append(self) or entry(self))
        return td.fit(log, 0.9, online=True, alpha=0.5).errors.error.to_numpy().tobytes(), len(compiled)

    log, entry = td.QLearning("tiny", seed=0, **BOOK).record(500), kernels._Specialised.entry
    errors, compilations = errors_and_compilations(short=600)
    assert compilations == 0
    assert errors_and_compilations(short=400) == (errors, 1)


def test_ctrl_c_waits_for_the_step_to_end(patient, monkeypatch):
    def move_and_interrupt(*arguments):
        signal.getsignal(signal.SIGINT)(signal.SIGINT, sys._getframe(1))  # as if it had landed in the engine
        return move(*arguments)

    move, agent = Learner.move, td.QLearning("cliff", seed=0, **BOOK)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "move", move_and_interrupt)
        agent.learn(1000)
    assert 0 < agent.steps < 1000
    assert (agent.learn(1000 - agent.steps).q == td.QLearning("cliff", seed=0, **BOOK).learn(1000).q).all()


EVERYTHING = """
import tdlab as td
from tdlab.games.twenty48 import Twenty48
walk = td.Simulator(lambda s, a, rng: (s + a, -1.0, s + a == 3), states=4, actions=2, limit=20)
nim = td.Game(lambda n, k: (max(n - k, 0), 1.0 * (k >= n), k >= n), start=4, positions=5, actions=[1, 2], players=2)
print([td.check(td.QLearning(env, seed=0).learn(1500), quiet=True).gap for env in ("tiny", walk, nim)])
print(len(td.sweep([td.Sarsa, td.rules.mellowmax], "tiny", seeds=2, steps=50, jobs=1).runs))
for features in "tiles", "fourier", "mlp(4, warm_up=5, batch=2)":
    td.Sarsa("CartPole-v1", features=features, seed=0).learn(20).values([[0, 0, 0, 0]])
print(td.Sarsa(Twenty48(), features=td.NTuple([(0, 1)]), seed=0).learn(episodes=1).episodes)
"""


def test_everything_runs_with_numba_switched_off():
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", EVERYTHING], env=variables, capture_output=True, text=True)
    assert done.stdout.split("\n") == ["[0.0, 0.0, 0.0]", "4", "1", ""], done.stderr


SIMULATOR = """
import sys
import tdlab as td
from prizes import PRIZES
agent = td.QLearning(td.Simulator(lambda s, a, rng: (0, PRIZES[a], True), states=1, actions=2), alpha=1, epsilon=1)
print(agent.learn(100).q.tolist(), agent.env.compiled, "tdlab.jit.user.guards" in sys.modules)
"""
RULE = """
import tdlab as td
from prizes import PRIZES
@td.rule
def rule(step, q, time):
    q[step.state + 99 * (time > 50_000), step.action] = PRIZES[step.action]
agent = rule(td.MDP.from_arrays([[[1], [1]]], [[0, 1]]), epsilon=1)
try:
    agent.learn(60_000)
except IndexError as error:
    print(agent.q.tolist(), bool(agent.batch._learn.special.compiled.stats.cache_hits), error, error.__notes__[0])
"""


def run_with(folder, program, prizes):
    (folder / "prizes.py").write_text(f"PRIZES = {prizes}")
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_a_simulator_is_compiled_once_and_again_when_what_it_reads_changes(tmp_path):
    assert [run_with(tmp_path, SIMULATOR, [1.0, prize]) for prize in (2.0, 2.0, 3.0)] == [
        "[[1.0, 2.0]] True True\n",
        "[[1.0, 2.0]] True False\n",
        "[[1.0, 3.0]] True True\n",
    ]


def test_so_is_a_rule_and_its_cached_form_still_explains_a_fault(tmp_path):
    first, again, edited = (run_with(tmp_path, RULE, [1.0, prize]) for prize in (2.0, 2.0, 3.0))
    assert first.startswith("[[1.0, 2.0]] False index 99 is out of bounds") and "line 6" in first
    assert again == first.replace("False", "True")
    assert edited == first.replace("2.0", "3.0")
