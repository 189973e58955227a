"""An experiment is a sweep as plain data: from a TOML file or the command's options, and back to a file."""

import functools
import os
import tomllib
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from tdlab.cli.guard import reads
from tdlab.cli.methods import DEFAULT, function_named, method_named
from tdlab.cli.options import setting
from tdlab.cli.parsing import literal
from tdlab.envs.loaders.scripts import SCRIPT
from tdlab.envs.maps import names_a_file
from tdlab.errors import InputError
from tdlab.io.files import replacing

Experiment = dict[str, Any]
_AS_THEY_ARE = ("seeds", "steps", "episodes", "points", "exact", "run_curves", "lower_is_better")
_FOR_THE_COMMAND = ("out", "jobs", "cluster", "recheck", "progress", "plot", "tables")


def read(path: Path, trust: bool) -> Experiment:
    try:
        experiment = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if "env" not in experiment:
        raise InputError(f'{path} names no environment; begin it with a line such as env = "cliff"')
    for name in experiment.keys() & _FOR_THE_COMMAND:
        raise InputError(f"{path} sets {name}, which is no part of an experiment; see tdlab sweep --help")
    for name in "contenders", "env_args":
        if not isinstance(experiment.get(name, {}), dict):
            raise InputError(f"in {path}, {name} must be a table, under the heading [{name}]")
    modules = [env for env in _texts(experiment["env"]) if ":" in env and "\n" not in env]
    for code in [] if trust else [*modules, *filter(SCRIPT.fullmatch, _texts(experiment))]:
        raise InputError(f"{path} would run the code in {code}; to allow that, pass --trust")
    return _rebased(experiment, path.parent, Path())


def write(experiment: Experiment, path: Path) -> None:
    """A file that says the same is left alone, as it may have comments."""
    import tomli_w

    moved = _rebased(experiment, Path(), path.parent)
    if not (path.exists() and read(path, trust=True) == _rebased(moved, path.parent, Path())):
        with replacing(path) as draft:
            draft.write_text(f"# tdlab {metadata.version('tdlab')}\n{tomli_w.dumps(moved)}", "utf-8")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(each)


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    return list(map(change, value)) if isinstance(value, list) else change(value)


def _rebased(value: Any, old: Path, new: Path) -> Any:
    """With each file that it names from one folder named from another."""
    if isinstance(value, dict):
        return {name: _rebased(each, old, new) for name, each in value.items()}
    if isinstance(value, list):
        return [_rebased(each, old, new) for each in value]
    file = script[1] if isinstance(value, str) and (script := SCRIPT.fullmatch(value)) else value
    if isinstance(file, str) and Path(file).suffix and not Path(file).is_absolute() and os.path.isfile(old / file):  # noqa: PTH113 (a long name is no error here)
        return os.path.relpath((old / file).resolve(), new.resolve()) + value.removeprefix(file)
    return value


def as_arguments(experiment: Experiment) -> dict[str, Any]:
    """For `td.sweep`."""
    rest = {name: value for name, value in experiment.items() if name not in ("metric", "by")}
    arguments = {name: rest.pop(name) for name in _AS_THEY_ARE if name in rest}
    arguments |= {
        "env": rest.pop("env"),
        "measures": [function_named(text) or text for text in listed(rest, "measures")],
    }
    env_args = arguments["env_args"] = {key: _env_arg(value) for key, value in rest.pop("env_args", {}).items()}
    rest.pop("measures", None)

    @functools.cache
    def first_env() -> Any:
        from tdlab.studies.source import Source

        first = {key: value[0] if isinstance(value, list) else value for key, value in env_args.items()}
        return Source(listed(arguments, "env")[0], first, 0).env

    def keyword(name: str, value: Any) -> Any:
        if name == "method":
            return method_named(str(value))
        if not isinstance(value, str) or value == "default":
            return None if value == "default" else value
        return function_named(value) or setting(name, value, first_env() if _is_table(name, value) else None)

    def keywords(given: dict[str, Any]) -> dict[str, Any]:
        return {name: _each(functools.partial(keyword, name), value) for name, value in given.items()}

    if (contenders := rest.pop("contenders", None)) is None:
        return arguments | {"methods": keywords({"method": rest.pop("method", DEFAULT)})["method"]} | keywords(rest)
    if "method" in rest:
        raise InputError("an experiment has a method or contenders, not both")
    methods = {name: keywords(own if isinstance(own, dict) else {"method": own}) for name, own in contenders.items()}
    return arguments | {"methods": methods} | keywords(rest)


def listed(experiment: Experiment, name: str) -> list[Any]:
    value = experiment.get(name, [])
    return value if isinstance(value, list) else [value]


def _is_table(name: str, text: str) -> bool:
    return name in ("q0", "policy", "behavior") and names_a_file(text)


def _env_arg(given: Any) -> Any:
    value = _each(lambda each: literal(each) if isinstance(each, str) else each, given)
    _each(reads, value)  # the environment may open it through a library that Python does not see into
    return [value] if isinstance(value, list) and not isinstance(given, list) else value
