"""`tdlab sweep`: run methods and settings on many seeds, and compare them."""

import functools
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import tdlab
from tdlab.cli import guard
from tdlab.cli.methods import DEFAULT, MethodName, method_named
from tdlab.cli.options import Count, EnvArgs, EnvName, Json, MethodOptions, Plot, Word, environment, given_in, setting
from tdlab.cli.output import show_json, show_lines
from tdlab.cli.parsing import as_number, split
from tdlab.envs.base import Environment
from tdlab.errors import one_of
from tdlab.io.files import write_table


def sweep(
    env: EnvName,
    /,
    *,
    method: MethodName = DEFAULT,
    seeds: Count = "100",
    steps: Count = None,
    episodes: Count = None,
    env_arg: EnvArgs = (),
    options: MethodOptions = MethodOptions(),  # noqa: B008 (it is frozen)
    metric: Word = None,
    points: Count = "100",
    jobs: Count = None,
    cluster: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    out: Annotated[str | None, Parameter(metavar="DIR")] = None,
    recheck: Annotated[bool, Parameter(negative="--no-recheck")] = True,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Compare methods and settings over many seeds.

    Commas make an axis of the method or of any setting: --method sarsa,q-learning --alpha 0.1,0.5,default

    Args:
        seeds: How many seeds each setting runs on (100), or a list of them.
        steps: How long each run learns, such as 1e6. The default suits the environment.
        episodes: How long each run learns, in episodes instead.
        metric: What to compare: mean_return (the default), final_return, rms_error (the default for prediction),
            mean_rms_error, start_value, gap, steps or episodes.
        points: The most points that a curve may have (100).
        jobs: How many cores to use. The default is all.
        cluster: Run on the Dask cluster whose scheduler is here.
        out: Save in this folder as it goes. The same command then runs only what is missing.
        recheck: Repeat some saved runs of your own code, to see that it has not changed. This is the default.
    """
    from tdlab.studies.summary import METRICS

    _name_outputs(plot, out)
    world = environment(env, env_arg)
    if metric is not None:
        one_of("metric", metric, METRICS)
    if plot is not None:
        _check_plot(plot, out)
    began = time.perf_counter()
    with _telling_on_ctrl_c(out):
        study = tdlab.sweep(
            [method_named(name) for name in split("method", str(method))],
            world,
            seeds=_axis("seeds", seeds, world),
            steps=as_number(steps),
            episodes=as_number(episodes),
            points=as_number(points),
            jobs=as_number(jobs),
            cluster=cluster,
            out=out,
            recheck=recheck,
            **{name: _axis(name, given, world) for name, given in given_in(options).items()},
        )
        summary = study.summary(metric)
        if json:
            tables = {"summary": summary, "best": summary.best, "differences": summary.differences}
            report = {"env": world.name, "runs": len(study.runs), "seconds": time.perf_counter() - began}
            report |= {"metric": summary.metric, "text": summary.text}
            show_json(report | {name: table.to_dict("records") for name, table in tables.items()})
        else:
            show_lines(summary.text)
        pictures: list[str | Path] = [] if plot is None else [plot]
        if out is not None:
            write_table(summary, Path(out).expanduser() / "summary.csv")
            pictures.append(Path(out).expanduser() / "curves.png")
        if pictures:
            figure = study.plot(metric)
            for path in pictures:
                tdlab.plots.save_figure(figure, path)


def _axis(name: str, given: str | bool | None, env: Environment) -> Any:
    """One value, or a list of several."""
    if not isinstance(given, str):
        return given
    values = [None if part == "default" else setting(name, part, env) for part in split(name, given)]
    return values if len(values) > 1 else values[0]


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
