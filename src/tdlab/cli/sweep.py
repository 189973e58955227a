"""`tdlab sweep`: run methods and settings on many seeds, and compare them."""

import functools
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import tdlab
from tdlab.cli import experiment as experiments
from tdlab.cli import guard
from tdlab.cli.methods import MethodName
from tdlab.cli.options import Count, Json, MethodOptions, Plot, Word, given_in
from tdlab.cli.output import show_json, show_lines
from tdlab.cli.parsing import as_number, key_values, split
from tdlab.errors import one_of
from tdlab.io.files import write_table

Names = Annotated[str | None, Parameter(metavar="NAMES")]


def sweep(
    env: str,
    /,
    *,
    method: MethodName = None,
    seeds: Count = None,
    steps: Count = None,
    episodes: Count = None,
    env_arg: Annotated[tuple[str, ...], Parameter(metavar="KEY=VALUES")] = (),
    options: MethodOptions = MethodOptions(),  # noqa: B008 (it is frozen)
    metric: Word = None,
    measures: Names = None,
    lower_is_better: Names = None,
    points: Count = None,
    run_curves: bool | None = None,
    by: Names = None,
    jobs: Count = None,
    cluster: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    out: Annotated[str | None, Parameter(metavar="DIR")] = None,
    recheck: Annotated[bool, Parameter(negative="--no-recheck")] = True,
    trust: bool = False,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Compare methods and settings over many seeds.

    Commas make an axis of the method or of any setting: --method sarsa,q-learning --alpha 0.1,0.5,default

    Args:
        env: A name that 'tdlab envs' lists, a map or a model file, or problem.py. Or a whole experiment, as a .toml
            file, which can give each method its own settings; options then override it.
        seeds: How many seeds each setting runs on (100), or a list of them.
        steps: How long each run learns, such as 1e6. The default suits the environment.
        episodes: How long each run learns, in episodes instead.
        env_arg: A setting of the environment, such as slip=0.1, or an axis, such as slip=0,0.1. Repeat it for more.
        metric: What to compare: mean_return, final_return, discounted_return, total_reward, reward_per_step, regret,
            rms_error, mean_rms_error, weighted_error, mean_weighted_error, start_value, gap, steps, episodes, or one
            of your measures. The default suits the sweep.
        measures: What else to measure: regret, discounted_return, weighted_error, or FILE.py:NAME for your own
            function of an agent.
        lower_is_better: Those of your own measures for which that is so.
        points: The most points that a curve may have (100).
        run_curves: Keep each run's curves, with their medians and interquartile means.
        by: In the picture, give each value of this axis its own panels.
        jobs: How many cores to use. The default is all.
        cluster: Run on the Dask cluster whose scheduler is here.
        out: Save in this folder as it goes. The same command, or one with more seeds or settings, then runs only what
            is missing.
        recheck: Repeat some saved runs of your own code, to see that it has not changed. This is the default.
        trust: Let a .toml file run the Python files that it names.
    """
    _name_outputs(plot, out)
    given = {"method": method, "seeds": seeds, "steps": steps, "episodes": episodes, "metric": metric}
    given |= {"measures": measures, "lower_is_better": lower_is_better, "points": points, "by": by}
    experiment = _experiment(env, trust, given | {"run_curves": run_curves} | given_in(options), env_arg)
    arguments, metric, panels = experiments.as_arguments(experiment), experiment.get("metric"), experiment.get("by")
    _prepare_report(experiment, arguments)
    if plot is not None:
        _check_plot(plot, out)
    began = time.perf_counter()
    with _telling_on_ctrl_c(out):
        study = tdlab.sweep(**arguments, jobs=as_number(jobs), cluster=cluster, out=out, recheck=recheck)
        if out is not None:
            experiments.write(experiment, Path(out).expanduser() / "sweep.toml")
        summary = study.summary(metric)
        if json:
            tables = {"summary": summary, "best": summary.best, "differences": summary.differences}
            report = {"env": study.envs[0].name, "runs": len(study.runs), "seconds": time.perf_counter() - began}
            report |= {"metric": summary.metric, "text": summary.text}
            show_json(report | {name: table.to_dict("records") for name, table in tables.items()})
        else:
            show_lines(summary.text)
        pictures: list[str | Path] = [] if plot is None else [plot]
        if out is not None:
            write_table(summary, Path(out).expanduser() / "summary.csv")
            pictures.append(Path(out).expanduser() / "curves.png")
        if pictures:
            figure = study.plot(metric, by=panels)
            for path in pictures:
                tdlab.plots.save_figure(figure, path)


def _experiment(env: str, trust: bool, options: dict[str, Any], env_args: tuple[str, ...]) -> dict[str, Any]:
    is_file = env.lower().endswith(".toml")
    experiment: dict[str, Any] = experiments.read(Path(env).expanduser(), trust) if is_file else {"env": env}
    if options["steps"] or options["episodes"]:
        experiment = {name: value for name, value in experiment.items() if name not in ("steps", "episodes")}
    experiment |= {name: _values(name, given, as_number) for name, given in options.items() if given is not None}
    if pairs := key_values(env_args, as_text=True):
        given = {key: _values("env-arg", text, _if_plain_number) for key, text in pairs.items()}
        experiment["env_args"] = experiment.get("env_args", {}) | given
    return experiment


def _values(name: str, given: str | bool, read: Callable[[str], Any]) -> Any:
    """One value, or a list of several."""
    values = list(map(read, split(name.replace("_", "-"), given))) if isinstance(given, str) else [given]
    return values if len(values) > 1 else values[0]


def _if_plain_number(text: str) -> Any:
    return as_number(text) if str(as_number(text)) == text else text  # 007 is a label


def _prepare_report(experiment: dict[str, Any], arguments: dict[str, Any]) -> None:
    """Refuse before the work what could not be shown after it, and see that the metric is measured."""
    from tdlab.studies.measures import METRICS, wanted

    if (metric := experiment.get("metric")) is not None:
        one_of("metric", metric, [*METRICS, *wanted(arguments["measures"])])
        arguments["measures"] += [metric] * (metric in METRICS)
    contenders = arguments["methods"].values() if "contenders" in experiment else []
    varied = [name for own in [arguments, *contenders] for name, value in own.items() if isinstance(value, list)]
    varied += [name for key, x in arguments["env_args"].items() if isinstance(x, list) for name in (key, f"env_{key}")]
    for name in experiments.listed(experiment, "by"):
        one_of("axis", name, ["method", *(each for each in varied if each not in ("methods", "measures", "seeds"))])


def _name_outputs(plot: str | None, out: str | None) -> None:
    from tdlab.studies.folder import RECORDS, RESULTS

    pictures = [] if plot is None else [plot]
    if out is None:
        guard.writes(*pictures)
        return
    folder = Path(out).expanduser()
    records = [folder, *(folder / name for name in RECORDS), *folder.glob("parts/*.npz")]
    guard.writes(to_come=[*(folder / name for name in RESULTS), *pictures], records=records)


def _check_plot(plot: str, out: str | None) -> None:
    folder_to_come = out is not None and not Path(out).exists() and Path(plot).parent == Path(out)
    tdlab.plots.check_picture_path(Path(tempfile.gettempdir(), Path(plot).name) if folder_to_come else plot)


@contextmanager
def _telling_on_ctrl_c(out: str | None) -> Iterator[None]:
    """Speak as the signal arrives, because the process may be ended before busy workers have wound up."""

    @functools.cache
    def tell() -> None:
        advice = f"The same command goes on from what is saved in {out}." if out else "--out DIR would save as it goes."
        print(f"\ntdlab: stopped. {advice}", file=sys.stderr, flush=True)

    def interrupt(*_: Any) -> None:
        tell()
        raise KeyboardInterrupt

    usual = signal.default_int_handler
    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is usual
    if ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        tell()
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, usual)
