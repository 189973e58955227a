"""The one learner behind every method."""

import secrets
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from tdlab.agents.results import Results
from tdlab.engine.runs import DIVERGED, PLAYING
from tdlab.envs.game import AnyGame
from tdlab.envs.make import make
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError, as_reward, count, flag
from tdlab.io.files import FilePath, write_table
from tdlab.jit import Array
from tdlab.methods import defaults
from tdlab.methods.method import Method
from tdlab.methods.settling import describe, settle
from tdlab.methods.value_functions import MASKS
from tdlab.runtime import history
from tdlab.runtime.batch import Batch
from tdlab.runtime.masks import barring
from tdlab.runtime.training import make_room, train

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

T = TypeVar("T")
_BUSY = "this agent is learning in another thread; give each thread an agent of its own, or use td.sweep"


class Agent(Results):
    """A learner on one environment. Each method is a subclass, like `td.QLearning`, whose help lists its keywords."""

    declaration: ClassVar[Method]
    method: ClassVar[str]  # its name

    def __init_subclass__(cls) -> None:
        if "declaration" in vars(cls):
            cls.method, cls.__doc__ = cls.declaration.name, describe(cls.declaration, cls.__doc__)

    def __init__(self, env: Any, *, seed: int | None = None, **keywords: Any) -> None:
        env = make(env)
        if isinstance(env, Simulator):
            env.read_legal()
        settings = settle(self.declaration, env, keywords)
        seed = secrets.randbits(32) if seed is None else count("seed", seed, high=2**64 - 1)
        self._adopt(Batch(env, settings, [seed], rows=history.first_rows(env)))

    @classmethod
    def from_batch(cls, batch: Batch) -> Self:
        """An agent around a run that the engine already holds. `load` and `Study.agent` make theirs so."""
        agent = cls.__new__(cls)
        agent._adopt(batch)
        return agent

    def _adopt(self, batch: Batch) -> None:
        self.batch, self._learning = batch, list[int]()  # the threads that are in learn
        self.stable = False  # whether until_stable stopped the latest call of learn
        batch.runs["last_episode"] = history.capacity(batch)

    def _alone(self, work: Callable[..., T], *arguments: Any) -> T:
        self._learning.append(thread := threading.get_ident())
        try:
            if self._learning[0] != thread:
                raise InputError(_BUSY)
            return work(self.batch, *arguments)
        finally:
            self._learning.remove(thread)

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
        self.stable = self._alone(train, steps, episodes, track, until_stable, progress)
        return self

    def explain(self, steps: int = 10) -> "pd.DataFrame":
        """Learn for so many steps, and return each update with its numbers: new = old + alpha * error."""
        from tdlab.agents.explaining import explain

        return self._alone(explain, steps)

    def record(self, steps: int, path: FilePath | None = None) -> "pd.DataFrame":
        """Learn for so many steps, and return them as a log that `fit` reads. With `path`, write it there too."""
        from tdlab.agents.recording import record

        return self._alone(record, steps, path)

    def save(self, path: FilePath, *, plain: bool = False) -> None:
        """Write all that `load` needs to go on exactly from here. An old file is replaced only by a whole new one.

        A subclass of your own needs `plain`, and then loads as the built-in method.
        """
        from tdlab.agents.saving import save

        if not flag("plain", plain) and "declaration" not in vars(type(self)):
            raise InputError(
                f"no file holds the code of your subclass {type(self).__name__}; "
                f"save(path, plain=True) keeps what it has learned, to load as plain {self.method}"
            )
        self._alone(save, path)

    def to_csv(self, path: FilePath) -> None:
        """Write `table`."""
        write_table(self.table, path)

    def act(self, observation: Any, *, mask: Any = None, greedy: bool = False) -> Any:
        """Choose an action. `mask` is true for each legal one; `greedy` does not explore."""
        batch, env = self.batch, self.batch.env
        if self._learning:
            raise InputError(_BUSY)
        state = env.state_index(observation)
        if env.continuous:
            state = self._slot(state, keep=False)
        elif state >= batch.parts.states:
            batch.cover()
        if mask is not None or batch.parts.masks_given:
            self._restrict(state, mask)
        action = batch.act(state, greedy)
        if batch.callbacks.errors:
            batch.raise_errors()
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
        env = self.batch.env
        if self._learning:
            raise InputError(_BUSY)
        state, next_state = env.state_index(observation), env.state_index(next_observation)
        action, next_action = env.action_index(action), -1 if next_action is None else env.action_index(next_action)
        reward = as_reward(reward)
        if isinstance(env, AnyGame):
            raise InputError("a game's own rules give its steps, so it learns by learn() and not by update()")
        if env.continuous:
            state, next_state = self._slot(state, keep=True), self.batch.take_in(next_state, True)
            self.batch.notes["by_hand"] = True
        elif env.grows:
            self.batch.cover()
        if next_mask is not None and not terminated:
            self._restrict(next_state, next_mask)
        while True:
            error = self.batch.update(state, action, reward, next_state, terminated, truncated, next_action)
            if error == error:
                return error
            self.batch.raise_errors()
            if self.batch.runs["episodes"][0] < self.batch.runs["last_episode"][0]:
                self.batch.runs["status"] = DIVERGED  # the history was not full, so the NaN is real
            make_room(self.batch)

    def probabilities(self, observation: Any) -> Array:
        """(actions,) the chance that `act` now chooses each."""
        state = self.env.state_index(observation)
        state = self._slot(state, keep=False) if self.env.continuous else state
        self.batch.cover()
        chances = [self.batch.probability(state, action) for action in range(self.env.n_actions)]
        self.batch.raise_errors()
        return np.array(chances)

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

    def _slot(self, point: Any, *, keep: bool) -> int:
        """The state for a continuous observation: the run's own, if that is where it is."""
        (run,), points = self.batch.runs, self.batch.memory["points"][0]
        if run["status"] == PLAYING and (points[run["state"]] == point).all():
            return int(run["state"])
        return self.batch.take_in(point, keep)

    def _restrict(self, state: int, mask: Any) -> None:
        """Make `mask` say which actions are legal in a state, among those that the environment allows."""
        actions, settings = self.env.n_actions, self.settings
        if self.env.continuous or MASKS in settings.value_function.lacks:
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
        if not self.batch.parts.masks_given:
            self.batch.rebuild(masks_given=True)
        assert self.batch.parts.masks
        self.batch.parts.masks.allow(state, legal)
