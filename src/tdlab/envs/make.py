"""One way in for every kind of environment."""

import inspect
import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from tdlab.envs.base import Environment
from tdlab.envs.bridge import LEGACY, Bridge
from tdlab.envs.catalogue import BUILT_IN, build
from tdlab.envs.grid import GridWorld
from tdlab.envs.gym_tables import read_table, why_not_a_table
from tdlab.envs.maps import names_a_file
from tdlab.envs.model_files import has_named_columns, read_model
from tdlab.envs.scripts import SCRIPT, from_script
from tdlab.errors import InputError, count, flag, one_of

_BUILT_IN_IDS = {f"tdlab/{name}-v0": name for name in BUILT_IN}


def make(source: Any, /, **keywords: Any) -> Environment:
    """The environment for a built-in name, a Gymnasium id or instance, a map file, or a map of several lines.

    A file may be a grid map, a model, or problem.py:env. Keywords go to the grid, the model or Gymnasium.
    `mask=True` makes info["action_mask"] binding.
    """
    if isinstance(source, str | os.PathLike) and (script := SCRIPT.fullmatch(os.fspath(source))):
        found = from_script(script[1], script[2], keywords)
        return make(found, **keywords)
    if isinstance(source, str) and source in gymnasium.registry and source not in BUILT_IN | _BUILT_IN_IDS:
        recipe, mask = [source, dict(keywords)], keywords.pop("mask", False)
        return _from_gymnasium(_instance(source, keywords), mask, recipe)
    if isinstance(source, gymnasium.Env):
        mask = False if isinstance(source, Environment) else keywords.pop("mask", False)
        if keywords:
            raise InputError(f"{', '.join(keywords)} cannot be set on an environment that is already made")
        return source if isinstance(source, Environment) else _from_gymnasium(source, mask)

    if "max_episode_steps" in keywords:
        if "limit" in keywords:
            raise InputError("limit and max_episode_steps are the same setting; give one")
        keywords["limit"] = keywords.pop("max_episode_steps")
    if isinstance(source, str) and source in BUILT_IN | _BUILT_IN_IDS:
        return build(_BUILT_IN_IDS.get(source, source), **keywords)
    if isinstance(source, str) and len(source.splitlines()) < 2:
        namespaces = {spec.namespace for spec in gymnasium.registry.values()} - {None}
        if source.partition("/")[0] in namespaces and source[-1].isdigit():
            one_of("environment", source, gymnasium.registry)
        if not names_a_file(source):
            one_of("environment", source, [*BUILT_IN, *(key for key in gymnasium.registry if key not in _BUILT_IN_IDS)])
    if names_a_file(source):
        return _from_file(source, keywords)
    if isinstance(source, str | list | tuple | np.ndarray):
        return GridWorld(source, **keywords)
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise InputError("a vector environment hides where its episodes end; pass one of its environments instead")
    if hasattr(source, "step") and not isinstance(source, type):
        raise InputError(f"{type(source).__name__} is not a gymnasium.Env; subclass that. Perhaps it {LEGACY}")
    raise InputError(f"an environment is a name, a map, a file or a gymnasium.Env, not {type(source).__name__}")


def _from_file(path: Any, keywords: dict[str, Any]) -> Environment:
    if has_named_columns(path):
        return read_model(path, **keywords)
    try:
        return GridWorld(path, **keywords)
    except InputError as error:
        if not os.fspath(path).lower().endswith((".csv", ".tsv")) or str(error).startswith("cannot read"):
            raise
        hint = "read as a grid; a model needs the header state,action,next_state,probability,reward"
        raise InputError(f"{error} ({hint})") from None


def _from_gymnasium(env: gymnasium.Env[Any, Any], mask: bool | str, recipe: Any = None) -> Environment:
    key = mask if isinstance(mask, str) else "action_mask" if flag("mask", mask) else None
    if reason := why_not_a_table(env):
        return Bridge(env, reason, key, recipe)
    return read_table(env, mask=key is not None)


def _instance(env_id: str, keywords: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with its many kinds of failure told in one line."""
    try:
        _check_keywords(env_id, keywords)
        with np.errstate(invalid="ignore"):  # a lake without a start divides 0 by 0, and is refused later
            return gymnasium.make(env_id, **keywords)
    except InputError:
        raise
    except Exception as error:
        given = f" with {', '.join(keywords)}" if keywords else ""
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"Gymnasium cannot make {env_id}{given}: {type(error).__name__}: {cause}") from error


def _check_keywords(env_id: str, keywords: dict[str, Any]) -> None:
    if keywords.get("max_episode_steps") not in (None, -1):  # -1 is Gymnasium's way to lift the limit
        keywords["max_episode_steps"] = count("max_episode_steps", keywords["max_episode_steps"], 1)
    entry: Any = gymnasium.registry[env_id].entry_point
    parameters = inspect.signature(load_env_creator(entry) if isinstance(entry, str) else entry).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for key, value in keywords.items():
        if key in parameters and isinstance(parameters[key].default, bool):
            flag(key, value)  # Gymnasium would take the text "false" as true
        elif not takes_any:
            one_of(f"{env_id} setting", key, [*parameters, "max_episode_steps", "disable_env_checker", "mask"])
