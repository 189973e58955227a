"""Several learners in one world. Each treats the others as part of it."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.loop import choose_action
from tdlab.engine.rows import first_best
from tdlab.engine.runs import DIVERGED, Step
from tdlab.jit import Array, Part, Record, part

PLAY = np.dtype([("state", "i8"), ("periods", "i8"), ("changed_at", "i8"), ("diverged", "?")], align=True)
# A state is a situation and the last few joint actions. `kept` is what remains of those when the next is added.
STATE = np.dtype([("situation", "i8"), ("kept", "i8")])


@part
class Seat(NamedTuple):
    """A player, and the seats after it. A joint action is in mixed radix, the first player highest."""

    learner: Learner
    runs: Array
    actions: int
    payoffs: Array  # [situation, joint action]
    policy: Array  # [state]: the greedy action when last there
    others: Part

    def choose_all(self, play: Record, joint: int) -> int:
        run = self.runs[0]
        if not (self.learner.target.looks_ahead() and play.periods):
            run.action = choose_action(self.learner, run, play.state)
        return self.others.choose_all(play, joint * self.actions + run.action)

    def learn_all(self, play: Record, state: int, outcome: int, next_state: int) -> None:
        learner, run = self.learner, self.runs[0]
        action = run.action
        if learner.target.looks_ahead():
            run.action = choose_action(learner, run, next_state)
        learner.observe(run, Step(state, action, self.payoffs[outcome], next_state, run.action, False))
        greedy = first_best(learner.values.row(run, state))
        if greedy != self.policy[state] or run.status == DIVERGED:
            self.policy[state], play.changed_at = greedy, play.periods
            play.diverged |= run.status == DIVERGED
        self.others.learn_all(play, state, outcome, next_state)


@part
class NoSeat(NamedTuple):
    def choose_all(self, play: Record, joint: int) -> int:
        return joint

    def learn_all(self, play: Record, state: int, outcome: int, next_state: int) -> None:
        pass


@part
class Unchanging(NamedTuple):
    """The world of a repeated game, which has one situation."""

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        return 0, 0.0, False


def compete(pinned: Part, periods: int, stable_for: int) -> None:
    """Play on for so many periods, or until no policy has changed for `stable_for`."""
    seats, world, states, joints, histories, plays = pinned[0]
    play, dealer = plays[0], seats.runs[0]
    for _ in range(periods):
        if play.periods - play.changed_at >= stable_for or play.diverged:
            return
        state, joint = play.state, seats.choose_all(play, 0)
        situation = world.step(dealer, states[state].situation, joint, dealer.draw)[0]
        play.state = situation * histories + (states[state].kept + joint if histories > 1 else 0)
        play.periods += 1
        seats.learn_all(play, state, states[state].situation * joints + joint, play.state)
