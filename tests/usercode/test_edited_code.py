"""Edited code is never taken for the old: not by a sweep's folder, its workers, or a saved agent."""

import functools
import importlib
import json
import random
import shutil
import sys
import threading
import types
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tdlab as td
from tdlab.cli import main
from tdlab.envs import probes
from tdlab.studies import evidence
from tdlab.studies.work import Worker
from tdlab.usercode import interrupting

BOOK = {"alpha": 0.3, "epsilon": 0.2}
FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"  # as tdlab 0.1.0 wrote them
SHOP = """
import gymnasium as gym
PRICE = {}
class Shop(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, dict()
    def step(self, action):
        return 1, PRICE, True, False, dict()
"""
FORMS = {
    "namespace": "cfg = types.SimpleNamespace(price={})\nenv = simulator(lambda s, a, rng: (1, 1.0 * cfg.price, True))",
    "partial": "env = simulator(functools.partial(lambda price, s, a, rng: (1, price, True), {}))",
    "keyword-only": "env = simulator(lambda s, a, rng, *, price={}: (1, price, True))",
    "file": "Path('p').write_text('{}')\nenv = simulator(lambda s, a, rng: (1, int(Path('p').read_text()), True))",
    "global": SHOP + "env = Shop()",
    "attribute": SHOP.format(0)
    + "class S(Shop):\n P = {}\n def step(o, a): return 1, o.P, True, False, dict()\nenv = S()",
    "method": "class M:\n def step(self, s, a, rng): return 1, {}, True\nenv = simulator(M().step)",
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("shop", None)


def problem(form, price):
    names = {"types": types, "functools": functools, "Path": Path, "__name__": "__main__"}
    names["simulator"] = functools.partial(td.Simulator, states=2, actions=2)
    exec(FORMS[form].format(price), names)
    return names["env"]


def shop(price):
    Path("shop.py").write_text(SHOP.format(price))
    importlib.invalidate_caches()
    return importlib.reload(importlib.import_module("shop"))


def sweep(env, **keywords):
    return td.sweep(td.QLearning, env, **{"seeds": 2, "steps": 50, "jobs": 1, "out": "out"} | BOOK | keywords)


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*.*")}


def coin(state, action, rng):
    return rng.integers(3), rng.normal(action), rng.random() < 0.1


class Paying(gym.Env):
    """Action 1 leads on along a corridor, and action 0 back to its start."""

    def __init__(self, pay, length=2):
        self.pay, self.steps = pay, 0
        self.observation_space, self.action_space = gym.spaces.Discrete(length), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at, self.steps = (self.at + 1) * int(action), self.steps + 1
        return self.at, self.pay(self), self.at == self.observation_space.n - 1, False, {}


@pytest.fixture
def ran(monkeypatch):
    runs, do = [], Worker.do
    monkeypatch.setattr(
        Worker, "do", lambda self, tasks: runs.extend(seed for t in tasks for seed in t.seeds) or do(self, tasks)
    )
    return runs


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_is_refused_by_a_folder_and_by_a_saved_agent(form):
    first = sweep(problem(form, 5))
    td.QLearning(problem(form, 5), seed=0, **BOOK).learn(50).save("a.npz")
    assert first.runs["mean_return"].tolist() == [5, 5]
    assert sweep(problem(form, 5)).runs.equals(first.runs)
    assert td.load("a.npz", problem(form, 5)).steps == 50
    before = contents()
    with pytest.raises(td.InputError, match="different sweep"):
        sweep(problem(form, 900))
    assert contents() == before
    with pytest.raises(td.InputError, match=r"the rewards of .* transfer=True"):
        td.load("a.npz", problem(form, 900))
    moved = td.load("a.npz", problem(form, 900), transfer=True)
    assert moved.learn(1).history["return"].tolist() == [5] * 50 + [900]


def test_an_edit_that_shows_late_and_in_one_setting_is_refused_and_nothing_is_added():
    def late(prize):
        return Paying(lambda env: prize if env.steps > 2 * probes.MOST_STEPS else 0)

    same = {"steps": 2 * probes.MOST_STEPS + 100, "seeds": 3}
    sweep([Paying(lambda env: 1), late(1)], **same)
    Path("out/parts/0-0-1.npz").unlink()
    before = contents()
    with pytest.raises(td.InputError, match="now give other results"):
        sweep([Paying(lambda env: 1), late(2)], **same)
    assert contents() == before


def test_a_large_folder_repeats_a_twentieth_with_its_best_run(ran, monkeypatch):
    def lottery(prize):
        return Paying(lambda env: prize * (env.np_random.random() < 0.002))

    monkeypatch.setattr(evidence, "FEW_STEPS", 0)
    monkeypatch.setattr(evidence, "take_probes", lambda plan, names: {})
    assert 0 < (sweep(lottery(1), seeds=200, steps=20).runs["reward_per_step"] > 0).mean() < 0.1
    ran.clear()
    sweep(lottery(1), seeds=200, steps=20)
    assert len(ran) == 10
    with pytest.raises(td.InputError, match="different sweep"):
        sweep(lottery(2), seeds=200, steps=20)


def test_an_edited_feature_function_is_refused():
    def features(width):
        return td.Linear(functools.partial(lambda width, x: np.array([1.0, x[0] / width]), width))

    env = td.Simulator(lambda x, a, rng: (rng.random(), x, False), states=(0.0, 1.0), start=0.5, actions=2, limit=5)
    sweep(env, features=features(1))
    sweep(env, features=features(1))
    with pytest.raises(td.InputError, match="the features of"):
        sweep(env, features=features(2))
    td.QLearning(env, features=features(1), **BOOK).save("a.npz")
    td.load("a.npz", env, features(1))
    with pytest.raises(td.InputError, match="the features of"):
        td.load("a.npz", env, features(2))

    td.QLearning("tiny", features=td.Linear(lambda cell: [1, *cell]), **BOOK).save("a.npz")
    td.load("a.npz", features=lambda cell: [1, *cell])
    with pytest.raises(td.InputError, match="these features are not"):
        td.load("a.npz", features=lambda cell: [2, *cell])


def test_code_that_never_repeats_is_named_as_such_and_can_be_vouched_for(caplog):
    env = Paying(lambda env: random.SystemRandom().random())
    first = sweep(env)
    with pytest.raises(td.InputError, match="different runs from one seed"):
        sweep(env)
    assert sweep(env, recheck=False).runs.equals(first.runs)
    td.QLearning(env, **BOOK).learn(10).save("a.npz")
    assert td.load("a.npz", env).steps == 10
    assert "Nothing shows whether Paying has changed" in caplog.text


def test_an_environments_own_generator_is_not_taken_for_an_edit():
    def noisy():
        env = Paying(lambda env: env.rng.normal())
        env.rng = np.random.default_rng()
        return env

    assert sweep(noisy()).runs.equals(sweep(noisy()).runs)
    td.QLearning(noisy(), **BOOK).learn(10).save("a.npz")
    assert td.load("a.npz", noisy()).steps == 10


def test_code_that_failed_before_any_piece_was_saved_can_be_mended():
    with pytest.raises(ZeroDivisionError):
        sweep(Paying(lambda env: 1 / 0))
    assert sweep(Paying(lambda env: 1)).runs["reward_per_step"].tolist() == [1, 1]


@pytest.mark.parametrize("kind", ["model", "simulator"])
def test_a_folder_of_format_1_resumes(kind, ran):
    env = "tiny" if kind == "model" else td.Simulator(coin, states=3, actions=3)
    shutil.copytree(FORMAT_1 / kind, "out")
    Path("out/parts/0-1-1.npz").unlink()
    kept, same = Path("out/parts/0-0-1.npz").read_bytes(), {"steps": 100, "points": 2}
    edited = td.make("tiny", slip=0.1) if kind == "model" else td.Simulator(coin, states=3, actions=3, limit=2)
    with pytest.raises(td.InputError, match="different sweep"):
        sweep(edited, **same)
    pd.testing.assert_frame_equal(sweep(env, **same).runs, pd.read_csv(FORMAT_1 / kind / "runs.csv"))
    assert Path("out/parts/0-0-1.npz").read_bytes() == kept


def test_pieces_of_format_1_that_measured_otherwise_are_not_mixed_with_new_ones():
    shutil.copytree(FORMAT_1 / "model", "out")
    for path in Path("out/parts").iterdir():
        np.savez(path, **dict(np.load(path)) | {"runs.rms_error": np.array([99.0])})
    assert sweep("tiny", steps=100, points=2).runs.equals(sweep("tiny", steps=100, points=2, out=None).runs)


def test_an_agent_saved_without_probes_loads():
    env = td.Simulator(coin, states=3, actions=3)
    whole = td.QLearning(env, gamma=0.99, seed=0, **BOOK).learn(150)
    assert (td.load(FORMAT_1 / "agent.npz", env).learn(50).q == whole.q).all()


def test_workers_run_the_code_as_it_is_now_and_leave_joblib_working(caplog):
    for price in 1, 100:
        assert sweep(shop(price).Shop, jobs=2, out=None).runs["mean_return"].tolist() == [price] * 2
    assert "one core" not in caplog.text
    sys.modules["shop"].PRICE = 7  # which no import would see
    assert sweep(sys.modules["shop"].Shop, jobs=2, out=None).runs["mean_return"].tolist() == [7, 7]
    assert "one core" in caplog.text
    assert joblib.Parallel(2)(joblib.delayed(abs)(-i) for i in range(2)) == [0, 1]


def test_a_clusters_workers_run_the_code_as_it_is_now(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=100) as cluster, Client(cluster) as client:
        for price in 1, 100:
            assert sweep(shop(price).Shop, cluster=client, out=None).runs["mean_return"].tolist() == [price] * 2
        sys.modules["shop"].PRICE = 7
        with pytest.raises(td.InputError, match="not the same in the workers"):
            sweep(sys.modules["shop"].Shop, cluster=client, out=None)


def test_one_job_runs_in_the_calling_thread():
    threads = set()
    sweep(lambda: Paying(lambda env: threads.add(threading.get_ident()) or 0), out=None)
    assert threads == {threading.get_ident()}


def test_a_prize_that_only_the_learned_policy_reaches_is_probed():
    def corridor(prize):
        return Paying(lambda env: prize * (env.at == 29), 30)

    agent = td.QLearning(corridor(1), q0=np.tile([0, 1], (30, 1)), alpha=0.01, epsilon=0, seed=0).learn(100)
    agent.save("a.npz")
    with pytest.raises(td.InputError, match="rewards"):
        td.load("a.npz", corridor(2))


def test_edits_to_starts_limits_legal_actions_and_games_are_seen():
    def simulator(**changes):
        return td.Simulator(coin, **{"states": 3, "actions": 3, "legal": lambda s: [0, 1]} | changes)

    td.QLearning(simulator(), **BOOK).save("a.npz")
    for change in {"start": 1}, {"limit": 10**6}, {"legal": lambda s: [0, 2]}:
        with pytest.raises(td.InputError, match="not those that it learned on"):
            td.load("a.npz", simulator(**change))

    def nim(win):
        return td.Game(lambda n, k: (n - k, win * (n == k), n == k), legal=lambda n, k: k <= n, **rules)

    rules = {"positions": 8, "actions": [1, 2], "start": 7, "players": 2}
    record = probes.take(nim(1))
    assert [probes.difference(record, nim(win)) for win in (1, -1)] == [None, "rewards"]


def test_saving_disturbs_neither_the_episode_nor_the_global_generator():
    agent = td.QLearning(Paying(lambda env: random.random(), 30), seed=0, **BOOK).learn(10)
    state = random.getstate()
    agent.save("a.npz")
    assert random.getstate() == state
    assert agent.learn(10).episodes == 0
    with pytest.raises(td.InputError, match="rewards"):
        td.load("a.npz", Paying(lambda env: 2 * random.random(), 30))


def test_an_endless_step_does_not_stop_a_save(monkeypatch):
    def pay(env):
        while env.steps > 20:
            pass
        return 0

    monkeypatch.setattr(interrupting, "PATIENCE", 0.2)
    monkeypatch.setattr(probes, "spare", lambda env: td.make(Paying(pay)))
    monkeypatch.setattr(probes, "difference", lambda *_: None)
    td.QLearning(Paying(pay), **BOOK).learn(10).save("a.npz")
    assert td.load("a.npz", Paying(pay)).steps == 10


def test_resume_refuses_an_edited_file_until_told_to_transfer(capsys):
    shop(1)
    assert main(["train", "shop.py:Shop", "--steps", "20", "--save", "a.npz"]) == 0
    resume = ["train", "shop.py:Shop", "--steps", "20", "--resume", "a.npz", "--save", "a.npz", "--json"]
    assert main(resume) == 0
    shop(100)
    assert main(resume) == main(["evaluate", "a.npz", "--env", "shop.py:Shop"]) == 2
    assert "--transfer" in capsys.readouterr().err
    assert main([*resume, "--transfer"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"] == 60


def test_an_agent_transfers_to_a_changed_model():
    td.QLearning(td.GridWorld("S.G", gamma=1), alpha=1, epsilon=1, seed=0).learn(1001).save("a.npz")
    dearer = td.GridWorld("S.G", gamma=1, step_reward=-1.5)
    with pytest.raises(td.InputError, match="transfer=True"):
        td.load("a.npz", dearer)
    assert td.load("a.npz", dearer, transfer=True).learn(1000).v[0] == td.solve(dearer).start_value


def test_a_subclass_is_not_silently_replaced_by_its_base():
    class DoubleQ(td.QLearning):
        def __init__(self, env, **settings):
            super().__init__(env, double=True, **settings)

    for methods in DoubleQ, [td.Sarsa, DoubleQ]:
        with pytest.raises(td.InputError, match="subclass DoubleQ"):
            td.sweep(methods, "tiny")
    agent = DoubleQ("tiny", **BOOK)
    with pytest.raises(td.InputError, match="subclass DoubleQ"):
        agent.save("a.npz")
    agent.save("a.npz", plain=True)
    assert td.load("a.npz").settings.double
