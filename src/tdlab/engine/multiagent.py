"""Several learners in one world. Each treats the others as part of it."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.runs import DIVERGED, Step
from tdlab.engine.values.rows import first_best
from tdlab.jit import Array, Part, Record, part

PLAY = np.dtype([("state", "i8"), ("periods", "i8"), ("changed_at", "i8"), ("diverged", "?")], align=True)
# A state is a situation and the last few joint actions. `kept` is what remains of those when the next is added.
STATE = np.dtype([("situation", "i8"), ("kept", "i8")])


@part
class Player(NamedTuple):
    """A player, and those after it. A joint action is in mixed radix, the first player highest."""

    learner: Learner
    runs: Array
    actions: int
    payoffs: Array  # [situation, joint action]
    policy: Array  # [state]: the greedy action when last there
    others: Part

    def choose_all(self, play: Record, joint: int) -> int:
        run = self.runs[0]
        if not play.periods:
            run.state, run.action = play.state, self.learner.choose_ahead(run, play.state)
        self.learner.choose_now(run)
        return self.others.choose_all(play, joint * self.actions + run.action)

    def learn_all(self, play: Record, state: int, outcome: int, next_state: int) -> None:
        learner, run = self.learner, self.runs[0]
        reward = self.payoffs[outcome]
        learner.observe(run, Step(state, run.action, reward, next_state, learner.choose_ahead(run, next_state), False))
        greedy = first_best(learner.values.row(run, state))
        if greedy != self.policy[state] or run.status == DIVERGED:
            self.policy[state], play.changed_at = greedy, play.periods
            play.diverged |= run.status == DIVERGED
        self.others.learn_all(play, state, outcome, next_state)


@part
class Nobody(NamedTuple):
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
    players, world, states, joints, histories, plays = pinned[0]
    play, dealer = plays[0], players.runs[0]
    for _ in range(periods):
        if play.periods - play.changed_at >= stable_for or play.diverged:
            return
        state, joint = play.state, players.choose_all(play, 0)
        situation = world.step(dealer, states[state].situation, joint, dealer.draw)[0]
        play.state = situation * histories + (states[state].kept + joint if histories > 1 else 0)
        play.periods += 1
        players.learn_all(play, state, states[state].situation * joints + joint, play.state)
