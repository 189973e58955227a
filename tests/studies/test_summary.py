"""A study's summary, its pictures and its command."""

import json
import pickle
import shlex
import signal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tdlab as td
from tdlab import plots
from tdlab.cli import main
from tdlab.studies.folder import Folder

BOTH = [td.Sarsa, td.QLearning]


def coin(name="coin"):
    """Bet on a fair coin twice an episode. Every policy earns 1 on average, yet each has its own luck."""
    P, R = np.zeros((2, 5, 2, 5))
    P[0, :, 1:3] = P[1:3, :, 3:] = 0.5
    P[3, :, 3] = P[4, :, 4] = R[0, 0, 1] = R[0, 1, 2] = R[1:3, 0, 3] = R[1:3, 1, 4] = 1
    return td.MDP.from_arrays(P, R, start=0, terminal=[3, 4], gamma=1.0, name=name)


def covers(table, truth, low="low", high="high"):
    return ((table[low] <= truth) & (truth <= table[high])).to_numpy()


def assert_covers_at_95(hits):
    assert stats.binomtest(int(np.sum(hits)), len(hits), 0.95).pvalue > 1e-4, np.mean(hits)


def repeats(number, seeds):
    """Seeds for independent sweeps, with room between them for the fresh ones."""
    return [range(2 * seeds * i, 2 * seeds * i + seeds) for i in range(number)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def cliff():
    return td.sweep(BOTH, "cliff", seeds=30, episodes=200, alpha=[0.1, 0.5], epsilon=0.1)


@pytest.fixture(scope="module")
def diverging():
    return td.sweep(td.Sarsa, "cliff", seeds=20, steps=20_000, alpha=1, lam=[0, 1], trace="accumulating", epsilon=0.1)


def test_means_and_differences_are_students(cliff):
    summary, runs = cliff.summary(), cliff.runs.groupby("setting")["mean_return"]
    assert list(summary) == ["setting", "method", "alpha", "runs", "mean", "low", "high", "diverged", "stuck"]
    for row in summary.itertuples():
        assert (row.low, row.high) == pytest.approx(
            stats.ttest_1samp(runs.get_group(row.setting), 0).confidence_interval()
        )
    fresh = cliff.fresh_runs([1, 3]).groupby("setting")["mean_return"]
    assert list(summary.best["mean"]) == pytest.approx(list(fresh.mean()))
    for row, (source, a, b) in zip(
        summary.differences.itertuples(), [(runs, 0, 2), (runs, 1, 3), (fresh, 1, 3)], strict=True
    ):
        expected = stats.ttest_rel(source.get_group(a), source.get_group(b)).confidence_interval()
        assert (row.low, row.high) == pytest.approx(expected)
        assert row.better == "sarsa"  # as in the book's Example 6.6
    assert "sarsa is better than q-learning by" in summary.text


def test_intervals_differences_and_bands_cover_at_their_rate():
    env, means, bands, differences = coin(), [], [], []
    for seeds in repeats(300, 5):
        study = td.sweep(BOTH, env, seeds=seeds, episodes=200, alpha=0.5, epsilon=0.5, points=2, exact=False, jobs=1)
        summary = study.summary()
        means.append(covers(summary, 1)[0])
        bands += list(covers(study.curves[:2], 1, "return_low", "return_high"))
        differences.append(covers(summary.differences, 0)[0])
        assert summary.differences["distinct"][0] != differences[-1]
    assert_covers_at_95(means)
    assert_covers_at_95(bands)
    assert_covers_at_95(differences)


def test_fresh_seeds_remove_the_luck_of_choosing():
    env, chosen, fresh = coin(), [], []
    options = {"episodes": 50, "alpha": 0.5, "epsilon": [0.0, 0.25, 0.5, 0.75, 1.0], "exact": False, "jobs": 1}
    for seeds in repeats(100, 2):
        summary = td.sweep(td.QLearning, env, seeds=seeds, **options).summary()
        chosen.append(summary["mean"].max())
        fresh.append(summary.best["mean"][0])
    assert np.mean(chosen) - 1 > 4 * stats.sem(chosen)
    assert abs(np.mean(fresh) - 1) < 4 * stats.sem(fresh)


def test_diverged_runs_are_counted_and_cannot_win(diverging):
    summary = diverging.summary()
    assert list(summary["diverged"]) == [0, 20] and list(summary["runs"]) == [20, 20]
    assert "20 of 40 runs (in 1 of 2 settings) diverged" in summary.text and "nan" not in summary.text.lower()
    assert diverging.summary("steps").best["lam"][0] == 0  # though the others took fewer steps before they diverged


@pytest.mark.parametrize("fault", ["diverged", "stuck"])
def test_one_failure_outweighs_a_better_mean(fault):
    study = td.sweep(td.QLearning, "cliff", seeds=10, episodes=100, alpha=[0.1, 0.5], epsilon=0.1)
    assert study.summary().best["alpha"][0] == 0.5
    study.runs.loc[10, ["mean_return", fault]] = np.nan, True
    summary = study.summary()
    assert summary.best["alpha"][0] == 0.1 and summary["mean"][1] > summary["mean"][0]
    assert "1 of 20 runs" in summary.text and "the runner-up (alpha 0.5) is better" not in summary.text.lower()


def test_an_infinite_gap_is_counted(cliff):
    summary = cliff.summary("gap")
    assert list(summary["infinite"]) == list(np.isinf(cliff.runs["gap"]).groupby(cliff.runs["setting"]).sum())
    assert summary["mean"][0] == np.inf and not summary.isna().any(axis=None)
    assert "may never end" in summary.text and "nan" not in summary.text.lower()


@pytest.mark.parametrize(("seeds", "words"), [(1, "apart with one seed"), (5, "their scores are identical")])
def test_no_evidence_reads_as_none(seeds, words):
    summary = td.sweep(BOTH, "driving-home", seeds=seeds, episodes=5, alpha=[0.1, 0.5], epsilon=0.1).summary()
    assert summary.text.count(words) == 3 and "is better than" not in summary.text
    assert "nan" not in summary.text and "inf" not in summary.text and not summary.differences["distinct"].any()


def test_environments_do_not_compete_and_no_choice_needs_no_fresh_seeds():
    summary = td.sweep(BOTH, ["cliff", "windy"], seeds=3, episodes=20, alpha=0.5, epsilon=0.1).summary()
    assert list(summary.best["mean"]) == list(summary["mean"]) and not summary.best["fresh"].any()
    assert list(summary.differences["env"]) == ["cliff", "windy"]


def test_metrics(cliff):
    study = td.sweep(td.TD, "random-walk", seeds=20, episodes=100, alpha=[0.001, 0.1])
    assert study.summary().metric == "rms_error" and study.summary().best["alpha"][0] == 0.1
    study.runs["own"] = -study.runs["rms_error"]
    assert "the seeds that chose it" in study.summary("own").text
    with pytest.raises(td.InputError, match="did you mean 'final_return'"):
        cliff.summary("final_retrun")


def test_a_summary_is_a_data_frame(cliff):
    summary = cliff.summary()
    assert type(summary[summary["alpha"] > 0.2]) is pd.DataFrame
    assert str(summary) == summary.text == pickle.loads(pickle.dumps(summary)).text
    assert "<table" in summary._repr_html_() and "fresh seeds" in summary._repr_html_()


def test_many_settings_stay_legible():
    study = td.sweep(BOTH, "tiny", seeds=2, episodes=5, alpha=np.linspace(0.1, 1, 20), epsilon=[0.001, 0.01, 0.1, 1.0])
    assert len(study.summary()) == 160 and study.summary().text.count("\n") < 25
    panels = study.plot().axes
    assert [len(panel.get_legend().get_texts()) for panel in panels] == [2] * 4
    assert [panel.get_xscale() for panel in panels[2:]] == ["linear", "log"]


def test_pictures_show_the_tables(cliff):
    line = plots.plot_curves(cliff, "length").lines[3]
    assert list(line.get_ydata()) == list(cliff.curves.query("setting == 3")["length"])
    lines = plots.plot_sensitivity(cliff, "alpha", "final_return").lines
    assert [y for line in lines for y in line.get_ydata()] == list(cliff.summary("final_return")["mean"])
    figure, ax = plt.subplots()
    assert cliff.plot(ax=ax) is figure
    with pytest.raises(td.InputError, match="unknown axis"):
        plots.plot_sensitivity(cliff, "lam")


def test_pictures_mark_divergence(diverging):
    curves, _, sensitivity = diverging.plot().axes
    assert curves.get_legend().get_texts()[1].get_text() == "lam 1 (20 diverged)"
    assert [list(line.get_xdata()) for line in sensitivity.lines if line.get_marker() == "x"] == [[1]]


def test_labels_are_plain_text():
    study = td.sweep(BOTH, [coin(name=r"$\nosuch{$"), coin(name="_<b>")], seeds=2, episodes=5, alpha=0.5, epsilon=0.1)
    for figure in study.plot(), plots.plot_curves(study).figure, plots.plot_sensitivity(study, "env").figure:
        figure.canvas.draw()
    assert "<b>" not in study.summary()._repr_html_()


COMMAND = "sweep cliff --method sarsa,q-learning --alpha 0.1,0.5 --epsilon 0.1 --seeds 30 --episodes 200"


def test_the_command_agrees_with_the_library(cliff, tmp_path, capsys):
    out = tmp_path / "new"
    assert main([*COMMAND.split(), "--out", str(out), "--plot", str(out / "own.svg")]) == 0
    assert capsys.readouterr().out == cliff.summary().text + "\n"
    assert list(pd.read_csv(out / "summary.csv")["mean"]) == pytest.approx(list(cliff.summary()["mean"]))
    assert (out / "curves.png").exists() and (out / "own.svg").exists()
    assert main([*COMMAND.split(), "--metric", "gap", "--json"]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert report["runs"] == 120 and [len(report[key]) for key in ("summary", "best", "differences")] == [4, 2, 3]


def test_commas_inside_a_schedule_do_not_split(capsys):
    line = "sweep tiny --alpha '0.5, linear(0.5, 0.1, steps=100)' --epsilon 0.1 --seeds 7,9 --steps 100 --json"
    assert main(shlex.split(line)) == 0
    assert [row["runs"] for row in json.loads(capsys.readouterr().out)["summary"]] == [2, 2]


@pytest.mark.parametrize("option", ["--metric gaps", "--alpha 0.1,,0.5", "--alpha 0.1,7", "--plot a.txt", "--seeds 0"])
def test_bad_options_are_refused_before_the_work(option, tmp_path, capsys):
    assert main(["sweep", "cliff", *option.split(), "--out", str(tmp_path / "new")]) == 2
    assert capsys.readouterr().err.count("\n") == 1 and not (tmp_path / "new").exists()


def test_ctrl_c_says_how_to_go_on(cliff, tmp_path, capsys, monkeypatch):
    arguments, write = [*COMMAND.split(), "--out", str(tmp_path)], Folder.write
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", lambda *given: (write(*given), signal.raise_signal(signal.SIGINT)))
        assert main(arguments) == 130
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    out, err = capsys.readouterr()
    assert out == "" and err.count("same command goes on") == 1
    assert main(arguments) == 0
    assert capsys.readouterr().out == cliff.summary().text + "\n"
