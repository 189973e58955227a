"""What a fit found."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdlab.envs.mdp import MDP
from tdlab.errors import InputError
from tdlab.io.files import FilePath, write_table
from tdlab.logs.batch import Estimate
from tdlab.logs.counting import Counts
from tdlab.logs.estimators import ESTIMATORS
from tdlab.logs.log import Array, Log, counted
from tdlab.logs.trust import HeldOut, from_start, start_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tdlab.agents.agent import Agent


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `td.fit` returns: values and, for control, a policy, under the log's own labels. Print it for a summary.

    Example:
        >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
        >>> print(found.table)
    """

    method: str
    gamma: float
    min_count: float
    log: Log
    counts: Counts
    estimate: Estimate
    warnings: list[str]
    behaviour_value: float | None = None  # from the start, of acting as the log did
    held_out: HeldOut | None = None
    intervals: Array | None = None  # (2, states)
    agent: "Agent | None" = None  # after an online pass
    errors: pd.DataFrame | None = None  # after an online pass: each row's TD error

    @property
    def rows(self) -> int:
        """How many rows the log has."""
        return self.log.rows

    @property
    def states(self) -> int:
        """How many states have a value."""
        return len(self._shown)

    @property
    def columns(self) -> dict[str, list[str]]:
        """Which columns of the log were taken for the state, the action, the reward and so on."""
        return self.log.columns

    @property
    def notes(self) -> list[str]:
        """What was assumed."""
        return self.log.notes

    @property
    def start_value(self) -> float | None:
        """The mean value of the states in which episodes began. For control it flatters: see `held_out_value`."""
        return from_start(self.estimate.v, start_weights(self.log))

    @property
    def held_out_value(self) -> float | None:
        """The start value of a policy chosen in this way, scored on episodes that had no part in choosing it."""
        return None if self.held_out is None else self.held_out.value

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per state: the recommended action if any, its value, and the count of steps behind that."""
        v, count, _, policy = self.estimate
        table = self._frame(
            self._shown, None if policy is None else policy[self._shown], v[self._shown], count[self._shown]
        )
        return (
            table
            if self.intervals is None
            else table.assign(low=self.intervals[0, self._shown], high=self.intervals[1, self._shown])
        )

    @cached_property
    def action_values(self) -> pd.DataFrame:
        """A row for each action that was tried in each state."""
        if self.estimate.q is None:
            raise InputError("this fit has values of states only; action values need actions, and q or sarsa")
        pairs = np.nonzero(self.counts.tries)
        return self._frame(pairs[0], pairs[1], self.estimate.q[pairs], self.counts.tries[pairs])

    @property
    def policy(self) -> dict[Any, Any]:
        """The recommended action for each state."""
        if self.estimate.policy is None:
            raise InputError("this fit has values only; a policy needs actions, and q or sarsa")
        return dict(zip(self.table["state"], self.table["action"], strict=True))

    @cached_property
    def model(self) -> MDP:
        """The certainty-equivalence model, with only the actions that could be recommended."""
        return labelled_model(self.log, self.counts, self.counts.allowed(self.min_count), self.gamma)

    @property
    def model_table(self) -> pd.DataFrame:
        """`model` in the form of a model file."""
        model, states = self.model, self.log.state_labels
        state, action = np.divmod(model.pair, model.n_actions)
        return pd.DataFrame(
            {
                "state": _spelt(states, state),
                "action": _spelt(self.log.action_labels, action),
                "next_state": _spelt(states, model.next_state),
                "probability": model.probability,
                "reward": model.reward,
                "terminated": model.terminated,
            }
        )

    @property
    def title(self) -> str:
        """The method and the discount, in words."""
        name = ESTIMATORS[self.method].title
        return f"{f'Batch {name}' if self.agent is None else f'One pass of {name}'}, gamma {self.gamma:g}"

    def most_visited(self, states: int) -> pd.DataFrame:
        """The rows of `table` for the most visited states. If that is all of them, they keep their order.

        Args:
            states: How many.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> top = found.most_visited(3)
        """
        visits = self.counts.tries.sum(axis=1)[self._shown]
        return self.table if self.states <= states else self.table.iloc[np.argsort(-visits, kind="stable")[:states]]

    def to_csv(self, path: FilePath) -> None:
        """Write `table` as a CSV file.

        Args:
            path: Where to write it.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> found.to_csv("policy.csv")
        """
        write_table(self.table, path)

    def plot(self, ax: Any = None) -> "Figure":
        """Draw each state's value and action, and the count of steps behind them.

        Args:
            ax: The Matplotlib Axes to draw on. By default a new figure is made.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> figure = found.plot()
        """
        from tdlab.plots import plot_fit

        return plot_fit(self, ax)

    def reading(self) -> list[str]:
        """Sentences that say what was read, and which column was taken for what.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> print(*found.reading())
        """
        sizes = [counted(self.rows, "row"), counted(len(self.log.lengths), "episode"), counted(self.states, "state")]
        sizes += [counted(np.count_nonzero(self.counts.tries.any(axis=0)), "action")] * ("action" in self.columns)
        roles = "; ".join(f"{role.replace('_', ' ')} = {', '.join(names)}" for role, names in self.columns.items())
        unused = f" Not used: {', '.join(self.log.unused)}." * bool(self.log.unused)
        return [f"{self.title}: {', '.join(sizes)}.", f"Columns: {roles}.{unused}", *self.notes]

    def findings(self) -> list[str]:
        """Lines that give the values from the start, and the warnings.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> print(*found.findings())
        """
        controls = self.estimate.policy is not None
        fitted = (
            "recommended actions, on the rows that chose them (optimistic)" if controls else "acting as the log did"
        )
        figures = {"acting as the log did": self.behaviour_value, fitted: self.start_value}
        if self.held_out:
            figures["recommended policy, on held-out rows"] = self.held_out.value
        lines = ["Value from the start:"]
        lines += [f"{value:>12.6g}  {name}" for name, value in figures.items() if value is not None]
        if self.held_out and self.held_out.coverage < 0.95:
            lines.append(
                f"The held-out rows could score the policy in {self.held_out.coverage:.0%} of their steps; "
                "elsewhere that figure is for acting as the log did."
            )
        elif controls and not self.held_out and self.agent is None:
            lines.append(self._unscored())
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def _unscored(self) -> str:
        return "The log is too thin to score the policy on held-out rows."

    def __repr__(self) -> str:
        shown = self.table.dropna(axis=1, how="all").to_string(index=False, max_rows=20, min_rows=10)
        return "\n".join([*self.reading(), "", shown, "", *self.findings()])

    @cached_property
    def _shown(self) -> Array:
        return np.flatnonzero(self.counts.tries.any(axis=1))

    def _frame(self, state: Array, action: Array | None, value: Array, count: Array) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "state": _spelt(self.log.state_labels, state),
                "action": None if action is None else _spelt(self.log.action_labels, action),
                "value": value + 0.0,  # turns -0 into 0
                "count": count if (count % 1).any() else count.astype(np.int64),
            }
        )


def labelled_model(log: Log, counts: Counts, allowed: Array, gamma: float) -> MDP:
    live: Any = allowed.any(axis=1)
    start = start_weights(log) * live
    start = start if start.any() else live
    labels = {"state_labels": log.state_labels, "action_labels": log.action_labels, "speaks_labels": True}
    return counts.model(allowed, start=start / start.sum(), name="the log's model", gamma=gamma, **labels)


def _spelt(labels: list[Any], indices: Array) -> list[Any]:
    return [labels[index] for index in indices.tolist()]
