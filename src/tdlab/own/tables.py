"""The extra tables of a rule."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from tdlab.errors import InputError, count, flag, one_of

_SIZES = ("state", "action", "feature")


@dataclass(frozen=True)
class Table:
    """An extra table for a rule. Each run has its own, and it is saved with the agent.

    Args:
        shape: Its axes, separated by commas. Each is `state`, `action`, `feature`, a number, a rule's keyword,
            or a product such as `state*action`.
        fill: What every cell holds at first: a number, or "q0".
        dtype: `float`, `int` or `bool`.
        per_episode: Fill it afresh at the end of each episode, as for a trace.

    Example:
        >>> tables = {"z": td.Table("feature", per_episode=True), "last": td.Table("state,action", -1, dtype=int)}
    """

    shape: str | int
    fill: float | str = 0.0
    _: KW_ONLY
    dtype: type = float
    per_episode: bool = False

    @property
    def axes(self) -> list[list[str]]:
        """Each as its factors."""
        listed = self.shape if isinstance(self.shape, tuple | list) else str(self.shape).split(",")
        return [[factor.strip() for factor in str(axis).split("*")] for axis in listed]

    @property
    def factors(self) -> list[str]:
        return [factor for axis in self.axes for factor in axis]

    def check(self, parameters: dict[str, Any]) -> None:
        for axis in self.factors or [""]:
            if not axis.isdigit():
                one_of("axis", axis, [*_SIZES, *parameters])
        if self.dtype not in (float, int, bool):
            raise InputError(f"a table's dtype must be float, int or bool, not {self.dtype!r}")
        if not isinstance(self.fill, int | float | np.number) and str(self.fill) != "q0":
            raise InputError(f"a table's fill must be a number or 'q0', not {self.fill!r}")
        if self.dtype is not float and (self.fill == "q0" or not float(self.fill).is_integer()):
            raise InputError(f"a table of {self.dtype.__name__} cannot be filled with {self.fill}")
        if flag("per_episode", self.per_episode) and self.fill == "q0":
            raise InputError("a table that starts afresh in each episode must be filled with a number, not with q0")

    def sizes(self, known: dict[str, Any]) -> tuple[int, ...]:
        if "feature" in self.factors and "feature" not in known:
            raise InputError("a table can have a feature axis only in a rule that asks for w")
        size = {name: count(name, int(name) if name.isdigit() else known[name], 1) for name in self.factors}
        return tuple(math.prod(map(size.__getitem__, axis)) for axis in self.axes)
