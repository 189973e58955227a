"""Environments and keywords that a sweep draws anew for each seed."""

import zlib
from collections.abc import Callable, Container, Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from tdlab.envs.loaders.scripts import is_maker, made_by
from tdlab.usercode.binding import signature

MOST_KEPT = 1024


def chance_wanted(function: Any, given: Container[str] = ()) -> list[str]:
    """Which of `rng` and `seed` a function must be given."""
    with suppress(ValueError):  # it has no signature
        parameters = signature(function).parameters.values() if is_maker(function) else ()
        required = [each.name for each in parameters if each.default is each.empty]
        return [name for name in required if name in ("rng", "seed") and name not in given]
    return []


class Drawn:
    """A function of `rng` or `seed`. Every setting gets the same from it on one seed, so they stay paired."""

    def __init__(self, function: Callable[..., Any], argument: str) -> None:
        self.function, self.argument, self._kept = function, argument, dict[Hashable, Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Drawn, (self.function, self.argument)

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __call__(self, seed: int, keywords: dict[str, Any] | None = None) -> Any:
        keywords = {} if keywords is None else keywords
        chance = {"seed": seed, "rng": np.random.default_rng([seed, zlib.crc32(self.argument.encode())])}
        keywords |= {name: chance[name] for name in chance_wanted(self.function, keywords)}
        return made_by(self.function, keywords)

    def kept(self, key: Hashable, make: Callable[[], Any], most: int = MOST_KEPT) -> Any:
        """What `make` gives, remembered for the other settings while there is room."""
        if key in self._kept:
            return self._kept[key]
        made = make()
        return self._kept.setdefault(key, made) if len(self._kept) < most else made
