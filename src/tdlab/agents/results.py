"""Reading what an agent has learned."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.errors import InputError
from tdlab.exact.policies import as_probabilities
from tdlab.exact.ties import greedy_policy
from tdlab.io.notebooks import card
from tdlab.jit import Array
from tdlab.methods.method import Settings
from tdlab.runtime import history, tracking
from tdlab.runtime.batch import Batch
from tdlab.runtime.training import done, require_table

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = ("alpha", "exploration", "n", "lam", "trace", "double", "planning", "features")


class Results:
    """The properties and methods of `Agent` that only read."""

    batch: Batch  # the engine's one run

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.env.name}: {self.steps:,} steps, {self.episodes:,} episodes>"

    def _repr_html_(self) -> str:
        facts = {name: getattr(self.settings, name) or None for name in _SHOWN} | self.settings.parameters
        facts |= {"seed": str(self.seed), "gamma": self.gamma, "steps": self.steps, "episodes": self.episodes}
        if self.episodes:
            returns = self.history["return"]
            facts["mean return, latest tenth"] = returns[len(returns) * 9 // 10 :].mean()
        return card(f"{type(self).__name__} on {self.env.name}", facts)

    @property
    def env(self) -> Any:
        """The environment that the agent learns on. It cannot be replaced."""
        return self.batch.env

    @env.setter
    def env(self, _: Any) -> None:
        raise InputError("an agent keeps its environment; to go on in another, make a new agent with q0=agent.q")

    @property
    def world(self) -> Any:
        """The environment by which the agent is judged: `env`, or for a `td.Changing` one, its current world."""
        return self.env.at(self.steps)

    @property
    def settings(self) -> Settings:
        """The method's keywords as attributes, with every default filled in."""
        return self.batch.settings

    @property
    def seed(self) -> int:
        """The seed, which repeats this run if it is given to a new agent."""
        return int(self.batch.seeds[0])

    @property
    def gamma(self) -> float:
        """The discount. It is 1 with `average_reward`."""
        return self.settings.discount

    @property
    def steps(self) -> int:
        """How many steps the agent has learned from."""
        return done(self.batch, "steps")

    @property
    def episodes(self) -> int:
        """How many episodes have ended."""
        return done(self.batch, "episodes")

    @property
    def q(self) -> Array:
        """A read-only copy of the action values, shaped (states, actions).

        An illegal action has -inf. In prediction there is only one column.
        """
        require_table(self.env, "table; use agent.values(states)")
        return _read_only(self.batch.values(0))

    @property
    def v(self) -> Array:
        """The value of each state: that of its greedy action, or in prediction that of the given policy."""
        return _read_only(self.q.max(axis=1))

    @property
    def policy(self) -> Array:
        """The number of each state's greedy action, or in prediction of the given policy's likeliest action."""
        if self.settings.predicts:
            return _read_only(self.predicted_policy.argmax(axis=1))
        return _read_only(greedy_policy(self.q, self.world.model, self.gamma))

    @property
    def predicted_policy(self) -> Array:
        """The given policy whose values are learned, as probabilities shaped (states, actions)."""
        if (policy := self.settings.given_policy) is None:
            raise AttributeError("this agent learns its own policy; see agent.policy")
        return as_probabilities(policy, self.batch.legal() if isinstance(policy, str) else policy > 0)

    @property
    def saw_reward(self) -> bool:
        """Whether any episode so far, finished or not, has had a return other than 0."""
        return bool(self.batch.history["reward"].any() or self.batch.runs["episode_return"].any())

    @property
    def states(self) -> list[Any]:
        """The label of each row of `q`."""
        require_table(self.env, "list of states")
        return list(map(self.env.state_label, range(self.env.n_states)))

    @property
    def history(self) -> "pd.DataFrame":
        """A table with a row for each episode: its number, its steps and its undiscounted return.

        Past a million rows, neighbouring episodes share a row, which holds their means. A task with no episodes has a
        row for every 1,000 steps.
        """
        return history.as_frame(self.batch)

    @property
    def curve(self) -> "pd.DataFrame":
        """What `learn(track=...)` measured: steps, episodes, rms_error, the policy's exact start_value, and gap."""
        import pandas as pd

        return pd.DataFrame(self.batch.notes.get("curve", []), columns=tracking.CURVE_COLUMNS)

    @property
    def table(self) -> "pd.DataFrame":
        """A table with a row for each state that has actions: its label, greedy action, value, and each action's q."""
        from tdlab.agents.export import as_table

        require_table(self.env, "table to list or write; save the agent or plot it")
        states = np.flatnonzero(self.env.mask.any(axis=1) if self.env.model else self.batch.memory["visited"][0])
        return as_table(self.env, states, self.v, None if self.settings.predicts else self.q, self.policy)

    @property
    def average_reward(self) -> float | None:
        """The estimated reward per step, if the agent learns with `average_reward`; otherwise None."""
        return float(self.batch.runs["average_reward"][0]) if self.settings.average_reward else None

    @property
    def tables(self) -> dict[str, Array]:
        """Read-only copies of the extra tables of a `td.rule`, by name."""
        own = {name: table for name, table in self.batch.memory.items() if name.startswith("table_")}
        return {name.removeprefix("table_"): _read_only(table[0].copy()) for name, table in own.items()}

    @property
    def weights(self) -> Array:
        """The weights of linear features, shaped (features, actions), or (features,) in prediction.

        For a network, all its weights in one flat array.
        """
        self.batch.solve_lstd()
        weights = self.batch.memory["weights"]
        if net := self.batch.parts.built.network:
            own = weights.mean(axis=0) if self.settings.double and not self.settings.replays else weights[0].copy()
            last = net.layers[0, -1]
            return _read_only(own[: last["first_weight"] + (last["inputs"] + 1) * last["outputs"]])
        return _read_only(weights.mean(axis=0)[0, :, 0 if self.settings.predicts else slice(self.env.n_actions)])

    def values(self, observations: Any) -> Array:
        """Return the action values of some states, shaped (observations, actions). In prediction there is one column.

        Unlike `q`, this also works for continuous states and games. In a game of `moves`, columns follow its list.

        Args:
            observations: A list of states, as the environment gives them.

        Example:
            >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)
            >>> agent.values([36, 24]).shape
            (2, 4)
        """
        if not np.iterable(observations):
            raise InputError(f"values takes a list of observations, not {observations!r}")
        states = np.array([self.env.state_index(observation) for observation in observations])
        if not self.env.continuous:
            return self.q[states.astype(int)]
        values = self.batch.values_at(states)[0]
        return values[:, np.isfinite(values).any(axis=0)] if getattr(self.env, "lists", False) else values


def _read_only(array: Array) -> Array:
    """The array is a copy, so a write to it would never reach the agent. Make such a write an error."""
    array.flags.writeable = False
    return array
