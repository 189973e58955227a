"""Wide tables that keep each row's best action ready, so that most steps never scan a row."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.runs import below, scrambled
from tdlab.engine.values import Roles
from tdlab.jit import Array, Part, Record, part

# `rest` is at least as large as every value but that of `first`, so the row has a tie only if it equals `highest`.
RANK = np.dtype([("highest", "f8"), ("rest", "f8"), ("first", "i8")])


@part
class Ranked(NamedTuple):
    shape: Part
    row: Part
    highest: float
    sole: int  # the only greedy action, or -1
    actions: int

    def best(self) -> float:
        return self.highest

    def pick(self, threshold: float, draw: int) -> int:
        if draw < threshold:
            return below(scrambled(draw), self.actions)
        return self.sole if self.sole >= 0 else self.shape.pick_reaching(self.row, self.highest, scrambled(draw))

    def at(self, action: int) -> float:
        return self.row.at(action)

    def vector(self, i: int) -> Part:
        return self.row.vector(i)


@part
class RankedTable(NamedTuple):
    weights: Array
    table: Part
    ranks: Array  # [run, state]
    actions: int

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.table.cell(run, state, action)

    def value(self, run: Record, state: int, action: int) -> float:
        return self.table.value(run, state, action)

    def row(self, run: Record, state: int) -> Part:
        rank = self.ranks[run.first_row + state]
        sole = rank.first if rank.rest < rank.highest else -1
        return Ranked(self.table.shape, self.table.row(run, state), rank.highest, sole, self.actions)

    def nudge(self, run: Record, state: int, action: int, amount: float) -> None:
        old = self.value(run, state, action)
        self.table.nudge(run, state, action, amount)
        rank, new = self.ranks[run.first_row + state], self.value(run, state, action)
        if new == old:  # as settled ties are, which would otherwise be scanned at every visit
            return
        if action == rank.first and new > rank.rest:
            rank.highest = new
        elif action != rank.first and new < rank.highest:
            rank.rest = max(rank.rest, new)
        else:
            highest, rest, first = -math.inf, -math.inf, 0
            for other in range(self.actions):
                value = self.value(run, state, other)
                first = other if value > highest else first
                highest, rest = max(highest, value), max(rest, min(highest, value))
            rank.highest, rank.rest, rank.first = highest, rest, first
