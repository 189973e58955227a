"""The one learner behind every method."""

import secrets
import threading
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np

from tdlab.agents import defaults, history, tracking
from tdlab.agents.assembly import barring
from tdlab.agents.batch import NEVER, Batch
from tdlab.agents.features import MLP
from tdlab.agents.pacing import Pace
from tdlab.agents.settings import Keywords, Settings, settle
from tdlab.engine.runs import DIVERGED, PLAYING
from tdlab.envs.game import AnyGame
from tdlab.envs.make import make
from tdlab.envs.simulator import Simulator
from tdlab.errors import Diverged, InputError, as_reward, count
from tdlab.exact.policies import as_probabilities
from tdlab.exact.ties import greedy_policy
from tdlab.files import FilePath, write_table
from tdlab.jit import Array
from tdlab.notebooks import card
from tdlab.usercode.twin import Mismatch

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_BUSY = "this agent is learning in another thread; give each thread an agent of its own, or use td.sweep"
_SHOWN = ("alpha", "exploration", "n", "lam", "trace", "double", "planning", "features")


class Agent:
    """A learner on one environment: anything that `make` takes. The methods page of the manual lists the keywords."""

    method: ClassVar[str]

    def __init__(self, env: Any, *, seed: int | None = None, **keywords: Unpack[Keywords]) -> None:
        env = make(env)
        if isinstance(env, Simulator):
            env.read_legal()
        settings = settle(self.method, env, dict(keywords))
        seed = secrets.randbits(32) if seed is None else count("seed", seed, high=2**64 - 1)
        self._adopt(Batch(env, settings, [seed], rows=history.first_rows(env)))

    @classmethod
    def _around(cls, batch: Batch) -> Self:
        agent = cls.__new__(cls)
        agent._adopt(batch)
        return agent

    def _adopt(self, batch: Batch) -> None:
        self._batch = batch
        self._learning: list[int] = []  # the threads that are in learn
        self.stable = False  # whether until_stable stopped the latest call of learn
        batch.runs["last_episode"] = history.capacity(batch)
        self._curve: list[list[float]] = []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.env.name}: {self.steps:,} steps, {self.episodes:,} episodes>"

    def _repr_html_(self) -> str:
        facts = {name: getattr(self.settings, name) or None for name in _SHOWN} | {"seed": str(self.seed)}
        facts |= {"gamma": self.gamma, "steps": self.steps, "episodes": self.episodes}
        if self.episodes:
            returns = self.history["return"]
            facts["mean return, latest tenth"] = returns[len(returns) * 9 // 10 :].mean()
        return card(f"{type(self).__name__} on {self.env.name}", facts)

    @property
    def env(self) -> Any:
        return self._batch.env

    @env.setter
    def env(self, _: Any) -> None:
        raise InputError("an agent keeps its environment; to go on in another, make a new agent with q0=agent.q")

    @property
    def settings(self) -> Settings:
        return self._batch.settings

    @property
    def seed(self) -> int:
        return int(self._batch.seeds[0])

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    @property
    def steps(self) -> int:
        return int(self._batch.runs["steps"][0])

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return 0 if self._batch.episodes.endless else int(self._batch.runs["episodes"][0])

    @property
    def q(self) -> Array:
        """(states, actions), with -inf for illegal actions; prediction has one column. A read-only snapshot."""
        _require_table(self.env, "table; use agent.values(states)")
        return _read_only(self._covering().values(0))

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
        return as_probabilities(policy, self._covering().legal() if isinstance(policy, str) else policy > 0)

    @property
    def saw_reward(self) -> bool:
        return bool(self._batch.history["reward"].any() or self._batch.runs["episode_return"].any())

    @property
    def states(self) -> list[Any]:
        """The label of each row of `q`."""
        _require_table(self.env, "list of states")
        return list(map(self.env.state_label, range(self.env.n_states)))

    @property
    def history(self) -> "pd.DataFrame":
        """A row per episode: its number, steps and undiscounted return.

        Past a million rows, each is the mean of the episodes up to its own. A task with no episodes has a row for
        every 1,000 steps.
        """
        return history.as_frame(self._batch)

    @property
    def curve(self) -> "pd.DataFrame":
        """What `learn(track=...)` measured: steps, episodes, rms_error, the policy's exact start_value, and gap."""
        import pandas as pd

        return pd.DataFrame(self._curve, columns=tracking.CURVE_COLUMNS)

    @property
    def table(self) -> "pd.DataFrame":
        """A row per state that has actions: its label, greedy action, value, and q for each action."""
        from tdlab.agents.export import as_table

        _require_table(self.env, "table to list or write; save the agent or plot it")
        return as_table(self)

    @property
    def average_reward(self) -> float | None:
        """The estimate of the reward per step, where that is the objective."""
        return float(self._batch.runs["average_reward"][0]) if self.settings.average_reward else None

    @property
    def weights(self) -> Array:
        """With linear features, (features, actions), or (features,) for prediction. For a network, all in one row."""
        self._batch.settle_weights()
        weights = self._batch.memory["weights"]
        if weights.ndim == 2:
            return _read_only(weights[0].copy())
        return _read_only(weights.mean(axis=0)[0, :, 0 if self.settings.predicts else slice(self.env.n_actions)])

    def values(self, observations: Any) -> Array:
        """(observations, actions), or one column for prediction, at a list of observations."""
        if not np.iterable(observations):
            raise InputError(f"values takes a list of observations, not {observations!r}")
        states = np.array([self.env.state_index(observation) for observation in observations])
        return self._batch.values_at(states)[0] if self.env.continuous else self.q[states.astype(int)]

    def learn(
        self,
        steps: int | None = None,
        episodes: int | None = None,
        *,
        track: bool | int = False,
        until_stable: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Go on learning for so many steps or episodes, or for a budget that suits the environment.

        `track` adds to `curve` a hundred times, or at this interval. `until_stable` stops early, once the greedy
        policy has not changed for so long. Both count in the budget's unit.

        A long run shows a progress bar in a terminal or notebook. After Ctrl-C the agent keeps what it has learned.
        """
        before, thread = self.steps, threading.get_ident()
        self._learning.append(thread)
        try:
            if len(self._learning) > 1 and self._learning[0] != thread:
                raise InputError(_BUSY)
            while True:
                try:
                    return self._learn(steps, episodes, track, until_stable, progress)
                except Mismatch:
                    self._curve = [row for row in self._curve if row[0] < self.steps]
                    if self.steps != before:  # the discarded steps are not all this call's, so it cannot repeat them
                        raise
        finally:
            self._learning.remove(thread)

    def _learn(self, steps: Any, episodes: Any, track: Any, until_stable: Any, progress: bool | None) -> Self:
        self._covering().connect()
        unit, budget = defaults.budget(self.env, self.settings, steps, episodes)
        if self._batch.notes.pop("by_hand", False):  # the world is not where the user's own loop left off
            self._batch.cut_off()
        start = getattr(self, unit)
        lookers: list[Any] = []
        if track is not False:
            every = max(1, budget // tracking.CURVE_POINTS) if track is True else count("track", track, 1)
            lookers.append(tracking.Curve(self, every))
        if until_stable is not None:
            _require_table(self.env, "table of the policy for until_stable to watch")
            lookers.append(tracking.Stability(self, count("until_stable", until_stable, 1)))
        done = 0
        with Pace(start, start + budget, unit, progress) as pace:
            while True:
                stops = [looker.look(done) for looker in lookers if done % looker.every == 0 or done == budget]
                self.stable = any(stops)
                if self.stable or done == budget:
                    return self
                done = min([budget, *(done - done % looker.every + looker.every for looker in lookers)])
                self._run_until(unit, start + done, pace)

    def explain(self, steps: int = 10) -> "pd.DataFrame":
        """Learn for so many steps, and return each update with its numbers: new = old + alpha * error."""
        from tdlab.agents.explaining import explain

        return explain(self, steps)

    def record(self, steps: int, path: FilePath | None = None) -> "pd.DataFrame":
        """Learn for so many steps, and return them as a log that `fit` reads. With `path`, write it there too."""
        from tdlab.logs.recording import record

        return record(self, steps, path)

    def save(self, path: FilePath, *, plain: bool = False) -> None:
        """Write all that `load` needs to go on exactly from here. An old file is replaced only by a whole new one.

        A subclass of your own needs `plain`, and then loads as the built-in method.
        """
        from tdlab.agents.saving import save

        save(self, path, plain)

    def to_csv(self, path: FilePath) -> None:
        """Write `table`."""
        write_table(self.table, path)

    def act(self, observation: Any, *, mask: Any = None, greedy: bool = False) -> Any:
        """Choose an action. `mask` is true for each legal one; `greedy` does not explore."""
        env = self._batch.env
        if self._learning:
            raise InputError(_BUSY)
        state = env.state_index(observation)
        if env.continuous:
            state = self._slot(state, keep=False)
        elif state >= self._batch.states:
            self._covering()
        if mask is not None or self._batch.masks_given:
            self._restrict(state, mask)
        action = self._batch.act(state, greedy)
        if action < 0:  # a tie among greedy actions, of which this is the first
            action = ~action
            if (self.gamma == 1 or self.settings.predicts) and not self.env.continuous:
                action = int(self.policy[state])
        return env.action_at(action)

    def update(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool = False,
        next_action: Any = None,
        *,
        next_mask: Any = None,
    ) -> float:
        """Learn from one step, and return its one-step TD error.

        Without `next_action`, Sarsa chooses it here, and the next call of `act` returns it. Without `next_mask`, the
        target keeps to the last mask given for that state.
        """
        env = self._batch.env
        if self._learning:
            raise InputError(_BUSY)
        state, next_state = env.state_index(observation), env.state_index(next_observation)
        action, next_action = env.action_index(action), -1 if next_action is None else env.action_index(next_action)
        reward = as_reward(reward)
        if isinstance(env, AnyGame):
            raise InputError("a game's own rules give its steps, so it learns by learn() and not by update()")
        if env.continuous:
            state, next_state = self._slot(state, keep=True), self._batch.take_in(next_state, True)
            self._batch.notes["by_hand"] = True
        elif env.grows:
            self._covering()
        if next_mask is not None and not terminated:
            self._restrict(next_state, next_mask)
        while True:
            error = self._batch.update(state, action, reward, next_state, terminated, truncated, next_action)
            if error == error:
                return error
            if self._batch.runs["episodes"][0] < self._batch.runs["last_episode"][0]:
                self._batch.runs["status"] = DIVERGED  # the history was not full, so the NaN is real
            self._make_room()

    def probabilities(self, observation: Any) -> Array:
        """(actions,) the chance that `act` now chooses each."""
        state = self.env.state_index(observation)
        state = self._slot(state, keep=False) if self.env.continuous else state
        return np.array([self._covering().probability(state, action) for action in range(self.env.n_actions)])

    def plot(self, ax: Any = None, *, dims: Any = None, at: Any = None) -> "Figure":
        """Draw the values with the policy, and the learning curve. `ax` is one Axes for the values, or a pair.

        Continuous states are drawn over one or two `dims`, with the other dimensions as in the state `at`.
        """
        from tdlab.plots import plot_agent

        return plot_agent(self, ax, dims=dims, at=at)

    def animate(self, path: FilePath, steps: int | None = None, episodes: int | None = None, frames: int = 30) -> Self:
        """Go on learning on a grid, as `learn` does, and save how the values and the policy change as a GIF."""
        from tdlab.plots.film import film

        film(self, path, *defaults.budget(self.env, self.settings, steps, episodes), frames)
        return self

    def _run_until(self, unit: str, goal: int, pace: Pace) -> None:
        while (left := goal - getattr(self, unit)) > 0:
            self._make_room(goal if unit == "episodes" else NEVER)
            run = self._batch.runs[0]
            longest = defaults.longest_episode(self.env, self.settings.features)
            if unit == "episodes" and run["steps"] - run["episode_began"] > longest:
                raise InputError(
                    f"an episode has not ended in {longest:,} steps; make sure that the end can be reached, "
                    "explore more, or give steps"
                )
            before = self.steps
            milestone = NEVER if self.env.model or self.env.continuous else tracking.next_milestone(before)
            self._batch.advance(min(pace.steps, milestone - before, left if unit == "steps" else NEVER))
            if self.steps == milestone:
                tracking.keep_policy(self)
            pace.lap(self.steps - before, getattr(self, unit))
        self._raise_if_diverged()

    def _make_room(self, last_episode: int = NEVER) -> None:
        """Let a run that has paused go on, if it can."""
        self._raise_if_diverged()
        self._batch = history.with_room(self._covering())
        self._batch.runs["last_episode"] = min(history.capacity(self._batch), last_episode)

    def _slot(self, point: Any, *, keep: bool) -> int:
        """The state for a continuous observation: the run's own, if that is where it is."""
        (run,), points = self._batch.runs, self._batch.memory["points"][0]
        if run["status"] == PLAYING and (points[run["state"]] == point).all():
            return int(run["state"])
        return self._batch.take_in(point, keep)

    def _covering(self) -> Batch:
        self._batch = self._batch.covering()
        return self._batch

    def _raise_if_diverged(self) -> None:
        if self._batch.runs["status"][0] == DIVERGED:
            raise Diverged(f"the estimates grew without bound by step {self.steps:,}; {self.settings.likely_fault}")

    def _restrict(self, state: int, mask: Any) -> None:
        """Make `mask` say which actions are legal in a state, among those that the environment allows."""
        actions, settings = self.env.n_actions, self.settings
        if self.env.continuous or isinstance(settings.features, MLP):
            raise InputError("masks need numbered states, on a table or linear features")
        legal = np.ones(actions, bool) if self.env.mask is None else barring(self.env.mask[state]) == 0
        if mask is not None:
            given = np.asarray(mask)
            if given.shape != (actions,) or not ((given == 0) | (given == 1)).all():
                raise InputError(f"a mask needs a true or false for each of {actions} actions, not {given.tolist()}")
            legal = legal & (given == 1)
            if not legal.any():
                raise InputError(f"the mask leaves no legal action in state {self.env.state_label(state)}")
            for policy in settings.policy, settings.behavior:
                if isinstance(policy, np.ndarray) and policy[state].any() and not policy[state, legal].any():
                    raise InputError(f"the mask bars every action of the policy in state {self.env.state_label(state)}")
        if not self._batch.masks_given:
            self._batch = self._batch.rebuilt(masks_given=True)
        self._batch.memory["barred"][state, :actions] = np.where(legal, 0, -np.inf)


def _require_table(env: Any, what: str) -> None:
    if env.continuous:
        raise InputError(f"{env.name} has continuous states, so there is no {what}")


def _read_only(array: Array) -> Array:
    """Writing to a copy would be lost in silence."""
    array.flags.writeable = False
    return array
