"""`Agent`, the class that every method inherits from."""

import secrets
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from tdlab.agents.results import Results
from tdlab.engine.runs import DIVERGED, PLAYING
from tdlab.envs.game import AnyGame, Game
from tdlab.envs.gym.bridge import wants_points
from tdlab.envs.make import make
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError, as_reward, count, flag
from tdlab.io.files import FilePath, write_table
from tdlab.jit import Array
from tdlab.methods import defaults
from tdlab.methods.method import Method
from tdlab.methods.settling import describe, settle
from tdlab.runtime import history
from tdlab.runtime.batch import Batch
from tdlab.runtime.masks import barring
from tdlab.runtime.training import make_room, train

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_BUSY = "this agent is learning in another thread; give each thread an agent of its own, or use td.sweep"


class Agent(Results):
    """A learner on one environment. Each method is a subclass, like `td.QLearning`, whose help lists its keywords.

    Args:
        env: Anything that `td.make` takes.
        seed: The same seed gives the same run. By default a random one is drawn, and kept in `agent.seed`.
        keywords: The method's settings, such as `alpha` and `epsilon`.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0)
        >>> isinstance(agent, td.Agent)
        True
    """

    declaration: ClassVar[Method]
    method: ClassVar[str]  # the method's name, such as "q-learning"

    def __init_subclass__(cls) -> None:
        if "declaration" in vars(cls):
            cls.method, cls.__doc__ = cls.declaration.name, describe(cls.declaration, cls.__doc__)

    def __init__(self, env: Any, *, seed: int | None = None, **keywords: Any) -> None:
        env = make(env)
        if wants_points(keywords.get("features"), env):
            env = env.as_points()
        if isinstance(env, Simulator):
            env.read_legal()
            if env.continuous and self.declaration.prediction and callable(keywords.get("policy")):
                env = env.following(keywords.pop("policy"))  # as no table could hold it
        settings = settle(self.declaration, env, keywords)
        seed = secrets.randbits(32) if seed is None else count("seed", seed, high=2**64 - 1)
        self._adopt(Batch(env, settings, [seed], rows=history.first_rows(env)))

    @classmethod
    def from_batch(cls, batch: Batch) -> Self:
        """Make an agent from a run that already exists in the engine. `load` and `Study.agent` use this.

        Args:
            batch: A batch of one run. The agent takes it over, and does not copy it.

        Example:
            >>> batch = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).batch
            >>> agent = td.QLearning.from_batch(batch)
        """
        agent = cls.__new__(cls)
        agent._adopt(batch)
        return agent

    def _adopt(self, batch: Batch) -> None:
        self.batch, self._learning = batch, list[int]()  # the threads that are in learn
        self.stopped: str | None = None
        batch.runs["last_episode"] = history.capacity(batch)

    def _alone[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` on the batch, unless another thread is using this agent."""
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
        """Learn for a number of steps or episodes, going on from where the last call stopped. Returns the agent.

        With neither `steps` nor `episodes`, it goes on until its own evidence says that more would not help, or for
        about a minute's worth of steps. `agent.stopped` then says which: "done" or "cap". With your own `alpha` it
        takes a fixed number of steps that suits the environment, and `agent.stopped` is "budget".

        After Ctrl-C the agent keeps what it has learned. `track` and `until_stable` count episodes if `episodes` is
        given, and otherwise steps.

        Args:
            steps: How many steps to take.
            episodes: How many episodes to play, in place of `steps`.
            track: Compare the agent with the exact answer as it learns, and add each result to `curve`. True measures
                100 times; a number is the interval between measurements.
            until_stable: Stop early once the greedy policy has not changed for this long. That sets `agent.stable`.
            progress: Whether to show a progress bar. By default a long run shows one in a terminal or notebook.

        Example:
            >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)
            >>> agent.episodes
            500
        """
        self.stopped = None
        self.stopped = self._alone(train, steps, episodes, track, until_stable, progress)
        return self

    @property
    def stable(self) -> bool:
        """Whether `until_stable` stopped the latest call of `learn`."""
        return self.stopped == "stable"

    def explain(self, steps: int = 10) -> "pd.DataFrame":
        """Learn for some steps, and return a row for each update with its numbers: new = old + alpha * error.

        Args:
            steps: How many steps to take.

        Example:
            >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0)
            >>> print(agent.explain(steps=3)[["state", "action", "old", "target", "new"]])
        """
        from tdlab.agents.explaining import explain

        return self._alone(explain, steps)

    def record(self, steps: int, path: FilePath | None = None) -> "pd.DataFrame":
        """Learn for some steps, and return them as a log that `td.fit` can read, with a row for each step.

        Args:
            steps: How many steps to take.
            path: A CSV or Parquet file to write the log to as well.

        Example:
            >>> log = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).record(100, "log.csv")
        """
        from tdlab.agents.recording import record

        return self._alone(record, steps, path)

    def save(self, path: FilePath, *, plain: bool = False) -> None:
        """Write the agent to a file, from which `td.load` can go on exactly where it stopped.

        If writing fails, an older file of that name stays as it was.

        Args:
            path: The file, which is a NumPy `.npz` archive.
            plain: Needed to save your own subclass of a method. Its code is not saved, so it loads as that method.

        Example:
            >>> td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=100).save("cliff.npz")
        """
        from tdlab.agents.saving import save

        if not flag("plain", plain) and "declaration" not in vars(type(self)):
            raise InputError(
                f"no file holds the code of your subclass {type(self).__name__}; "
                f"save(path, plain=True) keeps what it has learned, to load as plain {self.method}"
            )
        self._alone(save, path)

    def to_csv(self, path: FilePath) -> None:
        """Write `agent.table`, the learned values and policy, to a file.

        Args:
            path: The file. A name that ends in `.parquet` gets Parquet instead of CSV.

        Example:
            >>> td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=100).to_csv("cliff.csv")
        """
        write_table(self.table, path)

    def act(self, observation: Any, *, mask: Any = None, greedy: bool = False) -> Any:
        """Choose an action, in the form that the environment's `step` takes. In a game of `moves`, that is a position.

        Args:
            observation: The state, as the environment's `reset` or `step` gave it.
            mask: A true or false for each action, true where it is legal.
            greedy: Choose the best action, without exploring.

        Example:
            >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)
            >>> state, info = agent.env.reset()
            >>> agent.env.action_label(agent.act(state, greedy=True))
            'up'
        """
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
        if action < 0:  # several greedy actions tie, and ~action is the first of them
            action = ~action
            if (self.gamma == 1 or self.settings.predicts) and not self.env.continuous:
                action = int(self.policy[state])
        if env.continuous and isinstance(env, Game) and env.lists:
            return env.options(env.state_label(env.state_index(observation)))[action][0]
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
        """Learn from one step of a loop that you write yourself, and return the step's one-step TD error.

        Args:
            observation: The state in which the action was taken.
            action: The action.
            reward: The reward that followed.
            next_observation: The state that followed.
            terminated: Whether the task ended, so that the next state is worth 0.
            truncated: Whether the episode was cut off, as by a time limit. The next state's value still counts.
            next_action: For Sarsa, the action taken next. By default it is chosen here, and the next `act` returns it.
            next_mask: Which actions are legal in the next state. By default, the last mask given for that state holds.

        Example:
            >>> env = td.make("cliff")
            >>> agent = td.QLearning(env, alpha=0.5, epsilon=0.1, seed=0)
            >>> state, info = env.reset()
            >>> action = agent.act(state)
            >>> next_state, reward, terminated, truncated, info = env.step(action)
            >>> error = agent.update(state, action, reward, next_state, terminated, truncated)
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
            if error == error:  # not NaN
                return error
            self.batch.raise_errors()
            if self.batch.runs["episodes"][0] < self.batch.runs["last_episode"][0]:
                self.batch.runs["status"] = DIVERGED  # NaN means a full history or divergence, and it is not full
            make_room(self.batch)

    def probabilities(self, observation: Any) -> Array:
        """Return the chance that `act` would now choose each action, as an array shaped (actions,).

        Args:
            observation: The state.

        Example:
            >>> td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).probabilities(36)
            array([0.25, 0.25, 0.25, 0.25])
        """
        state = self.env.state_index(observation)
        state = self._slot(state, keep=False) if self.env.continuous else state
        self.batch.cover()
        chances = [self.batch.probability(state, action) for action in range(self.env.n_actions)]
        self.batch.raise_errors()
        return np.array(chances)

    def plot(self, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None, dims: Any = None) -> "Figure":
        """Draw the values with the policy, and the learning curve. Returns the Matplotlib figure.

        Args:
            ax: Axes for the values, for those and the curve, or for values, actions and curve. By default, new ones.
            x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
            y: The state variable to draw upwards.
            at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.
            dims: `x` and `y` as a pair, or `x` alone.

        Example:
            >>> figure = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500).plot()
        """
        from tdlab.plots import plot_agent

        return plot_agent(self, ax, x=x, y=y, at=at, dims=dims)

    def animate(self, path: FilePath, steps: int | None = None, episodes: int | None = None, frames: int = 30) -> Self:
        """Learn on a grid, and save a GIF of how the values and the policy change. Returns the agent.

        Args:
            path: The GIF file.
            steps: How many steps to take.
            episodes: How many episodes to play, in place of `steps`.
            frames: How many pictures to draw. They grow further apart as the run goes on.

        Example:
            >>> agent = td.QLearning("tiny", alpha=0.5, epsilon=0.1, seed=0).animate("tiny.gif", episodes=20, frames=2)
        """
        from tdlab.plots.film import film

        film(self, path, *defaults.budget(self.env, self.settings, steps, episodes), frames)
        return self

    def _slot(self, point: Any, *, keep: bool) -> int:
        """The engine's state number for a continuous observation. If the run is at that point, its number is reused."""
        (run,), points = self.batch.runs, self.batch.memory["points"][0]
        if run["status"] == PLAYING and not isinstance(self.env, AnyGame) and (points[run["state"]] == point).all():
            return int(run["state"])
        return self.batch.take_in(point, keep)

    def _restrict(self, state: int, mask: Any) -> None:
        """Make `mask` say which actions are legal in a state, among those that the environment allows."""
        actions, settings = self.env.n_actions, self.settings
        if isinstance(self.env, AnyGame):
            raise InputError("a game's own rules say which moves are legal, so it takes no mask")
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
