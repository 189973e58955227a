"""What a fit found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdlab.envs.columns import Columns, headed, split, split_text
from tdlab.envs.mdp import MDP
from tdlab.errors import InputError
from tdlab.io.files import FilePath, write_table
from tdlab.logs.appraisal import Appraisal, scored
from tdlab.logs.batch import Estimate
from tdlab.logs.counting import Counts, Tally
from tdlab.logs.estimators import ESTIMATORS
from tdlab.logs.findings import findings
from tdlab.logs.given import spelling
from tdlab.logs.log import UNKNOWN, Array, Log, counted
from tdlab.logs.uncertainty import Score, from_start, start_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tdlab.agents.agent import Agent

INTERVALS = ("estimate", "low", "high")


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
    tally: Tally
    estimate: Estimate
    warnings: list[str]
    per: Any = None  # the time that gamma is for, if not a step
    appraisal: Appraisal | None = None  # for a batch fit of a table
    intervals: Array | None = None  # [estimate or low or high, state]
    agent: "Agent | None" = None  # after an online pass
    td_errors: Array | None = None  # as that pass met them

    @property
    def log(self) -> Log:
        """The steps that were read."""
        return self.tally.log

    @property
    def counts(self) -> Counts:
        """How often each outcome followed each state and action."""
        return self.tally.counts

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

    @cached_property
    def variables(self) -> Columns:
        """Where a state has several variables, the values of each, in the order of `table`."""
        labels, names = _spelt(self.log.state_labels, self._shown), self.columns["state"]
        return split(labels, list(map(_variable, names))) if len(names) > 1 else split_text(labels)

    @property
    def notes(self) -> list[str]:
        """What was assumed."""
        return self.log.notes

    @property
    def start_value(self) -> float | None:
        """The mean value of the states in which episodes began. For control it flatters: see `score`."""
        return from_start(self.estimate.v, start_weights(self.log))

    @property
    def score(self) -> Score | None:
        """What the policy is really worth from the start: `value`, a 95% interval from `low` to `high`, and `support`.

        It is None if the log cannot say, and the summary then says why.
        """
        return self.appraisal.score() if self.appraisal else None

    @property
    def gain(self) -> Score | None:
        """By how much that exceeds acting as the log did."""
        appraisal = self.appraisal
        return (
            appraisal.score(appraisal.behaviour)
            if appraisal and appraisal.actions is not None and appraisal.behaviour
            else None
        )

    @property
    def held_out_value(self) -> float | None:
        """For a policy that the fit chose, `score.value`."""
        return score.value if self.appraisal and self.appraisal.choose and (score := self.score) else None

    @property
    def behaviour_value(self) -> float | None:
        """The value from the start of acting as the log did."""
        return scored(variation).value if self.appraisal and (variation := self.appraisal.behaviour) else None

    @cached_property
    def rivals(self) -> pd.DataFrame:
        """A row for each common action, with the score of taking it everywhere."""
        rivals = self.appraisal.rivals if self.appraisal and self.appraisal.actions is not None and self.score else {}
        rows = [(self.log.action_labels[action], *scored(rival)) for action, rival in rivals.items()]
        return pd.DataFrame(rows, columns=["action", *Score._fields])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per state: its variables, the recommended action if any, its value, and the steps behind that.

        With `bootstrap`, also an `estimate` of what the policy is really worth there, between `low` and `high`.
        """
        (v, count, _, policy), shown = self.estimate, self._shown
        table = self._frame(shown, None if policy is None else policy[shown], v[shown], count[shown])
        intervals: Any = [] if self.intervals is None else self.intervals[:, shown]
        return table.assign(**dict(zip(INTERVALS, intervals, strict=False)))

    @cached_property
    def action_values(self) -> pd.DataFrame:
        """A row for each action that was tried in each state."""
        if self.estimate.q is None:
            raise InputError("this fit has values of states only; action values need actions, and q or sarsa")
        (state, action, _), tried = self.counts.pairs, self.counts.tries > 0
        return self._frame(state[tried], action[tried], self.estimate.q[tried], self.counts.tries[tried])

    @cached_property
    def errors(self) -> pd.DataFrame:
        """A row for each step, with its `row` in the log and its TD error, which is NaN if its sequel is not shown."""
        log = self.log
        columns = {
            "row": 1 + (np.arange(len(log)) if log.row is None else log.row),
            "state": _spelt(log.state_labels, log.state),
            "action": _spelt(log.action_labels, log.action) if "action" in log.columns else None,
            "reward": log.reward,
            "next_state": _spelt(log.state_labels, log.next_state),
            "error": self._batch_errors() if self.td_errors is None else self.td_errors,
        }
        return pd.DataFrame(columns)

    def _batch_errors(self) -> Array:
        log, counts, (v, _, q, _) = self.log, self.counts, self.estimate
        v_next = np.append(v, np.nan)[log.next_state]
        if q is not None and ESTIMATORS[self.method].samples:
            taken = counts.pairs.find(log.next_state, log.next_action)
            as_usual = np.append(counts.pairs.per_state(counts.behaviour * np.nan_to_num(q)), np.nan)[log.next_state]
            v_next = np.where(np.isnan(v_next), np.nan, np.where(taken == UNKNOWN, as_usual, q[taken]))
        with np.errstate(invalid="ignore"):
            target = log.reward + np.where(log.terminated, 0, log.discounts(self.gamma) * v_next)
            return target - (v[log.state] if q is None else q[counts.pair[self.tally.outcome]])

    @property
    def policy(self) -> dict[Any, Any]:
        """The recommended action for each state."""
        states, actions = _spelt(self.log.state_labels, self._shown), self._require_policy()[self._shown]
        return dict(zip(states, _spelt(self.log.action_labels, actions), strict=True))

    def _require_policy(self) -> Any:
        if self.estimate.policy is None:
            raise InputError("this fit has values only; a policy needs actions, and q or sarsa")
        return self.estimate.policy

    def act(self, state: Any, /) -> Any:
        """The recommended action.

        Args:
            state: One in which the log acts. If it spans several columns, a tuple, or a dict by their names.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> action = found.act((0, 0))
        """
        if hasattr(state, "keys") and all(name in state for name in self.columns["state"]):
            parts = tuple(state[name] for name in self.columns["state"])
            state = parts if len(parts) > 1 else parts[0]
        if spelling(state) not in self._by_spelling:
            raise InputError(f"the log never acts in state {state!r}; its states are like {next(iter(self.policy))!r}")
        return self._by_spelling[spelling(state)]

    @cached_property
    def _by_spelling(self) -> dict[str, Any]:
        return {spelling(state): action for state, action in self.policy.items()}

    @cached_property
    def model(self) -> MDP:
        """The certainty-equivalence model, with only the actions that could be recommended."""
        return labelled_model(self.log, self.counts, self.counts.allowed(self.min_count))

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
        name = f"Batch {name}" if self.agent is None else f"One pass of {name}"
        is_given = self.appraisal and self.appraisal.actions is not None and not self.appraisal.choose
        return f"{'The given policy' if is_given else name}, {self._discount}"

    @property
    def _discount(self) -> str:
        return f"gamma {self.gamma:g}" + f" per {self.per}" * (self.per is not None)

    def most_visited(self, states: int) -> pd.DataFrame:
        """The rows of `table` for the most visited states. If that is all of them, they keep their order.

        Args:
            states: How many.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> top = found.most_visited(3)
        """
        visits = self.counts.visits[self._shown]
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

    def plot(self, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None) -> "Figure":
        """Draw each state's value and action, and the count of steps behind them.

        Args:
            ax: The Matplotlib Axes to draw on. By default a new figure is made.
            x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
            y: The state variable to draw upwards.
            at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> figure = found.plot()
        """
        from tdlab.plots import plot_fit

        return plot_fit(self, ax, x=x, y=y, at=at)

    def reading(self) -> list[str]:
        """Sentences that say what was read, and which column was taken for what.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> print(*found.reading())
        """
        sizes = [counted(self.rows, "row"), counted(len(self.log.lengths), "episode"), counted(self.states, "state")]
        sizes += [counted(len(np.unique(self.counts.pairs.action[self.counts.tries > 0])), "action")] * (
            "action" in self.columns
        )
        roles = "; ".join(f"{role.replace('_', ' ')} = {', '.join(names)}" for role, names in self.columns.items())
        unused = f" Not used: {', '.join(self.log.unused)}." * bool(self.log.unused)
        return [f"{self.title}: {', '.join(sizes)}.", f"Columns: {roles}.{unused}", *self.notes]

    def findings(self) -> list[str]:
        """Lines that give the values from the start, and the warnings.

        Example:
            >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
            >>> print(*found.findings())
        """
        lines = findings(self.appraisal, self.start_value, self.estimate.policy is not None)
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        table = self.table.drop(columns="state") if self.variables else self.table
        shown = table.dropna(axis=1, how="all").to_string(index=False, max_rows=20, min_rows=10)
        return "\n".join([*self.reading(), "", shown, "", *self.findings()])

    @cached_property
    def _shown(self) -> Array:
        return np.flatnonzero(self.counts.visits)

    def _frame(self, state: Array, action: Array | None, value: Array, count: Array) -> pd.DataFrame:
        rows, variables = self._shown.searchsorted(state), headed(self.variables, ("count", *INTERVALS))
        return pd.DataFrame(
            {
                "state": _spelt(self.log.state_labels, state),
                **{name: _spelt(column, rows) for name, column in variables.items()},
                "action": None if action is None else _spelt(self.log.action_labels, action),
                "value": value + 0.0,  # turns -0 into 0
                "count": count if (count % 1).any() else count.astype(np.int64),
            }
        )


def labelled_model(log: Log, counts: Counts, allowed: Array) -> MDP:
    live = counts.pairs.per_state(allowed) > 0
    start = start_weights(log) * live
    start = start if start.any() else live
    labels: Any = {"state_labels": log.state_labels, "action_labels": log.action_labels, "speaks_labels": True}
    return counts.model(
        allowed,
        counts.pairs.action,
        start=start / start.sum(),
        name="the log's model",
        actions=len(log.action_labels),
        **labels,
    )


def _variable(column: str) -> str:
    """A column of tuples is read as state[0] and so on, or state[0:stock]. These get the names that an agent gives."""
    if not (match := re.fullmatch(r"state\[(\d+)(?::(\w+))?\]", column)):
        return column
    return match[2] or f"state_{match[1]}"


def _spelt(labels: Sequence[Any], indices: Array) -> Any:
    """UNKNOWN gives None, beside which pandas must not round whole numbers to floats."""
    if indices.min(initial=0) > UNKNOWN:
        return [labels[index] for index in indices.tolist()]
    return pd.Series(np.fromiter([*labels, None], object)[indices], dtype=object)
