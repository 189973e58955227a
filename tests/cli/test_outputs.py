"""No output takes the place of an input or of another output, and a file holds what its name says."""

import importlib
import os
import py_compile
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import model

import tdlab as td
from tdlab.agents.agent import Agent
from tdlab.cli import main

MODEL = "state,action,next_state,probability,reward\na,go,b,1,1\n"
PROBLEM = """import tdlab as td, neighbour
price = float(open("price.txt").read())
env = td.Simulator(lambda s, a, rng: (0, price, True), states=1, actions=2)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    texts = {"model.csv": MODEL, "map.txt": "S.G\n", "problem.py": PROBLEM, "neighbour.py": "", "price.txt": "1"}
    texts |= {"log.csv": "state,action,reward,next_state,terminated\n0,0,1,1,1\n", "d/runs.csv": MODEL}
    Path("d").mkdir()
    for name, text in texts.items():
        Path(name).write_text(text)
    py_compile.compile("neighbour.py")
    importlib.invalidate_caches()
    np.save("q.npy", np.zeros((9, 4)))
    td.QLearning("tiny").save("a.npz")
    for link, target in {"soft.csv": "model.csv", "soft.png": "map.txt", "here": ".", "later.csv": "new.csv"}.items():
        Path(link).symlink_to(target)
    os.link("model.csv", "hard.csv")
    os.link("log.csv", "hard-log.csv")
    yield
    sys.modules.pop("neighbour", None)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "train model.csv --csv model.csv",
        "train model.csv --csv d/../model.csv",
        "train ~/model.csv --save here/model.csv",
        "train soft.csv --csv model.csv",
        "train model.csv --csv soft.csv",
        "train model.csv --save hard.csv",
        "train map.txt --save map.txt",
        "train map.txt --plot soft.png",
        "train problem.py:env --save problem.py",
        "train problem.py --save neighbour.py",
        "train problem.py --csv price.txt",
        "train tiny --q0 q.npy --save q.npy",
        "train tiny --features q.npy --csv q.npy",
        "train --resume a.npz --csv a.npz",
        "train --resume a.npz --save a.npz --csv ./a.npz",
        "train tiny --resume a.npz --q0 q.npy --save q.npy",
        "train tiny --save new.csv --csv later.csv",
        "train tiny --save new.gif --gif here/new.gif",
        "solve map.txt --plot soft.png",
        "sweep d/runs.csv --out d",
        "sweep map.txt --plot soft.png",
        "sweep tiny --out new --plot new/curves.png",
        "sweep tiny --out new.png --plot new.png",
        "fit log.csv --out hard-log.csv",
        "fit ~/log.csv --model log.csv",
        "fit log.csv --out new.csv --model later.csv",
        "game pricing --csv new.png --plot ./new.png",
    ],
)
def test_a_clash_is_refused_before_any_work(line, capsys, monkeypatch):
    monkeypatch.setattr(Agent, "learn", pytest.fail)
    before = contents()
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and "it is also an" in err
    assert contents() == before


def test_an_output_that_links_to_another_in_a_folder_is_refused(capsys):
    Path("d/figure-6.3.csv").symlink_to("figure-6.3.png")
    assert main(["book", "6.3", "--out", "d"]) == 2
    assert "another output" in capsys.readouterr().err


def test_an_output_cannot_be_where_standard_output_goes(monkeypatch):
    with Path("new.csv").open("w") as file:
        monkeypatch.setattr(sys, "stdout", file)
        assert main(["train", "tiny", "--csv", "new.csv"]) == 2


def test_resuming_in_place_old_outputs_and_streams_are_allowed():
    assert main(["train", "--resume", "a.npz", "--save", "here/a.npz", "--steps", "7", "--csv", "model.csv"]) == 0
    assert td.load("a.npz").steps == 7
    assert main(f"fit log.csv --out {os.devnull} --model {os.devnull}".split()) == 0


def test_parquet_is_parquet_and_keeps_text_as_it_is():
    agent = td.QLearning(model([(0, 0, 1, 1, 2, True)], state_labels=["=1+1", (3, 4)]), alpha=1).learn(1)
    agent.to_csv("q.PARQUET")
    assert pd.read_parquet("q.PARQUET")[["state", "value"]].values.tolist() == [["=1+1", 2]]
    td.QLearning("tiny", seed=0).record(200, "log.parquet")
    td.QLearning("tiny", seed=0).record(200, "log.csv")
    assert main(["fit", "log.parquet", "--out", "policy.parquet"]) == 0
    assert pd.read_parquet("policy.parquet")["value"].equals(td.fit("log.csv").table["value"])


def test_a_workbooks_name_is_refused_before_any_work():
    agent = td.QLearning("tiny")
    for write in agent.to_csv, td.fit("log.csv").to_csv, lambda path: agent.record(5, path):
        with pytest.raises(td.InputError, match="no workbooks"):
            write("q.xlsx")
    assert main(["train", "tiny", "--csv", "q.XLSX"]) == 2
    assert agent.steps == 0 and not list(Path().glob("q.[xX]*"))
