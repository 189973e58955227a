"""A saved sweep goes on with more seeds or settings, and gives what one whole sweep would."""

import shutil
from pathlib import Path

import pytest
from models import random_model

import tdlab as td
from tdlab.studies.work import Worker

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"


@pytest.fixture
def ran(monkeypatch):
    """The setting and seed of each run that is made."""
    made, do = [], Worker.do

    def counting(self, tasks):
        made.extend((task.setting, seed) for task in tasks for seed in task.seeds.tolist())
        return do(self, tasks)

    monkeypatch.setattr(Worker, "do", counting)
    return made


def assert_same(one, other):
    assert one.runs.equals(other.runs) and one.curves.equals(other.curves)


@pytest.mark.parametrize("env", [random_model(), "FrozenLake8x8-v1", "blocking-maze"])
@pytest.mark.parametrize("budget", [{"steps": 3000}, {"episodes": 30}])
def test_only_what_is_new_runs_and_no_bit_differs(env, budget, tmp_path, ran):
    same = {"epsilon": 0.3, "measures": "regret", **budget}
    first = td.sweep("q-learning", env, seeds=37, alpha=0.5, out=tmp_path, **same)
    larger = {"methods": ["sarsa", "q-learning"], "env": env, "seeds": 150, "alpha": [0.1, 0.5], **same}
    whole = td.sweep(**larger, jobs=1)
    ran.clear()
    assert_same(td.sweep(**larger, out=tmp_path), whole)
    assert sorted(ran) == [(setting, seed) for setting in range(4) for seed in range(37 * (setting == 3), 150)]
    assert whole.runs.iloc[450:487, 3:].reset_index(drop=True).equals(first.runs.iloc[:, 2:])
    with pytest.raises(td.InputError, match="it has settings that this one lacks"):
        td.sweep("q-learning", env, seeds=150, alpha=0.5, out=tmp_path, **same)


def test_fresh_seeds_are_used_again_and_order_does_not_matter(tmp_path, ran):
    same = {"methods": "sarsa", "env": "cliff", "steps": 300, "alpha": [0.1, 0.5], "epsilon": 0.1}
    best = td.sweep(**same, seeds=20, out=tmp_path).summary().best["setting"][0]
    seeds = [99, *range(39, -1, -1)]
    ran.clear()
    extended = td.sweep(**same, seeds=seeds, out=tmp_path)
    assert [seed for setting, seed in ran if setting == best] == [99] and len(ran) == 22
    assert_same(extended, td.sweep(**same, seeds=seeds))
    assert extended.runs["seed"].tolist() == 2 * seeds


def test_an_environment_and_a_measure_can_be_added(tmp_path, ran):
    same = {"methods": "sarsa", "env": "cliff", "seeds": 3, "steps": 300, "alpha": 0.1, "epsilon": 0.1}
    td.sweep(**same, out=tmp_path)
    ran.clear()
    same["env_args"] = {"slip": [0.1, 0]}
    td.sweep(**same, out=tmp_path)
    assert sorted(ran) == [(0, 0), (0, 1), (0, 2)]
    assert_same(td.sweep(**same, measures="regret", out=tmp_path), td.sweep(**same, measures="regret"))


def test_an_extension_with_edited_code_is_refused_and_changes_nothing(tmp_path):
    def maker(prize):
        return lambda rng: td.make("tiny", rewards={"G": prize + rng.random()})

    same = {"methods": "sarsa", "steps": 300, "alpha": 0.1, "epsilon": 0.1, "out": tmp_path}
    td.sweep(env=maker(5), seeds=3, **same)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(td.InputError, match="now give other results"):
        td.sweep(env=maker(6), seeds=9, **same)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert_same(td.sweep(env=maker(5), seeds=9, **same), td.sweep(env=maker(5), seeds=9, **same | {"out": None}))


def test_a_folder_of_format_1_can_be_extended(tmp_path, ran):
    old = shutil.copytree(FORMAT_1 / "model", tmp_path / "old")
    same = {"methods": "q-learning", "env": "tiny", "steps": 100, "points": 2, "epsilon": 0.2, "recheck": False}
    td.sweep(**same, seeds=3, alpha=0.3, out=old)
    runs = td.sweep(**same, seeds=3, alpha=[0.1, 0.3], out=old).runs
    assert sorted(ran) == [(0, 0), (0, 1), (0, 2), (0, 2)]
    assert runs["mean_return"].tolist() == td.sweep(**same, seeds=3, alpha=[0.1, 0.3]).runs["mean_return"].tolist()
