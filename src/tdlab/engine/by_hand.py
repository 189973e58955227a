"""The loop's two halves, for loops that users write themselves."""

import math

from tdlab.engine.loop import choose_action, end_episode
from tdlab.engine.rows import LEGAL, count_reaching, first_best
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, PLAYING, Step
from tdlab.jit import Part


def probability(pinned: Part, state: int, action: int) -> float:
    learner, _, runs = pinned[0]
    return learner.behaviour.probability(learner.values.row(runs[0], state), runs[0], state, action)


def cut_off(pinned: Part) -> None:
    """End the episode under way."""
    learner, episodes, runs = pinned[0]
    end_episode(learner, runs[0])
    episodes.record(learner, runs[0])


def act(pinned: Part, state: int, greedy: bool) -> int:
    """Choose an action. A greedy choice that is tied comes back with its bits flipped."""
    learner, _, runs = pinned[0]
    run = runs[0]
    row = learner.values.row(run, state)
    if greedy:  # leaves the stream alone, so that trying the agent out does not change what it goes on to learn
        first = first_best(row)
        return ~first if count_reaching(row, row.best()) > 1 else first
    promised, run.promised = run.promised, False
    if promised and state == run.state and row.at(run.action) >= LEGAL:
        return run.action
    return choose_action(learner, run, state)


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
    run.status, run.practising = PLAYING, 0
    draws_ahead = learner.target.looks_ahead() and next_action < 0 and not terminated
    next_action = choose_action(learner, run, next_state) if draws_ahead else max(next_action, 0)
    step = Step(state, action, reward, next_state, next_action, terminated)

    coin = run.learning_stream
    q = learner.values.roles(run)
    run.learning_stream = coin  # so that the update itself tosses the same one
    estimate = q.learner.value(run, state, action)
    error = learner.objective.backup(run, reward, learner.v_next(q, run, step)) - estimate

    learner.observe(run, step)
    run.state, run.action, run.promised = next_state, next_action, draws_ahead and not truncated
    if terminated or truncated:
        end_episode(learner, run)
    if run.status == BETWEEN_EPISODES or (episodes.endless and run.steps >= run.deadline):
        episodes.record(learner, run)
    return math.nan if run.status == DIVERGED else error
