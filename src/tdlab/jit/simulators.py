"""Users' step and feature functions as ones that the loop can call. Each gives -1 if anything is amiss."""

from typing import Any

import numpy as np
from numba import literal_unroll
from numba.cpython.unsafe.tuple import tuple_setitem

from tdlab.jit.foreign import peek, poke
from tdlab.jit.functions import Uncompilable, c_function, inner, jitted
from tdlab.jit.generators import generator_at


def numbered_states(ranges: list[range]) -> tuple[Any, Any]:
    """Functions from a row to its digits, and from digits to their row."""
    lows, sizes = tuple(digit.start for digit in ranges), tuple(map(len, ranges))

    @inner
    def digits_at(row: Any) -> Any:
        digits = lows
        for place in range(len(sizes) - 1, 0, -1):
            digits = tuple_setitem(digits, place, lows[place] + np.int64(np.uint64(row) % np.uint64(sizes[place])))
            row = np.int64(np.uint64(row) // np.uint64(sizes[place]))
        return tuple_setitem(digits, 0, lows[0] + row)

    @inner
    def row_of(_: int, digits: Any) -> int:
        row: Any = 0
        place, sound = 0, len(digits) == len(sizes)
        for digit in literal_unroll(digits):
            if sound:
                sound = digit == np.int64(digit) and 0 <= digit - lows[place] < sizes[place]
                row = row * sizes[place] + np.int64(digit) - lows[place]
                place += 1
        return row if sound else -1

    return digits_at, row_of


def continuous_states(dimensions: int) -> tuple[Any, Any]:
    """The same for points, whose "row" is the address where the current one lies."""
    origin = (0.0,) * dimensions

    @inner
    def point_at(address: int) -> Any:
        point = origin
        for d in range(dimensions):
            point = tuple_setitem(point, d, peek(address + 8 * d))
        return point

    @inner
    def leave(address: int, given: Any) -> int:
        point, place, total = origin, 0, 0.0
        for x in literal_unroll(given):
            point = tuple_setitem(point, place % dimensions, np.float64(x))
            total += x
            place += 1
        if place != dimensions or not np.isfinite(total):
            return -1
        for d in range(dimensions):
            poke(address + 8 * d, point[d])
        return 0

    return point_at, leave


def compile_simulator(
    step: Any, start: Any, states: tuple[Any, Any], tupled: bool, actions: Any, live: Any, largest_reward: float
) -> Any:
    """(row, column or -1 to start, generator, reward) -> next row * 4 + terminated."""
    (digits_at, row_of), step, counted = states, jitted(step), isinstance(actions, range)
    numeric = np.ndim(actions[0]) == 0 and not isinstance(actions[0], str)
    actions = np.array(actions) if numeric else tuple(actions)
    as_state = inner((lambda digits: digits) if tupled else (lambda digits: digits[0]))
    as_digits = inner((lambda state: state) if tupled else (lambda state: (state,)))
    as_action = inner((lambda column: column) if counted else (lambda column: actions[column]))
    if callable(start):
        first = jitted(start)
    elif len(start) == 1:  # rng.integers is slow to compile
        only = start[0]
        first = inner(lambda rng: only)
    else:
        starts, blank = np.array([np.ravel(state) for state in start]), tuple(np.ravel(start[0]).tolist())

        @inner
        def first(rng: Any) -> Any:
            digits, chosen = blank, rng.integers(len(starts))
            for place in range(len(blank)):
                digits = tuple_setitem(digits, place, starts[chosen, place])
            return as_state(digits)

    @inner
    def transition(row: int, column: int, rng: Any, reward_address: int) -> int:
        if column < 0:
            next_row, terminated = row_of(row, as_digits(first(rng))), False
        else:
            next_state, reward, ended = step(as_state(digits_at(row)), as_action(column), rng)
            if not abs(reward) <= largest_reward:
                return -1
            next_row, terminated = row_of(row, as_digits(next_state)), bool(ended)
            poke(reward_address, reward)
        if terminated:
            return (row if next_row < 0 else next_row) * 4 + 1
        return -1 if next_row < 0 or (len(live) and not live[next_row]) else next_row * 4

    def guarded(row: int, column: int, generator: int, reward_address: int) -> int:
        try:
            return transition(row, column, generator_at(generator), reward_address)
        except Exception:
            return -1

    return c_function(guarded, 4)


def compile_features(function: Any, dimensions: int, size: int) -> Any:
    """(point, entries) -> 0, or None if it cannot be compiled."""
    numbers = np.arange(size, dtype=np.int64).view(np.float64)

    @inner
    def encode(point: int, entries: int) -> int:
        x = compiled(np.array([peek(point + 8 * d) for d in range(dimensions)]))
        for k in range(size):
            if len(x) != size or not np.isfinite(x[k]):
                return -1
            poke(entries + 16 * k, numbers[k])
            poke(entries + 16 * k + 8, x[k])
        return 0

    def guarded(point: int, entries: int) -> int:
        try:
            return encode(point, entries)
        except Exception:
            return -1

    try:
        compiled = jitted(function)
        return c_function(guarded, 2)
    except Uncompilable:
        return None
