"""What every kind of environment tells the rest of tdlab."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tdlab.errors import NO_BOUND, InputError


def objective_name(gamma: float, average_reward: bool) -> str:
    return "average reward" if average_reward else f"gamma {gamma:g}"


class Prediction(NamedTuple):
    """A prediction problem that comes with an environment."""

    features: Any  # (states, features)
    weights: list[float]  # to begin with
    policies: dict[str, Any]  # policy and behavior
    tdc_steps: dict[str, float]  # alpha and beta


class Environment(gymnasium.Env[Any, Any]):
    """A Gymnasium environment whose states and actions tdlab numbers from 0."""

    name: str
    n_states: int
    n_actions: int
    gamma: float = 0.99  # the discount that methods use when given none
    per_step: bool = False  # whether those that can learn the reward per step then do so instead
    starts_anywhere: bool = False  # whether it can be put in any state
    limit: int | None = None  # an episode is cut off after this many steps
    compiled: bool = True  # whether its steps run without Python
    allocates: bool = False  # whether its compiled steps make lists or arrays, which takes most of their time
    laws: Any = None  # the compiled physics that stand in for a classic control task of Gymnasium's
    route: str = "compiled from its table"  # the same in words for the user, with the reason
    told: bool = False  # whether the user has been told of a slow route
    mask: Any = None  # (states, actions) true where legal, if that is known ahead
    masked: bool = False  # whether some state has both legal and illegal actions
    continuing: bool = False  # whether it is known that no episode ever ends
    grows: bool = False  # whether states get their rows as they appear
    continuous: bool = False  # whether states are points, which have no rows; `state_index` then gives the point
    variables: tuple[str, ...] | None = None  # their names, where a state is a tuple of named variables
    changes: tuple[int, ...] = ()  # the steps after which another world takes over
    prediction: Prediction | None = None  # what TD learns here, if given no features or policies

    def __repr__(self) -> str:
        limit = f", limit {self.limit:,}" if self.limit else ""
        states = f"{self.n_states:,} states{' so far' * self.grows}"
        states = f"{len(self.bounds()[0])} continuous dimensions" if self.continuous else states
        objective = objective_name(**self.objective())
        route = "" if self.model else f"; {self.route}"
        return f"<{self.name}: {states}, {self.n_actions} actions, {objective}{limit}{route}>"

    __str__ = __repr__

    @property
    def model(self) -> Any:
        """The exact model, an `MDP`, or None where it is not known."""
        return None

    def at(self, steps: int) -> Any:
        """The world in force after so many steps."""
        return self

    def objective(self, gamma: Any = None, average_reward: Any = None, horizon: Any = None) -> dict[str, Any]:
        """What to judge by, with the environment's own choice for whatever was left open."""
        if average_reward is None:
            average_reward = self.per_step and gamma is None and horizon is None
        if gamma is None:
            gamma = 1.0 if average_reward or (self.per_step and horizon) else self.gamma
        return {"gamma": gamma, "average_reward": average_reward}

    def drawing_from(self, seed: int) -> AbstractContextManager[None]:
        """While this lasts, the generators that a borrowed environment keeps for itself follow from `seed`."""
        return nullcontext()

    def find_model(self, effort: float = 1.0, progress: bool | None = None, sampled: bool = True) -> Any:
        """The model, which a simulator has to work out. `effort` is the share of the greatest work to spend on that."""
        if self.model is None:
            raise InputError(
                f"{self.name} has no known model, so it cannot be solved exactly; evaluate it by simulation"
            )
        return self.model

    def state_index(self, observation: Any) -> int:
        """The table row for an observation."""
        raise NotImplementedError

    def action_index(self, action: Any) -> int:
        """The table column for an action."""
        raise NotImplementedError

    def action_at(self, column: int) -> Any:
        """The action that `step` takes for a table column."""
        return column

    def observation_at(self, row: int) -> Any:
        """What `step` returns for a table row."""
        return self.state_label(row)

    def coordinates(self) -> Any:
        """(states, dimensions) for features: the numbers in each state's label, or else its own number."""
        labels = map(self.state_label, range(self.n_states))
        try:
            points = np.array([list(label.values()) if isinstance(label, dict) else label for label in labels], float)
        except TypeError, ValueError:
            points = np.arange(self.n_states, dtype=float)
        points = points.reshape(self.n_states, -1)
        varies = np.ptp(points, axis=0) > 0
        return points[:, varies] if varies.any() else points

    def bounds(self) -> tuple[Any, Any]:
        """Where each dimension begins and ends. A whole number takes up the stretch from itself to the next."""
        if self.continuous:
            box: Any = gymnasium.spaces.flatten_space(self.observation_space)
            return box.low.astype(float), box.high.astype(float)
        points = self.coordinates()[self.legal_pairs().any(axis=1)]
        return points.min(axis=0), points.max(axis=0) + 1

    def finite_bounds(self) -> tuple[Any, Any]:
        """Bounds to draw points between: an end that is open becomes -1 or 1."""
        low, high = (np.where(abs(bound) < NO_BOUND, bound, np.sign(bound)) for bound in self.bounds())
        return low, high

    def legal_pairs(self) -> Any:
        """(states, actions)"""
        return np.ones((self.n_states, self.n_actions), bool) if self.mask is None else self.mask

    def legal_now(self, info: Any) -> Any:
        """(actions,) true where legal, after the step or reset that gave `info`."""
        return info["action_mask"]

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.mask[state].astype(np.int8)} if self.masked else {}

    def state_label(self, state: int) -> Any:
        """The user's own name for a table row."""
        raise NotImplementedError

    def action_label(self, action: int) -> Any:
        """The user's own name for a table column."""
        raise NotImplementedError
