"""The loop's two halves, for loops that users write themselves."""

import math

from tdlab.engine.loop import end_episode
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, PLAYING, Step
from tdlab.engine.values.rows import LEGAL, count_reaching, first_best
from tdlab.jit import Part


def probability(pinned: Part, state: int, action: int) -> float:
    learner, _, runs = pinned[0]
    return learner.behaviour.probability(learner.values.row(runs[0], state), runs[0], state, action)


def cut_off(pinned: Part) -> None:
    """End the episode under way."""
    learner, episodes, runs = pinned[0]
    end_episode(learner, runs[0])
    episodes.practice.plan(runs[0], episodes.record(learner, runs[0]))


def act(pinned: Part, state: int, greedy: bool) -> int:
    """Choose an action. A greedy choice that is tied comes back with its bits flipped."""
    learner, _, runs = pinned[0]
    run = runs[0]
    row = learner.values.row(run, state)
    if greedy:  # leaves the stream alone, so that trying the agent out does not change what it goes on to learn
        first = first_best(row)
        return ~first if count_reaching(row, row.best()) > 1 else first
    promised, run.promised = run.promised, False
    if promised and learner.target.looks_ahead() and state == run.state and row.at(run.action) >= LEGAL:
        return run.action
    return learner.choose_action(run, state)


def update(
    pinned: Part,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminated: bool,
    truncated: bool,
    next_action: int,
) -> float:
    """Learn from one step, and return its one-step TD error. NaN: the run has diverged, or its history is full."""
    learner, episodes, runs = pinned[0]
    run = runs[0]
    if state != run.state:  # the user reset without saying so, and credit must not flow across that
        end_episode(learner, run)
        if not episodes.endless and run.episodes < run.last_episode:
            episodes.record(learner, run)
    if run.status == DIVERGED or run.episodes >= run.last_episode:
        return math.nan
    run.status, run.practising, run.action = PLAYING, 0, action
    is_open = next_action < 0 and not terminated
    next_action = learner.choose_ahead(run, next_state) if is_open else max(next_action, 0)
    step = Step(state, action, reward, next_state, next_action, terminated)

    learner.objective.start_average(run, step)
    coin = run.learning_stream
    q = learner.values.roles(run)
    run.learning_stream = coin  # so that the update itself tosses the same one
    error = learner.td_error(q.learner, run, step, learner.v_next(q, run, step)).error

    learner.observe(run, step)
    run.promised = is_open and not truncated
    if terminated or truncated:
        end_episode(learner, run)
    if run.status == BETWEEN_EPISODES or (episodes.endless and run.steps >= run.deadline):
        episodes.record(learner, run)
    return math.nan if run.status == DIVERGED else error
