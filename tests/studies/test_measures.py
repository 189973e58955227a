"""What a sweep measures, against lone agents and hand calculations."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from models import model, random_model
from scipy import stats

import tdlab as td
from examples import collision
from tdlab import plots

BOOK = {"alpha": 0.3, "epsilon": 0.2}
ALL = ["regret", "discounted_return", "weighted_error"]


def test_regret_is_what_the_best_policy_would_have_earned_more():
    study = td.sweep("q-learning", "cliff", seeds=9, episodes=60, measures=ALL, **BOOK)
    assert study.runs["regret"].tolist() == pytest.approx(-13 * 60 - study.runs["total_reward"])
    assert study.curves["regret"].tolist() == pytest.approx(
        -13 * study.curves["episode"] - study.curves["total_reward"]
    )
    assert study.runs["discounted_return"].tolist() == pytest.approx(study.runs["mean_return"])  # as gamma is 1


def test_each_measure_follows_from_the_runs_own_log():
    env = random_model()
    row = td.sweep("q-learning", env, seeds=9, steps=701, gamma=0.9, measures=ALL, **BOOK).runs.iloc[8]
    agent, best = td.QLearning(env, gamma=0.9, seed=8, **BOOK), td.solve(env, 0.9)
    log = agent.record(701)
    state, action = log["state"].to_numpy(int), log["action"].to_numpy(int)
    assert row["total_reward"] == pytest.approx(log["reward"].sum())
    assert row["regret"] == pytest.approx((best.v[state] - best.q[state, action]).sum())
    assert row["weighted_error"] == pytest.approx(np.sqrt(((agent.v - best.v)[state] ** 2).mean()))
    returns = log.groupby("episode")["reward"].agg(lambda rewards: rewards @ 0.9 ** np.arange(len(rewards)))
    assert row["discounted_return"] == pytest.approx(returns[: agent.episodes].mean())


def test_the_weighted_error_of_the_collision_task():
    policies = {"policy": collision.policy, "behavior": collision.behavior}
    runs = td.sweep("td", collision.corridor, seeds=2, steps=500_000, alpha=1e-30, measures=ALL[2], **policies).runs
    squares = np.average(0.81 ** np.arange(7, -1, -1), weights=[1, 2, 3, 4, 4, 2, 1, 0.5])
    assert runs["weighted_error"].tolist() == pytest.approx([squares**0.5] * 2, rel=0.005)


def test_your_own_measures():
    def first_episode(agent):
        return agent.history["steps"][0]

    measures = [first_episode, {"best": lambda agent: agent.v.max()}]
    study = td.sweep(
        "q-learning", "maze", seeds=3, episodes=2, q0=[0, 1], measures=measures, lower_is_better="first_episode", **BOOK
    )
    alone = td.QLearning("maze", q0=1, seed=2, **BOOK).learn(episodes=2)
    assert study.runs[["first_episode", "best"]].iloc[5].tolist() == [first_episode(alone), alone.v.max()]
    summary = study.summary("first_episode")
    assert "lower is better" in summary.text and summary.best["fresh"].all()
    assert summary.best["setting"][0] == summary["mean"].idxmin()


@pytest.mark.parametrize(
    ("method", "keywords", "message"),
    [
        ("sarsa", {"measures": "regrets"}, "did you mean 'regret'"),
        ("sarsa", {"measures": lambda agent: 1}, "named functions"),
        ("sarsa", {"measures": {"gap": len}}, "a column already"),
        ("sarsa", {"measures": {"own": lambda agent: agent.q}}, "own must return one number"),
        ("sarsa", {"measures": "regret", "exact": False}, "regret needs the exact values"),
        ("td", {"measures": "regret"}, "regret is for control"),
    ],
)
def test_nonsense_is_refused(method, keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.sweep(
            method, "tiny", seeds=1, steps=10, alpha=0.1, **keywords, **({} if method == "td" else {"epsilon": 0.1})
        )


def test_a_measure_that_was_not_taken_says_how_to_ask():
    with pytest.raises(td.InputError, match="pass measures='regret'"):
        td.sweep("sarsa", "tiny", seeds=1, steps=10, **BOOK).summary("regret")


@pytest.mark.parametrize(("budget", "metric"), [({"episodes": 50}, "steps"), ({"steps": 2000}, "reward_per_step")])
def test_the_default_measure_ranks_planning_on_the_dyna_maze(budget, metric):
    study = td.sweep("q-learning", "maze", seeds=300, alpha=0.1, epsilon=0.1, planning=[0, 5, 50], **budget)
    assert study.default_metric == metric and study.ranking()["planning"].tolist() == [50, 5, 0]


def test_a_run_that_ends_no_episode_stays_in_the_curve():
    trap = model([(0, 0, 0.5, 1, -1, False), (0, 0, 0.5, 0, -1, True), (1, 0, 1, 1, -1, False)])
    study = td.sweep("q-learning", trap, seeds=40, steps=1000, points=10, run_curves=True, exact=False, **BOOK)
    assert (study.curves["runs"] == 40).all()
    last = study.run_curves.query("step == 1000")["return"]
    assert last.tolist() == (study.runs["episodes"] - 1000).tolist()  # each episode before the trap took one step


def test_points_within_an_episode_take_its_return():
    study = td.sweep("q-learning", "cliff", seeds=1, steps=3000, points=3000, **BOOK)
    history = study.agent(0).history
    returns = history["return"].repeat(history["steps"]).tolist()
    assert study.curves["return"][: len(returns)].tolist() == returns
    endless = td.sweep("td", model([(0, 0, 1, 0, 3, False)]), seeds=1, steps=1500, points=15, alpha=0.1, gamma=0.5)
    assert endless.curves["return"].tolist() == pytest.approx([3] * 15)


def test_medians_and_interquartile_means():
    study = td.sweep("sarsa", "cliff", seeds=[*range(3, 20), 77, 2**40], episodes=20, points=4, run_curves=True, **BOOK)
    each, curves = study.run_curves.pivot(index="seed", columns="episode", values="return"), study.curves
    np.testing.assert_allclose(curves["return"], each.mean())
    np.testing.assert_allclose(curves["return_high"], each.mean() + stats.t.ppf(0.975, 18) * each.sem())
    np.testing.assert_allclose(curves[["return_q1", "return_median", "return_q3"]].T, each.quantile([0.25, 0.5, 0.75]))
    np.testing.assert_allclose(curves["return_iqm"], stats.trim_mean(each, 0.25))
    lines = plots.plot_curves(study, average="median", runs=True).lines
    assert len(lines) == 20 and list(lines[-1].get_ydata()) == curves["return_median"].tolist()
    plt.close("all")
