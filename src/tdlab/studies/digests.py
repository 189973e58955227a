"""Hashes of the plain data that decides a sweep's results. Folders of format 1 hold them too, so they cannot change."""

import hashlib
from typing import Any

import numpy as np

from tdlab.agents.saving import as_saved
from tdlab.envs import storing
from tdlab.methods.method import Settings


def digest(data: Any) -> str:
    return hashlib.sha256(repr(_plain(data)).encode()).hexdigest()


def of_environment(env: Any) -> list[str]:
    facts, arrays = storing.store(env)
    facts = {name: fact for name, fact in facts.items() if name not in ("appeared", "variables", "per_step")}
    return [env.name, digest([facts, arrays, [], getattr(env, "mask_key", None)])]


def spelled(settings: Settings) -> Any:
    words, tables = as_saved(settings)
    return {name: str(value) for name, value in words.items()}, tables, getattr(settings.features, "x", None)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, list | tuple | dict):
        return [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return value if isinstance(value, int | float | str | bytes | range | np.generic | None) else type(value).__name__
