"""Afterstates (Sutton and Barto 6.8): Q(s, a) = the move's reward + V(the position that it leads to).

With that as the value function, the usual targets and traces are afterstate TD. V is a sum of weights, or a network.
"""

from typing import Any, NamedTuple

from tdlab.engine.protocols import ActionValues, Roles, Shape
from tdlab.engine.values.rows import Row
from tdlab.jit import Array, Fixed, Part, Record, part


class Move(NamedTuple):
    place: int  # its number among those that the board holds; to V, this is its state
    reward: float  # -inf if it is illegal
    sign: float  # 1 if V is the mover's, -1 if it is the opponent's, and 0 if nothing follows
    side: int  # whose V is; to V, this is its action


@part
class Afterstates(NamedTuple):
    weights: Array
    v: Any
    board: Part
    shape: Shape
    scratch: Array  # [padded action]
    filled: Array  # [1]: how much of that the latest row took

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def value(self, run: Record, state: int, action: int) -> float:
        move = self.board.move_at(run, state, action)
        return move.reward + move.sign * self.v.value(run, move.place, move.side) if move.sign else move.reward

    def row(self, run: Record, state: int) -> ActionValues:
        moves = self.board.moves_in(run, state)
        for action in range(self.board.span(moves, self.filled)):
            self.scratch[action] = self.value(run, state, action)
        return Row(self.shape.holding(moves), self.scratch, 0)

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        move = self.board.move_at(run, state, action)
        if move.sign:
            self.v.add(run, move.place, move.side, move.sign * amount)

    def cell(self, run: Record, state: int, action: int) -> int:
        return 0  # step sizes do not go by cell

    def active(self) -> int:
        return self.v.active()

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        move = self.board.move_at(run, state, action)
        return self.v.feature(run, move.place, move.side, k)[0], move.sign

    def output(self, run: Record, state: int, action: int) -> int:
        return self.board.move_at(run, state, action).side

    def unit_step(self, run: Record, state: int, action: int) -> float:
        move = self.board.move_at(run, state, action)
        return move.sign * self.v.unit_step(run, move.place, move.side) if move.sign else 0.0


@part
class Summed(NamedTuple):
    """V = the sum of a few weights, which the board has looked up."""

    weights: Array  # [run, weight]
    size: int
    cells: Array  # [place, k]
    width: Fixed

    def active(self) -> int:
        return len(self.width)

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        return run.index * self.size + self.cells[state * len(self.width) + k], 1.0

    def value(self, run: Record, state: int, action: int) -> float:
        total = self.weights[self.feature(run, state, action, 0)[0]]
        for k in range(1, len(self.width)):
            total += self.weights[self.feature(run, state, action, k)[0]]
        return total

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        for k in range(len(self.width)):
            self.weights[self.feature(run, state, action, k)[0]] += amount
