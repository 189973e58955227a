"""`sweep`, and the study that it returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd

from tdlab.agents.agent import Agent
from tdlab.errors import InputError, count, flag, one_of, require_room
from tdlab.io.files import FilePath
from tdlab.jit import Array
from tdlab.studies import frames
from tdlab.studies.arguments import make_plan
from tdlab.studies.comparing import chosen_metric, ranking, telling_metric
from tdlab.studies.folder import Folder
from tdlab.studies.measures import LOWER_IS_BETTER, wanted
from tdlab.studies.plan import Plan
from tdlab.studies.running import Running
from tdlab.studies.summary import Summary, preview, summarise
from tdlab.usercode.twin import Mismatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 10_000
BYTES_PER_RUN, BYTES_PER_POINT = 400, 300  # at the peak, while their tables are built


def sweep(
    methods: Any,
    env: Any,
    *,
    seeds: Any = 100,
    steps: int | None = None,
    episodes: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    measures: Any = None,
    lower_is_better: Any = (),
    points: int = 100,
    run_curves: bool = False,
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
            Or contenders: a dict from names to dicts, each with a "method" and keywords of its own.
        env: Anything that `make` takes, or a function that makes an environment. A function of `rng` or `seed` draws
            one for each seed.
        seeds: How many, counting from 0, or a list. A run gives exactly what a lone agent with its seed would.
        steps: How long each run learns. The default suits the environment.
        episodes: How long each run learns, in episodes instead.
        env_args: Keywords for the environment, such as `{"slip": [0, 0.1]}`. Here a tuple is one value.
        measures: More columns for `runs`: "regret", "discounted_return", "weighted_error", a function from an agent to
            a number, a dict that names such functions, or a list of these.
        lower_is_better: The names of those of your own measures for which that is so.
        points: The most points that a learning curve may have.
        run_curves: Keep each run's curves, and add their medians and interquartile means to `curves`.
        exact: Whether to measure against the exact answer. By default, wherever a model is small enough to solve.
        tables: Keep each run's final table.
        out: A folder to save in as it goes. The same sweep, or one with more seeds or settings, then runs only what
            is missing there.
        recheck: Repeat some saved runs of your own code, and refuse the folder if they differ. False takes your word.
        jobs: How many cores to use; by default all. With 1, everything runs in the calling thread.
        cluster: A Dask client, or a scheduler's address, to run on instead.
        progress: Whether to show a progress bar. By default a long sweep does, in a terminal or notebook.
        keywords: The methods' own, such as `alpha=[0.1, 0.5]`. One that is a function of `rng` or `seed`, as
            `features` may be, is drawn for each seed.

    Example:
        >>> study = td.sweep(["sarsa", "q-learning"], "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> print(study.summary())
    """
    options = {
        "points": count("points", points, 1, MOST_POINTS),
        "exact": None if exact is None else flag("exact", exact),
        "tables": flag("tables", tables),
        "run_curves": flag("run_curves", run_curves),
        "measures": (asked := wanted(measures)),
    }
    lower = [lower_is_better] if isinstance(lower_is_better, str) else lower_is_better
    lower = [one_of("measure of your own", name, [name for name in asked if asked[name]]) for name in lower]
    jobs = joblib.cpu_count() if jobs in (None, -1) else count("jobs", jobs, 1, 4096)
    recheck = flag("recheck", recheck)
    saved = out is not None and Folder.defaults_at(out)
    plan = make_plan(methods, (env, env_args), seeds, (steps, episodes), keywords, saved, **options)
    _require_room(plan)
    folder = None if out is None else Folder(out, plan, recheck)
    study = Study(plan, lower, Running(plan, folder, jobs, cluster, progress))
    if folder:
        each = {"run_curves": study.run_curves} if run_curves else {}
        frames.write(folder.path, runs=study.runs, curves=study.curves, **each)
    return study


def _require_room(plan: Plan) -> None:
    runs = len(plan.settings) * len(plan.seeds)
    require_room(f"a table of {runs:,} runs", BYTES_PER_RUN * runs)
    if plan.run_curves:
        require_room("keeping every run's curves", BYTES_PER_POINT * runs * len(plan.marks(0)))
    if plan.tables:
        cells = sum(setting.source.env.n_states * setting.source.env.n_actions for setting in plan.settings)
        require_room("keeping every table", 24 * cells * len(plan.seeds))


class Study:
    """The results of a sweep, as `td.sweep` returns them.

    Attributes:
        settings: A row per setting: its number, method and place on each axis.
        runs: A row per run.
        curves: A row per setting and point, with means over the runs and their 95% intervals.
        tables: With `tables=True`, each run's final (states, actions) values.
        run_curves: With `run_curves=True`, a row per run and point.
        axes: The names of the keywords that vary.
        env_axes: Those of them that belong to the environment. Settings compete only within one environment.
        lower_is_better: The columns of `runs` for which that is so. Add to it any such column that you make.
        unit: What the budget counts: steps or episodes.
        envs: For each setting, its environment; if that is drawn, the first seed's.
        continuing: For each setting, whether its task never ends.

    Example:
        >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> returns = study.runs.groupby("alpha")["mean_return"].mean()
    """

    def __init__(self, plan: Plan, lower_is_better: list[str], running: Running) -> None:
        self._plan, self._running = plan, running
        self.unit, self.env_axes, self.lower_is_better = plan.unit, plan.env_axes, {*LOWER_IS_BETTER, *lower_is_better}
        self.settings = pd.DataFrame([{"setting": i} | setting.labels for i, setting in enumerate(plan.settings)])
        self.axes: list[str] = list(self.settings.columns[2:])
        self.envs = [setting.source.env for setting in plan.settings]
        self.continuing = [env.continuing for env in self.envs]
        self._measure()

    def _measure(self) -> None:
        plan, self._fresh = self._plan, dict[int, pd.DataFrame]()
        try:
            self._results = self._running.run(list(range(len(plan.settings))), plan.seeds)
        except Mismatch:
            self._start_again()
            return
        self.runs = frames.runs(self.settings, self._results)
        self.curves = frames.curves(self.settings, self._results, plan)

    def _start_again(self) -> None:
        """Compiled code has proved to differ from Python, so every run is made again in Python."""
        if self._running.folder:
            self._running.folder.discard_results()
        for setting in self._plan.settings:
            setting.source.choose_route()
        for kept in "tables", "run_curves":
            vars(self).pop(kept, None)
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
        return [table for results in self._results.values() for table in results["tables"]]

    @cached_property
    def run_curves(self) -> pd.DataFrame:
        """A row per run and point, if the sweep had `run_curves=True`."""
        if not self._plan.run_curves:
            raise InputError("this sweep kept only the means of its curves; pass run_curves=True")
        return frames.run_curves(self.settings, self._results, self._plan)

    def agent(self, i: int) -> Agent:
        """Make one run again, and return its agent.

        Args:
            i: The run's row in `runs`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> agent = study.agent(0)
        """
        setting, seed = divmod(count("the run's row", i, high=len(self.runs) - 1), len(self._plan.seeds))
        return self._plan.replay(setting, int(self._plan.seeds[seed]))

    def fresh_runs(self, settings: list[int]) -> pd.DataFrame:
        """Run some settings on as many new seeds, and return a table like `runs`.

        Args:
            settings: Their numbers in `settings`.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> again = study.fresh_runs([1])
        """
        seeds = self._plan.seeds.max() + 1 + np.arange(len(self._plan.seeds))
        if new := [setting for setting in dict.fromkeys(settings) if setting not in self._fresh]:
            try:
                finished = self._running.run(new, seeds)
            except Mismatch:
                self._start_again()
                raise
            self._fresh |= {setting: frames.runs(self.settings, {setting: own}) for setting, own in finished.items()}
        return pd.concat([self._fresh[setting] for setting in settings], ignore_index=True)

    @property
    def default_metric(self) -> str:
        """rms_error in prediction with a model. Otherwise mean_return, unless that is the same for nearly all runs."""
        predicts = all(setting.settings.given_policy is not None for setting in self._plan.settings)
        return "rms_error" if predicts and "rms_error" in self.runs else telling_metric(self)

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

    def plot(self, metric: str | None = None, *, by: Any = None, ax: Any = None) -> "Figure":
        """Draw learning curves with their bands, and the sensitivity to each axis.

        Args:
            metric: A column of `runs`, such as final_return or gap. By default, `default_metric`.
            by: An axis, "method", or a list of them. Each of its values gets a row of panels.
            ax: A Matplotlib Axes on which to draw only the first panel.

        Example:
            >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
            >>> figure = study.plot()
        """
        from tdlab.plots import plot_study

        return plot_study(self, metric, ax, by=by)
