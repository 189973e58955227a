"""`tdlab train`: learn, show the result and judge it."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from cyclopts import Parameter

import tdlab
from tdlab.cli import guard, process
from tdlab.cli.check import figures
from tdlab.cli.methods import MethodName, method_named, to_load
from tdlab.cli.options import (
    At,
    Count,
    EnvArgs,
    Json,
    MethodOptions,
    OutFile,
    Plot,
    Transfer,
    Word,
    XVariable,
    YVariable,
    environment,
    given_in,
    setting,
)
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number
from tdlab.cli.view import labels, plot_view, show_values
from tdlab.envs.base import objective_name
from tdlab.errors import InputError, NoFiniteAnswer

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent

QUICK_TO_CHECK = 20_000  # outcomes in the model
_LEADS: dict[str | None, str] = {
    "stable": "The policy was stable after ",
    "done": "Done, by its own evidence, after ",
    "cap": "Still learning when it reached the cap of ",
}


def train(
    env: Annotated[str | None, Parameter(help="A name that 'tdlab envs' lists, or a file.")] = None,
    /,
    *,
    method: MethodName = None,
    steps: Count = None,
    episodes: Count = None,
    until_stable: Count = None,
    seed: Count = None,
    env_arg: EnvArgs = (),
    resume: Annotated[str | None, Parameter(metavar="FILE")] = None,
    transfer: Transfer = False,
    options: MethodOptions = MethodOptions(),  # noqa: B008 (it is frozen)
    track: bool = False,
    save: OutFile = None,
    csv: OutFile = None,
    plot: Plot = None,
    x: XVariable = None,
    y: YVariable = None,
    at: At = (),
    dims: Word = None,
    gif: OutFile = None,
    json: Json = False,
) -> None:
    """Train an agent, show what it learned, and say how far from optimal it is.

    Args:
        steps: How long to learn, such as 1e6. By default it learns until it is done, or for about a minute.
        episodes: How long to learn, in episodes instead.
        until_stable: Stop early once the policy has not changed for this many steps (episodes, with --episodes).
        seed: The same seed gives the same result. The default is a new one, which is printed.
        resume: Go on from a saved agent, with its environment and settings. Unless built in, give --method again.
        track: Measure the true error and the policy's true value along the way, for --plot and --json.
        save: Save the agent, after Ctrl-C too.
        csv: Write the values and the policy as a table.
        dims: For --plot with continuous states: the one or two dimensions to draw, such as 0,2.
        gif: Save the learning on a grid as a GIF.
    """
    if env is None and (resume is None or env_arg):
        raise InputError("train needs ENV, an environment, such as: tdlab train cliff")
    if transfer and resume is None:
        raise InputError("--transfer has no meaning without --resume")
    guard.writes(save, csv, plot, gif)
    world = None if env is None else environment(env, env_arg)
    if resume is None:
        agent = new_agent(world, method_named(method), seed, options)
    else:
        with guard.updating(save, resume):
            agent = tdlab.load(resume, world, method=to_load(method), transfer=transfer)
        _require_same_run(agent, resume, method, seed, options)
    view = plot_view(plot, x, y, at, agent.env)
    if csv is not None and agent.env.continuous:
        raise InputError(f"--csv writes a table, and {agent.env.name} has continuous states; use --save")
    if dims is not None and (plot is None or not agent.env.continuous):
        raise InputError("--dims has no meaning without --plot and continuous states")
    if dims is not None and (x is not None or y is not None):
        raise InputError("--dims chooses what --x and --y do; give one or the other")
    if gif is not None and (track or until_stable):
        raise InputError("--gif cannot be combined with --track or --until-stable")
    began, stopped = time.perf_counter(), None
    with ExitStack() as saving:
        if save is not None or csv is not None:
            saving.enter_context(process.saving)
        try:
            if gif is None:
                agent.learn(as_number(steps), as_number(episodes), track=track, until_stable=as_number(until_stable))
            else:
                agent.animate(gif, as_number(steps), as_number(episodes))
        except KeyboardInterrupt as interrupt:
            stopped = interrupt
        seconds = time.perf_counter() - began
        try:
            if save is not None:
                agent.save(save)
            if csv is not None:
                agent.to_csv(csv)
        finally:  # what could not be saved is still shown
            saving.close()
            _report(agent, seconds, json, interrupted=stopped is not None)
    if stopped:
        raise stopped
    if plot is not None:
        tdlab.plots.save_figure(agent.plot(dims=dims and list(map(as_number, dims.split(","))), **view), plot)


def new_agent(world: Any, method: type["Agent"], seed: str | None, options: MethodOptions) -> "Agent":
    keywords = {name: setting(name, given, world) for name, given in given_in(options).items()}
    return method(world, seed=as_number(seed), **keywords)


def _require_same_run(agent: "Agent", path: str, method: str | None, seed: str | None, options: MethodOptions) -> None:
    """The command that began a run may be repeated, but it cannot change the run."""
    given, kind = given_in(options), type(agent) if method is None else method_named(method)
    saved: dict[str, Any] = agent.settings.keywords | {"method": agent.method, "seed": agent.seed}
    asked: dict[str, Any] = saved | {"method": kind.method, "seed": as_number(seed or str(agent.seed))}
    if given:
        asked |= new_agent(agent.env, kind, seed, options).settings.keywords
    for name in "method", "seed", *given:
        key = "exploration" if name == "epsilon" else name
        if not np.array_equal(asked.get(key, []), saved.get(key, [])):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} cannot change on --resume; {path} was saved with {key} {saved.get(key)}")


def _report(agent: "Agent", seconds: float, json: bool, *, interrupted: bool = False) -> None:
    report: dict[str, Any] = (
        {
            "env": agent.env.name,
            "method": agent.method,
            "gamma": agent.gamma,
            "route": agent.env.route,
            "seed": agent.seed,
            "steps": agent.steps,
            "episodes": agent.episodes,
            "seconds": seconds,
            "interrupted": interrupted,
            "stable": agent.stable,
            "stopped": agent.stopped,
            "average_reward": agent.average_reward,
            "features": agent.settings.features and str(agent.settings.features),
            "policy": None if agent.env.continuous else agent.policy,
            "v": None if agent.env.continuous else agent.v,
        }
        | labels(agent.env)
        | _judge(agent, interrupted)
    )
    if json:
        show_json(report | ({"curve": agent.curve.to_dict("list")} if agent.batch.notes.get("curve") else {}))
        return
    objective = objective_name(agent.gamma, agent.settings.average_reward)
    route = f"; {agent.env.route}" if agent.env.compiled else ""  # the slow one was told at once
    show(f"{agent.method} on {agent.env.name}, {objective}{route}", style="bold")
    if agent.settings.features:
        show(f"features: {report['features']}" + (f"; lam {agent.settings.lam:g}" if agent.settings.lam else ""))
    policy = None if agent.settings.predicts else report["policy"]
    if policy is not None or report["v"] is not None:
        visited = agent.batch.memory.get("visited")
        show_values(agent.world, report["v"], policy, reachable_only=True, visited=visited)
    run = f"{agent.steps:,} steps, {agent.episodes:,} episodes, {seconds:.3f} seconds, seed {agent.seed}"
    show("", ("Stopped after " if interrupted else _LEADS.get(agent.stopped, "")) + run, report["verdict"])


def _judge(agent: "Agent", in_a_hurry: bool) -> dict[str, Any]:
    model = agent.world.model
    unknown = dict.fromkeys(["start_value", "optimal_start_value", "gap"])
    if in_a_hurry and (model is None or len(model.reward) > QUICK_TO_CHECK):
        return unknown | {"verdict": "Not checked, as that would take a while."}
    try:
        result: Any = tdlab.check(agent, quiet=True)
        is_exact = result.start_value is not None and not agent.env.continuous
        return figures(result, agent.env) if is_exact else vars(result) | {"verdict": str(result)}
    except NoFiniteAnswer as error:
        return unknown | {"v": None, "verdict": f"The estimates cannot settle, as there is {error}."}
