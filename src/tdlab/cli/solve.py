"""`tdlab solve`: exact values."""

import math

import tdlab
from tdlab.cli import guard
from tdlab.cli.options import Count, EnvArgs, EnvName, Gamma, Json, OutFile, Plot, WordOrFile, environment, setting
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number
from tdlab.cli.view import labels, show_values


def solve(
    env: EnvName,
    /,
    *,
    gamma: Gamma = None,
    policy: WordOrFile = None,
    horizon: Count = None,
    average_reward: bool = False,
    env_arg: EnvArgs = (),
    csv: OutFile = None,
    plot: Plot = None,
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
    world = environment(env, env_arg)
    if plot is not None:
        from tdlab import plots

        plots.check_picture_path(plot)
    discount, steps = as_number(gamma), as_number(horizon)
    given = setting("policy", policy, world)
    solution = tdlab.solve(world, discount, policy=given, horizon=steps, average_reward=average_reward)
    if discount is None:
        discount = 1 if average_reward else world.gamma

    objective = "average reward" if average_reward else f"gamma {discount:g}"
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
        show("", _headline(solution.start_value, "best" if policy is None else "policy's", average_reward))
        if solution.interval:
            show("With 95% confidence it lies between {:.6g} and {:.6g}.".format(*solution.interval))
        if solution.model.caveat:
            show(solution.model.caveat)
    if csv is not None:
        solution.to_csv(csv)
    if plot is not None:
        axes = plots.plot_values(solution.model, solution.v, arrows, title=title)
        plots.save_figure(axes.figure.figure, plot)  # the outermost figure


def _headline(value: float, whose: str, average_reward: bool) -> str:
    if not math.isfinite(value):
        return "The policy has no finite value from the start: it can lose reward forever."
    return f"The {whose} {'reward per step' if average_reward else 'value from the start'} is {value:.6g}."
