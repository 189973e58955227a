"""`tdlab evaluate`: try a saved agent out."""

from typing import Annotated

from cyclopts import Parameter

import tdlab
from tdlab.cli.methods import to_load
from tdlab.cli.options import Count, EnvArgs, Json, Transfer, environment
from tdlab.cli.output import show, show_json
from tdlab.cli.parsing import as_number


def evaluate(
    file: str,
    /,
    *,
    episodes: Count = "1000",
    max_steps: Count = None,
    seed: Count = None,
    env: Annotated[str | None, Parameter(metavar="ENV")] = None,
    env_arg: EnvArgs = (),
    method: Annotated[str | None, Parameter(metavar="NAME")] = None,
    opponent: Annotated[str | None, Parameter(metavar="FILE")] = None,
    transfer: Transfer = False,
    json: Json = False,
) -> None:
    """Play a saved agent's greedy policy, and report its mean return.

    Args:
        file: An agent saved by 'tdlab train --save'.
        episodes: How many to play. The default is 1000.
        max_steps: Cut episodes off here. The default is the environment's limit, else 10,000.
        seed: The default follows from the agent's own.
        env: The environment, where that is your own code.
        method: The method, where that is not built in: one of td.rules, or FILE.py:NAME.
        opponent: In a game for two, another saved agent. The default is random play.
    """
    world = None if env is None else environment(env, env_arg)
    agent = tdlab.load(file, world, method=to_load(method), transfer=transfer)
    rival = opponent if opponent in (None, "random") else tdlab.load(opponent, world, transfer=transfer)
    limits = {"max_steps": as_number(max_steps), "seed": as_number(seed)}
    result = tdlab.evaluate(agent, as_number(episodes), opponent=rival, **limits)
    if json:
        names = "mean", "interval", "cut_off", "max_steps", "wins", "wins_interval", "draws", "losses", "wins_by_side"
        figures = {name: getattr(result, name) for name in names if hasattr(result, name)}
        show_json({"env": agent.env.name, "episodes": len(result.returns)} | figures)
        return
    show(f"{agent.method} on {agent.env.name}, after {agent.steps:,} steps", style="bold")
    show(str(result))
