"""Users' step and feature functions as ones that the loop can call. Each gives FAILED if anything is amiss."""

from typing import Any

import numpy as np
from numba import literal_unroll
from numba.cpython.unsafe.tuple import tuple_setitem

from tdlab.jit.foreign import leading_bits, peek, poke
from tdlab.jit.user.functions import inner, is_off, jitted, taker
from tdlab.usercode.twin import DUE, FAILED, Twin


def numbered_states(ranges: list[range]) -> tuple[Any, Any, Any]:
    """Functions from a row to its digits, from digits to their row or -1, and one that keeps them, if need be."""
    lows, sizes = tuple(digit.start for digit in ranges), tuple(map(len, ranges))

    @inner
    def digits_at(row: Any) -> Any:
        digits = lows
        for place in range(len(sizes) - 1, 0, -1):
            digits = tuple_setitem(digits, place, lows[place] + np.int64(np.uint64(row) % np.uint64(sizes[place])))
            row = np.int64(np.uint64(row) // np.uint64(sizes[place]))
        return tuple_setitem(digits, 0, lows[0] + row)

    @inner
    def row_of(digits: Any) -> int:
        row: Any = 0
        place, sound = 0, len(digits) == len(sizes)
        for digit in literal_unroll(digits):
            if sound:
                sound = digit == np.int64(digit) and 0 <= digit - lows[place] < sizes[place]
                row = row * sizes[place] + np.int64(digit) - lows[place]
                place += 1
        return row if sound else -1

    return digits_at, row_of, inner(lambda row, digits: None, inline="always")


def continuous_states(dimensions: int) -> tuple[Any, Any, Any]:
    """The same for points. The current one's "row" is its address, and the next one's only a rough hash of it."""
    origin = (0.0,) * dimensions

    @inner
    def point_at(address: int) -> Any:
        point = origin
        for d in range(dimensions):
            point = tuple_setitem(point, d, peek(address + 8 * d))
        return point

    @inner
    def region_of(point: Any) -> int:
        region, total = 0, 0.0
        for x in literal_unroll(point):
            region, total = region * 31 + leading_bits(x) & 0xFFFFFFFF, total + x
        return region if len(point) == dimensions and np.isfinite(total) else -1

    @inner
    def keep(address: int, point: Any) -> None:
        for x in literal_unroll(point):
            poke(address, x)
            address += 8

    return point_at, region_of, keep


def write_simulator(
    twin: Twin, step: Any, start: Any, states: Any, actions: Any, live: Any, largest_reward: float, rng_at: Any
) -> Any:
    """(row, column or -1 to start, generator, reward) -> next row * 4 + terminated.

    `start` is a function, or the digits of each start.
    """
    twin.state_length, twin.state_class = len(states.axes) * states.tupled, states.kind
    numbering = continuous_states(len(states.axes)) if states.continuous else numbered_states(states.coding.ranges)
    (digits_at, row_of, keep), counted = numbering, isinstance(actions, range)
    step, as_state, as_digits = (jitted(function, twin) for function in (step, states.decode, states.encode))
    switched_off, is_due, is_novel = is_off(twin), taker(twin, twin.due), taker(twin, twin.novel)
    numeric = np.ndim(actions[0]) == 0 and not isinstance(actions[0], str)
    actions = np.array(actions) if numeric else tuple(actions)
    as_action = inner((lambda column: column) if counted else (lambda column: actions[column]))
    if callable(start):
        chosen = jitted(start, twin)
        first = inner(lambda rng: as_digits(chosen(rng)))
    elif len(start) == 1:  # rng.integers is slow to compile
        only = tuple(start[0].tolist())
        first = inner(lambda rng: only)
    else:
        blank = tuple(start[0].tolist())

        @inner
        def first(rng: Any) -> Any:
            digits, which = blank, rng.integers(len(start))
            for place in range(len(blank)):
                digits = tuple_setitem(digits, place, start[which, place])
            return digits

    @inner
    def arrive(row: int, digits: Any, column: int, reward: int, terminated: bool) -> int:
        next_row = row_of(digits)
        if not terminated and (next_row < 0 or (len(live) and not live[next_row])):
            return FAILED
        outcome = 2 * reward + terminated
        if is_novel(outcome) or is_due(row * 0x85EBCA6B + next_row * 0x9E3779B1 + (column << 17) + outcome):
            return DUE
        if next_row >= 0:
            keep(row, digits)
        return (row if next_row < 0 else next_row) * 4 + terminated

    @inner
    def transition(row: int, column: int, rng: Any, reward_address: int) -> int:
        if column < 0:
            poke(reward_address, 0.0)
            return arrive(row, first(rng), column, np.int64(0), np.bool_(False))
        next_state, reward, ended = step(as_state(digits_at(row)), as_action(column), rng)
        if not abs(reward) <= largest_reward:
            return FAILED
        poke(reward_address, reward)
        return arrive(row, as_digits(next_state), column, leading_bits(reward), bool(ended))

    def guarded(row: int, column: int, generator: int, reward_address: int) -> int:
        try:
            return FAILED if switched_off() else transition(row, column, rng_at(generator), reward_address)
        except Exception:
            return FAILED

    return guarded


def write_features(twin: Twin, function: Any, dimensions: int, size: int) -> Any:
    """(point, entries) -> 0."""
    numbers, compiled = np.arange(size, dtype=np.int64).view(np.float64), jitted(function, twin)
    switched_off, is_due = is_off(twin), taker(twin, twin.due)

    @inner
    def encode(point: int, entries: int) -> int:
        x, region = compiled(np.array([peek(point + 8 * d) for d in range(dimensions)])), 0
        for k in range(size):
            if len(x) != size or not np.isfinite(x[k]):
                return FAILED
            poke(entries + 16 * k, numbers[k])
            poke(entries + 16 * k + 8, x[k])
        for d in range(dimensions):
            region = region * 31 + leading_bits(peek(point + 8 * d))
        return DUE if is_due(region) else 0

    def guarded(point: int, entries: int) -> int:
        try:
            return FAILED if switched_off() else encode(point, entries)
        except Exception:
            return FAILED

    return guarded
