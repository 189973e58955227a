"""`tdlab explain`: each update with its numbers."""

from tdlab.cli.methods import MethodName, method_named
from tdlab.cli.options import Count, EnvArgs, EnvName, Json, MethodOptions, environment
from tdlab.cli.output import show, show_json, show_lines
from tdlab.cli.parsing import as_number
from tdlab.cli.train import new_agent
from tdlab.errors import count

SHORT = {"state": "s", "action": "a", "reward": "r", "next_state": "s'", "next_value": "v'"}
SHORT |= {"average_reward": "avg r", "why": "v' stands for"}


def explain(
    env: EnvName,
    /,
    *,
    method: MethodName = None,
    steps: Count = "10",
    after: Count = "0",
    seed: Count = None,
    env_arg: EnvArgs = (),
    options: MethodOptions = MethodOptions(),  # noqa: B008 (it is frozen)
    json: Json = False,
) -> None:
    """Show the engine's updates, a row each, to follow with a pencil.

    Args:
        steps: How many steps to show. The default is 10.
        after: Learn for this many steps first.
        seed: The same seed gives the same steps.
    """
    agent = new_agent(environment(env, env_arg), method_named(method), seed, options)
    rows = agent.learn(count("after", as_number(after))).explain(as_number(steps))
    if json:
        run = {"env": agent.env.name, "method": agent.method, "gamma": agent.gamma, "seed": agent.seed}
        show_json(run | {"updates": rows.to_dict("records")})
        return
    show(f"{agent.method} on {agent.env.name}, seed {agent.seed}", style="bold")
    if rows.empty:
        show("No update was made: this method waits for later steps. Try more --steps.")
        return
    centring = "- avg r " if "average_reward" in rows else ""
    discount = "" if agent.settings.average_reward else f"{agent.gamma:g} * "
    trace = " * trace" if "trace" in rows else ""
    show(f"target = r {centring}+ {discount}v';  error = target - old;  new = old + alpha{trace} * error")
    if trace:
        show("Earlier steps move too, each by its own trace.")
    rows["why"] = rows.pop("why")
    cells = rows.rename(columns=SHORT).map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else str(cell))
    show("")
    show_lines(cells.to_string(index=False))
