"""Users' methods, those of td.rules, and their parameters on the command line."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import tdlab as td
from tdlab.agents.builtin import BY_NAME
from tdlab.cli import main
from tdlab.cli.methods import BUILT_IN, method_named
from tdlab.methods.keywords import KEYWORDS

BLEND = """
import tdlab as td
from tdlab import QLearning

@td.target(compiled=False)
def blend(q_next, weight=1.0, hopeful=True):
    return weight * q_next.max() + (1 - weight) * q_next.mean() if hopeful else 0.0
"""
RUN = "tiny --alpha 0.5 --epsilon 0.3 --seed 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("mine.py").write_text(BLEND)
    Path("two.py").write_text(BLEND + BLEND.replace("blend", "other") + "\nsize = 3\ndef plain(q_next): return 0\n")
    Path("none.py").write_text("from tdlab import QLearning\n")


@pytest.fixture
def run(capsys):
    def output(line, status=0):
        assert main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        assert err.count("\n") == bool(status)
        return err if status else json.loads(out) if "--json" in line else out

    return output


def test_help_follows_the_declarations(run):
    assert sorted(BUILT_IN) == sorted(BY_NAME)
    shown = run("train --help")
    assert all(f"--{name.replace('_', '-')}" in shown for name in KEYWORDS) and "--weight" not in shown
    assert "--weight" in run("train --method mine.py --help")


def test_a_target_in_a_file_learns_as_the_built_in_does(run):
    own = run(f"train {RUN} --steps 300 --method mine.py --json")
    assert own["method"] == "blend" and own["v"] == run(f"train {RUN} --steps 300 --json")["v"]


def test_parameters_are_options_and_a_run_resumes(run):
    run(f"train --weight 0.5 {RUN} --steps 100 --method=two.py:blend --save a.npz")
    resumed = run("train --resume a.npz --method mine.py --weight 0.5 --steps 200 --json")
    whole = method_named("mine.py")("tiny", alpha=0.5, epsilon=0.3, seed=1, weight=0.5).learn(300)
    assert resumed["v"] == whole.v.tolist() != run(f"train {RUN} --steps 300 --method mine.py --json")["v"]
    assert "--weight cannot change" in run("train --resume a.npz --method mine.py --weight 0.7", 2)
    assert "--method" in run("train --resume a.npz", 2)
    assert run("evaluate a.npz --method mine.py --episodes 2 --max-steps 20 --json")["episodes"] == 2


def test_a_switch_reaches_explain(run):
    updates = run(f"explain {RUN} --q0 5 --no-hopeful --method mine.py --json")["updates"]
    assert [row["target"] for row in updates] == [row["reward"] for row in updates]


def test_a_parameter_is_an_axis_of_a_sweep(run):
    line = "sweep tiny --method mine.py,q-learning --weight 0,1 --alpha 0.5 --epsilon 0.3 --seeds 2"
    means = {
        (row["method"], row["weight"]): row["mean"] for row in run(f"{line} --steps 200 --jobs 1 --json")["summary"]
    }
    assert len(means) == 4 and np.isclose(means["blend", 1], means["q-learning", 1])


def test_every_rule_has_a_name():
    for kind in (getattr(td.rules, name) for name in td.rules.__all__):
        assert method_named(kind.method) is method_named(kind.method.replace("_", "-")) is kind


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method mine.py --wieght 1", "--weight"),
        ("--method mine.py --alpah 1", "--alpha"),
        ("--method sarsa --weight 1", "--weight"),
        ("--method mine.py --weight heavy", "weight"),
        ("--method mine.py:blnd", "did you mean 'blend'"),
        ("--method two.py", "several methods (blend, other)"),
        ("--method two.py:size", "not a method"),
        ("--method two.py:plain", "@td.target"),
        ("--method none.py", "has no method"),
        ("--method absent.py", "no such file"),
        ("--method melowmax", "did you mean 'mellowmax'"),
        ("--method", "--method"),
    ],
)
def test_mistakes_get_one_line(run, options, message):
    assert message in run(f"train tiny {options}", 2)


def test_the_file_and_what_it_reads_are_inputs(run):
    Path("data.csv").write_text("1")
    Path("mine.py").write_text(source := BLEND + "open('data.csv').close()\n")
    for output in "--save mine.py", "--csv data.csv":
        assert "also an input" in run(f"train tiny --method mine.py {output}", 2)
    assert (Path("mine.py").read_text(), Path("data.csv").read_text()) == (source, "1")
