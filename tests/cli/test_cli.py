"""The command, in this process unless the test is about the process itself."""

import dataclasses
import json
import os
import shlex
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import tdlab as td
from tdlab.cli import main
from tdlab.cli.options import MethodOptions
from tdlab.cli.parsing import key_values
from tdlab.cli.view import show_values
from tdlab.envs.mdp import Outcomes
from tdlab.methods.keywords import KEYWORDS

UP, RIGHT, DOWN, LEFT = range(4)
TINY_BEST = [RIGHT, RIGHT, DOWN, RIGHT, RIGHT, DOWN, RIGHT, RIGHT, UP]


@pytest.fixture(autouse=True)
def plain_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(name, raising=False)
    for name, value in {"COLUMNS": "80", "LINES": "24", "TERM": "xterm-256color"}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def text(capsys):
    def run(line, status=0):
        assert main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        assert err == ""
        return out

    return run


@pytest.fixture
def report(text):
    return lambda line, status=0: json.loads(text(f"{line} --json", status), parse_constant=pytest.fail)


@pytest.fixture
def refusal(capsys):
    def run(line):
        assert main(shlex.split(line)) == 2
        out, err = capsys.readouterr()
        assert out == "" and err.count("\n") == 1
        return err

    return run


def words(out):
    return [line.split() for line in out.splitlines()]


def program(line, setup="", **keywords):
    code = f"import sys\nfrom tdlab.cli import main\n{setup}\nsys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | keywords
    return subprocess.Popen([sys.executable, "-c", code, *shlex.split(line)], text=True, encoding="utf-8", **pipes)


def test_train_shows_arrows_over_values_and_a_verdict(text):
    out = text("train cliff --seed 0")
    assert words(out)[5:9] == [["→"] * 11 + ["↓"], [str(v) for v in range(-12, 0)], ["S↑", *"C" * 10, "G"], ["-13"]]
    assert "seed 0" in out and "is optimal: its value from the start (total reward) is -13." in out


@pytest.mark.parametrize("steps", ["1e4", "10_000", "10000"])
def test_train_json(report, steps):
    result = report(f"train tiny --steps {steps} --seed 0")
    assert [result[key] for key in ("steps", "start_value", "optimal_start_value", "gap")] == [10_000, 7, 7, 0]
    assert len(result["policy"]) == 9 and result["episodes"] > 0 and result["seconds"] > 0


def test_the_printed_seed_and_the_settings_give_the_same_agent_in_python(report):
    epsilon = "linear(1, 0.1, episodes=50)"
    result = report(f"train cliff --method sarsa --episodes 60 --alpha 0.5 --gamma .9 --q0 -1e1 --epsilon '{epsilon}'")
    agent = td.Sarsa("cliff", seed=result["seed"], alpha=0.5, gamma=0.9, q0=-10, epsilon=epsilon).learn(episodes=60)
    assert (result["steps"], result["v"]) == (agent.steps, agent.v.tolist())


def test_every_keyword_is_an_option():
    assert {field.name for field in dataclasses.fields(MethodOptions)} == set(KEYWORDS)


def test_prediction_of_a_policy_in_a_file_shows_no_arrows(text):
    np.save("policy.npy", TINY_BEST)
    out = text("train tiny --method td --policy policy.npy --steps 1e4 --seed 0")
    assert "true value from the start (total reward) is 7; the estimate is 7." in out and not set(out) & set("→↓")


def test_a_run_with_no_finite_answer_is_shown_without_values(text, report):
    line = "train grid-5x5 --gamma 1 --steps 1000 --seed 0"
    out, result = text(line), report(line)
    assert "no finite answer" in out and "1,000 steps" in out
    assert not any(character.isdigit() for row in out.splitlines()[1:6] for character in row)
    assert [result[key] for key in ("v", "start_value", "optimal_start_value", "gap")] == [None] * 4


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("cliff", -13),
        ("tiny", 7),
        ("tiny --gamma 0.5", -1 - 0.5 - 0.25 + 10 * 0.125),
        ("tiny --horizon 3", -3),
        ("tiny --env-arg moves=8 --env-arg step_reward=-2", 8),
        ("random-walk --policy random", 0.5),
        ("grid-5x5 --average-reward", 10 / 5),
        ("FrozenLake-v1 --gamma 0.5 --env-arg is_slippery=FALSE --env-arg desc=[SF,HG]", 0.5),
    ],
)
def test_solve(report, line, value):
    result = report(f"solve {line}")
    assert result["start_value"] == pytest.approx(value) and len(result["v"]) == len(result["policy"])


def test_a_policy_that_never_ends_has_no_number(text, report):
    np.save("up.npy", np.zeros(9))
    assert report("solve tiny --policy up.npy")["start_value"] is None
    assert "no finite value" in text("solve tiny --policy up.npy")
    assert report("check up.npy tiny")["gap"] is None


def test_env_args_are_parsed_and_never_run():
    pairs = ["a=TRUE", "b=[1, false, x]", "map-name=8x8", "d=1e3", "e=G=10", "f={G: -1}", "g=open('made', 'w')"]
    values = {"a": True, "b": [1, False, "x"], "map_name": "8x8", "d": 1000, "e": "G=10", "f": {"G": -1}}
    assert key_values(pairs) == values | {"g": "open('made', 'w')"}
    assert not Path("made").exists()


def test_check_reads_each_form_of_table(report):
    q = td.solve("tiny").q
    np.save("q.npy", q)
    np.save("by-cell.npy", q.reshape(3, 3, 4))
    np.savetxt("q.csv", q, delimiter=",", encoding="utf-8-sig", newline="\r\n")
    np.savetxt("column.csv", TINY_BEST)
    np.savetxt("grid.txt", np.reshape(TINY_BEST, (3, 3)))
    for name in "q.npy", "by-cell.npy", "q.csv", "column.csv", "grid.txt":
        result = report(f"check {name} tiny")
        assert (result["start_value"], result["gap"], result["losses"]) == (7, 0, [])


def test_a_model_file_keeps_its_labels_in_every_command(text, report):
    Path("m.csv").write_text("state,action,next_state,probability,reward\n20,5,30,1,8\n10,5,30,1,1\n10,7,20,1,0\n")
    Path("policy.csv").write_text("state,action\n10,5\n20,5\n")
    model = "m.csv --env-arg start=10 --env-arg gamma=0.5"
    result = report(f"solve {model}")
    assert [result[key] for key in ("states", "actions", "v")] == [[10, 20, 30], [5, 7], [4, 8, 0]]
    assert ["10", "7", "4"] in words(text(f"solve {model}")) and "states" not in report("solve tiny")
    assert report(f"check policy.csv {model}")["losses"] == [{"state": 10, "action": 5, "best": 7, "loss": 3}]
    assert report(f"solve {model} --policy policy.csv")["start_value"] == 1
    assert report(f"train {model} --steps 1e4 --seed 0 --csv q.csv")["gap"] == 0
    assert report(f"check q.csv {model}")["gap"] == 0


def test_check_lists_where_a_policy_loses(text, report):
    np.save("detour.npy", [RIGHT, DOWN, DOWN, DOWN, LEFT, DOWN, RIGHT, RIGHT, UP])  # two steps too many
    assert ["(1,", "1)", "left", "right", "2"] in words(text("check detour.npy tiny"))
    result = report("check detour.npy tiny")
    assert (result["gap"], result["losses"]) == (2, [{"state": [1, 1], "action": "left", "best": "right", "loss": 2}])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian cliff", "did you mean 'train'"),
        ("--verison", "did you mean '--version'"),
        ("train", "ENV"),
        ("train clif", "did you mean 'cliff'"),
        ("train cliff sarsa", "unexpected 'sarsa'"),
        ("train cliff --alpah 1", "--alpha"),
        ("train cliff --method sarsaa", "did you mean 'sarsa'"),
        ("train cliff --alpha -1", "alpha must be"),
        ("train cliff --steps 1.5", "steps must be a whole number"),
        ("train cliff --steps 1 --episodes 1", "not both"),
        ("train cliff --epsilon 'linear(1, 0.1)'", "unit"),
        ("train cliff --visits first", "no meaning"),
        ("train cliff --method td --policy randon", "did you mean 'random'"),
        ("train cliff --steps 1e15 --plot missing/a.png", "missing"),
        ("train cliff --steps 1e15 --plot a.xyz", "xyz"),
        ("solve cliff --env-arg slip", "KEY=VALUE"),
        ("solve cliff --env-arg slip=0 --env-arg slip=1", "twice"),
        ("solve cliff --gamma nan", "gamma must be"),
        ("solve grid-5x5 --gamma 1 --json", "no finite answer"),
        ("solve '[/bold]'", "[/bold]"),
        ("check missing.npy tiny", "cannot read missing.npy"),
    ],
)
def test_bad_input_gets_one_line(refusal, line, cause):
    assert cause in refusal(line)


def test_bad_tables_get_one_line(refusal):
    np.save("pickled.npy", np.array([{}]), allow_pickle=True)
    np.save("small.npy", np.zeros((2, 2)))
    Path("cut.npy").write_bytes(Path("small.npy").read_bytes()[:-1])
    for name, content in {"words.csv": "1,2\n3,x", "ragged.csv": "1,2\n\n3", "empty.csv": ""}.items():
        Path(name).write_text(content)
    causes = {"pickled.npy": "plain numbers", "cut.npy": "whole", "small.npy": "(9, 4)"}
    for name, cause in (causes | {"words.csv": "line 2", "ragged.csv": "line 3", "empty.csv": "is empty"}).items():
        assert cause in refusal(f"check {name} tiny")


@pytest.mark.parametrize("line", ["train tiny --steps 1000", "solve tiny"])
def test_plot(report, line):
    report(f"{line} --plot picture.png")
    assert Path("picture.png").read_bytes().startswith(b"\x89PNG")


def test_walls_and_wind_are_marked(text):
    assert "###" in text("solve maze")
    assert list("0001112210") in words(text("solve windy"))


@pytest.mark.parametrize(("side", "sign"), [(30, "--plot or --json gives the values"), (60, "too large")])
def test_a_large_grid_shrinks_or_points_to_plot(text, side, sign):
    Path("map.txt").write_text("\n".join(["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]))
    out = text("solve map.txt")
    assert sign in out and max(map(len, out.splitlines())) <= 80


def test_other_models_are_listed_with_their_labels_as_text(capsys):
    outcomes = Outcomes(*np.array([[0, 0, 1, 1, 5, 1]]).T)
    env = td.MDP(outcomes, states=2, actions=1, start=[1, 0], state_labels=["[/red]", "end"], action_labels=[":cat:"])
    show_values(env, np.array([5.0, 0]), np.array([0, 0]))
    assert words(capsys.readouterr().out) == [["state", "action", "value"], ["[/red]", ":cat:", "5"]]


def test_colour_can_be_turned_off(text, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "48;" in text("solve tiny")  # a background colour
    monkeypatch.setenv("NO_COLOR", "1")
    assert "48;" not in text("solve tiny")


def test_envs_and_version(text, report):
    listed = {env["name"]: env["states"] for env in report("envs")["envs"]}
    assert (listed["cliff"], listed["Taxi-v4"], listed["FrozenLake8x8-v1"]) == (48, 500, 64)
    assert "windy-king" in text("envs")
    assert text("--version").strip() == metadata.version("tdlab")


def test_an_ascii_terminal():
    child = program("solve cliff --env-arg name=é", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    out, err = child.communicate()
    assert (child.returncode, err) == (0, "") and out.isascii() and "S^" in out


def test_a_closed_pipe_is_quiet_and_the_picture_is_still_saved():
    reader, writer = os.pipe()
    os.close(reader)
    child = program("solve tiny --plot picture.png", stdout=writer)
    os.close(writer)
    assert (child.communicate()[1], child.returncode) == ("", 0) and Path("picture.png").exists()


@pytest.mark.parametrize(
    ("line", "unused"),
    [("--help", "numba scipy"), ("envs", "numba"), ("solve tiny", "numba"), ("train tiny --steps 10", "")],
)
def test_heavy_libraries_load_only_when_needed(line, unused):
    child = program(line, "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))")
    loaded = set(child.communicate()[1].split())
    assert child.returncode == 0 and "tdlab" in loaded and not loaded & {"pandas", "matplotlib", *unused.split()}


def ctrl_c(line, setup):
    """Interrupt the program once it has written a line to standard error."""
    with program(line, f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{setup}") as child:
        try:
            child.stderr.readline()
            child.send_signal(signal.SIGINT)
            out, err = child.communicate(timeout=60)
        finally:
            child.kill()
    assert (child.returncode, err.strip()) == (130, "")
    return out


def test_ctrl_c_shows_what_was_learned():
    setup = """
from tdlab.io.pacing import Pace
from tdlab.cli import process
process.GRACE = 60  # a busy machine must not fail the test
Pace.lap = lambda *_: print(file=sys.stderr)
"""
    result = json.loads(ctrl_c("train tiny --steps 1e15 --json", setup))
    assert result["interrupted"] and result["steps"] > 0 and result["optimal_start_value"] == 7


@pytest.mark.parametrize("line", ["train tiny --steps 1e15", "game tic-tac-toe --episodes 1e12"])
def test_ctrl_c_during_a_long_compilation_still_saves(line):
    setup = """
import time
from tdlab.cli import process
from tdlab.io.pacing import Pace
from tdlab.jit.kernels import compiling
process.GRACE = 0
def lap(*_):
    with compiling():
        print(file=sys.stderr)
        process.interrupted.wait()
        time.sleep(0.3)
Pace.lap = lap
"""
    ctrl_c(f"{line} --save a.npz", setup)
    assert np.load("a.npz")["memory.runs"]["steps"] > 0


def test_ctrl_c_ends_a_long_call_that_python_cannot_interrupt():
    setup = """
import hashlib, tdlab
tdlab.solve = lambda *_, **__: print(file=sys.stderr) or hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
    assert ctrl_c("solve tiny", setup) == ""


def test_explain_discounts_a_centred_target(text, report):
    line = "explain grid-5x5 --after 200 --seed 0"
    assert "target = r - avg r + 0.9 * v';" in text(line)
    for row in report(line)["updates"]:
        assert row["target"] == pytest.approx(row["reward"] - row["average_reward"] + 0.9 * row["next_value"])
    assert "target = r - avg r + v';" in text(f"{line} --average-reward")
