"""A user's game as one function that the loop can call. `engine/worlds/requests.py` says what it answers."""

import math
from typing import Any

import numpy as np
from numba import literal_unroll
from numba.cpython.unsafe.tuple import tuple_setitem

from tdlab.jit.foreign import address, flat_at, leading_bits
from tdlab.jit.generators import generator_at
from tdlab.jit.user.functions import inner, is_off, jitted, taker
from tdlab.usercode.twin import DUE, FAILED, Twin


def _as_tuples(twin: Twin, form: Any) -> tuple[Any, Any]:
    """Functions that read a position from its cells, and write one; the second says whether it is in range."""
    states = form.states
    twin.state_length, twin.state_class = form.width * states.tupled, states.kind
    decode, encode = jitted(states.decode, twin), jitted(states.encode, twin)
    lows, ends = tuple(cell.start for cell in form.ranges), tuple(cell.stop for cell in form.ranges)

    @inner
    def read(cells: Any) -> Any:
        digits = lows
        for i in range(len(lows)):
            digits = tuple_setitem(digits, i, np.int64(cells[i]))
        return decode(digits)

    @inner
    def write(position: Any, out: Any, first: int) -> bool:
        digits = encode(position)
        i, sound = 0, len(digits) == len(lows)
        for digit in literal_unroll(digits):
            if sound:
                sound, out[first + i] = digit == np.int64(digit) and lows[i] <= digit < ends[i], digit
                i += 1
        return sound

    return read, write


def _as_arrays(form: Any) -> tuple[Any, Any]:
    shape, width, kind, whole = form.shape, form.width, form.dtype.type, form.dtype.kind == "i"
    low, high = (np.broadcast_to(bound, width).astype(float) for bound in form.bounds)

    @inner
    def read(cells: Any) -> Any:
        position = np.empty(width, kind)
        for i in range(width):
            position[i] = cells[i]
        return position.reshape(shape)

    @inner
    def write(position: Any, out: Any, first: int) -> bool:
        if position.shape != shape:
            return False
        sound, cells = True, position.ravel()
        for i in range(width):
            out[first + i] = x = np.float64(cells[i])
            sound &= (low[i] <= x) & (x <= high[i]) & (not whole or x == np.floor(x))
        return sound

    return read, write


def write_game(twin: Twin, game: Any, requests: Any, largest_reward: float) -> Any:
    """(request, position, generator, answer) -> the number of moves listed, or for other requests 1."""
    OPEN, RESPOND, DESCRIBE, FIELDS = requests.OPEN, requests.RESPOND, requests.DESCRIBE, requests.FIELDS
    form, width, most, inputs = game.form, game.form.width, game.n_actions, game.n_inputs
    read, write = _as_tuples(twin, form) if hasattr(form, "states") else _as_arrays(form)
    own: Any = {rule: jitted(function, twin) for rule, function in game.rules.items()}
    move, moves, outcome, features = own.get("move"), own.get("moves"), own.get("outcome"), own.get("features")
    legal = own.get("legal") or inner(lambda position, action: True)
    respond = own.get("respond") or inner(lambda position, rng: (position, 0.0, False))
    start, turn, symmetry = own.get("start"), own.get("turn"), own.get("symmetry")
    symmetric, longest = bool(symmetry), max(inputs, width)
    switched_off, is_due = is_off(twin), taker(twin, twin.due)
    actions = np.array(game.actions) if all(isinstance(a, int | float) for a in game.actions) else tuple(game.actions)

    @inner
    def read_at(out: Any, first: int) -> Any:
        return read(flat_at(address(out) + 8 * first, 0.0))

    mover_at = inner((lambda out, first: turn(read_at(out, first))) if turn else (lambda out, first: 0))
    if start:
        begin = inner(lambda rng, out: write(start(rng), out, 2))
    else:
        starts = game.start

        @inner
        def begin(rng: Any, out: Any) -> bool:
            which = rng.integers(len(starts))
            for i in range(width):
                out[2 + i] = starts[which, i]
            return True

    if symmetry:
        canonical = inner(lambda out, first: write(symmetry(read_at(out, first)), out, first + width))
    else:

        @inner
        def canonical(out: Any, first: int) -> bool:
            for i in range(first, first + width):
                out[i + width] = out[i]
            return True

    if features:

        @inner
        def describe(out: Any, first: int) -> bool:
            x, sound = np.asarray(features(read_at(out, first))).ravel(), True
            for i in range(longest):
                out[first + i] = x[i] if i < len(x) else 0.0
                sound &= abs(out[first + i]) < math.inf
            return sound and len(x) == inputs
    else:
        describe = inner(lambda out, first: True)

    @inner
    def note(out: Any, at: int, length: int, described: bool, mover: int, reward: float, over: bool) -> bool:
        """Fill in the rest of a record whose afterstate is written."""
        first = at + FIELDS
        out[at], out[at + 1], out[at + 2], out[at + 3] = reward, 0.0, 0.0, mover
        if over:
            for i in range(first + width, at + length):
                out[i] = 0.0
            return True
        if not canonical(out, first):
            return False
        next_mover = mover_at(out, first)
        side = mover_at(out, first + width) if symmetric else next_mover
        out[at + 1], out[at + 2] = -1.0 if next_mover != mover else 1.0, side
        is_player = (next_mover == 0 or next_mover == 1) and (side == 0 or side == 1)
        return is_player and (not described or describe(out, first + width))

    if moves:

        @inner
        def listed(cells: Any, out: Any, length: int, described: bool, mover: int) -> int:
            n = 0
            for after in moves(read(cells)):
                if n == most or not write(after, out, n * length + FIELDS):
                    return FAILED
                reward, over = outcome(read_at(out, n * length + FIELDS))
                sound = abs(reward) <= largest_reward
                if not (sound and note(out, n * length, length, described, mover, reward, bool(over))):
                    return FAILED
                n += 1
            return n if n else FAILED
    else:

        @inner
        def listed(cells: Any, out: Any, length: int, described: bool, mover: int) -> int:
            found = FAILED
            for n in range(most):
                reward, over = -math.inf, True
                if legal(read(cells), actions[n]):
                    after, earned, ends = move(read(cells), actions[n])
                    reward, over, found = np.float64(earned), bool(ends), most
                    if not (abs(reward) <= largest_reward and (over or write(after, out, n * length + FIELDS))):
                        return FAILED
                for i in range(width if over else 0):
                    out[n * length + FIELDS + i] = 0.0
                if not note(out, n * length, length, described, mover, reward, over):
                    return FAILED
            return found

    @inner
    def answer(request: int, cells: Any, rng: Any, out: Any) -> int:
        if request == OPEN:
            out[0] = out[1] = 0.0
            return 1 if begin(rng, out) else FAILED
        if request == RESPOND:
            position, reward, over = respond(read(cells), rng)
            out[0], out[1] = reward, bool(over)
            return 1 if abs(reward) <= largest_reward and (bool(over) or write(position, out, 2)) else FAILED
        mover, length = mover_at(cells, 0), FIELDS + width + (longest if request == DESCRIBE else width)
        return listed(cells, out, length, request == DESCRIBE, np.int64(mover)) if mover == 0 or mover == 1 else FAILED

    def guarded(request: int, position: int, generator: int, into: int) -> int:
        try:
            cells, out = flat_at(position, 0.0), flat_at(into, 0.0)
            n = FAILED if switched_off() else answer(request, cells, generator_at(generator), out)
        except Exception:
            return FAILED
        key = request + 4 * leading_bits(out[0])
        for i in range(0 if request == OPEN else width):
            key = key * 1_000_003 + leading_bits(cells[i])
        return DUE if n > 0 and is_due(key) else n

    return guarded
