"""The rules of 2048. Cell i of a board is bits 4i to 4i + 3, and holds the tile's power of two, or 0."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.runs import SPAN, acting_draws, below, scrambled
from tdlab.jit import Array, Record, inline, part
from tdlab.jit.vectors import bit_count

LINE = np.dtype([("toward_first", "u2"), ("toward_last", "u2"), ("score", "f4")])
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
    return board | (empty & -empty) * (2 if draw < SPAN // 10 else 1)


@part
class Sliding(NamedTuple):
    lines: Array  # what becomes of each line of four cells

    def opening(self, run: Record) -> int:
        first, second = acting_draws(run)
        return _with_new_tile(_with_new_tile(0, first), second)

    def move_from(self, run: Record, position: int, action: int) -> tuple[bool, int, float, bool]:
        upright = action & 1 == 0
        before, after, score = _transposed(position) if upright else position, 0, 0.0
        for shift in range(0, 64, 16):
            line = self.lines[before >> shift & 0xFFFF]
            after |= np.int64(line.toward_first if action in (UP, LEFT) else line.toward_last) << shift  # type: ignore[assignment]
            score += line.score
        return after != before, _transposed(after) if upright else after, score, False

    def respond(self, run: Record, after: int, draw: int) -> tuple[int, float, bool]:
        return _with_new_tile(after, draw), 0.0, False

    def canonical(self, run: Record, position: int) -> int:
        return position

    def stuck_at(self, run: Record, position: int) -> None:
        pass  # that is how the game ends
