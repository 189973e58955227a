"""What a user's target or rule can ask for. Each part gives one argument, as a number or a NumPy array."""

from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.protocols import Policy, Schedule, Shape
from tdlab.engine.runs import Step, learning_word, seed_generator
from tdlab.engine.values.rows import LEGAL, stride
from tdlab.jit import Array, Fixed, Part, Record, part
from tdlab.jit.foreign import address, view
from tdlab.jit.generators import generator_at
from tdlab.jit.known_max import with_max


class Moment(NamedTuple):
    """What is known when the function is called. For a target, both states of `step` are the one being valued."""

    values: Any
    step: Step
    alpha: float
    rho: float


@part
class Arguments(NamedTuple):
    first: Part
    others: Part

    def gather(self, run: Record, moment: Moment) -> tuple[Any, ...]:
        return (self.first.give(run, moment),) + self.others.gather(run, moment)  # noqa: RUF005 (Numba cannot unpack)


@part
class NoArguments(NamedTuple):
    def gather(self, run: Record, moment: Moment) -> tuple[Any, ...]:
        return ()


@part
class Actions(NamedTuple):
    """How many there are. A few are a constant at compile time, so that the user's loops over a row unroll."""

    few: Fixed
    many: int

    def total(self) -> int:
        return len(self.few) if len(self.few) else self.many


@part
class TheStep(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        state, action, reward, next_state, next_action, terminated = moment.step
        whole = np.int64(state), np.int64(action), np.int64(next_state), np.int64(next_action)
        return Step(whole[0], whole[1], np.float64(reward), whole[2], whole[3], bool(terminated))  # type: ignore[arg-type]


@part
class State(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        return np.int64(moment.step.state)


@part
class Alpha(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        return moment.alpha


@part
class Rho(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        return moment.rho


@part
class Time(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        return run.steps


@part
class Level(NamedTuple):
    """A number or a schedule, as it stands in the next state."""

    schedule: Schedule

    def give(self, run: Record, moment: Moment) -> Any:
        return self.schedule.now(run, run.first_row + moment.step.next_state)


@part
class Table(NamedTuple):
    cells: Array  # [run, ...]
    size: int  # of one run's
    dimensions: tuple[int, ...]

    def give(self, run: Record, moment: Moment) -> Any:
        return view(self.cells, run.index * self.size, self.dimensions)


@part
class ActionTable(NamedTuple):
    """q, without the padding of its rows."""

    weights: Array
    states: int
    shape: Shape
    actions: Actions

    def give(self, run: Record, moment: Moment) -> Any:
        padded = view(self.weights, run.first_row * stride(self.shape), (self.states, stride(self.shape)))
        return padded[:, : self.actions.total()]


@part
class NextValues(NamedTuple):
    """Those of the next state, where all its actions are legal and the function only reads them."""

    actions: Actions

    def give(self, run: Record, moment: Moment) -> Any:
        row = moment.values.row(run, moment.step.next_state)
        return with_max(view(row.stored().values, row.stored().first, (self.actions.total(),)), row.best())


@part
class LegalNextValues(NamedTuple):
    """A copy of those of its legal actions."""

    scratch: Array
    actions: Actions

    def give(self, run: Record, moment: Moment) -> Any:
        row, found = moment.values.row(run, moment.step.next_state), 0
        for action in range(self.actions.total()):
            self.scratch[found] = row.at(action)
            found += row.at(action) >= LEGAL
        return view(self.scratch, 0, (found,))


@part
class TakenValue(NamedTuple):
    def give(self, run: Record, moment: Moment) -> Any:
        return np.float64(moment.values.value(run, moment.step.next_state, moment.step.next_action))


@part
class Probabilities(NamedTuple):
    """The chance that a policy takes each action, or each legal one."""

    policy: Policy
    scratch: Array
    actions: Actions
    at_next: bool
    only_legal: bool

    def give(self, run: Record, moment: Moment) -> Any:
        state = moment.step.next_state if self.at_next else moment.step.state
        row, found = moment.values.row(run, state), 0
        for action in range(self.actions.total()):
            self.scratch[found] = self.policy.probability(row, run, state, action)
            found += row.at(action) >= LEGAL or not self.only_legal
        return view(self.scratch, 0, (found,))


@part
class Features(NamedTuple):
    """A state's whole feature vector. That of the end of an episode is 0."""

    x: Part
    scratch: Array
    at_next: bool

    def give(self, run: Record, moment: Moment) -> Any:
        state = moment.step.next_state if self.at_next else moment.step.state
        for i in range(len(self.scratch)):
            self.scratch[i] = 0.0
        for k in range(0 if self.at_next and moment.step.terminated else self.x.width):
            entry = self.x.entry(run, state, k)
            self.scratch[entry.feature] += entry.amount
        return view(self.scratch, 0, (len(self.scratch),))


@part
class Generator(NamedTuple):
    words: Array

    def give(self, run: Record, moment: Moment) -> Any:
        seed_generator(self.words, (learning_word(run), learning_word(run), learning_word(run)))
        return generator_at(address(self.words))
