"""A run is the same alone, in any sweep, on any workers, and after a resume."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from gymnasium.envs.toy_text import FrozenLakeEnv
from models import model, random_model

import tdlab as td
from tdlab.cli import main
from tdlab.studies.work import Worker

BOOK = {"alpha": 0.3, "epsilon": 0.2}


def coin(state, action, rng):
    return rng.integers(3), rng.normal(action), rng.random() < 0.1


class Lake(FrozenLakeEnv):
    pass


@pytest.mark.parametrize("budget", [{"steps": 1003}, {"episodes": 103}])
def test_each_row_is_what_a_lone_agent_gives(budget):
    env = random_model()
    study = td.sweep([td.QLearning, "sarsa"], env, seeds=21, alpha=[0.1, 0.5], epsilon=0.2, tables=True, **budget)
    assert len(study.runs) == 84
    for i, row in list(study.runs.iterrows())[::5]:
        method = td.QLearning if row["method"] == "q-learning" else td.Sarsa
        agent = method(env, alpha=row["alpha"], epsilon=0.2, seed=row["seed"]).learn(**budget)
        assert agent.q.tobytes() == study.tables[i].tobytes() == study.agent(i).q.tobytes()
        exact = td.check(agent, quiet=True)
        assert (row["steps"], row["episodes"]) == (agent.steps, agent.episodes)
        assert row["mean_return"] == pytest.approx(agent.history["return"].mean())
        assert (row["rms_error"], row["gap"]) == pytest.approx((exact.rms_error, exact.gap), abs=1e-9)


@pytest.mark.parametrize(
    ("env", "keywords"),
    [
        (td.GridWorld(["." * 10_001 + "G"], start="any", slip=0.2), {}),
        (td.make("windy", moves=9), {}),
        ("cliff", {"lam": 0.5}),
    ],
    ids=["many states", "wide rows", "traces"],
)
def test_however_runs_share_a_core_each_is_a_lone_agents(env, keywords):
    study = td.sweep(td.QLearning, env, seeds=3, steps=300, tables=True, exact=False, jobs=1, **BOOK | keywords)
    assert np.array_equal(study.tables[2], td.QLearning(env, seed=2, **BOOK | keywords).learn(300).q)


def test_curves_are_the_means_of_the_lone_runs():
    study = td.sweep(td.TD, "random-walk", seeds=40, episodes=25, points=5, alpha=0.1, q0=0.5)
    agents = [td.TD("random-walk", alpha=0.1, q0=0.5, seed=seed).learn(episodes=25, track=5) for seed in range(40)]
    returns = pd.DataFrame([agent.history["return"].to_numpy().reshape(5, 5).mean(axis=1) for agent in agents])
    assert study.curves["episode"].tolist() == [5, 10, 15, 20, 25]
    np.testing.assert_allclose(study.curves["return"], returns.mean())
    np.testing.assert_allclose(study.curves["return_high"], returns.mean() + 2.022691 * returns.sem())  # t, 39 df
    np.testing.assert_allclose(study.curves["rms_error"], np.mean([a.curve["rms_error"][1:] for a in agents], axis=0))


def test_gaps_are_exact_for_policies_that_loop_too():
    for env, steps in ("cliff", 3000), ("random-walk", 20_000):
        study = td.sweep(td.QLearning, env, seeds=20, steps=steps, alpha=1, epsilon=0.2)
        exact = [td.check(study.agent(i), quiet=True).gap for i in range(20)]
        assert study.runs["gap"].tolist() == pytest.approx(exact, abs=1e-9)
    assert np.isinf(td.sweep(td.QLearning, "cliff", seeds=2, steps=1, **BOOK).runs["gap"]).all()


@pytest.mark.parametrize("env", [random_model(), td.Simulator(coin, states=3, actions=3), Lake(), lambda: Lake()])
def test_the_number_of_jobs_changes_nothing(env):
    one, two = (td.sweep(td.QLearning, env, seeds=20, steps=500, tables=True, jobs=n, **BOOK) for n in (1, 2))
    assert np.array_equal(one.tables, two.tables)
    assert one.runs.equals(two.runs)
    assert one.curves.equals(two.curves)
    assert one.runs["episodes"].nunique() > 1
    alone = td.QLearning(env() if callable(env) else env, seed=7, **BOOK).learn(500)
    assert np.array_equal(two.tables[7], alone.q)


def test_an_episode_that_cannot_end_is_marked_and_stops_nothing():
    trap = model([(0, 0, 0.5, 1, 0, False), (0, 0, 0.5, 0, 1, True), (1, 0, 1, 1, 0, False)])
    runs = td.sweep(td.QLearning, trap, seeds=8, episodes=1, **BOOK).runs
    assert runs["stuck"].equals(runs["steps"] > 1)
    assert runs["stuck"].equals(runs["mean_return"].isna())
    assert 0 < runs["stuck"].sum() < 8


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"alpha": [0.1, 2]}, "alpha must be"),
        ({"alpha": []}, "empty list"),
        ({"alpha": [0.1, 0.1]}, "same value twice"),
        ({"seeds": 10**9}, "at most 20,000,000"),
        ({"seed": 1}, "seeds="),
        ({"alhpa": 0.1}, "did you mean 'alpha'"),
    ],
)
def test_nonsense_is_refused_before_any_run(keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.sweep(td.QLearning, "tiny", **keywords)


def test_after_a_kill_only_what_is_missing_is_run(tmp_path, monkeypatch):
    keywords = {"seeds": 256, "steps": 400_000, "jobs": 1, **BOOK}
    whole = td.sweep(td.QLearning, "cliff", **keywords)
    program = f"import tdlab as td; td.sweep(td.QLearning, 'cliff', out={str(tmp_path)!r}, **{keywords})"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        while process.poll() is None and len(list(tmp_path.glob("parts/0-*"))) < 3:
            time.sleep(0.005)
        process.kill()
    first, *saved = tmp_path.glob("parts/0-*")
    first.write_bytes(first.read_bytes()[:100])

    ran, do = [], Worker.do
    monkeypatch.setattr(Worker, "do", lambda self, tasks: ran.extend(tasks) or do(self, tasks))
    resumed = td.sweep(td.QLearning, "cliff", out=tmp_path, **keywords)
    assert len(ran) == 16 - len(saved)
    assert resumed.runs.equals(whole.runs)
    assert resumed.curves.equals(whole.curves)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "runs.csv"), whole.runs)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "runs.parquet"), whole.runs, check_dtype=False)


def test_a_different_sweep_is_refused_and_overwrites_nothing(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    same = {"methods": td.QLearning, "env": "tiny", "seeds": 4, "steps": 100, "out": tmp_path, **BOOK}
    td.sweep(**same)
    before = contents()
    for change in (
        {"alpha": 0.4},
        {"seeds": 3},
        {"steps": 101},
        {"env": td.make("tiny", slip=0.1)},
        {"methods": td.Sarsa},
    ):
        with pytest.raises(td.InputError, match="different sweep"):
            td.sweep(**same | change)
    assert contents() == before
    (tmp_path / "sweep.json").unlink()
    with pytest.raises(td.InputError, match="not from a sweep"):
        td.sweep(**same)


def test_a_folder_knows_users_code_by_its_content(tmp_path):
    same = {"seeds": 2, "steps": 50, "jobs": 1, "out": tmp_path, **BOOK}
    assert td.sweep(td.QLearning, Lake(), **same).runs.equals(td.sweep(td.QLearning, Lake(), **same).runs)
    with pytest.raises(td.InputError, match="different sweep"):
        td.sweep(td.QLearning, Lake(is_slippery=False), **same)


def test_a_cluster_gives_the_same_tables_even_when_a_worker_is_killed():
    keywords = {"seeds": 256, "steps": 400_000, "tables": True, **BOOK}
    local = td.sweep(td.QLearning, "cliff", **keywords)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=100) as cluster, Client(cluster) as client:
        killed, finished = [], threading.Event()

        def kill_a_busy_worker():
            pids = client.run(os.getpid)
            while not killed and not finished.is_set():
                for address in [address for address, tasks in client.processing().items() if len(tasks) > 1][:1]:
                    os.kill(pids[address], signal.SIGKILL)
                    killed.append(address)

        threading.Thread(target=kill_a_busy_worker).start()
        remote = td.sweep(td.QLearning, "cliff", cluster=cluster.scheduler_address, **keywords)
        finished.set()
        line = "sweep cliff --seeds 8 --steps 100 --alpha 0.5 --epsilon 0.1 --cluster"
        assert main([*line.split(), cluster.scheduler_address]) == 0
    assert killed
    assert np.array_equal(remote.tables, local.tables)
    assert remote.curves.equals(local.curves)


def test_exact_values_where_several_outcomes_lead_to_one_state():
    study = td.sweep(td.Sarsa, "windy-stochastic", seeds=8, steps=200_000, alpha=0.1, epsilon=0.1, tables=True)
    exact = [td.solve("windy-stochastic", policy=table.argmax(axis=1)).start_value for table in study.tables]
    assert study.runs["start_value"].tolist() == pytest.approx(exact)
