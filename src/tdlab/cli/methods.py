"""The methods that --method names: built in, from `td.rules`, or from the user's own file."""

import argparse
import functools
import importlib.util
import inspect
import pkgutil
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from tdlab.cli import guard
from tdlab.cli.options import MethodOptions, with_parameters
from tdlab.cli.parsing import split
from tdlab.envs.loaders.scripts import SCRIPT, look_up, run_script
from tdlab.errors import InputError, one_of

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent

DEFAULT = "q-learning"
# Each has a file of its own name. Importing those would bring Numba, which is too slow for --help.
_package: Any = importlib.util.find_spec("tdlab.agents.builtin")
BUILT_IN = [file.name.replace("_", "-") for file in pkgutil.iter_modules(_package.submodule_search_locations)]
_HELP = (
    f"{', '.join(BUILT_IN)}; one of td.rules, such as mellowmax; or your own, as FILE.py:NAME. The default is "
    f"{DEFAULT}. A method's own parameters become options, which --help then lists."
)
MethodName = Annotated[str | None, Parameter(metavar="NAME", help=_HELP)]


def method_named(name: str | None) -> type["Agent"]:
    from tdlab.agents.builtin import BY_NAME
    from tdlab.agents.lookup import method_class

    if name is None or name in BY_NAME or len(split("method", name)) > 1:
        return method_class(name or DEFAULT)
    if script := SCRIPT.fullmatch(name):
        return method_class(_from_file(*script.groups()))
    from tdlab import rules

    known = BY_NAME | {kind.method.replace("_", "-"): kind for kind in (getattr(rules, each) for each in rules.__all__)}
    return known[one_of("method", name.replace("_", "-"), known)]


def with_own_options(command: Callable[..., None], arguments: Sequence[str]) -> Callable[..., None] | None:
    """A copy of `command` with an option for each parameter of the methods that `arguments` name, if they have any."""
    defined_in.cache_clear()
    taken = inspect.signature(command).parameters
    if "options" not in taken or taken["options"].annotation is not MethodOptions:
        return None
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--method", nargs="?")
    named = finder.parse_known_args(arguments)[0].method
    kinds = [method_named(name) for name in split("method", named)] if named else []
    own = {name: usual for kind in kinds for name, usual in kind.declaration.parameters.items() if name not in taken}
    if not own:
        return None
    copy, options = types.FunctionType(command.__code__, command.__globals__), with_parameters(own)
    copy.__annotations__ = command.__annotations__ | {"options": options}
    copy.__defaults__, copy.__kwdefaults__ = (
        command.__defaults__,
        (command.__kwdefaults__ or {}) | {"options": options()},
    )
    return copy


@functools.cache
def defined_in(path: str) -> dict[str, Any]:
    """The file runs once for each command."""
    with guard.remembering():
        return run_script(path)


def function_named(text: Any) -> Any:
    """What FILE.py:NAME names, if the text is of that form."""
    if not (isinstance(text, str) and (script := SCRIPT.fullmatch(text))):
        return None
    path, name = script.groups()
    if name is None:
        raise InputError(f"name a function in {path}, as in {path}:NAME")
    return look_up(name, defined_in(path), path)


def _from_file(path: str, name: str | None) -> Any:
    """With no `name`, its only method. One that the file defines comes before one that it imports."""
    defined = defined_in(path)
    if name is not None:
        found = look_up(name, defined, path)
        if not callable(found):
            raise InputError(f"{name} in {path} is not a method; write one with @td.target or @td.rule")
        return found
    methods = {kind: key for key, kind in defined.items() if isinstance(kind, type) and hasattr(kind, "declaration")}
    written = {kind: key for kind, key in methods.items() if kind.__module__ == defined["__name__"]}
    names = list((written or {kind: key for kind, key in methods.items() if _is_users_code(kind)}).values())
    if not names:
        raise InputError(f"{path} has no method; put @td.target or @td.rule above a function")
    if len(names) > 1:
        raise InputError(f"{path} has several methods ({', '.join(names)}); name one, as in {path}:{names[0]}")
    return defined[names[0]]


def _is_users_code(kind: Any) -> bool:
    return kind.declaration.is_users_code


def to_load(name: str | None) -> type["Agent"] | None:
    """What `load` needs as its `method`. A file names a built-in one itself."""
    return kind if _is_users_code(kind := method_named(name)) else None
