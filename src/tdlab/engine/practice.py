"""Practice takes a run where its own episodes seldom go: by starting there if the world allows, else by walking."""

import math
from typing import NamedTuple

from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Encoder, World
from tdlab.engine.runs import SPAN, Step, acting_draws, below, scrambled
from tdlab.engine.values.rows import LEGAL
from tdlab.jit import Array, Part, Record, inline, part
from tdlab.jit.foreign import rarely

ROUND = 32  # steps, at most, from one chosen start
FEWEST_ROUNDS, TIMES_AS_LONG = 8, 3  # after an episode, and compared with it
DETOUR = 4  # steps between detours, on average
LONG_EPISODE = 10_000  # steps; practice does not wait for the end of a longer one
CURIOUS_RATE = 0.5


@inline
def _take_instead(learner: Learner, run: Record, action: int) -> None:
    """Earlier steps bootstrap from the action that the policy chose, so its values stay those of the policy."""
    if action != run.action:
        learner.credit.close(learner, run)
        run.action = action


@part
class NoPractice(NamedTuple):
    def steer(self, learner: Learner, run: Record) -> None:
        pass

    def meet(self, run: Record, step: Step) -> None:
        pass

    def start_round(self, world: World, run: Record, draw: int) -> int:
        return world.reset(run, draw)

    def has_begun(self, run: Record) -> bool:
        return False

    def plan(self, run: Record, length: int) -> None:
        pass


@part
class Restarts(NamedTuple):
    """Short rounds, each from one of `places` and with a random first action."""

    after: int  # steps
    longest: int  # steps; an episode is then cut off, as it may be going in circles
    places: "Listed | Met"
    detours: bool  # whether some later actions are random too, for a method whose own exploring fades

    def has_begun(self, run: Record) -> bool:
        return run.steps >= self.after

    def plan(self, run: Record, length: int) -> None:
        if length and self.has_begun(run):
            run.practising = max(FEWEST_ROUNDS, TIMES_AS_LONG * length // ROUND)
        run.deadline = min(
            run.deadline, run.steps + ROUND if run.practising else max(run.steps, self.after) + self.longest
        )

    def start_round(self, world: World, run: Record, draw: int) -> int:
        return self.places.start_round(world, run, draw)

    def steer(self, learner: Learner, run: Record) -> None:
        if rarely((run.steps == run.episode_began) & (run.practising > 0)):
            run.action = learner.values.row(run, run.state).pick(SPAN, acting_draws(run)[0])
        elif self.detours and run.practising:
            for_action, whether = acting_draws(run)
            if not below(whether, DETOUR):
                _take_instead(learner, run, learner.values.row(run, run.state).pick(SPAN, for_action))

    def meet(self, run: Record, step: Step) -> None:
        self.places.meet(run, step)


@part
class Listed(NamedTuple):
    """The states that a model can reach."""

    states: Array

    def meet(self, run: Record, step: Step) -> None:
        pass

    def start_round(self, world: World, run: Record, draw: int) -> int:
        return self.states[below(draw, len(self.states))]


@part
class Met(NamedTuple):
    """The states that a simulator has been in. Others might be impossible, and its code need not allow for them."""

    cells: "OwnNumbers | PositionNumbers | GridCells"
    size: int
    found: Array  # [run, cell]: in order of discovery
    counts: Array  # [run]: how many of those there are
    ages: Array  # [run, cell]: 1 + the steps that it took to get there, so that no round outlasts the time limit
    head_starts: Array  # [run]: the steps that this round skipped
    limit: int

    def start_round(self, world: World, run: Record, draw: int) -> int:
        if draw & 7 == 0 or not self.counts[run.index]:  # there may be true starts yet to be met
            return world.reset(run, draw)
        cell = self.found[run.index * self.size + below(draw, self.counts[run.index])]
        self.head_starts[run.index] = self.ages[run.index * self.size + cell] - 1
        run.deadline = min(run.deadline, run.steps + self.limit - self.head_starts[run.index])
        return self.cells.return_to(world, run, cell)

    def meet(self, run: Record, step: Step) -> None:
        cell = self.cells.cell_of(run, step.state)
        known = self.ages[run.index * self.size + cell]
        age = min(self.head_starts[run.index] + run.steps - run.episode_began, 1 << 30)
        if rarely(not known):
            self.found[run.index * self.size + self.counts[run.index]] = cell
            self.counts[run.index] += 1
        if self.cells.replaces(run, step.state, cell) or not 0 < known <= age:
            self.ages[run.index * self.size + cell] = age
        if step.terminated or run.steps >= run.deadline:
            self.head_starts[run.index] = 0


@part
class OwnNumbers(NamedTuple):
    def cell_of(self, run: Record, state: int) -> int:
        return state

    def replaces(self, run: Record, state: int, cell: int) -> bool:
        return False

    def return_to(self, world: World, run: Record, cell: int) -> int:
        return cell


@part
class PositionNumbers(NamedTuple):
    """A game's positions, numbered as its table numbers them."""

    points: Array  # the board's own
    lows: Array  # [cell]
    strides: Array
    position: Array  # room for one

    def cell_of(self, run: Record, state: int) -> int:
        first, number = (run.first_row + state) * len(self.lows), 0
        for i in range(len(self.lows)):
            number += (int(self.points[first + i]) - self.lows[i]) * self.strides[i]
        return number

    def replaces(self, run: Record, state: int, cell: int) -> bool:
        return False

    def return_to(self, world: Part, run: Record, cell: int) -> int:
        for i in range(len(self.lows)):
            self.position[i], cell = self.lows[i] + cell // self.strides[i], cell % self.strides[i]
        return world.arrive(run, self.position, 0, -1.0)


@part
class GridCells(NamedTuple):
    """Continuous states: the latest point in each cell of a grid."""

    grid: Encoder
    entry: Array  # room for the grid's one feature
    points: Array  # the observations' own
    latest: Array  # [run, cell, dimension]
    dimensions: int

    def cell_of(self, run: Record, state: int) -> int:
        self.grid.encode(self.points, (run.first_row + state) * self.dimensions, self.entry, 0)
        return self.entry[0].feature

    def replaces(self, run: Record, state: int, cell: int) -> bool:
        for d in range(self.dimensions):
            self.latest[self.point_of(run, cell) + d] = self.points[(run.first_row + state) * self.dimensions + d]
        return True

    def return_to(self, world: Part, run: Record, cell: int) -> int:
        return world.move_to(run, self.latest, self.point_of(run, cell))

    def point_of(self, run: Record, cell: int) -> int:
        return (run.index * self.grid.size + cell) * self.dimensions  # type: ignore[attr-defined]


@part
class Curiosity(NamedTuple):
    """Every other episode heads for what was tried least, whatever its rewards.

    It is Q-learning with a cost of 1 on each step (Koenig and Simmons 1996). So a pair's `wear` rises whenever it is
    tried, and the least worn actions lead, by a short way, to pairs that are new or were long left alone.
    """

    after: int  # steps
    cells: OwnNumbers | GridCells
    size: int
    wear: Array  # [run, cell, action]; infinite for an action that was seen to be illegal
    actions: int
    sated: Array  # [run]: whether this episode has had a reward
    can_be_sated: bool  # with features, such episodes skew the values, so they only follow one that earned nothing

    def first_pair(self, run: Record, state: int) -> int:
        return (run.index * self.size + self.cells.cell_of(run, state)) * self.actions

    def start_round(self, world: World, run: Record, draw: int) -> int:
        return world.reset(run, draw)

    def has_begun(self, run: Record) -> bool:
        return run.steps >= self.after

    def plan(self, run: Record, length: int) -> None:
        if length and self.has_begun(run) and not self.sated[run.index]:
            run.practising = 1
        self.sated[run.index] = False

    def steer(self, learner: Learner, run: Record) -> None:
        elapsed = run.steps - run.episode_began
        if not (
            run.practising or (elapsed > LONG_EPISODE and elapsed & 1024 and not self.sated[run.index])
        ):  # by turns, if there is no end
            return
        row, first = learner.values.row(run, run.state), self.first_pair(run, run.state)
        draw, chosen, least, ties = acting_draws(run)[0], run.action, math.inf, 0
        for action in range(self.actions):
            if row.at(action) < LEGAL:
                self.wear[first + action] = math.inf
            elif self.wear[first + action] == math.inf:
                self.wear[first + action] = 0.0
            if self.wear[first + action] < least:
                chosen, least, ties = action, self.wear[first + action], 1
            elif self.wear[first + action] == least < math.inf:
                draw, ties = scrambled(draw), ties + 1
                chosen = chosen if below(draw, ties) else action
        _take_instead(learner, run, chosen)

    def meet(self, run: Record, step: Step) -> None:
        pair, after = self.first_pair(run, step.state) + step.action, self.first_pair(run, step.next_state)
        self.sated[run.index] |= self.can_be_sated and step.reward != 0 and not run.practising
        ahead = math.inf
        for action in range(self.actions):
            ahead = min(ahead, self.wear[after + action])
        if step.terminated or run.steps >= run.deadline:
            self.wear[pair] += CURIOUS_RATE
        elif self.wear[pair] < math.inf:
            self.wear[pair] += CURIOUS_RATE * (1.0 + ahead - self.wear[pair])
