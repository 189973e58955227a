"""Whatever a file holds, its reader gives a result or one clear line. TDLAB_FUZZ=20 tries twenty times as many."""

import json
import os
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdlab as td

thorough = settings(max_examples=40 * int(os.environ.get("TDLAB_FUZZ", 1)))
ODD = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    '"',
    "\0",
    "\ufeff",
    "-",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "9" * 400,
]
ODD += ["(0, 0)", "(99, 0)", "=", "->", ":", "#", "S", "G", "C", "é", "٣", "²", "ß", "1/0", "true", "none", "[", "()"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(ODD) | st.text(max_size=2)), min_size=1, max_size=3
)
VALUES = st.sampled_from([None, True, -1, 0, 2, 0.5, 10**9, 10**30, float("nan"), "", "x", [], [[]], [1], {}, {"a": 1}])

MAP = """gamma: 0.9
moves: 8
slip: 0.1
limit: 50
wind: 0 1 0 0
rewards: G=10 (0, 1)=-5
jumps: (0, 2) -> (2, 0) = 1
start: (0, 0)
S . . .
. # 2 C
. H . G
"""
MODEL = (
    "state,action,next_state,probability,reward,done\na,go,b,0.5,1,0\na,go,a,0.5,0,0\nb,go,c,1,2,1\nb,stay,b,1,0,0\n"
)
LOG = "episode,step,state,action,reward,done,count\n1,0,a,go,1,0,1\n1,1,b,go,2,1,1\n2,0,a,stay,0,0,2\n2,1,a,go,1,1,2\n"
LINES = "\n".join(json.dumps({"state": [n, 2], "action": "go", "reward": n, "done": n == 2}) for n in (1, 2))


@contextmanager
def result_or_one_line():
    try:
        yield
    except td.InputError as error:
        assert str(error) and "\n" not in str(error)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", MAP), ("model.csv", MODEL), ("log.csv", LOG), ("log.jsonl", LINES)],
    ids=["map", "model", "log", "lines"],
)
@thorough
@given(edits=EDITS)
def test_edited_text(folder, name, text, edits):
    for place, length, new in edits:
        at = int(place * len(text))
        text = text[:at] + new + text[at + length :]
    (folder / name).write_text(text, encoding="utf-8")
    with result_or_one_line():
        values = td.fit(folder / name).table["value"] if name.startswith("log") else td.solve(folder / name).v
        assert not np.isnan(values).any()


@thorough
@given(
    content=st.binary(max_size=200), opening=st.sampled_from([b"", b"PAR1", b"\x1f\x8b", b"\xff\xfe", b"PK\x03\x04"])
)
def test_any_bytes(folder, content, opening):
    (folder / "bytes").write_bytes(opening + content)
    for read in td.make, td.fit, td.load:
        with result_or_one_line():
            read(folder / "bytes")


def places(tree):
    """(container, key) for everything in a JSON tree."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


@pytest.mark.parametrize("keywords", [{}, {"lam": 0.9}, {"planning": 5}], ids=str)
@thorough
@given(data=st.data())
def test_an_edited_saved_agent_is_refused_or_goes_on(folder, keywords, data):
    td.QLearning("tiny", alpha=0.5, epsilon=0.1, seed=0, **keywords).learn(30).save(folder / "a.npz")
    with np.load(folder / "a.npz") as archive:
        arrays = dict(archive)
    name = data.draw(st.just("header") | st.sampled_from(sorted(arrays)))
    if name == "header":
        header = json.loads(arrays[name].tobytes())
        spots = list(places(header))
        container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        container[key] = data.draw(VALUES)
        arrays[name] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    else:
        content = arrays[name].reshape(-1).view(np.uint8)
        content[data.draw(st.integers(0, min(len(content), 400) - 1))] = data.draw(st.sampled_from([0, 1, 127, 255]))
    np.savez(folder / "b.npz", **arrays)
    with result_or_one_line():
        agent = td.load(folder / "b.npz")
        assert agent.steps + 50 == agent.learn(50).steps
        assert not np.isnan(agent.q).any() and repr(agent) and agent.history is not None and agent.curve.empty
