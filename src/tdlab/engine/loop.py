"""The one loop."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Metric, World
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, PLAYING, Step, acting_draws, below
from tdlab.jit import Array, Part, Record, inline, part

LANES = 8  # runs that take turns on one core, so that each fills the time that the others spend waiting
PRACTICE_ROUNDS, PRACTICE_STEPS = 8, 32
TOTALS = np.dtype([("steps", "f8"), ("reward", "f8")])


@part
class Episodes(NamedTuple):
    """How episodes begin, when they are cut off, and their history."""

    limit: int
    endless: bool  # a continuing task: the limit only starts a new row of history
    exploring_starts: bool
    practice_after: int  # from this step on, each episode is followed by practice, which the history leaves out
    anywhere: Array  # the states that both of those start in
    history: Array  # [run, row]
    rows: int
    per_row: int
    metric: Metric  # read after each episode that completes a row

    def go_on(self, world: World, learner: Learner, run: Record) -> bool:
        """Begin an episode if one is due. Returns whether the run is playing."""
        if run.status == BETWEEN_EPISODES and run.episodes < run.last_episode:
            self.begin(world, learner, run)
        return run.status == PLAYING

    def begin(self, world: World, learner: Learner, run: Record) -> None:
        for_action, for_world = acting_draws(run)
        if self.exploring_starts or run.practising:
            run.state = self.anywhere[below(for_world, len(self.anywhere))]
        else:
            run.state = world.reset(run, for_world)
        run.status = BETWEEN_EPISODES if world.failed(run) else PLAYING
        run.action = learner.choose_ahead(run, run.state)
        if learner.target.looks_ahead() and self.exploring_starts:
            run.action = learner.values.row(run, run.state).pick(math.inf, for_action)

    def record(self, learner: Learner, run: Record) -> None:
        if run.practising:
            run.practising -= 1
        elif run.steps > run.episode_began:
            point = min(run.episodes // self.per_row, self.rows - 1) if self.rows > 1 else 0
            row = self.history[run.index * self.rows + point]
            row.steps += run.steps - run.episode_began
            row.reward += run.episode_return
            run.episodes += 1
            if run.episodes == min((point + 1) * self.per_row, run.last_episode):
                self.metric.read_at(learner, run, point)
            run.practising = PRACTICE_ROUNDS if run.steps >= self.practice_after else 0
        run.episode_began, run.episode_return = run.steps, 0.0
        run.deadline = run.steps + (min(PRACTICE_STEPS, self.limit) if run.practising else self.limit)


@inline
def take_step(world: World, learner: Learner, run: Record) -> bool:
    """Take the chosen action, and learn from what follows. Returns whether the episode is over."""
    state, action = run.state, run.action
    next_state, reward, terminated = world.step(run, state, action, run.draw)
    if world.failed(run):
        return True
    learner.observe(run, Step(state, action, reward, next_state, learner.choose_ahead(run, next_state), terminated))
    return terminated or run.steps >= run.deadline


@inline
def end_episode(learner: Learner, run: Record) -> None:
    learner.credit.close(learner, run)
    if run.status != DIVERGED:
        run.status = BETWEEN_EPISODES


def learn(pinned: Part, steps: int) -> None:
    """Advance every run by `steps`, or until it has played its last episode."""
    world, learner, episodes, runs, width = pinned[0]
    for first in range(0, len(runs), len(width)):
        lanes = range(first, min(first + len(width), len(runs)) if len(width) > 1 else first + 1)
        playing = 0
        for lane in lanes:
            playing += episodes.go_on(world, learner, runs[lane])
        for _ in range(steps):
            if not playing:
                break
            for lane in lanes:  # a pass of its own, as the CPU overlaps short pieces of work better
                if runs[lane].status == PLAYING:
                    learner.choose_now(runs[lane])
            for lane in lanes:
                run = runs[lane]
                if run.status == PLAYING and take_step(world, learner, run):
                    if not episodes.endless or world.failed(run):
                        end_episode(learner, run)
                    episodes.record(learner, run)
                    playing -= not episodes.go_on(world, learner, run)
