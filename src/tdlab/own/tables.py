"""The extra tables of a rule."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from tdlab.errors import InputError, count, flag, one_of

_SIZES = ("state", "action", "feature")


@dataclass(frozen=True)
class Table:
    """An extra table for a rule. Each run has its own, and it is saved with the agent.

    Args:
        shape: Its axes, separated by commas. Each is `state`, `action`, `feature`, a number or a rule's keyword.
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
    def axes(self) -> list[str]:
        listed = self.shape if isinstance(self.shape, tuple | list) else str(self.shape).split(",")
        return [str(axis).strip() or "1" for axis in listed]

    def check(self, parameters: dict[str, Any]) -> None:
        for axis in self.axes:
            if not axis.isdigit():
                one_of("axis", axis, [*_SIZES, *parameters])
        if self.dtype not in (float, int, bool):
            raise InputError(f"a table's dtype must be float, int or bool, not {self.dtype!r}")
        if self.fill != "q0" and not isinstance(self.fill, int | float | np.number):
            raise InputError(f"a table's fill must be a number or 'q0', not {self.fill!r}")
        flag("per_episode", self.per_episode)

    def sizes(self, known: dict[str, Any]) -> tuple[int, ...]:
        if "feature" in self.axes and "feature" not in known:
            raise InputError("a table can have a feature axis only in a rule that asks for w")
        return tuple(count(axis, int(axis) if axis.isdigit() else known[axis], 1) for axis in self.axes)
