"""The one loop."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Metric, Practice, World
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, PLAYING, SPAN, Step, acting_draws
from tdlab.jit import Array, Fixed, Part, Record, inline, part
from tdlab.jit.foreign import rarely
from tdlab.jit.vectors import prefetch

LANES = 8  # runs that take turns on one core, so that each fills the time that the others spend waiting
TOTALS = np.dtype([("steps", "f8"), ("reward", "f8")])


@part
class Episodes(NamedTuple):
    """How episodes begin, when they are cut off, and their history."""

    limit: int
    endless: bool  # a continuing task: the limit only starts a new row of history
    exploring_starts: bool
    practice: Practice  # it follows each episode, and the history leaves it out; it also places exploring starts
    history: Array  # [run, row]
    rows: int
    per_row: int
    metric: Metric  # read after each episode that completes a row

    def go_on(self, world: World, learner: Learner, run: Record) -> bool:
        """Begin an episode if one is due. Returns whether the run is playing."""
        if run.episodes >= run.last_episode:
            return False
        if run.status == BETWEEN_EPISODES:
            self.begin(world, learner, run)
        return run.status == PLAYING

    def begin(self, world: World, learner: Learner, run: Record) -> None:
        for_action, for_world = acting_draws(run)
        if self.exploring_starts or run.practising:
            run.state = self.practice.start_round(world, run, for_world)
        else:
            run.state = world.reset(run, for_world)
        run.status = BETWEEN_EPISODES if world.failed(run) else PLAYING
        run.action = learner.choose_ahead(run, run.state)
        if learner.target.looks_ahead() and self.exploring_starts:
            run.action = learner.values.row(run, run.state).pick(SPAN, for_action)

    def record(self, learner: Learner, run: Record) -> int:
        """Returns the length of the episode that has ended, or 0 if that was practice."""
        length = 0 if run.practising else run.steps - run.episode_began
        run.practising = max(run.practising - 1, 0)
        if length:
            point = min(run.episodes // self.per_row, self.rows - 1) if self.rows > 1 else 0
            row = self.history[run.index * self.rows + point]
            row.steps += length
            row.reward += run.episode_return
            run.episodes += 1
            if run.episodes == min((point + 1) * self.per_row, run.last_episode):
                self.metric.read_at(learner, run, point)
        run.episode_began, run.episode_return, run.deadline = run.steps, 0.0, run.steps + self.limit
        return length


@inline
def is_playing(run: Record) -> bool:
    return not rarely(run.status != PLAYING)


@part
class Lanes(NamedTuple):
    """Runs that take turns."""

    width: Fixed

    def fetch_ahead(self, world: World, values: Part, runs: Array, turn: range) -> None:
        pass


@part
class FarLanes(NamedTuple):
    """For a model and tables that are too large for the CPU's cache. The runs wait for memory together."""

    width: Fixed

    def fetch_ahead(self, world: World, values: Part, runs: Array, turn: range) -> None:
        for lane in turn:
            run = runs[lane]
            if is_playing(run):
                next_state = world.step(run, run.state, run.action, run.draw)[0]
                prefetch(values.weights, values.cell(run, next_state, 0))


@inline
def take_step(world: World, learner: Learner, practice: Practice, run: Record) -> bool:
    """Take the chosen action, and learn from what follows. Returns whether the episode is over."""
    state, action = run.state, run.action
    next_state, reward, terminated = world.step(run, state, action, run.draw)
    if rarely(world.failed(run)):
        return True
    step = Step(state, action, reward, next_state, learner.choose_ahead(run, next_state), terminated)
    learner.observe(run, step)
    practice.meet(run, step)
    return rarely(terminated) or rarely(run.steps >= run.deadline)


@inline
def end_episode(learner: Learner, run: Record) -> None:
    learner.credit.close(learner, run)
    if run.status != DIVERGED:
        run.status = BETWEEN_EPISODES


def learn(pinned: Part, steps: int) -> None:
    """Advance every run by `steps`, or until it has played its last episode."""
    world, learner, episodes, runs, lanes = pinned[0]
    width = len(lanes.width)
    for first in range(0, len(runs), width):
        turn = range(first, min(first + width, len(runs)) if width > 1 else first + 1)
        playing = 0
        for lane in turn:
            playing += episodes.go_on(world, learner, runs[lane])
        for _ in range(steps):
            if not playing:
                break
            for lane in turn:  # a pass of its own, as the CPU overlaps short pieces of work better
                if is_playing(runs[lane]):
                    learner.choose_now(runs[lane])
                    episodes.practice.steer(learner, runs[lane])
            lanes.fetch_ahead(world, learner.values, runs, turn)
            for lane in turn:
                run = runs[lane]
                if is_playing(run) and take_step(world, learner, episodes.practice, run):
                    if not episodes.endless or world.failed(run) or episodes.practice.has_begun(run):
                        end_episode(learner, run)
                    episodes.practice.plan(run, episodes.record(learner, run))
                    playing -= not episodes.go_on(world, learner, run)
