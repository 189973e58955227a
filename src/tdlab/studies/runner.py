"""Takes a batch of a sweep through its budget, and notes what happened between the points of its curves."""

import threading
from typing import Any, NamedTuple

import numpy as np

from tdlab.engine import metrics
from tdlab.engine.runs import BETWEEN_EPISODES, PLAYING, RUN
from tdlab.io.pacing import Pace
from tdlab.jit import Array, bind
from tdlab.methods import defaults
from tdlab.runtime.batch import EPISODE, SHORT, Batch


class Stopped(Exception):
    pass


class Stretches(NamedTuple):
    """[run, point]. A stretch leads up to a point."""

    reward: Array  # of the episodes that ended in it
    episodes: Array
    so_far: Array  # the reward of the episode under way at the point
    elapsed: Array  # its steps


class Runner:
    def __init__(self, batch: Batch, stop: threading.Event, runs: int) -> None:
        """`runs` is how many the whole sweep has."""
        self.batches = max(runs // len(batch.runs), 1)
        self.batch, self.stop, self.pace = batch, stop, Pace(0, 0, "steps", progress=False)
        self.stuck = np.zeros(len(batch.runs), bool)

    def advance(self, most: int) -> int:
        """Returns how many steps the furthest run took."""
        if self.stop.is_set():
            raise Stopped
        self.batch.cover()
        before = self.batch.runs["steps"].copy()
        self.batch.advance(min(self.pace.steps, most))
        taken = int((self.batch.runs["steps"] - before).max())
        self.pace.lap(taken, 0)
        return taken

    def by_step(self, marks: Array, metric: Any) -> Stretches:
        batch, done = self.batch, 0
        reads = not isinstance(metric, metrics.NoMetric)
        short = len(batch.runs) * batch.env.n_states * len(marks) < SHORT and not batch.settings.features
        read = bind(metrics.read_all, metric, batch.learner, batch.runs, short=short) if reads else None
        batch.expect(int(marks[-1]) * self.batches)
        reward, records = np.zeros((len(batch.runs), len(marks))), np.zeros((len(marks), batch.runs.nbytes), np.uint8)
        for point, mark in enumerate(marks.tolist()):
            while done < mark:
                done += self.advance(mark - done) or mark  # no step is taken once all have diverged
            # Taken out each time, as a difference of running totals would lose digits.
            reward[:, point], self.batch.history["reward"] = self.batch.history["reward"][:, 0], 0
            records[point] = self.batch.runs.view(np.uint8)
            if read:
                batch.solve_lstd()
                read(point)
        runs = records.view(RUN).T
        playing = runs["practising"] == 0
        elapsed = playing * (runs["steps"] - runs["episode_began"])
        return Stretches(reward, np.diff(runs["episodes"], prepend=0), playing * runs["episode_return"], elapsed)

    def by_episode(self, marks: Array, metric: Any) -> Stretches:
        env = self.batch.env
        self.batch.episodes = self.batch.episodes._replace(metric=metric)
        self.batch.expect(int(marks[-1]) * EPISODE * self.batches)
        longest = defaults.longest_episode(env, self.batch.settings.features)
        lstd = self.batch.settings.solver == "lstd"  # its weights exist only once Python has solved for them
        for point in range(len(marks)) if lstd else [len(marks) - 1]:
            self.batch.runs["last_episode"] = np.where(self.stuck, 0, marks[point])
            while self.advance(longest):
                runs = self.batch.runs
                stuck = (runs["status"] == PLAYING) & (runs["steps"] - runs["episode_began"] > longest)
                runs["status"][stuck], runs["last_episode"][stuck] = BETWEEN_EPISODES, 0
                self.stuck |= stuck
            if lstd:
                self.batch.solve_lstd()
                bind(metrics.read_all, metric, self.batch.learner, self.batch.runs)(point)
        reward = self.batch.history["reward"]
        none = np.broadcast_to(0.0, reward.shape)
        return Stretches(reward, np.broadcast_to(np.diff(marks, prepend=0), reward.shape), none, none)
