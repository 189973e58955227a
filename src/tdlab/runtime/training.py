"""Takes a batch of one run through a budget, in slices."""

import math
from contextlib import suppress
from typing import Any

from tdlab.engine.runs import DIVERGED
from tdlab.errors import Diverged, InputError, count
from tdlab.io.pacing import Pace
from tdlab.methods import defaults
from tdlab.methods.choices import next_round_number
from tdlab.runtime import history, milestones, tracking
from tdlab.runtime.batch import EPISODE, Batch
from tdlab.runtime.layout import NEVER
from tdlab.usercode.twin import Mismatch


def train(
    batch: Batch,
    steps: Any = None,
    episodes: Any = None,
    track: Any = False,
    until_stable: Any = None,
    progress: Any = None,
) -> str:
    """Returns what stopped it, as `Agent.stopped` gives it. The arguments are those of `Agent.learn`."""
    before = done(batch, "steps")
    while True:
        try:
            return _train(batch, steps, episodes, track, until_stable, progress)
        except Mismatch:
            with suppress(Mismatch):
                batch.cover()  # in case it was a trial that found out
            if done(batch, "steps") != before:  # the discarded steps are not all this call's, so it cannot repeat them
                raise


def _train(batch: Batch, steps: Any, episodes: Any, track: Any, until_stable: Any, progress: Any) -> str:
    batch.refresh()
    batch.connect()
    unit, budget = defaults.budget(batch.env, batch.settings, steps, episodes)
    if batch.notes.pop("by_hand", False):  # the world is not where the user's own loop left off
        batch.cut_off()
    start, first, now, monitors = done(batch, unit), done(batch, "steps"), 0, list[Any]()
    if span := steps is None and episodes is None and defaults.until_done(batch.env, batch.settings):
        fewest, budget = span
        monitors.append(tracking.Done(batch, fewest))
    batch.expect(budget * (EPISODE if unit == "episodes" else 1))
    if track is True:
        monitors.append(
            tracking.Curve(batch, max(1, (fewest if span else budget) // tracking.CURVE_POINTS), bool(span))
        )
    elif track is not False:
        monitors.append(tracking.Curve(batch, count("track", track, 1)))
    if until_stable is not None:
        require_table(batch.env, "table of the policy for until_stable to watch")
        monitors.append(tracking.Stability(batch, count("until_stable", until_stable, 1)))
    with Pace(start, start + budget, unit, progress) as pace:
        due = monitors
        while True:
            stops = [monitor.reason for monitor in due if monitor.check(now)]
            if stops or now == budget:
                return stops[0] if stops else "cap" if span else "budget"
            times = [min(monitor.next_after(now), budget) for monitor in monitors]
            now = min([budget, *times])
            due = [monitor for monitor, time in zip(monitors, times, strict=True) if time == now]
            _run_until(batch, unit, start + now, pace, first)


def _run_until(batch: Batch, unit: str, goal: int, pace: Pace, first: int) -> None:
    """`first` is the step at which the whole budget began."""
    env, longest = batch.env, defaults.longest_episode(batch.env, batch.settings.features)
    reached, steps = done(batch, unit), done(batch, "steps")
    while reached < goal:
        make_room(batch, goal if unit == "episodes" else NEVER)
        if unit == "episodes" and steps - batch.runs["episode_began"][0] > longest:
            raise InputError(
                f"an episode has not ended in {longest:,} steps; make sure that the end can be reached, "
                "explore more, or give steps"
            )
        milestone = next_round_number(steps) if milestones.are_kept(batch) and not env.model else NEVER
        batch.advance(min(pace.steps, milestone - steps, goal - steps if unit == "steps" else NEVER))
        before, steps, reached = steps, done(batch, "steps"), done(batch, unit)
        if steps == milestone:
            milestones.keep(batch)
        pace.lap(steps - before, reached)
        if unit == "episodes":  # less than in proportion, as learning shortens them
            batch.expect(int((steps - first) * math.sqrt(pace.total / (reached - pace.start + 1))))
    _raise_if_diverged(batch)


def done(batch: Batch, unit: str) -> int:
    """How many steps, or episodes."""
    return 0 if unit == "episodes" and batch.episodes.endless else batch.runs[unit].item(0)


def make_room(batch: Batch, last_episode: int = NEVER) -> None:
    """Let a run that has paused go on, if it can."""
    _raise_if_diverged(batch)
    batch.cover()
    history.make_room(batch)
    batch.runs["last_episode"] = min(history.capacity(batch), last_episode)


def _raise_if_diverged(batch: Batch) -> None:
    if batch.runs["status"][0] == DIVERGED:
        cause = batch.settings.method.likely_fault(batch.settings)
        raise Diverged(f"the estimates grew without bound by step {done(batch, 'steps'):,}; {cause}")


def require_table(env: Any, what: str) -> None:
    if env.continuous:
        raise InputError(f"{env.name} has continuous states, so there is no {what}")
