"""`tdlab check`: score a table or a policy that was learned elsewhere."""

from typing import TYPE_CHECKING, Any, cast

import tdlab
from tdlab.cli import output
from tdlab.cli.options import EnvArgs, EnvName, Gamma, Json, environment
from tdlab.cli.parsing import as_number
from tdlab.envs.base import Environment, objective_name
from tdlab.envs.loaders.table_files import read_table
from tdlab.errors import number

if TYPE_CHECKING:
    from tdlab.exact.score import Check


def check(table: str, env: EnvName, /, *, gamma: Gamma = None, env_arg: EnvArgs = (), json: Json = False) -> None:
    """Score a Q table or a policy that was learned elsewhere.

    Args:
        table: A .npy or CSV file with a value for each state and action, or an action for each state.
    """
    world = environment(env, env_arg)
    discount = None if gamma is None else number("gamma", as_number(gamma), 0, 1)
    objective = world.objective(discount)
    result = tdlab.check(read_table(table, world), world, discount, quiet=True)
    report = figures(cast("Check", result), world)  # a table is always checked exactly
    if json:
        output.show_json({"env": world.name} | objective | report)
        return
    output.show(f"{table} on {world.name}, {objective_name(**objective)}", style="bold")
    output.show(report["verdict"])
    if report["losses"]:
        rows = [(loss["state"], loss["action"], loss["best"], f"{loss['loss']:.3g}") for loss in report["losses"]]
        output.show("", "Where it loses most, counting how often it is there:")
        output.show(output.table(["state", "takes", "best", "loss"], rows, numeric=["loss"]))


def figures(result: "Check", env: Environment) -> dict[str, Any]:
    """A check as its JSON keys, with the user's own labels."""
    report = {name: value for name, value in vars(result).items() if name != "notes"}
    report["verdict"] = str(result)
    report["stuck_in"] = None if result.stuck_in is None else env.state_label(result.stuck_in)
    report["losses"] = [
        {"state": env.state_label(s), "action": env.action_label(a), "best": env.action_label(best), "loss": loss}
        for s, a, best, loss in result.losses
    ]
    return report
