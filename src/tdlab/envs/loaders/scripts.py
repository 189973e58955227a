"""Environments in the user's own Python files, named as problem.py:env."""

import inspect
import re
import runpy
import sys
from pathlib import Path
from typing import Any

import gymnasium

from tdlab.errors import InputError, one_of
from tdlab.usercode.binding import signature

SCRIPT = re.compile(r"(.+\.py)(?::(\w+))?", re.IGNORECASE)
_MODULE = "tdlab_problem"


def import_from_here() -> None:
    """Let imports find the current folder's modules, as `python -m` does."""
    if "" not in sys.path and (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)


def run_script(path: str) -> dict[str, Any]:
    """Run the file, and return what it defines."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    import_from_here()
    if (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    return runpy.run_path(str(file), run_name=_MODULE)


def look_up(name: str, defined: dict[str, Any], path: str) -> Any:
    """What the file defines under this name."""
    return defined[one_of(f"name in {path}", name, [key for key in defined if not key.startswith("__")])]


def in_script(path: str, name: str | None) -> Any:
    """Run the file, and take from it the named environment, or the class or function that makes one."""
    defined = run_script(path)
    return look_up(name or _only_environment(path, defined), defined, path)


def is_maker(found: Any) -> bool:
    return callable(found) and not isinstance(found, gymnasium.Env)


def made_by(maker: Any, keywords: dict[str, Any]) -> Any:
    """It takes from `keywords` all that are not for `make`."""
    arguments = {key: keywords.pop(key) for key in list(keywords) if key != "mask"}
    try:
        signature(maker).bind(**arguments)
    except TypeError as error:
        raise InputError(f"cannot make {getattr(maker, '__name__', 'the environment')}: {error}") from None
    return maker(**arguments)


def _only_environment(path: str, defined: dict[str, Any]) -> str:
    """Its name. An instance comes before a class, and a class defined in the file before one imported into it."""
    if "env" in defined:
        return "env"
    names = {id(value): key for key, value in defined.items()}.values()  # one for each, though it may have two
    made = [key for key in names if isinstance(defined[key], gymnasium.Env)]
    classes = [key for key in names if _is_environment_class(defined[key])]
    found = made or [key for key in classes if defined[key].__module__ == _MODULE] or classes
    if not found:
        raise InputError(f"{path} has no environment; call one env, or name a function that makes one: {path}:NAME")
    if len(found) > 1:
        raise InputError(f"{path} has several environments ({', '.join(found)}); name one, as in {path}:{found[-1]}")
    return found[0]


def _is_environment_class(value: Any) -> bool:
    """One written for the old Gym counts, so that its author is told what to change."""
    if not isinstance(value, type) or inspect.isabstract(value):
        return False
    bases = {(kind.__module__, kind.__name__) for kind in value.__mro__[1:]}
    derives = any((core, "Env") in bases and (core, "Wrapper") not in bases for core in ("gymnasium.core", "gym.core"))
    return derives and value.__module__.partition(".")[0] not in ("tdlab", "gym") and value is not gymnasium.Wrapper
