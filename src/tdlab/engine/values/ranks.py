"""Wide tables that keep each row's best action ready, so that most steps never scan a row."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.protocols import ActionValues, Roles, Shape
from tdlab.engine.runs import below, scrambled
from tdlab.engine.values.rows import LEGAL, WIDEST
from tdlab.jit import Array, Part, Record, Vector, inline, part
from tdlab.jit.vectors import largest, maximum, minimum, replaced

# `runner_up` is at least as large as every value but that of `first`, so only if it reaches `highest` is there a
# tie. It is infinite until the row has been scanned.
RANK = np.dtype([("highest", "f8"), ("runner_up", "f8"), ("first", "i8")])


@part
class Ranked(NamedTuple):
    shape: Shape
    row: ActionValues
    highest: float
    sole: int  # the only greedy action, or -1
    actions: int  # how many there are to explore, or 0 where a mask decides

    def best(self) -> float:
        return self.highest

    def pick(self, threshold: int, draw: int) -> int:
        explores = draw < threshold
        if explores and self.actions:
            return below(scrambled(draw), self.actions)
        if not explores and self.sole >= 0:
            return self.sole
        return self.shape.pick_reaching(self.row, LEGAL if explores else self.highest, scrambled(draw))

    def at(self, action: int) -> float:
        return self.row.at(action)

    def vector(self, i: int) -> Vector:
        return self.row.vector(i)

    def stored(self) -> ActionValues:
        return self.row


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

    def row(self, run: Record, state: int) -> ActionValues:
        rank = self.ranks[run.first_row + state]
        sole = rank.first if rank.runner_up < rank.highest else -1
        return Ranked(self.table.shape, self.table.row(run, state), rank.highest, sole, self.actions)

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        row = self.table.row(run, state)
        old = row.at(action)
        self.table.add(run, state, action, amount)
        rank, new = self.ranks[run.first_row + state], row.at(action)
        if new == old and rank.runner_up <= rank.highest:  # as settled ties are, which need no scan at every visit
            return
        if action == rank.first and new > rank.runner_up:
            rank.highest = new
        elif action != rank.first and new < rank.highest and rank.runner_up <= rank.highest:
            rank.runner_up = max(rank.runner_up, new)
        else:
            _scan(row, rank)


@inline
def _scan(row: Part, rank: Record) -> None:
    """Keep the two largest values at each place in a vector. The runner-up is one of those."""
    top, second = maximum(row.vector(0), row.vector(1)), minimum(row.vector(0), row.vector(1))
    for i in range(2, row.shape.vectors()):
        top, second = maximum(top, row.vector(i)), maximum(second, minimum(top, row.vector(i)))
    rank.highest = largest(top)
    rank.first = row.shape.nth_reaching(row, rank.highest, 0)
    rank.runner_up = largest(maximum(second, replaced(top, rank.first & WIDEST - 1, -math.inf)))
