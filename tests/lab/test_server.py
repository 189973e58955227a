"""The lab's server: its guards, and the numbers that it sends."""

import httpx
import numpy as np
import pytest
from lab.driving import CLIFF, sums_hold
from pytest import approx

from tdlab.cli import main
from tdlab.envs.builtin.catalogue import GRIDS
from tdlab.lab.boards import read_grid
from tdlab.lab.choices import BUILT_IN
from tdlab.lab.learner import Learner
from tdlab.lab.lessons import GAMBLE, lessons
from tdlab.lab.server import MOST_TABS

Q = {"method": "q-learning", "settings": {}}


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as made:
        yield made


def start(client, map=CLIFF, learners=(Q,), seed=0):
    return client.post("/start", json={"map": map, "learners": learners, "seed": seed})


def advance(client, tab, steps):
    return client.post("/advance", json={"tab": tab, "steps": steps}).json()["views"][0]


def test_two_tabs_are_kept_apart_and_old_ones_are_let_go(client):
    first, second = (start(client, "S.G").json() for _ in range(2))
    ahead = advance(client, first["tab"], 1)
    assert advance(client, second["tab"], 0)["steps"] == 0
    assert advance(client, second["tab"], 1) == ahead
    for _ in range(MOST_TABS - 1):
        start(client, "S.G")
    assert advance(client, second["tab"], 1)["steps"] == 2
    assert "no longer holds" in client.post("/advance", json={"tab": first["tab"], "steps": 1}).json()["error"]


def test_work_and_size_are_bounded(client):
    tab = start(client).json()["tab"]
    assert 0 < advance(client, tab, 10**15)["steps"] < 10**9
    assert "up to 24 by 24" in start(client, "S" + "." * 24).json()["error"]
    assert "at most 2" in start(client, learners=[Q] * 3).json()["error"]
    assert "at most 1e+06" in start(client, "rewards: G=1e30\nSG").json()["error"]
    planner = {"method": "dyna-q", "settings": {"planning": "5000"}}
    assert "at most 1000" in start(client, learners=[planner]).json()["error"]
    assert client.post("/start", content=b" " * 100_000).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [{"Host": "lab.example"}, {"Host": "localhost.example"}, {"Origin": "http://lab.example"}, {"Origin": "null"}],
)
def test_foreign_hosts_and_origins_are_refused(client, url, headers):
    assert client.get("/", headers={"Origin": url.rstrip("/")}).status_code == 200
    assert client.get("/", headers=headers).status_code == 403
    for path in "/open", "/start", "/advance", "/episode":
        assert client.post(path, headers=headers, json={}).status_code == 403


def test_no_request_names_a_file_or_code(client, tmp_path):
    script, grid = tmp_path / "problem.py", tmp_path / "grid.txt"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    grid.write_text("S.G")
    for path in "/server.py", "/..%2fserver.py", f"/{script}":
        assert client.get(path).status_code == 404
    links = [{"map": text} for text in (str(script), str(grid), [str(grid)], f"rewards: {grid}\nSG")]
    learners = [Q | {"method": f"{script}:blend"}, Q | {"method": str(script)}]
    learners += [Q | {"settings": {name: str(script)}} for name in ("alpha", "epsilon", "lam", "q0", "features")]
    for link in links + [{"map": "SG", "learners": [learner]} for learner in learners]:
        assert start(client, **link).status_code == client.post("/open", json={"link": link}).status_code == 400
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("body", ["", "[]", "{}", '{"tab": [], "steps": 1}', '{"link": 3}', "[" * 50_000], ids=len)
def test_a_malformed_request_gets_a_message(client, body):
    for path in "/open", "/start", "/advance", "/episode":
        assert "not a request" in client.post(path, content=body).json()["error"]


def test_a_grid_with_no_exact_solution_still_learns(client):
    view = advance(client, start(client, "rewards: (0, 0)=5\n" + CLIFF).json()["tab"], 1)
    assert view["steps"] == 1 and "aim" not in view
    assert "a loop through state (0, 0) earns 5" in view["verdict"][0]


@pytest.mark.parametrize(
    ("text", "words"), [(None, "cannot read"), ("S" + "." * 30 + "G", "up to 24"), ("S?G", "column 1: unknown cell")]
)
def test_the_command_refuses_a_bad_map_before_it_serves(text, words, tmp_path, capsys):
    if text:
        (tmp_path / "grid.txt").write_text(text)
    assert main(["lab", str(tmp_path / "grid.txt"), "--no-browser"]) == 2
    assert words in capsys.readouterr().err


def learned(grid, method, seed, steps, settings=()):
    learner = Learner(grid, BUILT_IN[method], dict(settings), seed)
    learner.learn(steps)
    return learner


@pytest.mark.parametrize("grid", ["cliff", "windy", "maze"])
@pytest.mark.parametrize("method", [name for name, choice in BUILT_IN.items() if "epsilon" in choice.settings])
def test_starting_settings_find_the_goal(method, grid):
    steps, env = {"monte-carlo": 1_200_000, "dyna-q": 10_000}.get(method, 100_000), GRIDS[grid]()
    for seed in range(3):
        learner = learned(env, method, seed, steps)
        (value,), best = (
            learner.truth.start_values(learner.agent.policy[None], None),
            learner.truth.solution.start_value,
        )
        assert best - value < 0.6 * abs(best), seed


def test_worked_updates_add_up_at_any_stage():
    for method, settings in ("expected-sarsa", {}), ("sarsa", {"lam": "0.9", "alpha": "0.37"}):
        learner = learned(GRIDS["maze"](), method, 0, 0, settings)
        for _ in range(150):
            learner.learn(37)
            learner.step()
            lines = learner.latest["worked"]
            assert sums_hold(lines) >= 3 or any("≈" in line for line in lines)


def test_each_lesson_holds_on_most_seeds():
    def pairs(name, grid, steps):
        chosen = lessons()[name]["learners"]
        return [[learned(grid, it["method"], seed, steps, it["settings"]) for it in chosen] for seed in range(12)]

    walks = pairs("TD or Monte Carlo?", GRIDS["random-walk"](), 450)
    by_td, by_monte_carlo = np.mean([[it.truth.rms_error(it.agent.q) for it in pair] for pair in walks], axis=0)
    assert by_td < 0.75 * by_monte_carlo

    gambles = pairs("Maximisation bias", read_grid(GAMBLE), 1000)
    start, left = 16, 0
    assert gambles[0][0].aim()[start] == approx([-1, 0])
    plain, double = np.mean([[it.agent.q[start, left] for it in pair] for pair in gambles], axis=0)
    assert double < 0 < plain
