"""Continuous states. Each observation is encoded once, into the next slot of a ring, and its slot is its state."""

from typing import NamedTuple

from tdlab.engine.protocols import Encoder
from tdlab.engine.worlds.callbacks import RESET
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.foreign import address


@part
class Numbered(NamedTuple):
    """States that have numbers already."""

    def glance(self, run: Record, points: Array, which: int) -> int:
        return which


@part
class Observations(NamedTuple):
    encoder: Encoder
    dimensions: int
    points: Array  # [run, slot, dimension]
    entries: Array  # [run, slot, entry]
    slots: int  # a power of two, and one more slot is for a state that is only looked at

    def take_in(self, run: Record, points: Array, which: int) -> int:
        run.newest_slot = run.newest_slot + 1 & self.slots - 1
        return self.put(run, run.newest_slot, points, which)

    def glance(self, run: Record, points: Array, which: int) -> int:
        return self.put(run, self.slots, points, which)

    def put(self, run: Record, slot: int, points: Array, which: int) -> int:
        for d in range(self.dimensions):
            self.points[(run.first_row + slot) * self.dimensions + d] = points[which * self.dimensions + d]
        self.encoder.encode(points, which * self.dimensions, self.entries, (run.first_row + slot) * self.encoder.width)
        return slot


@part
class Observed(NamedTuple):
    """A world that leaves each observation in `current`, and takes its address there for its state."""

    world: Part
    observations: Observations
    current: Array  # [run, dimension]

    def reset(self, run: Record, draw: int) -> int:
        return self.step(run, 0, RESET, draw)[0]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        place = address(self.current) + 8 * run.index * self.observations.dimensions
        _, reward, terminated = self.world.step(run, place, action, draw)
        return self.observations.take_in(run, self.current, run.index), reward, terminated

    def move_to(self, run: Record, points: Array, first: int) -> int:
        """For a world whose observation is its whole state."""
        for d in range(self.observations.dimensions):
            self.current[run.index * self.observations.dimensions + d] = points[first + d]
        return self.observations.take_in(run, self.current, run.index)

    def failed(self, run: Record) -> bool:
        return run.last_episode < 0


def take_in(pinned: Part) -> int:
    """The state for the one point that a user's own loop has passed."""
    observations, runs, point = pinned[0]
    return observations.take_in(runs[0], point, 0)


def glance(pinned: Part) -> int:
    """The same, for one that is only looked at."""
    observations, runs, point = pinned[0]
    return observations.glance(runs[0], point, 0)


def encode_all(pinned: Part, points: int) -> None:
    encoder, coordinates, entries = pinned[0]
    for i in range(points):
        encoder.encode(coordinates, i * (len(coordinates) // points), entries, i * encoder.width)


def read_values(pinned: Part, states: int, columns: int) -> None:
    """Fill `out`, as [run, state or point, column]."""
    values, observations, runs, points, out = pinned[0]
    for i in range(len(runs) * states):
        run = runs[i // states]
        state = observations.glance(run, points, i % states)
        for column in range(columns):
            out[i * columns + column] = values.value(run, state, column)
