"""Maps and models as they are found."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tdlab as td
from tdlab.cli import main

CODED = "1 1 1 1 1\n1 2 0 0 1\n1 1 1 0 1\n1 3 0 0 1\n1 1 1 1 1\n"
CODES = "1=wall, 0=floor, 2=start, 3=goal"
MODEL = "state,action,next_state,probability\na,go,b,1\nb,go,b,1\n"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="found.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("text", "legend"),
    [
        (CODED, CODES),
        (CODED.replace(" ", ""), {1: "#", 0: ".", 2: "S", 3: "G"}),
        (CODED.replace("1", "-1.0").replace(" ", ","), CODES.replace("1=", "-1=")),
        (f"legend: {CODES}\n{CODED}", None),
        ("%%%%%\n%P\n%%% %\n%.  %\n%%%%%", "%=wall space=open P=start .=goal"),
        (
            "+---+\n|a  |\n|-- |\n|A  |\n+---+",
            {"+": "wall", "-": "wall", "|": "wall", " ": "open", "a": "start", "A": "goal"},
        ),
    ],
)
def test_a_legend_reads_any_alphabet(text, legend):
    assert td.solve(td.make(saved(text), legend=legend), 1).start_value == -6


def test_maps_and_models_in_workbooks_and_arrays():
    codes = np.loadtxt(saved(CODED))
    pd.DataFrame(codes).to_excel("map.xlsx", header=False, index=False, startrow=1, startcol=1)
    for source in "map.xlsx", codes:
        assert td.solve(td.make(source, legend=CODES), 1).start_value == -6
    pd.read_csv(saved(MODEL)).assign(reward=[3, 1]).to_excel("model.xlsx", startrow=3)
    assert td.solve("model.xlsx", 0.5).v == approx([4, 2])


@pytest.mark.parametrize(
    ("text", "keywords", "cause"),
    [
        (CODED, {}, "nothing ends in this grid.*legend=.*goals=none"),
        ("-1,0,-1\n0,-1,50\n-1,0,50\n", {}, "A matrix from states to states is no map"),
        ("######\n#S..F#\n######\n", {}, "goals=F"),
        ("3,6\n######\n#S..G#\n######\n", {}, "the first line of the map"),
        ("%%%%%\n%P  %\n%%% %\n%.  %\n", {}, "space=open"),
        (CODED, {"legend": "1=wall 2=start 3=goal"}, "does not say what '0' means"),
        (CODED, {"legend": "1=wal"}, "did you mean 'wall'"),
        ("numStates 3\nend 2\ntransition 0 0 1 1 1\n", {}, "neither a map nor a model.*state,action,next_state"),
        ("state,action,p_calm,reward\ncalm,wait,1,3\n", {}, "neither a map nor a model"),
        (MODEL, {}, "a file with rewards="),
    ],
)
def test_what_cannot_be_read_is_told_so(text, keywords, cause):
    with pytest.raises(td.InputError, match=cause):
        td.make(saved(text), **keywords)


def test_a_goal_can_be_named_or_declined():
    assert td.solve(td.make(saved("#S..F#"), goals="F")).start_value == approx(-2.9701)
    assert td.solve(td.make("found.txt", goals=None)).start_value == approx(-100)


def test_a_models_columns_can_be_named(capsys):
    saved("x,y,move,x2,y2,odds,pay\n0,0,1,0,1,1,3\n0,1,1,0,1,1,1\n")
    columns = {"state": "x,y", "action": "move", "next_state": ["x2", "y2"], "probability": 6, "reward": "pay"}
    assert td.solve(td.make("found.txt", **columns), 0.5).v == approx([4, 2])
    line = "solve found.txt --gamma 0.5 --state y --next-state y2 --probability odds --reward pay"
    assert main(line.split()) == 0
    assert "from the start is 3." in capsys.readouterr().out


def test_a_chain_needs_no_action():
    text = "from,to,probability,reward\nstart,ad,1,0\nad,mail,0.5,0\nad,lost,0.5,0\nmail,sale,0.4,1\nmail,lost,0.6,0\n"
    assert td.solve(td.make(saved(text), start="start"), 1).start_value == approx(0.2)


@pytest.mark.parametrize(
    ("rewards", "v"),
    [
        ("state,value\na,3\nb,1\n", [4, 2]),
        ("action;state;reward\ngo;a;3\n", [3, 0]),
        ("next_state,reward\nb,1\n", [2, 2]),
    ],
)
def test_rewards_in_a_second_file(rewards, v):
    assert td.solve(td.make(saved(MODEL), rewards=saved(rewards, "r.csv")), 0.5).v == approx(v)


@pytest.mark.parametrize(
    ("rewards", "cause"),
    [
        ("state,reward\nz,1\n", "no such state"),
        ("state,reward\na,1\na,2\n", "the same state"),
        ("state,reward\nc,1\n", "no step leaves"),
    ],
)
def test_a_reward_is_never_dropped(rewards, cause):
    with pytest.raises(td.InputError, match=cause):
        td.make(saved(MODEL + "b,out,c,1\n"), rewards=saved(rewards, "r.csv"))
