"""From a sweep's arguments to its plan."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.lookup import method_class
from tdlab.envs.gym.bridge import wants_points
from tdlab.errors import InputError, count, one_of
from tdlab.jit import Array
from tdlab.methods import defaults
from tdlab.methods.choices import Spelled
from tdlab.methods.keywords import KEYWORDS
from tdlab.methods.settling import settle, taken_by
from tdlab.studies import format_1
from tdlab.studies.drawing import Drawn, chance_wanted
from tdlab.studies.measures import COLUMNS
from tdlab.studies.plan import Plan, Setting, drawn_for
from tdlab.studies.source import Source

MOST_RUNS, MOST_SETTINGS = 20_000_000, 100_000
OPTIONS = ["seeds", "steps", "episodes", "env_args", "measures", "lower_is_better", "points", "run_curves", "exact"]
OPTIONS += ["tables", "out", "recheck", "jobs", "cluster", "progress"]
_TABLES = ("q0", "policy", "behavior")
Choice = tuple[Any, Any]  # a value and its label


class Contender(NamedTuple):
    name: str
    kind: type[Agent]
    keywords: dict[str, Any]
    ignores: set[str]  # the other methods' own keywords; it is the same at each of their values


def make_plan(
    methods: Any, envs: tuple[Any, Any], seeds: Any, budget: Any, keywords: dict[str, Any], saved: Any, **options: Any
) -> Plan:
    """`envs` is env and env_args, and `budget` is steps and episodes. `saved` says whose defaults a folder has."""
    contenders = _contenders(methods, keywords)
    axes = list(dict.fromkeys(name for each in contenders for name, x in each.keywords.items() if _axis(name, x)))
    grids = _grids(contenders, axes)
    total = _count_worlds(*envs) * sum(math.prod(map(len, grid.values())) for grid in grids)
    seeds = _seeds(seeds, MOST_RUNS // count("the number of settings", total, high=MOST_SETTINGS))
    worlds = _worlds(*envs, int(seeds[0]), taken={*axes, *COLUMNS, *options["measures"]})
    for name in options["measures"].keys() & axes:
        raise InputError(f"a measure cannot be called {name}, as an axis is")

    settings = []
    for (contender, grid), (source, place) in itertools.product(zip(contenders, grids, strict=True), worlds):
        for choices in itertools.product(*grid.values()):
            chosen = dict(zip(grid, choices, strict=True))
            labels = {"method": contender.name} | place | {name: chosen.get(name, (0, math.nan))[1] for name in axes}
            given = {name: value for name, (value, _) in chosen.items() if name not in contender.ignores}
            with _naming(contender.name if isinstance(methods, Mapping) else None):
                settings.append(_setting(contender.kind, source, given, labels, int(seeds[0]), budget, saved))
            if options["tables"] and (source.env.grows or source.env.continuous):
                raise InputError(f"tables cannot be kept for {source.env.name}, whose states have no fixed rows")
    unit = "steps" if budget[1] is None else "episodes"
    return Plan(_with_one_budget(settings), seeds, unit, list(worlds[0][1]), **options)


def _setting(
    kind: type[Agent], source: Source, given: dict[str, Any], labels: Any, seed: int, budget: Any, saved: Any
) -> Setting:
    first = drawn_for(seed, given)
    source = source.as_points() if saved != 1 and wants_points(first.get("features"), source.env) else source
    env = source.env
    if saved == 1:
        chosen = format_1.settings_then(kind.declaration, env, first)
    else:
        chosen = settle(kind.declaration, env, first, saved=bool(saved))
    _, length = defaults.budget(
        env, chosen.replace(planning=0), budget[0], budget[1], low=1
    )  # planning costs no real steps
    if saved == 1 and budget == (None, None):
        length = format_1.budget_then(env, chosen)
    draws = source.drawn or any(isinstance(value, Drawn) for value in given.values())
    return Setting(kind, source, chosen, labels, length, given if draws else None)


def _with_one_budget(settings: list[Setting]) -> list[Setting]:
    """Methods that compete get the same, though their defaults may differ."""
    groups, longest = [(each.source, type(each.settings.features)) for each in settings], Counter[Any]()
    for group, each in zip(groups, settings, strict=True):
        longest[group] = max(longest[group], each.budget)
    return [replace(each, budget=longest[group]) for group, each in zip(groups, settings, strict=True)]


@contextmanager
def _naming(contender: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise (type(error)(f"{contender}: {error}") if contender else error) from None


def _contenders(methods: Any, shared: dict[str, Any]) -> list[Contender]:
    if "seed" in shared:
        raise InputError("a sweep takes seeds=, either how many or a list of them")
    entries = []
    if not isinstance(methods, Mapping):
        kinds = [method_class(method) for method in _axis("method", methods) or [methods]]
        _labels("method", [kind.method for kind in kinds])
        entries = [(kind.method, kind, dict[str, Any]()) for kind in kinds]
    for name, entry in methods.items() if isinstance(methods, Mapping) else ():
        own = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
        with _naming(name):
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"a contender's name must be text, not {name!r}")
            if "method" not in own or _axis("method", own["method"]):
                raise InputError("a contender needs one method, as in {'method': 'q-learning', 'alpha': [0.1, 0.5]}")
            for option in own.keys() & {"seed", "env", *OPTIONS}:
                raise InputError(f"{option} is the same for all contenders, so give it to the sweep")
            entries.append((name, method_class(own.pop("method")), own))
    if not entries:
        raise InputError("there are no contenders")
    parameters = {name for _, kind, _ in entries for name in kind.declaration.parameters}
    for name in shared:
        one_of("setting", name, [*KEYWORDS, *sorted(parameters), *OPTIONS])
    contenders = []
    for name, kind, own in entries:
        others = parameters - {*taken_by(kind.declaration), *own}
        kept = {key: value for key, value in shared.items() if key not in others or not isinstance(methods, Mapping)}
        contenders.append(Contender(name, kind, kept | own, others))
    for name in shared.keys() - {key for each in contenders for key in each.keywords}:
        raise InputError(f"no contender takes {name}")
    return contenders


def _grids(contenders: list[Contender], axes: list[str]) -> list[dict[str, list[Choice]]]:
    """Each contender's values of each keyword. A column's labels are all numbers, or else all text."""
    listed = [{name: _axis(name, x) or [x] for name, x in each.keywords.items()} for each in contenders]
    as_text = {name for name in axes if not all(_are_numbers(own.get(name, [0])) for own in listed)}
    as_text |= {name for name in axes for own in listed if name not in own and _are_switches(name, listed)}
    drawn: dict[Any, Drawn] = {}

    def choices(name: str, values: list[Any]) -> list[Choice]:
        labels = _labels(name, values, name in as_text) if name in axes else [None]
        values = [drawn.setdefault((name, id(x)), Drawn(x, name)) if chance_wanted(x) else x for x in values]
        return list(zip(values, labels, strict=True))

    return [{name: choices(name, values) for name, values in own.items()} for own in listed]


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float | np.number) for value in values)


def _are_switches(name: str, listed: list[dict[str, list[Any]]]) -> bool:
    return any(isinstance(value, bool) for own in listed for value in own.get(name, []))


def _env_values(env_args: Any) -> dict[str, list[Any]]:
    """A tuple is one value here, as cells are tuples."""
    if not isinstance(env_args, Mapping | None):
        raise InputError(f"env_args must be a dict, such as {{'slip': [0, 0.1]}}, not {env_args!r}")
    return {key: [] if isinstance(x, tuple) else _axis(key, x) for key, x in (env_args or {}).items()}


def _count_worlds(env: Any, env_args: Any) -> int:
    return math.prod(len(values) or 1 for values in [_axis("env", env), *_env_values(env_args).values()])


def _worlds(env: Any, env_args: Any, seed: int, taken: set[str]) -> list[tuple[Source, dict[str, Any]]]:
    """Each environment, with its place on the axes that tell them apart."""
    varied = {key: values for key, values in _env_values(env_args).items() if values}
    columns = [f"env_{key}" if key in taken else key for key in varied]
    arguments = [dict(env_args or {}) | dict(zip(varied, x, strict=True)) for x in itertools.product(*varied.values())]
    places = list(itertools.product(*itertools.starmap(_labels, varied.items())))
    sources = [[Source(each, keywords, seed) for keywords in arguments] for each in _axis("env", env) or [env]]
    names = _numbered([alike[0].env.name for alike in sources])
    return [
        (source, ({"env": name} if _axis("env", env) else {}) | dict(zip(columns, place, strict=True)))
        for name, alike in zip(names, sources, strict=True)
        for source, place in zip(alike, places, strict=True)
    ]


def _axis(name: str, value: Any) -> list[Any]:
    """Its values, if this is an axis."""
    array = isinstance(value, np.ndarray) and value.ndim == 1 and name not in (*_TABLES, "env")
    if not (array or isinstance(value, list | tuple | range)):
        return []
    if not len(value):
        raise InputError(f"{name} is an empty list")
    return value.tolist() if array else list(value)


def _labels(name: str, values: list[Any], as_text: bool = False) -> list[Any]:
    def text(place: int, value: Any) -> str:
        is_table = isinstance(value, np.ndarray) or (name in _TABLES and isinstance(value, list | tuple))
        return "default" if value is None else f"table {place}" if is_table else str(getattr(value, "__name__", value))

    labels = list(values) if _are_numbers(values) and not as_text else list(itertools.starmap(text, enumerate(values)))
    if len(set(labels)) < len(labels) and all(isinstance(x, int | float | str | Spelled | None) for x in values):
        raise InputError(f"{name} lists the same value twice")
    return _numbered(labels)


def _numbered(labels: list[Any]) -> list[Any]:
    return labels if len(set(labels)) == len(labels) else [f"{label} {place}" for place, label in enumerate(labels)]


def _seeds(seeds: Any, most: int) -> Array:
    listed = _axis("seeds", seeds)
    count("the number of seeds", len(listed) if listed else seeds, 1, most)
    if not listed:
        return np.arange(int(seeds))
    if len(set(listed)) < len(listed):
        raise InputError("seeds lists the same value twice")
    return np.array([count("a seed", seed) for seed in listed])
