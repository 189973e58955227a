"""Sweeps from TOML files, and their records."""

import json
from pathlib import Path

import pandas as pd
import pytest

import tdlab as td
from tdlab.cli import main

EXPERIMENT = """
env = "tiny"
seeds = 4
episodes = 20
epsilon = 0.1
metric = "regret"

[env_args]
slip = [0, 0.1]
start = "(1, 0)"

[contenders.plain]
method = "q-learning"
alpha = [0.1, 0.5]

[contenders.double]
method = "q-learning"
double = true
alpha = 0.2
"""
OWN = """
import numpy as np
import tdlab as td

@td.target
def blend(q_next, weight=1.0):
    return weight * q_next.max() + (1 - weight) * q_next.mean()

def corridor(rng):
    return td.GridWorld(["S" + "." * rng.integers(1, 9) + "G"])

def size(agent):
    return agent.env.n_states
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_gives_what_the_library_does_and_the_record_repeats_it(capsys):
    Path("study.toml").write_text(EXPERIMENT)
    contenders = {
        "plain": {"method": td.QLearning, "alpha": [0.1, 0.5]},
        "double": {"method": td.QLearning, "double": True, "alpha": 0.2},
    }
    env_args = {"slip": [0, 0.1], "start": (1, 0)}
    study = td.sweep(contenders, "tiny", env_args=env_args, seeds=6, episodes=20, epsilon=0.1, measures="regret")
    for line in "study.toml --seeds 6 --out out", "out/sweep.toml --out out", "out/sweep.toml":
        assert main(["sweep", *line.split()]) == 0
        assert capsys.readouterr().out == study.summary("regret").text + "\n"


def test_code_runs_only_if_it_is_trusted_and_is_found_beside_the_file(capsys):
    Path("work").mkdir()
    Path("work/own.py").write_text(OWN + "open('ran', 'w').close()")
    lines = ["env = 'own.py:corridor'", "measures = 'own.py:size'", "steps = 50", "seeds = 5", "alpha = 0.5"]
    lines += ["epsilon = 0.1", "[contenders]", "q = 'q-learning'", "own = {method = 'own.py:blend', weight = [0, 1]}"]
    Path("work/study.toml").write_text("\n".join(lines))
    assert main(["sweep", "work/study.toml"]) == 2
    assert "pass --trust" in capsys.readouterr().err and not Path("ran").exists()
    assert main(["sweep", "work/study.toml", "--trust", "--out", "out"]) == 0
    sizes = pd.read_csv("out/runs.csv").pivot(index="seed", columns="setting", values="size")
    assert (sizes.nunique(axis=1) == 1).all() and sizes[0].nunique() > 1
    assert '"../work/own.py:blend"' in Path("out/sweep.toml").read_text()


def test_commas_make_an_axis_of_the_environment_except_within_brackets(capsys):
    arguments = ["--env-arg", "slip=0,0.1", "--env-arg", "start=(1,0),(0,1)", "--env-arg", "goals=[(2,0),(0,2)]"]
    assert (
        main(["sweep", "tiny", "--seeds", "2", "--steps", "9", "--alpha", "1", "--epsilon", "1", "--json", *arguments])
        == 0
    )
    rows = json.loads(capsys.readouterr().out)["summary"]
    assert [(row["slip"], row["start"]) for row in rows] == [
        (p, cell) for p in (0, 0.1) for cell in ("(1, 0)", "(0, 1)")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env = cliff", "line 1"),
        ("seeds = 3", "names no environment"),
        ("env = 'cliff'\nalhpa = 0.1", "did you mean 'alpha'"),
        ("env = 'cliff'\ncontenders = ['sarsa']", "must be a table"),
        ("env = 'cliff'\nmethod = 'sarsa'\n[contenders]\nq = 'q-learning'", "not both"),
        ("env = 'cliff'\nby = 'alpha'", "unknown axis"),
        ("env = 'cliff'\nout = 'elsewhere'", "no part of an experiment"),
        ("env = 'os:Cliff-v0'", "--trust"),
    ],
)
def test_a_bad_file_is_refused_before_the_work(text, message, capsys):
    Path("bad.toml").write_text(text)
    assert main(["sweep", "bad.toml", "--out", "out"]) == 2
    assert message in capsys.readouterr().err and not Path("out").exists()
