"""`sweep`, and the study that it returns."""

import itertools
from collections.abc import Generator
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd

from tdlab.agents.agent import Agent
from tdlab.errors import InputError, count, flag, require_room
from tdlab.io.files import FilePath
from tdlab.io.pacing import Pace
from tdlab.jit import Array
from tdlab.runtime.batch import Batch
from tdlab.runtime.history import first_rows
from tdlab.studies import evidence, frames
from tdlab.studies.dispatch import results
from tdlab.studies.folder import Folder
from tdlab.studies.plan import Plan, Task, make_plan
from tdlab.studies.summary import Summary, chosen_metric, preview, ranking, summarise
from tdlab.studies.work import Piece, Worker
from tdlab.usercode.twin import Mismatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 10_000
BYTES_PER_RUN = 400  # at the peak, while the table of runs is built


def sweep(
    methods: Any,
    env: Any,
    *,
    seeds: Any = 100,
    steps: int | None = None,
    episodes: int | None = None,
    points: int = 100,
    exact: bool | None = None,
    tables: bool = False,
    out: FilePath | None = None,
    recheck: bool = True,
    jobs: int | None = None,
    cluster: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> "Study":
    """Run each method with each setting on the same seeds. Every list is an axis.

    Args:
        methods: A method or a list of them. Each is a name such as "sarsa", a class, or your own target or rule.
        env: Anything that `make` takes, or a function that makes an environment.
        seeds: How many, counting from 0, or a list. A run gives exactly what a lone agent with its seed would.
        steps: How long each run learns. The default suits the environment.
        episodes: How long each run learns, in episodes instead.
        points: The most points that a learning curve may have.
        exact: Whether to measure against the exact answer. By default, wherever a model is small enough to solve.
        tables: Keep each run's final table.
        out: A folder to save in as it goes. The same sweep then runs only what is missing there.
        recheck: Repeat some saved runs of your own code, and refuse the folder if they differ. False takes your word.
        jobs: How many cores to use; by default all. With 1, everything runs in the calling thread.
        cluster: A Dask client, or a scheduler's address, to run on instead.
        progress: Whether to show a progress bar. By default a long sweep does, in a terminal or notebook.
        keywords: The methods' own, such as `alpha=[0.1, 0.5]`.

    Example:
        >>> study = td.sweep(["sarsa", "q-learning"], "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> print(study.summary())
    """
    options = {
        "points": count("points", points, 1, MOST_POINTS),
        "exact": None if exact is None else flag("exact", exact),
        "tables": flag("tables", tables),
    }
    jobs = joblib.cpu_count() if jobs in (None, -1) else count("jobs", jobs, 1, 4096)
    recheck = flag("recheck", recheck)
    saved = out is not None and Folder.version_at(out)
    plan = make_plan(methods, env, seeds, steps, episodes, keywords, saved, **options)
    runs = len(plan.settings) * len(plan.seeds)
    require_room(f"a table of {runs:,} runs", BYTES_PER_RUN * runs)
    if tables:
        cells = sum(setting.source.env.n_states * setting.source.env.n_actions for setting in plan.settings)
        require_room("keeping every table", 16 * cells * len(plan.seeds))
    folder = None if out is None else Folder(out, plan, recheck)
    study = Study(plan, folder, jobs, cluster, progress)
    if folder:
        frames.write(folder.path, runs=study.runs, curves=study.curves)
    return study


class Study:
    """The results of a sweep, as `td.sweep` returns them.

    Attributes:
        settings: A row per setting: its number, method and place on each axis.
        runs: A row per run.
        curves: A row per setting and point, with means over the runs and their 95% intervals.
        tables: With `tables=True`, each run's final (states, actions) values.
        axes: The names of the keywords that vary.
        unit: What the budget counts: steps or episodes.
        continuing: For each setting, whether its task never ends.

    Example:
        >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> returns = study.runs.groupby("alpha")["mean_return"].mean()
    """

    def __init__(self, plan: Plan, folder: Folder | None, jobs: int, cluster: Any, progress: bool | None) -> None:
        self._plan, self._folder, self._jobs, self._cluster, self._progress = plan, folder, jobs, cluster, progress
        self.unit = plan.unit
        self.settings = pd.DataFrame([{"setting": i} | setting.labels for i, setting in enumerate(plan.settings)])
        self.axes: list[str] = list(self.settings.columns[2:])
        self.continuing = [setting.source.env.continuing for setting in plan.settings]
        self._measure()

    def _measure(self) -> None:
        plan, self._fresh = self._plan, dict[int, pd.DataFrame]()
        try:
            self._pieces = self._run(list(plan.tasks(list(range(len(plan.settings))), plan.seeds)))
        except Mismatch:
            self._start_again()
            return
        self.runs = frames.runs(self.settings, self._pieces, plan.seeds)
        self.curves = frames.curves(self.settings, self._pieces, plan)

    def _start_again(self) -> None:
        """Compiled code has proved to differ from Python, so every run is made again in Python."""
        if self._folder:
            self._folder.discard_results()
        for setting in self._plan.settings:
            setting.source.choose_route()
        vars(self).pop("tables", None)
        self._measure()

    def __repr__(self) -> str:
        return f"<Study: {len(self.settings):,} settings x {len(self._plan.seeds):,} seeds; see summary() and plot()>"

    def _repr_html_(self) -> str:
        return preview(self)

    @cached_property
    def tables(self) -> list[Array]:
        """Each run's final (states, actions) values, if the sweep had `tables=True`."""
        if not self._plan.tables:
            raise InputError("this sweep kept no tables; pass tables=True, or replay one run with study.agent(i)")
        return [table for pieces in self._pieces.values() for piece in pieces for table in piece["tables"]]

    def agent(self, i: int) -> Agent:
        """Make one run again, and return its agent.

        Args:
            i: The run's row in `runs`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> agent = study.agent(0)
        """
        setting, seed = divmod(count("the run's row", i, high=len(self.runs) - 1), len(self._plan.seeds))
        source, settings, _, budget = self._plan.settings[setting]
        batch = Batch(source.fresh(), settings, [self._plan.seeds[seed]], rows=first_rows(source.env))
        agent = self._plan.methods[settings.method.name].from_batch(batch)
        return agent.learn(steps=budget) if self.unit == "steps" else agent.learn(episodes=budget)

    def fresh_runs(self, settings: list[int]) -> pd.DataFrame:
        """Run some settings on as many new seeds, and return a table like `runs`.

        Args:
            settings: Their numbers in `settings`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> again = study.fresh_runs([1])
        """
        seeds = self._plan.seeds.max() + 1 + np.arange(len(self._plan.seeds))
        new = [setting for setting in dict.fromkeys(settings) if setting not in self._fresh]
        if tasks := [task for setting in new for task in self._plan.tasks([setting], seeds)]:
            try:
                finished = self._run(tasks)
            except Mismatch:
                self._start_again()
                raise
            for setting, pieces in finished.items():
                self._fresh[setting] = frames.runs(self.settings, {setting: pieces}, seeds)
        return pd.concat([self._fresh[setting] for setting in settings], ignore_index=True)

    @property
    def default_metric(self) -> str:
        """rms_error where every setting predicts and the exact answer is known, and otherwise mean_return."""
        predicts = all(setting.settings.given_policy is not None for setting in self._plan.settings)
        return "rms_error" if predicts and "rms_error" in self.runs else "mean_return"

    def ranking(self, metric: str | None = None) -> pd.DataFrame:
        """A row per setting with its mean score, best first. Failed runs count before means.

        Args:
            metric: A column of `runs`, such as final_return or gap. By default, `default_metric`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> best = study.ranking("final_return").iloc[0]
        """
        return ranking(self, chosen_metric(self, metric))

    def summary(self, metric: str | None = None) -> Summary:
        """Means with 95% intervals, the best setting scored on fresh seeds, and paired differences between methods.

        Args:
            metric: A column of `runs`, such as final_return or gap. By default, `default_metric`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> print(study.summary("final_return"))
        """
        return summarise(self, metric)

    def plot(self, metric: str | None = None, **keywords: Any) -> "Figure":
        """Draw learning curves with their bands, and the sensitivity to each axis.

        Args:
            metric: A column of `runs`, such as final_return or gap. By default, `default_metric`.
            keywords: `ax`, a Matplotlib Axes on which to draw only the first panel.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> figure = study.plot()
        """
        from tdlab.plots import plot_study

        return plot_study(self, metric, **keywords)

    def _run(self, tasks: list[Task]) -> dict[int, list[Piece]]:
        """Each setting's pieces, in order of seed."""
        folder = self._folder
        if folder:
            folder.require_same_code()
        pieces = {task.name: piece for task in tasks if folder and (piece := folder.read(task))}
        doubted = [
            task for task in tasks if folder and task.name in pieces and folder.in_doubt(task, pieces[task.name])
        ]
        repeats = [
            repeat
            for _, alike in itertools.groupby(doubted, lambda task: task.setting)
            for repeat in evidence.repeats(self._plan, [(task, pieces[task.name]) for task in alike])
        ]
        outdated = self._complete(pieces, [task for task in tasks if task.name not in pieces], repeats)
        self._complete(pieces, [task for task in doubted if task.setting in outdated], [])
        by_setting: dict[int, list[Piece]] = {task.setting: [] for task in tasks}
        for task in tasks:
            by_setting[task.setting].append(pieces[task.name])
        return by_setting

    def _complete(self, pieces: dict[str, Piece], missing: list[Task], repeats: list[tuple[Task, Piece]]) -> set[int]:
        """Run what is missing, and keep none of it until the repeats agree. Returns the settings to measure anew."""
        awaited, held, outdated = {task.name: old for task, old in repeats}, [], set()
        with closing(self._results([task for task, _ in repeats] + missing)) as finishing:
            for task, piece in finishing:
                if task.name not in awaited:
                    held.append((task, piece))
                elif evidence.agree(old := awaited.pop(task.name), piece):
                    if "runs.start_value" in piece.keys() - old.keys():  # saved before simulators had models
                        outdated.add(task.setting)
                else:
                    if self._plan.settings[task.setting].runs_users_code:
                        raise self._changed(task, piece)
                    outdated.add(task.setting)  # its data are the same, so it is tdlab that has changed
                while held and not awaited:
                    finished, result = held.pop()
                    pieces[finished.name] = result
                    if self._folder:
                        self._folder.write(finished, result)
        return outdated

    def _results(self, tasks: list[Task]) -> Generator[tuple[Task, Piece]]:
        cluster = None if getattr(self._cluster, "status", None) == "closed" else self._cluster
        done, finishing = 0, results(self._plan, tasks, self._jobs, cluster)
        with Pace(0, sum(len(task.seeds) for task in tasks), "runs", self._progress) as pace, closing(finishing):
            for task, piece in finishing:
                yield task, piece
                pace.lap(0, done := done + len(task.seeds))

    def _changed(self, task: Task, piece: Piece) -> InputError:
        """Running it once more tells edited code from code that never gives the same twice."""
        assert self._folder
        path, name = self._folder.path, self._plan.settings[task.setting].source.env.name
        if evidence.agree(piece, Worker(self._plan).do([task])[0]):
            return InputError(
                f"{path} holds a different sweep (its runs on {name} now give other results); choose another folder"
            )
        return InputError(
            f"{name} gives different runs from one seed, so nothing shows that {path} holds this sweep; "
            "draw all chance from rng or self.np_random, choose another folder, "
            "or if nothing has changed pass recheck=False (--no-recheck)"
        )
