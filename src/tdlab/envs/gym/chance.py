"""The random generators that an environment draws from, wherever it keeps them."""

import gc
import logging
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Their objects are searched but not their code, which is large and keeps no generator of its own.
_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "jax", "matplotlib", "numba", "numpy", "pandas", "scipy"}
_LIBRARIES |= {"Box2D", "pygame", "tdlab", "torch"}
_swapping = threading.RLock()  # threads share the global generators


class Streams:
    """A stream that follows from `seed` for each generator that `env` can reach, and for the two global ones."""

    def __init__(self, env: Any, seed: int) -> None:
        self.generators = [np.random, random, *_generators_in(env)]
        seeds = np.random.SeedSequence(seed, spawn_key=[2]).spawn(len(self.generators))
        self.states, self.active = list(map(_seeded_state, self.generators, seeds, strict=False)), False

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Afterwards each generator is as it was, since the user may draw from it too."""
        if self.active:
            yield
            return
        with _swapping:
            outside, self.active = self._swap(self.states), True
            try:
                yield
            finally:
                self.states, self.active = self._swap(outside), False

    def _swap(self, states: list[Any]) -> list[Any]:
        before = list(map(state_of, self.generators))
        for generator, state in zip(self.generators, states, strict=True):
            set_state(generator, state)
        return before


def state_of(generator: Any) -> Any:
    """For any generator of NumPy's or of Python's, or for the module that holds a global one."""
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        state = generator.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":  # NumPy reads a list back many times faster than an array
            state["state"]["key"] = state["state"]["key"].tolist()
        return state
    return getattr(generator, "bit_generator", generator).state


def set_state(generator: Any, state: Any) -> None:
    """Put back what `state_of` gave, which may have been through JSON."""
    if hasattr(generator, "setstate"):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        getattr(generator, "bit_generator", generator).state = state


def _seeded_state(generator: Any, seed: np.random.SeedSequence) -> Any:
    if hasattr(generator, "getstate"):
        return random.Random(seed.generate_state(4).tobytes()).getstate()
    if hasattr(generator, "get_state"):
        bits = getattr(np.random, state_of(generator)["bit_generator"])
        return np.random.RandomState(bits(seed)).get_state(legacy=False)
    return type(generator)(seed).state


def _generators_in(root: Any) -> Iterator[Any]:
    seen, waiting = {}, [root]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)], kind = value, type(value)
        if not issubclass(kind, np.random.BitGenerator | np.random.RandomState | random.Random):
            waiting += [each for each in _held_by(value) if gc.is_tracked(each) or type(each) is np.ndarray]
        elif not issubclass(kind, random.SystemRandom):
            yield value


def _held_by(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, type):
        return [*value.__bases__, *(each for _, each in sorted(vars(value).items()))] if _is_users(value) else []
    if kind is FunctionType:
        names = sorted(_names_in(value.__code__)) if _is_users(value) else []
        named = [value.__globals__.get(name) for name in names]
        modules = [each for each in named if type(each) is ModuleType and _is_users(each)]
        named += [vars(module).get(name) for module in modules for name in names]
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
    if kind is np.ndarray:
        return list(value.flat) if value.dtype == object else []
    if str(kind.__module__).startswith("numba"):  # a compiled function leads to all that Numba has ever compiled
        return []
    return [] if issubclass(kind, ModuleType | FrameType | logging.Logger) else gc.get_referents(value)


def _is_users(code: Any) -> bool:
    module = code.__name__ if type(code) is ModuleType else getattr(code, "__module__", None)
    return str(module).partition(".")[0] not in _LIBRARIES


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))
