"""`solve`, and the solution that it returns."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.envs.make import make
from tdlab.errors import InputError
from tdlab.exact.arrival import goal_fault, has_goal
from tdlab.exact.rules import tabulated
from tdlab.exact.solve import Solution, solve_model
from tdlab.io.files import FilePath, write_table
from tdlab.scoring.sampled import value_interval

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solved(Solution):
    """Values and a policy. A state that cannot be reached has the value 0.

    Attributes:
        cut: The most probability that one step had in the tails of its draws, which were added to the last value kept.
        interval: None if the model is exact. If it was sampled, a 95% interval for `start_value`.
        optimal: False if these are the values of a policy that was given.
    """

    env: Any
    model: Any
    cut: float = 0.0
    interval: tuple[float, float] | None = None
    optimal: bool = True

    def __repr__(self) -> str:
        estimate = "; an estimate, {:.6g} to {:.6g}".format(*self.interval) if self.interval else ""
        return super().__repr__().replace(";", f"{estimate};", 1)

    def act(self, observation: Any) -> Any:
        """The best action in a state.

        Args:
            observation: The state, as the environment gives it.

        Example:
            >>> action = td.solve("cliff").act(36)
        """
        if not self.model.mask[row := self.env.state_index(observation)].any():
            raise InputError(f"no episode goes on from state {observation!r}, so it has no best action")
        return self.env.action_at(int(self.policy[row]))

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each state that has actions: its variables, best action, value, and each action's q."""
        from tdlab.agents.export import as_table

        return as_table(self.env, np.flatnonzero(self.model.mask.any(axis=1)), self.v, self.q, self.policy)

    def to_csv(self, path: FilePath) -> None:
        """Write `table`.

        Args:
            path: A .csv or .parquet file.

        Example:
            >>> td.solve("cliff").to_csv("best.csv")
        """
        write_table(self.table, path)

    def plot(self, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None) -> "Figure":
        """Draw the values and the best actions. Returns the Matplotlib figure.

        Args:
            ax: One Axes for the values, or a pair for the values and the actions. By default a new figure is made.
            x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
            y: The state variable to draw upwards.
            at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.

        Example:
            >>> figure = td.solve("blackjack").plot(x="dealer", y="player", at={"ace": 1})
        """
        from tdlab.plots import plot_solution

        return plot_solution(self, ax, x=x, y=y, at=at)


def solve(
    env: Any,
    gamma: float | None = None,
    *,
    policy: Any = None,
    horizon: int | None = None,
    average_reward: bool | None = None,
    progress: bool | None = None,
) -> Solved:
    """Solve the Bellman equations: v(s) = max over a of q(s, a), with q(s, a) = E[reward + gamma * v(next state)].

    Args:
        env: Anything that `make` takes, if its model is known, or a simulator whose states are discrete.
        gamma: The discount. The default is the environment's own.
        policy: Evaluate this policy instead: a function from a state to an action, a dict, (states,) actions,
            (states, actions) probabilities or "random".
        horizon: Count only this many steps. By default all count, whatever the environment's step limit.
        average_reward: Measure the reward per step of a task that never ends. For such a simulator that is the default,
            if neither it nor this call has a gamma.
        progress: Whether to show a bar while a simulator's model is worked out. By default a long search does.

    Raises:
        NoFiniteAnswer: At gamma = 1, a rewarding loop can be reached, or every policy loses without bound.
        InputError: The best policy is asked for on a grid that has no goal, and nothing else to aim for.

    Example:
        >>> td.solve("cliff").start_value
        -13.0
    """
    env = make(env)
    model = env.find_model(progress=progress)
    fault = goal_fault(model)
    if fault and fault.fatal and policy is None and not has_goal(model):
        raise InputError(fault.text)
    policy = tabulated(policy, env if model.samples else model)
    objective = env.objective(gamma, average_reward, horizon) | {"horizon": horizon}
    solution = solve_model(model, policy=policy, **objective)
    if fault:
        logging.getLogger("tdlab").warning("%s: %s.", model.name, fault.text)
    interval = value_interval(model, solution, policy, objective) if model.samples else None
    return Solved(**vars(solution), env=env, model=model, cut=model.cut, interval=interval, optimal=policy is None)
