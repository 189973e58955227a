"""A simulator's states, as variables: whole numbers, labels or floats, alone, in a tuple or by name."""

import copyreg
import functools
import math
from collections import namedtuple
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tdlab.envs.numbering import Labels
from tdlab.envs.spaces import Coding, Points, short_repr
from tdlab.errors import InputError, count

LARGEST_BOX = 1 << 22  # states; found ones that would spread over more are listed one by one instead


class Between(NamedTuple):
    low: float
    high: float


Axis = range | Between | list[Any]


class States:
    """A state's `digits` are a number for each variable, where a label counts as its place in its list.

    Attributes:
        decode: From digits to a state. It and `encode` are plain functions, so that they compile with the user's.
        encode: From a state to its digits. One that has no meaning comes out of range.
    """

    def __init__(self, axes: list[Axis], tupled: bool, names: tuple[str, ...] | None = None, kind: Any = None) -> None:
        self.axes, self.tupled, self.names, self.given_kind = axes, tupled, names, kind
        self.kind = kind or (names and _named(names))
        self.continuous = any(isinstance(axis, Between) for axis in axes)
        self.is_plain = not self.kind and all(isinstance(axis, Between if self.continuous else range) for axis in axes)
        numbers = [range(len(axis)) if isinstance(axis, list) else axis for axis in axes]
        if self.continuous:
            ends = np.array([(axis.start, axis.stop) if isinstance(axis, range) else axis for axis in numbers], float)
            self.box = spaces.Box(*ends.T, dtype=np.float64)
            self.points, self.size = Points(self.box), 0
        else:
            digits = list(map(_space, numbers))
            self.coding = Coding(spaces.Tuple(digits) if tupled else digits[0], "state")
            self.size = self.coding.size
        self.decode, self.encode = self._converters()

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (self.axes, self.tupled, self.names, self.given_kind)

    @property
    def space(self) -> spaces.Space[Any]:
        if self.continuous and self.is_plain and self.tupled:
            return self.box
        return spaces.Tuple(map(_space, self.axes)) if self.tupled else _space(self.axes[0])

    def index(self, state: Any) -> Any:
        """Its row, or if it has floats, its point."""
        if self.is_plain:
            if type(state) is int and not self.tupled and not self.continuous and state in (allowed := self.axes[0]):
                return state - allowed.start  # type: ignore[union-attr]
            return self.points.index(state) if self.continuous else self.coding.number(state)
        try:
            given = [state[name] for name in self.names or ()] if isinstance(state, dict) else state
            digits = self.encode(given)
            return (
                self.points.index(digits)
                if self.continuous
                else self.coding.number(digits if self.tupled else digits[0])
            )
        except TypeError, ValueError, LookupError:
            known = dict(zip(self.names, self.axes, strict=True)) if self.names else self.axes
            raise InputError(f"state {short_repr(state)} is not in {short_repr(known)}") from None

    def label(self, index: Any) -> Any:
        if self.continuous:
            return self.decode(index.tolist())
        if not self.tupled:
            return self.axes[0][index]
        index, digits = int(index), []
        for allowed in reversed(self.coding.ranges):
            index, place = divmod(index, len(allowed))
            digits.append(allowed[place])
        return self.decode(digits[::-1])

    def _converters(self) -> tuple[Any, Any]:
        scope: dict[str, Any] = {"State": self.kind, "nan": math.nan}
        outward, inward, bad = [], [], "nan" if self.continuous else -(2**62)
        for i, axis in enumerate(self.axes):
            digit, part = f"d[{i}]", f"s[{i}]" if self.tupled else "s"
            whole = f"int({digit})" if self.continuous else digit
            if isinstance(axis, list):
                scope[f"labels{i}"], scope[f"places{i}"] = axis, {label: k for k, label in enumerate(axis)}
                digit, part = f"labels{i}[{whole}]", f"places{i}.get({part}, {bad})"
            elif isinstance(axis, range) and self.continuous:
                digit, part = whole, f"({part} if {axis.start} <= {part} < {axis.stop} and {part} % 1 == 0 else nan)"
            outward.append(f"{digit}, ")
            inward.append(
                f"{part} if len(s) == {len(self.axes)} else {bad}, " if self.tupled and not i else f"{part}, "
            )
        state = f"{'State' * bool(self.kind)}({''.join(outward)})" if self.tupled else outward[0][:-2]
        digits = f"({''.join(inward)})"
        return eval(f"lambda d: {state}", scope), eval(
            f"lambda s: {'s' if self.is_plain and self.tupled else digits}", scope
        )


class Appearing:
    """States of any kind, numbered as they appear."""

    continuous, size, names, kind = False, 0, None, None

    def __init__(self) -> None:
        self.rows: dict[Any, int] = {}
        self.labels: list[Any] = []

    def index(self, state: Any) -> int:
        state = _python_numbers(state)
        try:
            if (row := self.rows.setdefault(state, len(self.labels))) == len(self.labels):
                self.labels.append(state)
        except TypeError:
            raise InputError(
                f"a state must be a number, a label or a tuple of those, not {short_repr(state)}"
            ) from None
        if any(isinstance(part, float) and part % 1 for part in (state if isinstance(state, tuple) else [state])):
            raise InputError(
                f"state {short_repr(state)} has a float, so states= must give its bounds, such as (0.0, 1.0)"
            )
        return row

    def label(self, row: int) -> Any:
        return self.labels[row]


def starts(start: Any, tupled: bool) -> Sequence[Any]:
    """The states that `start` gives. Where states are tuples, a list of plain values is just one."""
    if not isinstance(start, list | range):
        return [start]
    if tupled and not all(isinstance(each, tuple | list | dict | np.ndarray) for each in start):
        return [start]
    count("the number of starts", len(start), 1)
    return start


def declared(states: Any, start: Any) -> States:
    """From a simulator's `states=`."""
    if isinstance(states, States):
        return states
    if isinstance(states, dict):
        try:
            _named(tuple(states))
        except (ValueError, TypeError) as error:
            raise InputError(f"states needs names that Python can use: {error}") from None
        return States([_axis(name, given) for name, given in states.items()], True, tuple(states))
    if isinstance(states, spaces.Box):
        return States([_between(pair) for pair in zip(states.low.flat, states.high.flat, strict=True)], True)
    if not isinstance(states, tuple | list):
        return States([_whole(states)], False)
    count("the number of a state's variables", len(states), 1)
    if isinstance(states[0], tuple | list):
        return States(list(map(_between, states)), len(states) > 1 or not isinstance(start, float | int))
    if len(states) == 2 and all(type(bound) is float for bound in states):
        return States([_between(states)], False)
    is_listed = any(isinstance(state, str) for state in states)
    return States([_axis("states", list(states))], False) if is_listed else States(list(map(_whole, states)), True)


def roomy(example: Any) -> States | None:
    """Ranges as wide as a row can hold, if states like this are whole numbers."""
    parts = example if isinstance(example, tuple) else [example]
    if not (0 < len(parts) <= 20 and all(type(part) is int for part in parts)):
        return None
    size = 1 << 60 // len(parts)
    return States([range(-size // 4, size - size // 4)] * len(parts), *_form(example))


def around(found: Sequence[Any]) -> States:
    """Variables that hold all these states."""
    tupled, names, kind = _form(found[0])
    if all(isinstance(state, tuple) and len(state) == len(found[0]) for state in found) if tupled else True:
        axes = [_values(column) for column in (zip(*found, strict=True) if tupled else [found])]
        if axes and math.prod(map(len, axes)) <= max(LARGEST_BOX // 16, min(16 * len(found), LARGEST_BOX), len(found)):
            return States(axes, tupled, names, kind)
    return States([list(found)], False)


def _form(state: Any) -> tuple[bool, Any, Any]:
    names = getattr(state, "_fields", None)
    return isinstance(state, tuple), names, names and type(state)


def _values(column: Sequence[Any]) -> Any:
    if all(type(value) is int for value in column):
        return range(min(column), max(column) + 1)
    distinct = list(dict.fromkeys(column))
    return sorted(distinct) if len({type(value) for value in distinct}) == 1 and np.isscalar(distinct[0]) else distinct


def _python_numbers(state: Any) -> Any:
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(map(_python_numbers, state))
    return state.item() if isinstance(state, np.generic) else state


@functools.cache
def _named(names: tuple[str, ...]) -> Any:
    kind = namedtuple("State", names)  # type: ignore[misc]
    copyreg.pickle(kind, lambda state: (_named_state, (names, tuple(state))))
    return kind


def _named_state(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _named(names)(*values)


def _axis(name: str, given: Any) -> Axis:
    if isinstance(given, tuple) and len(given) == 2 and any(isinstance(bound, float) for bound in given):
        return _between(given)
    if isinstance(given, tuple) and len(given) == 2 and all(type(bound) is int for bound in given):
        low, high = given
        raise InputError(f"{name} is {given}: write range({low}, {high + 1}), floats such as {low:.1f}, or a list")
    if not isinstance(given, list | tuple | np.ndarray):
        return _whole(given)
    labels = list(map(_python_numbers, given))
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"{name} must list each of its values once, not {short_repr(given)}")
    return labels


def _between(bounds: Any) -> Between:
    try:
        low, high = map(float, bounds)
    except TypeError, ValueError:
        low = high = math.nan
    if not low <= high:
        raise InputError(f"states needs a (low, high) for every dimension, not {short_repr(bounds)}")
    return Between(low, high)


def _whole(size: Any) -> range:
    return size if isinstance(size, range) and size.step == 1 and len(size) else range(count("states", size, 1))


def _space(axis: Axis) -> spaces.Space[Any]:
    if isinstance(axis, range):
        return spaces.Discrete(len(axis), start=axis.start)
    return spaces.Box(*axis, (), np.float64) if isinstance(axis, Between) else Labels(axis, len(axis), axis.__getitem__)
