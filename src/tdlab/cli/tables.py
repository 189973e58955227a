"""Tables and labels, for the commands."""

from typing import Any

from tdlab.envs.base import Environment
from tdlab.envs.table_files import read_table

__all__ = ["labels", "read_table"]


def labels(env: Environment) -> dict[str, Any]:
    """The JSON keys that say what each state and action number stands for, where the labels are the user's own."""
    if not (env.model and env.model.speaks_labels):
        return {}
    return {
        "states": list(map(env.state_label, range(env.n_states))),
        "actions": list(map(env.action_label, range(env.n_actions))),
    }
