"""What an agent has learned, to read."""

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
    """The half of `Agent` that changes nothing."""

    batch: Batch  # the engine's one run

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.env.name}: {self.steps:,} steps, {self.episodes:,} episodes>"

    def _repr_html_(self) -> str:
        facts = {name: getattr(self.settings, name) or None for name in _SHOWN} | self.settings.parameters
        facts |= {"seed": str(self.seed)}
        facts |= {"gamma": self.gamma, "steps": self.steps, "episodes": self.episodes}
        if self.episodes:
            returns = self.history["return"]
            facts["mean return, latest tenth"] = returns[len(returns) * 9 // 10 :].mean()
        return card(f"{type(self).__name__} on {self.env.name}", facts)

    @property
    def env(self) -> Any:
        return self.batch.env

    @env.setter
    def env(self, _: Any) -> None:
        raise InputError("an agent keeps its environment; to go on in another, make a new agent with q0=agent.q")

    @property
    def settings(self) -> Settings:
        return self.batch.settings

    @property
    def seed(self) -> int:
        return int(self.batch.seeds[0])

    @property
    def gamma(self) -> float:
        return self.settings.discount

    @property
    def steps(self) -> int:
        return done(self.batch, "steps")

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return done(self.batch, "episodes")

    @property
    def q(self) -> Array:
        """(states, actions), with -inf for illegal actions; prediction has one column. A read-only snapshot."""
        require_table(self.env, "table; use agent.values(states)")
        return _read_only(self.batch.values(0))

    @property
    def v(self) -> Array:
        """(states,) the value of the greedy action, or for prediction of the policy."""
        return _read_only(self.q.max(axis=1))

    @property
    def policy(self) -> Array:
        """(states,) greedy actions, or for prediction the policy's likeliest."""
        if self.settings.predicts:
            return _read_only(self.predicted_policy.argmax(axis=1))
        return _read_only(greedy_policy(self.q, self.env.model, self.gamma))

    @property
    def predicted_policy(self) -> Array:
        """(states, actions) probabilities of the given policy whose values are learned."""
        if (policy := self.settings.given_policy) is None:
            raise AttributeError("this agent learns its own policy; see agent.policy")
        return as_probabilities(policy, self.batch.legal() if isinstance(policy, str) else policy > 0)

    @property
    def saw_reward(self) -> bool:
        return bool(self.batch.history["reward"].any() or self.batch.runs["episode_return"].any())

    @property
    def states(self) -> list[Any]:
        """The label of each row of `q`."""
        require_table(self.env, "list of states")
        return list(map(self.env.state_label, range(self.env.n_states)))

    @property
    def history(self) -> "pd.DataFrame":
        """A row per episode: its number, steps and undiscounted return.

        Past a million rows, each is the mean of the episodes up to its own. A task with no episodes has a row for
        every 1,000 steps.
        """
        return history.as_frame(self.batch)

    @property
    def curve(self) -> "pd.DataFrame":
        """What `learn(track=...)` measured: steps, episodes, rms_error, the policy's exact start_value, and gap."""
        import pandas as pd

        return pd.DataFrame(self.batch.notes.get("curve", []), columns=tracking.CURVE_COLUMNS)

    @property
    def table(self) -> "pd.DataFrame":
        """A row per state that has actions: its label, greedy action, value, and q for each action."""
        from tdlab.agents.export import as_table

        require_table(self.env, "table to list or write; save the agent or plot it")
        return as_table(self.batch, self.q, self.policy)

    @property
    def average_reward(self) -> float | None:
        """The estimate of the reward per step, where that is the objective."""
        return float(self.batch.runs["average_reward"][0]) if self.settings.average_reward else None

    @property
    def tables(self) -> dict[str, Array]:
        """The extra tables of a rule, by name. Each is a read-only snapshot."""
        own = {name: table for name, table in self.batch.memory.items() if name.startswith("table_")}
        return {name.removeprefix("table_"): _read_only(table[0].copy()) for name, table in own.items()}

    @property
    def weights(self) -> Array:
        """With linear features, (features, actions), or (features,) for prediction. For a network, all in one row."""
        self.batch.settle_weights()
        weights = self.batch.memory["weights"]
        if weights.ndim == 2:
            return _read_only(weights[0].copy())
        return _read_only(weights.mean(axis=0)[0, :, 0 if self.settings.predicts else slice(self.env.n_actions)])

    def values(self, observations: Any) -> Array:
        """(observations, actions), or one column for prediction, at a list of observations."""
        if not np.iterable(observations):
            raise InputError(f"values takes a list of observations, not {observations!r}")
        states = np.array([self.env.state_index(observation) for observation in observations])
        return self.batch.values_at(states)[0] if self.env.continuous else self.q[states.astype(int)]


def _read_only(array: Array) -> Array:
    """Writing to a copy would be lost in silence."""
    array.flags.writeable = False
    return array
