"""A user's function and its compiled twin. Python's result, or its exception, is the truth.

Where compiled code is in doubt it fails, and Python repeats the call. For differences that nobody foresaw, it also
stops at a sample of its calls, which Python repeats and compares.
"""

import ctypes
import logging
import math
import threading
import time
import uuid
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlab.errors import InputError
from tdlab.usercode.digest import digest
from tdlab.usercode.reading import Reading, Uncompilable

log = logging.getLogger("tdlab")

FAILED, DUE = -1, -2  # what compiled code returns when it is in doubt, and when the call is to be compared
SLOT_BITS = 16  # a hash of a call's inputs and outputs picks its slot, so rare calls are compared as often as common
NOVEL_BITS = 10  # the first reward of each size is compared too, however late it comes
FIRST_LOOK = 0.1  # seconds of comparing allowed at the start, when every slot is due
SHARE = 0.01  # of the time after that
MOST_FAILURES = 1_000_000  # of code that allocates, as Numba frees nothing when it raises
TOLERANCE = 1e-9  # libraries round sums and logarithms differently


class Mismatch(InputError):
    """Compiled code gave another answer than Python. What was learned from it must be thrown away."""

    def __init__(self, token: str, report: str, steps_kept: int = 0) -> None:
        super().__init__(token, report, steps_kept)
        if token in _by_token:  # so the news also reaches the original when a worker's copy sends it
            _by_token[token].distrust = report

    def __str__(self) -> str:
        _, report, steps_kept = self.args
        return f"{report}; all learned after step {steps_kept:,} was discarded, and from now on it runs in Python"


class Twin:
    """One compilation. Twins of the same code share their machine code, and so its `due`, `novel` and `flags`."""

    def __init__(self, owner: "UserCode", reading: Reading) -> None:
        self.name, self.token, self.meets_numpy = owner.name, owner.token, reading.meets_numpy
        self.lasts = bool(key := digest(reading))  # whether another process would give it the same key
        self.key = key or uuid.uuid4().hex
        blank = np.empty(40 + (1 << NOVEL_BITS) + (1 << SLOT_BITS), np.uint8)
        self.memory, self.doubts = _by_key.setdefault(self.key, (blank, {0: ""}))
        flags, stray, self.novel, self.due = np.split(self.memory, [16, 40, 40 + (1 << NOVEL_BITS)])
        self.flags = flags.view(np.int64)  # whether it is switched off, and the latest of `doubts` that it had
        self.stray = stray.view(np.int64)  # an index out of range, its axis and that axis's size
        self.notes_strays = False  # whether compiled code is to fill that in
        self.flags[:], self.stray[:], self.novel[:], self.due[:] = 0, -1, 1, 1
        self.function: Any = None
        self.state_length, self.state_class = 0, None  # where states are tuples
        self.mismatch: str | None = None
        self._failures, self._told = 0, {""}
        self._compared, self._spent, self._earned, self._reopened = 0, 0.0, 0.0, 0

    @property
    def address(self) -> int:
        return self.function.address

    @property
    def allocates(self) -> bool:
        return self.function.allocates

    @property
    def doubt(self) -> str:
        return self.doubts.get(self.flags[1], "")

    def number(self, doubt: str) -> int:
        """It is the same in every process, as cached code holds it."""
        self.doubts[number := zlib.crc32(doubt.encode(errors="replace"))] = doubt
        return number

    def repeat(self, compiled: Callable[[], Any], in_python: Callable[[], Any], describe: Callable[[], str]) -> Any:
        """The outcome of a call that compiled code handed over. `compiled` gives its outcome, FAILED or DUE."""
        began, claim = time.thread_time(), compiled()
        for _ in range(3):  # each call clears one slot, and another thread may set one meanwhile
            claim = compiled() if isinstance(claim, int) and claim == DUE else claim
        if self.mismatch:
            raise Mismatch(self.token, self.mismatch)
        if isinstance(claim, int):
            truth = in_python()
            self.note_failure()
            return truth
        self.compare(claim, outcome_of(in_python), describe, began)
        return claim  # and not the truth, as the last bit of a run must not depend on which calls were compared

    def compare(self, claim: Any, truth: Any, describe: Callable[[], str], began: float) -> None:
        """`truth` is Python's result or exception, and `began` the time at which this call was handed over."""
        if isinstance(truth, Exception) or not agree(claim, truth):
            found = f"raises {truth!r}" if isinstance(truth, Exception) else "gives another result"
            self.condemn(f"{describe()} {found} in Python, unlike its compiled form")
        self._compared, self._spent = self._compared + 1, self._spent + time.thread_time() - began
        if self._spent > FIRST_LOOK + 2 * self._earned:
            self.due[:] = 0

    def condemn(self, report: str) -> None:
        self.flags[0], self.mismatch = True, report
        raise Mismatch(self.token, report)

    def ran_for(self, seconds: float) -> None:
        """Make as many slots due again, in turn, as its share of this time pays for."""
        self._earned += SHARE * seconds
        if self._compared and (slots := int(self._earned / self._spent * self._compared) - self._reopened) >= 32:
            self.due[(self._reopened + np.arange(min(slots, len(self.due)))) % len(self.due)] = 1
            self._reopened += slots

    def note_failure(self) -> None:
        self._failures += 1
        if self._failures == MOST_FAILURES and getattr(self.function, "allocates", True):
            self.flags[0] = True
        if (doubt := self.doubt) not in self._told:
            self._told.add(doubt)
            log.warning("%s runs in Python, which is slower, whenever %s.", self.name, doubt)


def outcome_of(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as error:
        return error


def agree(claim: Any, truth: Any) -> bool:
    if isinstance(claim, tuple):
        return all(map(agree, claim, truth, strict=False))
    if isinstance(claim, np.ndarray):
        differ = (claim != truth) & ((claim == claim) | (truth == truth))
        scale = abs(truth[np.isfinite(truth)] * 1.0).max(initial=1e-3) if differ.any() else 0
        return bool((abs(claim[differ] * 1.0 - truth[differ]) <= TOLERANCE * scale).all())
    if isinstance(claim, float):
        return math.isclose(claim, truth, rel_tol=TOLERANCE, abs_tol=TOLERANCE * 1e-3) or (
            claim != claim and truth != truth
        )
    return claim == truth


class UserCode:
    """Keeps the twin of some functions up to date. A copy in another process compiles its own."""

    def __init__(self, name: str, token: str | None = None, distrust: str | None = None) -> None:
        self.name, self.token, self.distrust = name, token or uuid.uuid4().hex, distrust
        self.obstacle: str | None = None  # why it runs in Python
        self.told: str | None = None  # the latest obstacle that the user was told of
        self._compiled: tuple[Any, Twin | None] = None, None
        self._lock = threading.Lock()
        _by_token.setdefault(self.token, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserCode, (self.name, self.token, self.distrust)

    def twin(self, functions: tuple[Any, ...], build: Callable[[Twin], Any]) -> Twin | None:
        """Compiled by `build`, again if they or anything that they read has changed. None if they cannot be."""
        reading = Reading(*functions)
        with self._lock:
            known, twin = self._compiled
            self.distrust = self.distrust or (twin.mismatch if twin else None)
            if self.distrust:
                twin, self.obstacle = None, self.distrust
            elif reading != known:
                try:
                    if reading.obstacles:
                        raise Uncompilable(reading.obstacles[0])
                    twin = Twin(self, reading)
                    twin.function, self.obstacle = build(twin), None
                except (Uncompilable, ImportError, AttributeError) as obstacle:  # the last two: Numba has changed
                    twin, self.obstacle = None, f"it cannot be compiled: {obstacle}"
            self._compiled = reading, twin
            return twin

    def give_up(self, obstacle: Uncompilable) -> None:
        """Run in Python until the code changes."""
        self._compiled, self.obstacle = (self._compiled[0], None), f"it cannot be compiled: {obstacle}"


_by_key: dict[str, tuple[Any, dict[int, str]]] = {}
_by_token: weakref.WeakValueDictionary[str, UserCode] = weakref.WeakValueDictionary()


def floats_at(address: int, size: int) -> Any:
    return np.frombuffer(memoryview((ctypes.c_double * size).from_address(address)))


def open_generator() -> tuple[np.random.Generator, Any]:
    """A generator, and the words of its state, which compiled code sets before each call."""
    rng = np.random.Generator(np.random.SFC64())
    return rng, floats_at(rng.bit_generator.ctypes.state_address, 5).view(np.uint64)
