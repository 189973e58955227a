"""Any Gymnasium environment with discrete spaces, stepped in Python."""

import copy
import functools
import itertools
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from tdlab.envs.base import Environment
from tdlab.envs.gym.chance import Streams
from tdlab.envs.gym.classic import laws_of
from tdlab.envs.gym.copying import copy_of
from tdlab.envs.gym.models import layers, name_of
from tdlab.envs.gym.pauses import leave_mark, mark_on
from tdlab.envs.spaces import Coding, Points, Rows, is_continuous, is_numbers, short_repr
from tdlab.errors import InputError

MOST_ACTIONS = 100_000
MOST_LISTED = 1 << 18  # states whose features are worked out ahead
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
        self.metadata, self.render_mode = env.metadata, env.render_mode
        # A wrapper with a step of the user's own may lift a limit that lies inside it.
        outer = itertools.takewhile(
            lambda layer: str(type(layer).step.__module__).startswith("gymnasium."), layers(env)
        )
        self.limit = min((layer._max_episode_steps for layer in outer if isinstance(layer, TimeLimit)), default=None)
        try:
            self.observation_space, self.action_space = env.observation_space, env.action_space
            self._actions = Coding(env.action_space, "action")
            if self._actions.size > MOST_ACTIONS:
                raise InputError(f"it has {self._actions.size:,} actions, and the limit is {MOST_ACTIONS:,}")
            self.n_actions = self._actions.size
            self.continuous = is_continuous(space := env.observation_space)
            self.rows: Any = Points(space) if self.continuous else Rows(space, "observation", self.n_actions)
        except (InputError, AttributeError) as error:
            raise InputError(f"cannot use {self.name}: {error}") from None
        self.laws = laws_of(env) if self.continuous else None
        self.compiled = bool(self.laws)
        if self.laws:
            self.route = "compiled, by the same laws as Gymnasium's own"
        self.grows = self.rows.grows
        self._columns = Rows(env.action_space, "action", 1)
        self.seeded = False
        self.borrowed = False  # by an evaluation or one run of a sweep, which then seeds all its generators
        self.streams: Streams | None = None  # those that the borrower gave them
        self.resets = 0
        self.truncated: list[int] | None = None  # for an evaluation: the episodes that the environment cut off

    def __deepcopy__(self, memo: dict[int, Any]) -> "Bridge":
        try:
            other = self.around(copy_of(self.env))
        except Exception:
            return self.around(copy_of(self.env, rebuild=True))
        if mark := mark_on(self.core):  # only a whole copy is in the middle of the same episode
            leave_mark(other.core, mark)
        return other

    def around(self, env: gymnasium.Env[Any, Any], *, borrowed: bool = False) -> "Bridge":
        """A separate bridge with the same numbering, to this environment or a copy of it."""
        other = copy.copy(self)
        other.env, other.rows, other.borrowed = env, copy.deepcopy(self.rows), borrowed
        other.streams, other.resets = None, 0
        return other

    def as_points(self) -> "Bridge":
        """A bridge to the same environment that takes its observations for points, and does not number them."""
        other = self.around(self.env, borrowed=self.borrowed)
        other.rows, other.continuous, other.grows = Points(self.observation_space), True, False
        return other

    def drawing_from(self, seed: int) -> AbstractContextManager[None]:
        if self.laws or not self.borrowed:
            return nullcontext()
        self.streams = self.streams or Streams(self.env, seed)  # a later call goes on where the first left off
        return self.streams.in_use()

    @property
    def core(self) -> Any:
        """The environment inside every wrapper."""
        core = self.env.unwrapped
        return core.core if isinstance(core, Bridge) else core

    @property
    def n_states(self) -> int:  # type: ignore[override]
        return len(self.rows)

    def state_index(self, observation: Any) -> int:
        return self.rows.index(observation)

    def action_index(self, action: Any) -> int:
        return self._columns.index(action)

    def action_at(self, column: int) -> Any:
        return self._actions.member(column)

    def observation_at(self, row: int) -> Any:
        return self.rows.coding.member(row)

    def state_label(self, state: int) -> Any:
        return self.rows.label(state)

    def action_label(self, action: int) -> Any:
        return self._actions.label(int(action))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or self.env.has_wrapper_attr(name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name) if hasattr(self, name) else self.env.get_wrapper_attr(name)

    def action_sent(self, column: int) -> Any:
        """The action for a table column, with the types that `action_space.sample()` gives."""
        return self._actions.member(column, numpy=True)

    def legal_now(self, info: Any) -> Any:
        if self.mask_key in info:
            given = info[self.mask_key]
        elif self.mask_key == "action_mask" and self.env.has_wrapper_attr("action_masks"):
            given = self.env.get_wrapper_attr("action_masks")()
            if isinstance(self.action_space, gymnasium.spaces.MultiDiscrete):
                given = _combined(np.hstack(given), self.action_space.nvec.ravel())
        else:
            raise InputError(
                f"info has no {self.mask_key!r}; pass mask='the key that it has', or define action_masks()"
            )
        if (mask := np.asarray(given)).shape != (self.n_actions,):
            raise InputError(
                f"a mask needs a true or false for each of {self.n_actions} actions, not {short_repr(mask)}"
            )
        return mask


def wants_points(features: Any, env: Any) -> bool:
    """Features read a large space of whole numbers or truth values as they would one of floats."""
    if features is None or not isinstance(env, Bridge) or env.continuous or np.ndim(getattr(features, "x", 0)):
        return False
    return (env.grows or env.n_states > MOST_LISTED) and is_numbers(env.observation_space)


def borrowed(env: Any) -> Any:
    """One to step. If there can be no whole copy, it is the environment itself, and its episode is cut off."""
    if not isinstance(env, Bridge):
        return copy.copy(env)
    try:
        trial = env.around(copy_of(env.env), borrowed=True)
    except Exception:  # each library refuses to be copied in its own way
        trial, env.seeded = env.around(env.env, borrowed=True), False
    trial.truncated = []
    return trial


def _combined(mask: Any, sizes: Any) -> Any:
    """For a MultiDiscrete space, `action_masks()` lists the choices of each part in turn."""
    if len(mask) != sizes.sum():
        return mask
    return functools.reduce(np.logical_and.outer, np.split(mask, sizes.cumsum()[:-1])).ravel()
