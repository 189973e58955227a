"""Contenders, axes of the environment, and what is drawn for each seed."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import tdlab as td
from examples import collision
from tdlab import plots

BOOK = {"alpha": 0.3, "epsilon": 0.2}
PAIR = {
    "plain": {"method": td.QLearning, "alpha": [0.1, 0.5]},
    "double": {"method": "q-learning", "double": True, "alpha": [0.1, 0.2, 0.4]},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_each_contender_is_tuned_and_then_compared_on_fresh_seeds():
    study = td.sweep(PAIR, "maximization-bias", seeds=60, episodes=200, epsilon=0.1)
    assert study.settings[["method", "alpha"]].values.tolist() == [
        *[["plain", alpha] for alpha in (0.1, 0.5)],
        *[["double", alpha] for alpha in (0.1, 0.2, 0.4)],
    ]
    alone = td.QLearning("maximization-bias", double=True, alpha=0.2, epsilon=0.1, seed=7).learn(episodes=200)
    assert study.runs["mean_return"][3 * 60 + 7] == pytest.approx(alone.history["return"].mean())

    summary = study.summary()
    assert summary.differences[["alpha", "fresh"]].fillna(0).values.tolist() == [[0.1, False], [0, True]]
    plain, double = (study.fresh_runs([best])["mean_return"] for best in summary.best["setting"])
    row = summary.differences.iloc[-1]
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_rel(plain, double).confidence_interval())
    assert "on fresh seeds, double is better than plain" in summary.text  # as in the book's Figure 6.5


def test_contenders_may_have_different_keywords():
    methods = {"TD": td.TD, "TDC": {"method": td.TD, "solver": "tdc", "beta": [0.01, 0.1]}}
    study = td.sweep(methods, "random-walk", seeds=4, steps=500, features=td.Linear(np.eye(7)), alpha=[0.1, 0.2])
    assert study.settings["beta"].isna().tolist() == [True] * 2 + [False] * 4
    assert study.summary().differences["fresh"].tolist() == [True]
    assert "nan" not in study.summary().text.lower()
    study.plot().canvas.draw()


def test_many_contenders_are_put_in_order():
    methods = {f"q{i}": {"method": "q-learning", "epsilon": epsilon} for i, epsilon in enumerate([0.3, 0.01, 0.5, 0.1])}
    summary = td.sweep(methods, "cliff", seeds=10, episodes=200, alpha=0.5).summary()
    assert "The order is q1, q3, q0, q2." in summary.text and len(summary.differences) == 6


@pytest.mark.parametrize(
    ("methods", "keywords", "message"),
    [
        ({}, {}, "no contenders"),
        ({"a": {"alpha": 0.1}}, {}, "a: a contender needs one method"),
        ({"a": {"method": "sarsa", "steps": 5}}, {}, "a: steps is the same for all"),
        ({"a": "sarsa", "b": "td"}, {"epsilon": 0.1}, "b: epsilon has no meaning for td"),
        ("sarsa", {"episode": 5}, "did you mean 'episodes'"),
        ("sarsa", {"lambda": 0.5}, "did you mean 'lam'"),
        ("sarsa", {"learning_rate": 0.5}, "choose from"),
        ("sarsa", {"temperature": 0.5}, "choose from"),
        ("sarsa", {"env_args": {"slipp": [0, 0.1]}}, "did you mean 'slip'"),
        ("sarsa", {"env_args": {"slip": []}}, "empty list"),
    ],
)
def test_nonsense_is_refused(methods, keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.sweep(methods, "tiny", **keywords)


def test_an_axis_of_the_environment_has_its_own_column_winners_and_panel():
    same = {"seeds": 5, "steps": 500, "alpha": [0.1, 0.5], "epsilon": 0.1}
    study = td.sweep(["sarsa", "q-learning"], "tiny", env_args={"slip": [0, 0.2], "start": (1, 0)}, **same)
    alone = td.sweep("sarsa", td.make("tiny", slip=0.2, start=(1, 0)), **same).runs
    assert study.runs.query("method == 'sarsa' and slip == 0.2")["gap"].tolist() == alone["gap"].tolist()
    assert study.summary().best["slip"].tolist() == [0, 0.2] * 2
    assert "With slip 0.2: At their best settings" in study.summary().text
    titles = [panel.get_title() for panel in study.plot().axes]
    assert titles[:2] == ["Sensitivity to slip", "slip 0: Learning curves"] and len(titles) == 7


def test_a_setting_of_the_environment_does_not_hide_a_column():
    study = td.sweep("td", "random-walk", env_args={"length": [3, 5]}, seeds=2, episodes=4, points=1, alpha=0.1)
    assert study.curves["env_length"].tolist() == [3, 5] and "length" in study.curves


def corridor(rng, step_reward=-1):
    return td.GridWorld(["S" + "." * rng.integers(1, 30) + "G"], step_reward=step_reward, gamma=1, moves=2)


def test_environments_are_drawn_for_each_seed_and_paired():
    study = td.sweep(
        ["sarsa", "q-learning"], corridor, env_args={"step_reward": [-1, -2]}, seeds=6, steps=30_000, **BOOK
    )
    optima = (study.runs["start_value"] + study.runs["gap"]).to_numpy().reshape(2, 2, 6)
    assert (optima[0] == optima[1]).all() and (optima[:, 1] == 2 * optima[:, 0]).all() and len({*optima[0, 0]}) > 3
    assert optima[0, 0].tolist() == [1 - study.agent(run).env.n_states for run in range(6)]


@pytest.mark.parametrize("scale", [False, True])
def test_runs_with_their_own_features_are_those_of_lone_agents(scale):
    def drawn(seed):
        return td.Linear(np.random.default_rng(seed).normal(size=(7, 3)), scale=scale)

    study = td.sweep("td", "random-walk", seeds=130, steps=200, features=drawn, alpha=0.05, lam=0.5, tables=True)
    for seed in 0, 1, 7, 129:
        agent = td.TD("random-walk", features=drawn(seed), alpha=0.05, lam=0.5, seed=seed).learn(200)
        assert study.tables[seed].tobytes() == agent.q.tobytes() == study.agent(seed).q.tobytes()


def test_panels_and_what_they_say():
    study = td.sweep("sarsa", "tiny", seeds=2, steps=50, alpha=[0.1, 0.2, 0.4], epsilon=np.linspace(0.1, 1, 11))
    assert plots.plot_sensitivity(study, "alpha").get_title() == "Sensitivity to alpha, at the best epsilon"
    panels = plots.plot_sensitivity(study, "epsilon", by="alpha").axes
    assert [panel.get_title() for panel in panels] == [f"alpha {a}: Sensitivity to epsilon" for a in (0.1, 0.2, 0.4)]
    assert list(panels[1].lines[0].get_ydata()) == study.summary().query("alpha == 0.2")["mean"].tolist()
    assert len({panel.get_ylim() for panel in panels}) == 1 and len(study.plot(by="alpha").axes) == 9


def test_the_collision_study_finds_three_tiers(monkeypatch):
    for name in "TDC", "V-trace":  # each takes seconds to compile, and has tests of its own
        monkeypatch.delitem(collision.CONTENDERS, name)
    study = collision.run(seeds=20, alphas=2.0 ** -np.array([5, 7, 9]), lambdas=[0, 0.9])
    means = study.runs.groupby(["method", "lam", "alpha"])["mean_weighted_error"].mean()
    best, without_traces = means.groupby("method").min(), means[:, 0].groupby("method").min()
    assert best[["emphatic TD", "off-policy TD", "GTD2"]].max() < best["tree backup"]
    assert without_traces["emphatic TD"] < without_traces.drop("emphatic TD").min() / 2
