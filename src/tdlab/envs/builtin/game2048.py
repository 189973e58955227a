"""The rules of 2048. Cell i of a board is bits 4i to 4i + 3, and holds the tile's power of two, or 0."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.runs import SPAN, acting_draws, below, scrambled
from tdlab.engine.values.afterstates import Move, Summed
from tdlab.jit import Array, Record, inline, part
from tdlab.jit.vectors import add_rows, as_int64, bit_count, prefetch

LINE = np.dtype([("toward_first", "u2"), ("toward_last", "u2"), ("score", "f4")])
MOVE = np.dtype([("after", "i8"), ("reward", "f8"), ("legal", "?"), ("ends", "?")], align=True)  # none ends a game
UP, RIGHT, DOWN, LEFT = range(4)


@inline
def _swapped(bits: int, mask: int, distance: int) -> int:
    """Exchange the bits under `mask` with those `distance` higher."""
    differing = (bits ^ bits >> distance) & mask
    return bits ^ differing ^ differing << distance


@inline
def _transposed(board: int) -> int:
    return _swapped(_swapped(board, 0x0000F0F00000F0F0, 12), 0x00000000FF00FF00, 24)


@inline
def _with_new_tile(board: int, draw: int) -> int:
    """A 2, or one time in ten a 4, on an empty cell."""
    empty = ~(board | board >> 1 | board >> 2 | board >> 3) & 0x1111111111111111
    for _ in range(below(scrambled(draw), bit_count(empty))):
        empty &= empty - 1
    return as_int64(board | (empty & -empty) * (2 if draw < SPAN // 10 else 1))


def by_byte(terms: Array) -> Array:
    """[byte, value, tuple], from an n-tuple network's terms for each cell. The last cell is the lowest digit."""
    pairs = terms[1:].reshape(16, 16, -1)[::-1].reshape(8, 2, 16, -1)
    table = (pairs[:, 1, :, None] + pairs[:, 0, None, :]).reshape(8, 256, -1)
    table[0] += terms[0]
    return table


@part
class Board(NamedTuple):
    """As a user's game's board, with each position in one word, and the rules inlined."""

    lines: Array  # what becomes of each line of four cells
    terms: Array  # [byte, value, tuple]
    v: Summed
    points: Array  # [run, slot]: the position
    moves: Array  # [run, slot, action]
    slots: int

    def reset(self, run: Record, draw: int) -> int:
        first, second = acting_draws(run)
        return self.reach(run, _with_new_tile(_with_new_tile(0, first), second))[0]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        move = self.moves[(run.first_row + state) * 4 + action]
        slot, stuck = self.reach(run, _with_new_tile(move.after, draw))
        return slot, move.reward, stuck

    def failed(self, run: Record) -> bool:
        return False

    def move_at(self, run: Record, state: int, action: int) -> Move:
        place = (run.first_row + state) * 4 + action
        move = self.moves[place]
        return Move(place, move.reward, 1.0, 0) if move.legal else Move(place, -math.inf, 0.0, 0)

    def moves_in(self, run: Record, state: int) -> int:
        return 4

    def span(self, moves: int, filled: Array) -> int:
        return 4

    def reach(self, run: Record, position: int) -> tuple[int, bool]:
        run.newest_slot = run.newest_slot + 1 & self.slots - 1
        return run.newest_slot, self.expand(run, run.newest_slot, position)

    def glance(self, run: Record, points: Array, which: int) -> int:
        self.expand(run, self.slots, points[which])
        return self.slots

    def expand(self, run: Record, slot: int, position: int) -> bool:
        """Work out every move. Returns whether there is none."""
        self.points[run.first_row + slot], stuck = position, True
        for action in range(4):
            place = (run.first_row + slot) * 4 + action
            move = self.moves[place]
            move.after, move.reward = self.slid(position, action)
            move.legal = move.after != position
            if move.legal:
                rows = self.four_rows(move.after, 0) + self.four_rows(move.after, 4)
                add_rows(self.terms, rows, self.v.width, self.v.cells, place * self.v.active())
                for k in range(self.v.active()):  # so that the waits for all the moves' weights overlap
                    prefetch(self.v.weights, self.v.feature(run, place, 0, k)[0])
            stuck &= not move.legal
        return stuck

    def slid(self, position: int, action: int) -> tuple[int, float]:
        upright = action & 1 == 0
        before, after, score = _transposed(position) if upright else position, 0, 0.0
        for shift in range(0, 64, 16):
            line = self.lines[before >> shift & 0xFFFF]
            after |= as_int64(line.toward_first if action in (UP, LEFT) else line.toward_last) << shift
            score += line.score
        return as_int64(_transposed(after) if upright else after), score

    def four_rows(self, position: int, byte: int) -> tuple[int, ...]:
        at = self.row_for
        return at(position, byte), at(position, byte + 1), at(position, byte + 2), at(position, byte + 3)

    def row_for(self, position: int, byte: int) -> int:
        return (256 * byte + (position >> 8 * byte & 255)) * self.v.active()
