"""Any Gymnasium environment with discrete spaces, stepped in Python."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from tdlab.envs.base import Environment
from tdlab.envs.gym_tables import layers, name_of
from tdlab.envs.spaces import Coding, Points, Rows, is_continuous
from tdlab.envs.twins import twin_of
from tdlab.errors import InputError

MOST_ACTIONS = 100_000
LEGACY = (
    "follows the old Gym interface; make step return (observation, reward, terminated, truncated, info) and reset "
    "return (observation, info), or wrap it with shimmy.GymV21CompatibilityV0"
)


class Bridge(Environment):
    """`mask` is the key of `info` that says which actions are legal. `recipe` is the id and keywords that made it."""

    def __init__(self, env: gymnasium.Env[Any, Any], reason: str, mask: str | None, recipe: Any = None) -> None:
        self.env, self.name, self.mask_key, self.recipe = env, name_of(env), mask, recipe
        self.reason, self.route = reason, f"stepped in Python, as {reason}"
        self.masked = mask is not None
        limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit)]
        self.limit = min(limits, default=None)
        try:
            self.observation_space, self.action_space = env.observation_space, env.action_space
            self._actions = Coding(env.action_space, "action")
            if self._actions.size > MOST_ACTIONS:
                raise InputError(f"it has {self._actions.size:,} actions, and the limit is {MOST_ACTIONS:,}")
            self.n_actions = self._actions.size
            self.continuous = is_continuous(space := env.observation_space)
            self.rows: Any = Points(space) if self.continuous else Rows(space, "observation", self.n_actions)
            if self.continuous and self.masked:
                raise InputError("masks need numbered states, and its observations are continuous")
        except (InputError, AttributeError) as error:
            raise InputError(f"cannot use {self.name}: {error}") from None
        self.twin = twin_of(env) if self.continuous else None
        if self.twin:
            self.route = "compiled, as a twin of Gymnasium's own"
        self.grows = self.rows.grows
        self._columns = Rows(env.action_space, "action", 1)
        self.left_as: Any = None  # who paused in the middle of an episode, and in what state
        self.seeded = False

    @property
    def n_states(self) -> int:  # type: ignore[override]
        return len(self.rows)

    def state_index(self, observation: Any) -> int:
        return self.rows.index(observation)

    def action_index(self, action: Any) -> int:
        return self._columns.index(action)

    def action_at(self, column: int) -> Any:
        return self._actions.member(column)

    def state_label(self, state: int) -> Any:
        return self.rows.label(state)

    def action_label(self, action: int) -> Any:
        return self._actions.label(int(action))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def fingerprint(self) -> list[Any]:
        """The simple attributes of every layer. If they have changed, somebody else has been stepping it."""
        values = [value for layer in layers(self.env) for value in vars(layer).values()]
        simple = int | float | str | tuple | list | np.generic
        return [
            value.tobytes() if isinstance(value, np.ndarray) else repr(value)
            for value in values
            if isinstance(value, simple | np.ndarray) and _is_small(value)
        ]


def _is_small(value: Any) -> bool:
    return (
        value.size <= 10_000
        if isinstance(value, np.ndarray)
        else not isinstance(value, list | tuple) or len(value) <= 32
    )
