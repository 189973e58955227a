"""`tdlab train`: learn, show the result and judge it."""

import time
from typing import TYPE_CHECKING, Any

import tdlab
from tdlab.cli.check import figures
from tdlab.cli.options import Count, EnvArgs, EnvName, Json, MethodOptions, Plot, Word, environment
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number
from tdlab.cli.view import show_values
from tdlab.errors import NoFiniteAnswer, one_of

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent

QUICK_TO_CHECK = 20_000  # outcomes in the model


def train(
    env: EnvName,
    /,
    *,
    method: Word = None,
    steps: Count = None,
    episodes: Count = None,
    seed: Count = None,
    env_arg: EnvArgs = (),
    options: MethodOptions = MethodOptions(),  # noqa: B008 (it is frozen)
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Train an agent, show what it learned, and say how far from optimal it is.

    Args:
        method: q-learning (the default), sarsa, expected-sarsa, monte-carlo, or td to predict a policy's values.
        steps: How long to learn, such as 1e6. The default suits the environment.
        episodes: How long to learn, in episodes instead.
        seed: The same seed gives the same result. The default is a new one, which is printed.
    """
    world = environment(env, env_arg)
    if plot is not None:
        from tdlab import plots

        plots.check_picture_path(plot)
    from tdlab.agents.methods import BY_NAME

    kind = BY_NAME[one_of("method", "q-learning" if method is None else method, BY_NAME)]
    agent = kind(world, seed=as_number(seed), **options.keywords(world))
    began = time.perf_counter()
    try:
        agent.learn(as_number(steps), as_number(episodes))
    except KeyboardInterrupt:
        _report(agent, time.perf_counter() - began, json, interrupted=True)
        raise
    _report(agent, time.perf_counter() - began, json)
    if plot is not None:
        plots.save_figure(plots.plot_agent(agent), plot)


def _report(agent: "Agent", seconds: float, json: bool, *, interrupted: bool = False) -> None:
    report: dict[str, Any] = {
        "env": agent.env.name,
        "method": agent.method,
        "gamma": agent.gamma,
        "seed": agent.seed,
        "steps": agent.steps,
        "episodes": agent.episodes,
        "seconds": seconds,
        "interrupted": interrupted,
        "policy": agent.policy,
        "v": agent.v,
    } | _judge(agent, interrupted)
    if json:
        show_json(report)
        return
    objective = "average reward" if agent.settings.average_reward else f"gamma {agent.gamma:g}"
    show(f"{agent.method} on {agent.env.name}, {objective}", style="bold")
    policy = None if agent.settings.predicts else report["policy"]
    if policy is not None or report["v"] is not None:
        show_values(agent.env, report["v"], policy, reachable_only=True)
    run = f"{agent.steps:,} steps, {agent.episodes:,} episodes, {seconds:.3f} seconds, seed {agent.seed}"
    show("", f"Stopped after {run}" if interrupted else run, report["verdict"])


def _judge(agent: "Agent", in_a_hurry: bool) -> dict[str, Any]:
    model = agent.env.model
    unknown = dict.fromkeys(["start_value", "optimal_start_value", "gap"])
    if model is None:
        return unknown | {"verdict": "There is no known model to check against."}
    if in_a_hurry and len(model.reward) > QUICK_TO_CHECK:
        return unknown | {"verdict": "Not checked against the exact answer, which would take a while."}
    try:
        return figures(tdlab.check(agent, quiet=True), agent.env)
    except NoFiniteAnswer as error:
        return unknown | {"v": None, "verdict": f"The estimates cannot settle, as there is {error}."}
