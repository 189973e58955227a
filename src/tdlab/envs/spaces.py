"""Numbering the members of Gymnasium's discrete spaces."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from tdlab.errors import InputError

LARGEST_FULL_TABLE = 1 << 25  # pairs; in a larger space, states get rows as they appear
LONGEST_TEXT = 512  # bytes


class Coding:
    """A member of a space is a list of digits, and its number is those digits in mixed radix, in C order."""

    def __init__(self, space: Space[Any], kind: str) -> None:
        self.space, self.kind = space, kind
        self.ranges = list(_ranges(space, kind))
        self.size = math.prod(digit.stop - digit.start for digit in self.ranges)

    def number(self, member: Any) -> int:
        try:
            total = 0
            for digit, allowed in zip(_digits(self.space, member), self.ranges, strict=True):
                if digit != int(digit) or int(digit) not in allowed:
                    raise ValueError
                total = total * (allowed.stop - allowed.start) + int(digit) - allowed.start
            return total
        except InputError:
            raise
        except TypeError, ValueError, LookupError, OverflowError:
            raise InputError(f"{self.kind} {short_repr(member)} is not in {short_repr(self.space)}") from None

    def member(self, number: int, *, numpy: bool = False) -> Any:
        """With `numpy`, a member of a Discrete space is a NumPy integer, as its samples are."""
        digits = []
        for allowed in reversed(self.ranges):
            number, place = divmod(number, allowed.stop - allowed.start)
            digits.append(allowed.start + place)
        return _assemble(self.space, reversed(digits), numpy)

    def label(self, number: int) -> Any:
        return _plain(self.member(number))


class Rows:
    """The table row of each observation."""

    def __init__(self, space: Space[Any], kind: str, actions: int) -> None:
        self.coding = Coding(space, kind)
        self.grows = self.coding.size * actions > LARGEST_FULL_TABLE
        self.appeared: dict[int, int] = {}  # number -> row, where the table grows
        self.numbers: list[int] = []
        self.key = _key(space)
        self.known: dict[Any, int] = {}  # key -> row: all that a step needs, once an observation has been seen

    def __len__(self) -> int:
        return len(self.numbers) if self.grows else self.coding.size

    def index(self, observation: Any) -> int:
        try:
            return self.known[self.key(observation)]
        except KeyError:
            row = self.row_of(self.coding.number(observation))
            self.known[self.key(observation)] = row
            return row
        except TypeError, AttributeError, IndexError:  # not in the space's usual form
            return self.row_of(self.coding.number(observation))

    def row_of(self, number: int) -> int:
        if self.grows and number not in self.appeared:
            self.appeared[number] = len(self.numbers)
            self.numbers.append(number)
        return self.appeared[number] if self.grows else number

    def label(self, row: int) -> Any:
        return self.coding.label(self.numbers[row] if self.grows else int(row))


class Points:
    """Observations of a continuous space, as flat arrays."""

    grows = False

    def __init__(self, space: Space[Any]) -> None:
        self.space, self.size, self.known, self.key = space, spaces.flatdim(space), dict[Any, int](), id

    def __len__(self) -> int:
        return 0

    def index(self, observation: Any) -> Any:
        with suppress(TypeError, ValueError, LookupError):
            flat = observation if isinstance(self.space, spaces.Box) else spaces.flatten(self.space, observation)
            point = np.array(flat, float).ravel()
            if len(point) == self.size and math.isfinite(sum(point.tolist())):
                return point
        raise InputError(f"state {short_repr(observation)} is not {self.size} finite numbers")

    def label(self, point: Any) -> Any:
        return tuple(point.tolist())


def is_continuous(space: Space[Any]) -> bool:
    if (parts := _parts(space)) is not None:
        floats = any(is_continuous(part) for _, part in parts)
        if floats and any(_is_text(part) and not isinstance(part, spaces.Text) for _, part in parts):
            raise InputError("its observations mix floats and text; drop the text with wrappers.FilterObservation")
        return floats and space.is_np_flattenable
    return isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f"


def is_numbers(space: Space[Any]) -> bool:
    """Whether a member is several numbers, rather than one label, or text."""
    if (parts := _parts(space)) is not None:
        return all(isinstance(part, spaces.Discrete) or is_numbers(part) for _, part in parts)
    return isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete)


def short_repr(value: Any) -> str:
    text = " ".join(repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value).split())
    return text if len(text) <= 80 else text[:77] + "..."


def _parts(space: Space[Any]) -> list[tuple[Any, Space[Any]]] | None:
    if isinstance(space, spaces.Dict):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _is_text(space: Space[Any]) -> bool:
    """Gymnasium's Text, and others' spaces of strings, such as MiniGrid's missions."""
    return isinstance(space, Space) and space.dtype is not None and space.dtype.kind == "U"


def _ranges(space: Space[Any], kind: str) -> Iterator[range]:
    if (parts := _parts(space)) is not None:
        for _, part in parts:
            yield from _ranges(part, kind)
        return
    if isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif _is_text(space) and kind == "observation":
        yield range(256**LONGEST_TEXT)  # one digit, made of its bytes
        return
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    elif isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub":
        low, high = space.low, space.high
    elif isinstance(space, spaces.Box):
        raise InputError(f"its {kind}s are continuous; pass gymnasium.wrappers.DiscretizeAction(env, bins=10)")
    elif type(space).__module__.startswith("gym."):
        raise InputError(f"its {kind} space is from the old gym package; take it from gymnasium.spaces")
    else:
        raise InputError(
            f"its {kind}s include a {type(space).__name__}, which cannot be numbered; wrap it to drop that"
        )
    for first, last in zip(np.ravel(low), np.ravel(high), strict=True):
        yield range(int(first), int(last) + 1)


def _digits(space: Space[Any], member: Any) -> list[Any]:
    if _is_text(space):
        if len(text := str.encode(member)) > LONGEST_TEXT:
            raise InputError(
                f"the text {short_repr(member)} is longer than {LONGEST_TEXT} bytes; wrap it to shorten that"
            )
        return [int.from_bytes(text)]
    if (parts := _parts(space)) is None:
        return np.ravel(member).tolist()
    if len(member) != len(parts):
        raise ValueError
    return [digit for name, part in parts for digit in _digits(part, member[name])]


def _assemble(space: Space[Any], digits: Iterator[int], numpy: bool) -> Any:
    if (parts := _parts(space)) is not None:
        members = {name: _assemble(part, digits, numpy) for name, part in parts}
        return members if isinstance(space, spaces.Dict) else tuple(members.values())
    if isinstance(space, spaces.Discrete):
        return np.dtype(space.dtype).type(next(digits)) if numpy else next(digits)
    if _is_text(space):
        return next(digits).to_bytes(LONGEST_TEXT).lstrip(b"\0").decode()
    return np.fromiter(digits, space.dtype, math.prod(space.shape or ())).reshape(space.shape or ())


def _plain(member: Any) -> Any:
    member = member.tolist() if isinstance(member, np.ndarray) else member
    if isinstance(member, dict):
        return {name: _plain(part) for name, part in member.items()}
    return tuple(map(_plain, member)) if isinstance(member, list | tuple) else member


def _key(space: Space[Any]) -> Callable[[Any], Any]:
    """A quick function from an observation to something hashable that later changes to it cannot reach."""
    if isinstance(space, spaces.Discrete):
        return operator.index
    if _is_text(space):
        return str.encode
    if (parts := _parts(space)) is None:
        return lambda array: (array.tobytes(), array.dtype)
    if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for _, part in parts):
        return tuple
    keys = [(name, _key(part)) for name, part in parts]
    return lambda member: tuple([key(member[name]) for name, key in keys])
