"""Afterstates (Sutton and Barto 6.8): Q(s, a) = the move's reward + V(the position that it leads to).

With that as the value function, the usual targets and traces are afterstate TD. A position's moves are worked out once,
into the next slot of a ring, and its slot is its state.
"""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.protocols import ActionValues, Roles, Shape
from tdlab.engine.values.rows import Row, stride
from tdlab.engine.worlds.callbacks import RESET
from tdlab.engine.worlds.requests import CANONICAL_OP, LEGAL_OP, MOVE_OP, OPS, RESPOND_OP, STUCK_OP
from tdlab.jit import Array, Fixed, Part, Record, part
from tdlab.jit.vectors import add_rows

MOVE = np.dtype([("after", "i8"), ("reward", "f8"), ("legal", "?"), ("ends", "?")], align=True)


@part
class Whole(NamedTuple):
    """A table: one weight for each position."""

    width: Fixed

    def locate(self, position: int, cells: Array, out: int) -> None:
        cells[out] = position


@part
class Tuples(NamedTuple):
    """An n-tuple network. A weight's index is a sum over the position's bits, so it is looked up a byte at a time."""

    width: Fixed
    by_byte: Array  # [byte, value, tuple]

    def locate(self, position: int, cells: Array, out: int) -> None:
        add_rows(self.by_byte, self.four_rows(position, 0) + self.four_rows(position, 4), self.width, cells, out)

    def four_rows(self, position: int, byte: int) -> tuple[int, ...]:
        at = self.row_for
        return at(position, byte), at(position, byte + 1), at(position, byte + 2), at(position, byte + 3)

    def row_for(self, position: int, byte: int) -> int:
        return (256 * byte + (position >> 8 * byte & 255)) * len(self.width)


@part
class Board(NamedTuple):
    """The world of a game, and the store of its recent positions."""

    rules: Part
    encoder: Part
    actions: int
    points: Array  # [run, slot]: the position
    moves: Array  # [run, slot, action]
    cells: Array  # [run, slot, action, weight]
    slots: int  # a power of two, and one more slot is for a state that is only looked at
    dimensions: int

    def reset(self, run: Record, draw: int) -> int:
        return self.arrive(run, self.rules.opening(run))[0]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        move = self.moves[self.place(run, state, action)]
        if move.ends:
            return state, move.reward, True
        position, reward, over = self.rules.respond(run, move.after, draw)
        if over or self.failed(run):
            return state, move.reward + reward, True
        slot, stuck = self.arrive(run, position)
        return slot, move.reward + reward, stuck

    def failed(self, run: Record) -> bool:
        return run.last_episode < 0

    def place(self, run: Record, state: int, action: int) -> int:
        return (run.first_row + state) * self.actions + action

    def arrive(self, run: Record, position: int) -> tuple[int, bool]:
        run.newest_slot = run.newest_slot + 1 & self.slots - 1
        return run.newest_slot, self.expand(run, run.newest_slot, position)

    def glance(self, run: Record, points: Array, which: int) -> int:
        self.expand(run, self.slots, points[which])
        return self.slots

    def take_in(self, run: Record, points: Array, which: int) -> int:
        return self.arrive(run, points[which])[0]

    def expand(self, run: Record, slot: int, position: int) -> bool:
        """Work out every move. Returns whether there is none."""
        self.points[run.first_row + slot], stuck, stream = position, True, run.acting_stream
        for action in range(self.actions):
            place = self.place(run, slot, action)
            move = self.moves[place]
            move.legal, move.after, move.reward, move.ends = self.rules.move_from(run, position, action)
            if move.legal and not move.ends:
                self.encoder.locate(self.rules.canonical(run, move.after), self.cells, place * len(self.encoder.width))
            stuck &= not move.legal
        if stuck:
            self.rules.stuck_at(run, position)
        run.acting_stream = stream  # moves involve no chance, so looking at them changes nothing
        return stuck


@part
class Afterstates(NamedTuple):
    weights: Array  # [run, weight]
    size: int
    board: Board
    shape: Shape
    scratch: Array  # [padded action]

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return 0  # step sizes do not go by cell

    def active(self) -> int:
        return len(self.board.encoder.width)

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        place = self.board.place(run, state, action)
        cell = run.index * self.size + self.board.cells[place * self.active() + k]
        return cell, 0.0 if self.board.moves[place].ends else 1.0

    def value(self, run: Record, state: int, action: int) -> float:
        move = self.board.moves[self.board.place(run, state, action)]
        if not move.legal:
            return -math.inf
        weights, first = run.index * self.size, self.board.place(run, state, action) * self.active()
        total = np.float32(0)
        for k in range(0 if move.ends else self.active()):
            total += self.weights[weights + self.board.cells[first + k]]
        return move.reward + total

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        place, weights = self.board.place(run, state, action), run.index * self.size
        for k in range(0 if self.board.moves[place].ends else self.active()):
            self.weights[weights + self.board.cells[place * self.active() + k]] += amount

    def row(self, run: Record, state: int) -> ActionValues:
        for action in range(min(self.board.actions, stride(self.shape))):
            self.scratch[action] = self.value(run, state, action)
        return Row(self.shape, self.scratch, 0)


@part
class CalledRules(NamedTuple):
    """The user's rules, as one simulator whose action says which of them is wanted: action * OPS + op."""

    simulator: Part
    responds: bool
    symmetric: bool

    def opening(self, run: Record) -> int:
        return self.simulator.step(run, 0, RESET, 0)[0]

    def move_from(self, run: Record, position: int, action: int) -> tuple[bool, int, float, bool]:
        if not self.simulator.step(run, position, action * OPS + LEGAL_OP, 0)[2]:
            return False, position, 0.0, False
        after, reward, ends = self.simulator.step(run, position, action * OPS + MOVE_OP, 0)
        return True, after, reward, ends

    def respond(self, run: Record, after: int, draw: int) -> tuple[int, float, bool]:
        return self.simulator.step(run, after, RESPOND_OP, 0) if self.responds else (after, 0.0, False)

    def canonical(self, run: Record, position: int) -> int:
        return self.simulator.step(run, position, CANONICAL_OP, 0)[0] if self.symmetric else position

    def stuck_at(self, run: Record, position: int) -> None:
        self.simulator.step(run, position, STUCK_OP, 0)  # fails, with a message that names the position
