"""The world of a user's game. A position's moves are listed once, into the next slot of a ring, which is its state."""

import math
from typing import NamedTuple

from tdlab.engine.runs import Step, random_word, seed_generator
from tdlab.engine.values.afterstates import Move
from tdlab.engine.worlds.requests import FIELDS, MOVER, OPEN, RESPOND, REWARD, SIDE, SIGN
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.foreign import address, call, rarely


@part
class Rules(NamedTuple):
    """The user's functions. As a simulator's is, their generator is seeded afresh for each call."""

    compiled: int  # (request, position, generator, answer) -> how many moves it lists, or less than 0 on failure
    in_python: int
    generator: Array

    def put_to(self, run: Record, request: int, position: int, answer: int) -> int:
        arguments, seed = (request, position, address(self.generator), answer), (0, 0, 0)
        if request <= RESPOND:
            seed = int(random_word(run)), int(random_word(run)), int(random_word(run))
            seed_generator(self.generator, seed)
        found = call(self.compiled, arguments)
        if rarely(found < 0):
            seed_generator(self.generator, seed)
            found = call(self.in_python, arguments)
            if found < 0:
                run.last_episode = -1
        return max(found, 0)


@part
class Board(NamedTuple):
    rules: Rules
    encoder: Part
    request: int  # LIST or DESCRIBE
    responds: bool
    alternates: bool  # whether the turn passes with every move, and the rules do not say whose it is
    actions: int
    dimensions: int
    length: int  # of a move's record
    slots: int  # a power of two, and one more slot is for a position that is only looked at
    points: Array  # [run, slot, cell]
    signs: Array  # [run, slot]: -1 if the turn passed on the way there, else 1; 0 if the slot is empty
    counts: Array  # [run, slot]: of moves
    moves: Array  # [run, slot, action, length]
    answer: Array

    def reset(self, run: Record, draw: int) -> int:
        self.rules.put_to(run, OPEN, 0, address(self.answer))
        return self.arrive(run, self.answer, 2, -1.0)

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        move = self.move_at(run, state, action)
        if not move.sign:
            return state, move.reward, True
        record, reward = move.place * self.length, move.reward
        source, first = self.moves, record + FIELDS
        if self.responds:
            self.rules.put_to(run, RESPOND, address(self.moves) + 8 * first, address(self.answer))
            source, first, reward = self.answer, 2, reward + self.answer[0]
            if self.answer[1]:
                return state, reward, True
        return self.arrive(run, source, first, self.moves[record + MOVER]), reward, False

    def failed(self, run: Record) -> bool:
        return run.last_episode < 0

    def move_at(self, run: Record, state: int, action: int) -> Move:
        place = (run.first_row + state) * self.actions + action
        if action >= self.counts[run.first_row + state]:
            return Move(place, -math.inf, 0.0, 0)
        record = place * self.length
        return Move(place, self.moves[record + REWARD], self.moves[record + SIGN], int(self.moves[record + SIDE]))

    def moves_in(self, run: Record, state: int) -> int:
        return self.counts[run.first_row + state]

    def span(self, moves: int, filled: Array) -> int:
        """How much of a row to write, so that nothing is left of a longer one."""
        longer, filled[0] = max(moves, filled[0]), moves
        return longer

    def arrive(self, run: Record, source: Array, first: int, last_mover: float) -> int:
        if self.failed(run):
            return 0
        run.newest_slot = slot = run.newest_slot + 1 & self.slots - 1
        self.set_up(run, slot, source, first)
        passed = (
            self.alternates or self.moves[(run.first_row + slot) * self.actions * self.length + MOVER] != last_mover
        )
        self.signs[run.first_row + slot] = 0.0 if self.failed(run) else -1.0 if passed else 1.0
        return slot

    def glance(self, run: Record, points: Array, which: int) -> int:
        self.set_up(run, self.slots, points, which * self.dimensions)
        return self.slots

    def set_up(self, run: Record, slot: int, source: Array, first: int) -> None:
        row = run.first_row + slot
        for d in range(self.dimensions):
            self.points[row * self.dimensions + d] = source[first + d]
        position, place = address(self.points) + 8 * row * self.dimensions, row * self.actions
        self.counts[row] = self.rules.put_to(run, self.request, position, address(self.moves) + 8 * place * self.length)
        for each in range(place, place + self.counts[row]):
            record = each * self.length
            if self.moves[record + SIGN]:
                self.encoder.locate(self.moves, record + FIELDS + self.dimensions, int(self.moves[record + SIDE]), each)


def list_again(pinned: Part) -> None:
    """Only positions are saved, and not their moves."""
    board, runs = pinned[0]
    for i in range(len(runs) * board.slots):
        run, slot = runs[i // board.slots], i % board.slots
        if board.signs[run.first_row + slot]:
            board.set_up(run, slot, board.points, (run.first_row + slot) * board.dimensions)


@part
class TakingTurns(NamedTuple):
    """For two players: once the turn has passed, a value is the opponent's, and counts against the mover."""

    gamma: float
    signs: Array

    def start_average(self, run: Record, step: Step) -> None:
        pass

    def update_average(self, run: Record, estimate: float, error: float) -> None:
        pass

    def common_value(self, run: Record) -> float:
        return 0.0

    def discount(self, run: Record, state: int) -> float:
        return self.gamma * self.signs[run.first_row + state]

    def backup(self, run: Record, step: Step, v_next: float) -> float:
        return step.reward + self.discount(run, step.next_state) * v_next
