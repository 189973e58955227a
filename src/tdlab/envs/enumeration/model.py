"""A simulator's model."""

from typing import Any

import numpy as np

from tdlab.envs.enumeration.exploring import Listing, sample
from tdlab.envs.mdp import MDP, Outcomes

REPLICAS = 8  # fresh sampled models, for an interval


class SimulatorModel(MDP):
    """It numbers states as the simulator does. Those that cannot be reached have no actions, as walls have none."""

    def __init__(self, env: Any, listing: Listing) -> None:
        self.simulator, (self.rows, _, self.cut, self.samples, self.why_sampled) = env, listing
        self.variables, self.per_step = env.variables, env.per_step
        outcomes, start = _outcomes(listing, env.n_actions, env.n_states)
        facts = {name: getattr(env, name) for name in ("name", "gamma", "limit")}
        super().__init__(outcomes, states=env.n_states, actions=env.n_actions, start=start, **facts)

    def state_index(self, observation: Any) -> int:
        return self.simulator.state_index(observation)

    def action_index(self, action: Any) -> int:
        return self.simulator.action_index(action)

    def state_label(self, state: int) -> Any:
        return self.simulator.state_label(int(state))

    def action_at(self, column: int) -> Any:
        return self.simulator.action_at(int(column))

    action_label, observation_at = action_at, state_label  # type: ignore[assignment]

    @property
    def caveat(self) -> str:  # type: ignore[override]
        """How far it is from exact, if at all."""
        if self.samples:
            return f"This is an estimate from {self.samples:,} samples of each state and action, as {self.why_sampled}."
        return f"The model is exact, but for tails of probability at most {self.cut:.1g} a step." if self.cut else ""

    def replicas(self) -> list["SimulatorModel"]:
        """Models from fresh samples, each of a quarter as many."""
        if not hasattr(self, "_replicas"):
            listings = (sample(self.simulator, max(self.samples // 4, 20), 1 + seed) for seed in range(REPLICAS))
            self._replicas = [SimulatorModel(self.simulator, listing) for listing in listings]
        return self._replicas

    def standalone(self) -> MDP:
        """Only the states that can be reached, under their own names, with no need of the code."""
        rows, env = np.sort(self.rows), self.simulator
        state, action = np.divmod(self.pair, self.n_actions)
        after = np.minimum(rows.searchsorted(self.next_state), len(rows) - 1)  # where an episode ends, any will do
        model = MDP(
            Outcomes(rows.searchsorted(state), action, self.probability, after, self.reward, self.terminated),
            states=len(rows),
            actions=self.n_actions,
            start=self.start[rows],
            state_labels=list(map(env.state_label, rows.tolist())),
            action_labels=list(env.actions),
            speaks_labels=True,
            **{name: getattr(env, name) for name in ("name", "gamma", "limit")},
        )
        model.variables, model.per_step = self.variables, self.per_step
        return model


def _outcomes(listing: Listing, actions: int, states: int) -> tuple[Outcomes, Any]:
    """In order of pair, which saves the model a slower sort."""
    pair = listing.outcomes["pair"]
    first = np.searchsorted(pair, np.arange(len(listing.rows) + 1) * actions)
    starts, by_row = listing.outcomes[: first[0]], np.argsort(listing.rows)
    lengths = np.diff(first)[by_row]
    order = np.repeat(first[by_row] - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    columns = (listing.outcomes[name][order] for name in ("probability", "row", "reward", "ends"))
    start = np.bincount(starts["row"], starts["probability"], states)
    return Outcomes(np.repeat(listing.rows[by_row], lengths), pair[order] % actions, *columns), start / start.sum()
