"""`tdlab solve`: exact values."""

import math
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter

import tdlab
from tdlab.cli import guard
from tdlab.cli.options import (
    At,
    Column,
    Count,
    EnvArgs,
    EnvName,
    Gamma,
    Json,
    OutFile,
    Plot,
    WordOrFile,
    XVariable,
    YVariable,
    environment,
    setting,
)
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number
from tdlab.cli.view import labels, plot_view, show_values
from tdlab.envs.base import objective_name


@Parameter(name="*", group=Group("Columns of a model file, where the usual names do not find them", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ModelColumns:
    """Each is a name or a number from 1. Other commands take them by --env-arg.

    Attributes:
        state: The state. Join several columns with commas, as in x,y.
        action: The action taken there.
        next_state: The state that may follow.
        probability: Its probability.
        reward: Its reward.
        terminated: True where the episode ends.
        rewards: A second file, which holds the rewards.
    """

    state: Column = None
    action: Column = None
    next_state: Column = None
    probability: Column = None
    reward: Column = None
    terminated: Column = None
    rewards: Annotated[str | None, Parameter(metavar="FILE")] = None


def solve(
    env: EnvName,
    /,
    *,
    gamma: Gamma = None,
    policy: WordOrFile = None,
    horizon: Count = None,
    average_reward: bool | None = None,
    env_arg: EnvArgs = (),
    columns: ModelColumns | None = None,
    csv: OutFile = None,
    plot: Plot = None,
    x: XVariable = None,
    y: YVariable = None,
    at: At = (),
    json: Json = False,
) -> None:
    """Work out the best policy and its exact values, from a model or a simulator.

    Args:
        policy: Give the values of this policy instead: random or a table file.
        horizon: Count only this many steps. By default all count, whatever the environment's step limit.
        average_reward: Measure the reward per step of a task that never ends.
        csv: Write the values and the policy as a table.
    """
    guard.writes(csv, plot)
    named = {name: text for name, text in vars(columns or ModelColumns()).items() if text is not None}
    world = environment(env, env_arg, **named)
    view = plot_view(plot, x, y, at, world)
    discount, steps = as_number(gamma), as_number(horizon)
    given = setting("policy", policy, world)
    solution = tdlab.solve(world, discount, policy=given, horizon=steps, average_reward=average_reward)
    discount, per_step = world.objective(discount, average_reward, steps).values()

    objective = objective_name(discount, per_step)
    title = f"{'Optimal values' if policy is None else f'Values of the policy {policy}'} on {world.name}, {objective}"
    if steps is not None:
        title += f", horizon {steps:,.0f}"
    arrows = solution.policy if policy is None else None
    if json:
        report = {"env": world.name, "gamma": discount, "start_value": solution.start_value, "gain": solution.gain}
        report |= {"cut": solution.cut, "interval": solution.interval}
        show_json(report | {"policy": solution.policy, "v": solution.v} | labels(world))
    else:
        show(title, style="bold")
        show_values(solution.model, solution.v, arrows)
        show("", _headline(solution.start_value, "best" if policy is None else "policy's", per_step))
        if solution.interval:
            show("With 95% confidence it lies between {:.6g} and {:.6g}.".format(*solution.interval))
        if solution.model.caveat:
            show(solution.model.caveat)
    if csv is not None:
        solution.to_csv(csv)
    if plot is not None:
        tdlab.plots.save_figure(tdlab.plots.plot_solution(solution, title=title, **view), plot)


def _headline(value: float, whose: str, average_reward: bool) -> str:
    if not math.isfinite(value):
        return "The policy has no finite value from the start: it can lose reward forever."
    return f"The {whose} {'reward per step' if average_reward else 'value from the start'} is {value:.6g}."
