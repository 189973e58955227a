"""The pictures show the right numbers, arrows and colours."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.quiver import Quiver

import tdlab as td
from tdlab.envs.base import Environment
from tdlab.envs.mdp import Outcomes
from tdlab.plots import check_picture_path, plot_history, plot_values, save_figure
from tdlab.plots.style import short_number

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def solved(env):
    best = td.solve(env)
    return plot_values(env, best.v, best.policy)


def numbers(ax):
    """{(row, column): text}"""
    return {tuple(map(round, t.get_position()[::-1])): t.get_text() for t in ax.texts if t.get_gid() == "value"}


def arrows(ax):
    """{(row, column): (down, right)}, as they point on the screen."""
    ax.figure.canvas.draw()
    found = {}
    for quiver in (c for c in ax.collections if isinstance(c, Quiver)):
        for (x, y), shape in zip(quiver.XY, quiver.get_paths(), strict=True):
            tip = shape.vertices[3] / np.hypot(*shape.vertices[3])
            found[y, x] = -round(tip[1]), round(tip[0])
    return found


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def paths(ax):
    return [line.get_xydata()[:, ::-1].tolist() for line in ax.lines if line.get_gid() == "path"]


def history(returns, steps=10, per_row=1):
    return pd.DataFrame({"episode": per_row * np.arange(1, len(returns) + 1), "steps": steps, "return": returns})


def test_the_cliff_shows_its_values_arrows_path_and_marks():
    ax = solved("cliff")
    assert numbers(ax) == {(3, 0): "−13"} | {(r, c): f"−{14 - r - c}" for r in range(3) for c in range(12)}
    assert [arrows(ax)[cell] for cell in [(3, 0), (2, 5), (2, 11)]] == [(-1, 0), (0, 1), (1, 0)]
    assert paths(ax) == [[[3, 0], *([2, c] for c in range(12)), [3, 11]]]
    assert sorted(t.get_text() for t in ax.texts if not t.get_gid()) == [*"C" * 10, "G", "S"]
    assert legend(ax) == ["cliff", "goal", "greedy path", "start"]


def test_each_of_nine_moves_points_its_own_way():
    env = td.GridWorld("...\n...\n...", start="any", moves=9)
    ax = plot_values(env, np.zeros(9), [7, 0, 4, 3, 8, 1, 6, 2, 5])
    assert arrows(ax) == {(r, c): (r - 1, c - 1) for r in range(3) for c in range(3) if (r, c) != (1, 1)}
    assert [c.get_offsets().tolist() for c in ax.collections if c.get_gid() == "stay"] == [[[1, 1]]]


def test_a_lake_keeps_its_own_order_of_actions_and_has_no_certain_path():
    ax = plot_values("FrozenLake-v1", np.zeros(16), np.arange(16) % 4)
    assert [arrows(ax)[0, c] for c in range(4)] == [(0, -1), (1, 0), (0, 1), (-1, 0)]
    assert not paths(ax)


def test_wind_and_jumps_are_marked():
    wind = {t.get_position()[0]: t.get_text() for t in solved("windy").texts if t.get_gid() == "wind"}
    assert wind == {3: "↑1", 4: "↑1", 5: "↑1", 6: "↑2", 7: "↑2", 8: "↑1"}
    jumps = [np.round([t.xyann, t.xy]).tolist() for t in solved("grid-5x5").texts if t.get_gid() == "jump"]
    assert jumps == [[[1, 0], [1, 4]], [[3, 0], [3, 2]]]


def test_colours_diverge_from_zero_and_ignore_unreachable_and_infinite_cells():
    ax = plot_values(td.GridWorld("S...G#."), [-1, 0, 4, -np.inf, 0, 0, 1e9])
    (red, _, blue), middle, high = ax.images[0].get_array()[0, :3, :3].astype(int)
    assert red > blue + 20 and middle.min() > 240 and high[2] > high[0] + 100
    assert ax.child_axes[0].get_ylim() == (-1, 4)
    assert numbers(ax) == {(0, 0): "−1", (0, 1): "0", (0, 2): "4", (0, 3): "−∞"}
    assert {"wall", "unreachable", "no finite value"} <= set(legend(ax))


def test_a_policy_that_never_ends_has_no_path():
    up = np.zeros(9, int)
    ax = plot_values("tiny", td.solve("tiny", policy=up).v, up)
    assert set(numbers(ax).values()) == {"−∞"} and not paths(ax)


def test_a_large_grid_drops_numbers_and_thins_arrows():
    env = td.GridWorld(rewards=np.zeros((300, 300)), start=(0, 0))
    ax = plot_values(env, np.arange(90_000), np.ones(90_000))
    drawn = arrows(ax)
    assert not numbers(ax) and 400 < len(drawn) < 2500 and set(drawn.values()) == {(0, 1)}


def test_a_long_corridor_is_value_against_state():
    ax = plot_values(td.make("random-walk", length=1000), np.arange(1002) / 2)
    assert ax.collections[0].get_offsets().tolist() == [[s, s / 2] for s in range(1, 1001)]


def test_labels_stay_text_and_bars_take_their_actions_colours():
    outcomes = Outcomes([0, 0, 1, 1], [0, 1, 0, 1], [1] * 4, [1, 1, 0, 0], [0] * 4, [False] * 4)
    states, actions = [r"$\bad{$", "$5 to $9"], ["_wait", r"$\worse{$"]
    env = td.MDP(outcomes, states=2, actions=2, start=[1, 0], state_labels=states, action_labels=actions, name="$^$")
    ax = plot_values(env, [3, -2], [1, 0])
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == states and legend(ax) == actions
    assert [bar.get_width() for bar in ax.patches] == [3, -2]
    keys = [to_rgba(handle.get_facecolor()) for handle in ax.get_legend().legend_handles]
    assert [bar.get_facecolor() for bar in ax.patches] == keys[::-1]


def test_a_million_states_without_a_model_are_sampled():
    env = Environment()
    env.name, env.n_states, env.n_actions, env.action_label = "large", 10**6, 50, int
    ax = plot_values(env, -np.arange(10**6), np.arange(10**6) % 50)
    x, y = ax.collections[0].get_offsets().T
    assert len(x) == 20_000 and (y == -x).all() and "sample" in ax.get_xlabel()


def test_the_curve_shows_returns_and_their_running_mean():
    each, mean = plot_history(history([0, 2, 4, 6, 8, 10])).lines
    assert each.get_xydata().tolist() == [[i + 1, 2 * i] for i in range(6)]
    assert mean.get_ydata().tolist() == [0, 1, 2, 3, 4, 6]


def test_huge_early_losses_do_not_flatten_a_long_curve():
    ax = plot_history(history(np.r_[np.full(20, -1e6), np.full(10**6, -13.0)]))
    assert -200 < ax.get_ylim()[0] < -13 < ax.get_ylim()[1] and "−1e6" in ax.texts[0].get_text()
    assert all(len(line.get_xdata()) <= 1500 and line.get_ydata()[-1] == -13 for line in ax.lines)


def test_a_task_without_episodes_shows_reward_per_step():
    ax = plot_history(history([500, 2000], steps=1000, per_row=4), continuing=True)
    assert ax.lines[0].get_xydata().tolist() == [[4000, 0.5], [8000, 2]]
    assert td.QLearning("grid-5x5").plot().axes[1].get_ylabel() == "reward per step"


def test_equal_returns_show_episode_lengths():
    assert plot_history(history([1, 1], steps=[90, 14])).lines[0].get_ydata().tolist() == [90, 14]


def test_an_agent_draws_on_a_new_figure_or_on_given_axes():
    agent = td.QLearning("tiny", seed=0)
    assert agent.plot().axes[1].texts[0].get_text() == "No episode has ended yet"
    figure = agent.learn(episodes=300).plot()
    assert figure is plt.gcf()
    assert numbers(figure.axes[0])[0, 0] == short_number(agent.v[0])
    assert figure.axes[1].lines[0].get_ydata().tolist() == agent.history["return"].tolist()
    own, axes = plt.subplots(1, 3)
    assert agent.plot(axes[0]) is own and agent.plot(axes[1:]) is own
    assert axes[0].images and axes[1].images and axes[2].lines
    with pytest.raises(td.InputError, match="or a pair"):
        agent.plot(axes)


def test_prediction_has_no_arrows():
    ax = td.TD("random-walk", seed=0).plot().axes[0]
    assert len(numbers(ax)) == 5 and not arrows(ax)


@pytest.mark.parametrize(("backend", "left_open"), [("inline", 0), ("agg", 1)])
def test_a_notebook_does_not_show_the_result_again(monkeypatch, backend, left_open):
    figure = td.QLearning("tiny").plot()
    monkeypatch.setattr(plt, "get_backend", lambda: backend)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert len(plt.get_fignums()) == left_open


@pytest.mark.parametrize(
    ("v", "policy", "cause"),
    [([0] * 8, None, "each of 9 states"), ("high", None, "not an array"), ([0] * 9, [4] * 9, "from 0 to 3")],
)
def test_bad_arrays_are_refused(v, policy, cause):
    with pytest.raises(td.InputError, match=cause):
        plot_values("tiny", v, policy)


def test_short_numbers():
    values = [-0.0, 0.5, 0.0123, -13.04, 99.96, 1234.5, 2.5e6, 1e-5]
    assert [short_number(v) for v in values] == ["0", "0.5", "0.012", "−13", "100", "1234", "2.5e6", "1e−5"]


@pytest.mark.parametrize(("name", "opening"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, opening):
    save_figure(solved("tiny").figure, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(opening)


def test_a_failed_save_keeps_the_old_picture(tmp_path):
    (old := tmp_path / "a.png").write_bytes(b"old")
    figure = plt.figure()
    figure.text(0, 0, r"$\bad{$")
    with pytest.raises(ValueError, match="bad"):
        save_figure(figure, old)
    assert list(tmp_path.iterdir()) == [old] and old.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("name", "cause"), [("a.txt", "must end in"), ("a", "must end in"), ("no/a.png", "missing"), ("d.png", "a folder")]
)
def test_bad_paths_are_refused(tmp_path, name, cause):
    (tmp_path / "d.png").mkdir()
    with pytest.raises(td.InputError, match=cause):
        check_picture_path(tmp_path / name)
