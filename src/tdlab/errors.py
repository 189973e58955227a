"""The errors that users meet, and the checks that raise them."""

import difflib
import functools
import math
import numbers
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

LARGEST_VALUE = 1e80  # of a reward or an initial value, so that no sum of them overflows
NO_BOUND = 1e30  # a bound this far out means none, as Gymnasium's spaces often write infinity as the largest float


class InputError(ValueError):
    """A setting, name, map or file cannot be used. The message is one line and names the cause.

    Example:
        >>> try:
        ...     td.make("clif")
        ... except td.InputError as error:
        ...     print(error)
    """


class NoFiniteAnswer(InputError):
    """The problem as posed has no finite values, such as a rewarding loop at gamma = 1.

    Example:
        >>> try:
        ...     td.solve(td.MDP.from_arrays([[[1.0]]], [[1.0]]), gamma=1)
        ... except td.NoFiniteAnswer as error:
        ...     print(error)
    """


class Diverged(InputError):
    """The estimates grew without bound under these settings.

    Example:
        >>> try:
        ...     td.TD("baird", alpha=0.1, seed=0).learn(1_000_000)
        ... except td.Diverged as error:
        ...     print(error)
    """


def one_of(kind: str, name: Any, known: Iterable[str]) -> str:
    """Return `name` if it is known, else refuse it, and offer a near miss if there is one."""
    known = list(known)
    if isinstance(name, str) and name in known:
        return name
    by_lower = {option.lower(): option for option in known}
    near = _near_miss(str(name).lower(), list(by_lower))
    hint = f"did you mean {by_lower[near]!r}?" if near else f"choose from {', '.join(known[:30])}"
    raise InputError(f"unknown {kind} {name!r}; {hint}")


def _near_miss(typed: str, known: list[str]) -> str | None:
    """The known word that `typed` most resembles: with letters swapped, with a slip or two, or with another ending."""
    swapped = [each for each in known if sorted(each) == sorted(typed)]
    akin = [
        each
        for each in known
        if len(short := min(each, typed, key=len)) > 2 and typed[: len(short)] == each[: len(short)]
    ]
    for candidates, likeness in (swapped, 0.6), (known, 0.75 if len(typed) > 3 else 0.6), (akin, 0.4):
        for near in difflib.get_close_matches(typed, candidates, 1, likeness):
            return near
    return None


def _is_real(value: Any) -> bool:
    """Whether it is a number that a float can hold."""
    try:
        return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """Return `value` if it is finite and within [low, high], or (low, high] with `above`."""
    if _is_real(value) and low <= value <= high and not (above and value == low):
        return float(value)
    bounds = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
    bounds += [f"at most {high:g}"] if high < math.inf else []
    raise InputError(f"{name} must be a finite number {' and '.join(bounds)}".rstrip() + f", not {value!r}")


def count(name: str, value: Any, low: int = 0, high: int = 2**62) -> int:
    """Return `value` as an int if it is a whole number (1e6 is one) within [low, high]."""
    if _is_real(value) and low <= value and value % 1 == 0:
        whole = int(value)
        if whole <= high:
            return whole
        raise InputError(f"{name} must be at most {high:,}, not {value!r}")
    raise InputError(f"{name} must be a whole number, at least {low}, not {value!r}")


def as_reward(value: Any) -> float:
    """Read a number, a truth value or an array of one. The usual case comes first, as this runs at every step."""
    if isinstance(value, float | int) and -LARGEST_VALUE <= value <= LARGEST_VALUE:
        return float(value)
    value = value.item() if getattr(value, "size", None) == 1 else value
    if not isinstance(value, numbers.Real):
        raise InputError(f"the reward must be a number, not {value!r:.80}")
    return number("the reward", value + 0, -LARGEST_VALUE, LARGEST_VALUE)  # adding 0 makes True 1


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is true or false. The text "false" is neither."""
    if isinstance(value, str) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs packages that are not installed; in the source folder, run: pip install '.[{extra}]'"
    )


def require_room(what: str, size: int) -> None:
    """Refuse to use `size` bytes for `what`, if that is over 80% of memory."""
    if size > 0.8 * (room := _memory()):
        raise InputError(f"{what} would bring memory to {_gigabytes(size)} GB; there are {_gigabytes(room)} GB")


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f}" if size < 1e24 else "over 10^15"


@functools.cache
def _memory() -> float:
    """The machine's memory in bytes, or less where a container or `ulimit -v` sets a cap."""
    if sys.platform == "win32":
        return math.inf
    import resource

    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):
            caps.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(cap for cap in caps if cap > 0)
