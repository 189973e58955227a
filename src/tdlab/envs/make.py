"""`td.make`, which turns any way of naming an environment into the environment."""

import importlib
import os
import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, find_highest_version, load_env_creator

from tdlab.envs.base import Environment
from tdlab.envs.builtin.catalogue import BUILT_IN, build
from tdlab.envs.grid import GridWorld
from tdlab.envs.gym.bridge import LEGACY, Bridge
from tdlab.envs.gym.models import read_table, why_not_a_table
from tdlab.envs.loaders.kinds import is_a_table, read_grid
from tdlab.envs.loaders.scripts import SCRIPT, import_from_here, in_script, is_maker, made_by
from tdlab.envs.maps import names_a_file
from tdlab.errors import InputError, count, flag, one_of
from tdlab.usercode.binding import signature

_BUILT_IN_IDS = {f"tdlab/{name}-v0": name for name in BUILT_IN}
_GYMNASIUM_ID = re.compile(r"(?:(?P<module>\w+(?:\.\w+)*):)?(?P<id>(?:(?P<namespace>[\w-]+)/)?(?P<name>[\w.-]+))")


def make(source: Any, /, **keywords: Any) -> Environment:
    """Make an environment. The result is a Gymnasium environment that every method can learn on.

    Args:
        source: A built-in name, a Gymnasium id, spec or instance, a map of several lines, or a file. The file may be
            a grid's map, a model in CSV or a workbook, or Python code, as in "problem.py:env".
        keywords: Settings for the grid, the model or Gymnasium. With `mask=True`, agents take only the actions that
            a Gymnasium environment allows in info["action_mask"] or action_masks().

    Example:
        >>> windy = td.make("windy", moves=8)
        >>> lake = td.make("FrozenLake-v1", map_name="8x8")
    """
    if isinstance(source, str | os.PathLike) and (script := SCRIPT.fullmatch(os.fspath(source))):
        found = in_script(*script.groups())
        made = made_by(found, keywords) if is_maker(found) else found
        return make(made, **keywords)
    if isinstance(source, str) and source not in BUILT_IN:
        source = _registered_id(source) or source
    if isinstance(source, EnvSpec):
        mask = keywords.pop("mask", False)
        return _from_gymnasium(_instance(source, keywords), mask)
    if isinstance(source, str) and source in gymnasium.registry and source not in BUILT_IN | _BUILT_IN_IDS:
        recipe, mask = [source, dict(keywords)], keywords.pop("mask", False)
        return _from_gymnasium(_instance(gymnasium.registry[source], keywords), mask, recipe)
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
        raise InputError(f"{type(source).__name__} is not a gymnasium.Env; {_advice_for(source)}")
    raise InputError(f"an environment is a name, a map, a file or a gymnasium.Env, not {type(source).__name__}")


def _registered_id(text: str) -> str | None:
    """The full id for module:id or an id with no version, unless a file has that name."""
    if text in gymnasium.registry or not (parts := _GYMNASIUM_ID.fullmatch(text)) or os.path.exists(text):  # noqa: PTH110 (a long name is no error here)
        return None
    if module := parts["module"]:
        import_from_here()
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(f"cannot import {module} for {text}: {error}") from error
    version = find_highest_version(parts["namespace"], parts["name"])
    if version is not None:
        return f"{parts['id']}-v{version}"
    return one_of("environment", parts["id"], gymnasium.registry) if module else None


def _advice_for(env: Any) -> str:
    """How to port an old gym environment. Before gym 0.26, `reset` took no seed, or took return_info."""
    reset = getattr(getattr(env, "unwrapped", env), "reset", None)
    takes = signature(reset).parameters if callable(reset) else {}
    if not {"seed", "kwargs"} & {*takes} or "return_info" in takes:
        return f"subclass that. Perhaps it {LEGACY}"
    return (
        "subclass that and use gymnasium.spaces. For gym 0.26, change the import to 'import gymnasium as gym', or "
        "wrap it with shimmy.GymV26CompatibilityV0(env=env)"
    )


def _from_file(path: Any, keywords: dict[str, Any]) -> Environment:
    if not is_a_table(path, keywords):
        return read_grid(path, keywords)
    from tdlab.envs.loaders.model_files import read_model  # pandas is slow to import

    return read_model(path, **keywords)


def _from_gymnasium(env: gymnasium.Env[Any, Any], mask: bool | str, recipe: Any = None) -> Environment:
    key = mask if isinstance(mask, str) else "action_mask" if flag("mask", mask) else None
    if reason := why_not_a_table(env):
        return Bridge(env, reason, key, recipe)
    return read_table(env, mask=key is not None)


def _instance(spec: EnvSpec, keywords: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with its many kinds of failure told in one line."""
    try:
        _check_keywords(spec, keywords)
        with np.errstate(invalid="ignore"):  # a lake without a start divides 0 by 0, and is refused later
            return gymnasium.make(spec, **keywords)
    except InputError:
        raise
    except Exception as error:
        given = f" with {', '.join(keywords)}" if keywords else ""
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"Gymnasium cannot make {spec.id}{given}: {type(error).__name__}: {cause}") from error


def _check_keywords(spec: EnvSpec, keywords: dict[str, Any]) -> None:
    if keywords.get("max_episode_steps") not in (None, -1):  # -1 is Gymnasium's way to lift the limit
        keywords["max_episode_steps"] = count("max_episode_steps", keywords["max_episode_steps"], 1)
    entry: Any = spec.entry_point
    parameters = signature(load_env_creator(entry) if isinstance(entry, str) else entry).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for key, value in keywords.items():
        if key in parameters and isinstance(parameters[key].default, bool):
            flag(key, value)  # Gymnasium would take the text "false" as true
        elif not takes_any:
            one_of(f"{spec.id} setting", key, [*parameters, "max_episode_steps", "disable_env_checker", "mask"])
