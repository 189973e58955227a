"""A user's step function as one that the loop can call, from table row to table row."""

from typing import Any

import numba
import numpy as np
from numba import literal_unroll, types
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic

from tdlab.jit.functions import c_function, jitted
from tdlab.jit.generators import generator_at


@intrinsic
def _store(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(types.int64, types.float64), generate


def compile_simulator(
    step: Any, start: Any, ranges: list[range], tupled: bool, actions: Any, live: Any, largest_reward: float
) -> Any:
    """(row, column or -1 to start, generator, reward) -> next row * 4 + terminated, or -1 if anything is amiss."""
    lows, sizes = tuple(digit.start for digit in ranges), tuple(map(len, ranges))
    step, counted = jitted(step), isinstance(actions, range)
    actions = (
        (0,)
        if counted
        else np.array(actions)
        if np.ndim(actions[0]) == 0 and not isinstance(actions[0], str)
        else tuple(actions)
    )
    starts = () if callable(start) else np.array([np.ravel(state) for state in start])
    as_state = numba.njit((lambda digits: digits) if tupled else (lambda digits: digits[0]))
    as_digits = numba.njit((lambda state: state) if tupled else (lambda state: (state,)))
    as_action = numba.njit((lambda column: column) if counted else (lambda column: actions[column]))

    @numba.njit
    def state_at(row):  # type: ignore[no-untyped-def]
        digits = lows
        for place in range(len(sizes) - 1, 0, -1):
            digits = tuple_setitem(digits, place, lows[place] + np.int64(np.uint64(row) % np.uint64(sizes[place])))
            row = np.int64(np.uint64(row) // np.uint64(sizes[place]))
        return as_state(tuple_setitem(digits, 0, lows[0] + row))

    @numba.njit
    def row_of(digits):  # type: ignore[no-untyped-def]
        row, place, sound = 0, 0, len(digits) == len(sizes)
        for digit in literal_unroll(digits):
            if sound:
                sound = digit == np.int64(digit) and 0 <= digit - lows[place] < sizes[place]
                row = row * sizes[place] + np.int64(digit) - lows[place]
                place += 1
        return row if sound else -1

    if callable(start):
        start = jitted(start)
        first_row = numba.njit(lambda rng: row_of(as_digits(start(rng))))
    else:
        rows = np.ravel_multi_index(tuple((starts - np.array(lows)).T), sizes)
        first_row = numba.njit(lambda rng: rows[rng.integers(len(rows))])

    @numba.njit
    def transition(row, column, rng, reward_address):  # type: ignore[no-untyped-def]
        if column < 0:
            next_row, terminated = first_row(rng), False
        else:
            next_state, reward, ended = step(state_at(row), as_action(column), rng)
            next_row, terminated = row_of(as_digits(next_state)), bool(ended)
            if not abs(reward) <= largest_reward:
                return -1
            _store(reward_address, reward)
        if terminated:
            return (row if next_row < 0 else next_row) * 4 + 1
        return -1 if next_row < 0 or (len(live) and not live[next_row]) else next_row * 4

    def guarded(row, column, generator, reward_address):  # type: ignore[no-untyped-def]
        try:
            return transition(row, column, generator_at(generator), reward_address)
        except Exception:
            return -1

    return c_function(guarded, 4)
