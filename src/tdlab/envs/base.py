"""What every kind of environment tells the rest of tdlab."""

from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from tdlab.envs.mdp import MDP


class Environment(gymnasium.Env[Any, Any]):
    """A Gymnasium environment whose states and actions tdlab numbers from 0."""

    name: str
    n_states: int
    n_actions: int
    gamma: float = 0.99  # the discount that methods use when given none
    limit: int | None = None  # an episode is cut off after this many steps

    @property
    def model(self) -> "MDP | None":
        """The exact model, where one is known."""
        return None

    def state_index(self, observation: Any) -> int:
        """The table row for an observation."""
        raise NotImplementedError

    def action_index(self, action: Any) -> int:
        """The table column for an action."""
        raise NotImplementedError

    def state_label(self, state: int) -> Any:
        """The user's own name for a table row."""
        raise NotImplementedError

    def action_label(self, action: int) -> Any:
        """The user's own name for a table column."""
        raise NotImplementedError
