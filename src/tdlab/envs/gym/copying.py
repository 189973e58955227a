"""Copies of users' environments that keep every attribute.

`copy.deepcopy` does not: it lets EzPickle call the constructor again, and a wrapper's lambda goes on reading the
original.
"""

import inspect
import io
import pickle
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.utils import EzPickle

from tdlab.envs.gym.pauses import own_attributes


class _Packer(cloudpickle.Pickler):
    def __init__(self, rebuild: bool, classes: list[type] | None) -> None:
        self.file, self.rebuild, self.classes = io.BytesIO(), rebuild, classes
        super().__init__(self.file)

    def pack(self, value: Any) -> bytes:
        self.dump(value)
        return self.file.getvalue()

    def persistent_id(self, value: Any) -> int | None:
        """Within one process classes are shared, as loading a pickled one would write over the user's own."""
        if self.classes is None or not isinstance(value, type):
            return None
        self.classes.append(value)
        return len(self.classes) - 1

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, gymnasium.Env | EzPickle):
            return super().reducer_override(value)
        attributes, usual = own_attributes(value), object.__getstate__(value)
        attributes |= usual[1] if isinstance(usual, tuple) else {}  # those in __slots__
        if self.rebuild and type(value).__getstate__ is not object.__getstate__:
            kept = {name: each for name, each in attributes.items() if _can_pack(each)}
            return object.__new__, (type(value),), (value.__getstate__(), kept), None, None, _rebuild
        return object.__new__, (type(value),), attributes, None, None, _fill


class _Unpacker(pickle.Unpickler):
    classes: list[type]

    def persistent_load(self, place: int) -> type:
        return self.classes[place]


def copy_of(value: Any, *, rebuild: bool = False) -> Any:
    """A deep copy. It raises whatever pickling does.

    With `rebuild`, an attribute that cannot be copied, such as a Box2D world, is left to its owner's `__setstate__`.
    Such a copy may differ from the original.
    """
    classes: list[type] = []
    unpacker = _Unpacker(io.BytesIO(_Packer(rebuild, classes).pack(value)))
    unpacker.classes = classes
    return unpacker.load()


def packed(value: Any, *, rebuild: bool = False) -> bytes:
    """The same copy as a pickle, for another process."""
    return _Packer(rebuild, None).pack(value)


def _can_pack(value: Any) -> bool:
    try:
        _Packer(False, []).pack(value)
    except Exception:  # each library refuses in its own way
        return False
    return True


def _fill(env: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if inspect.ismemberdescriptor(getattr(type(env), name, None)):  # a slot
            object.__setattr__(env, name, value)
        else:
            vars(env)[name] = value


def _rebuild(env: Any, states: tuple[Any, dict[str, Any]]) -> None:
    getattr(type(env), "__setstate__", _fill)(env, states[0])
    _fill(env, states[1])
