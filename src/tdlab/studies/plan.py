"""From a sweep's arguments to its settings, and to the pieces of work that cover them."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdlab.agents.lookup import method_class
from tdlab.engine.loop import LANES
from tdlab.errors import InputError, count
from tdlab.jit import Array
from tdlab.methods import defaults
from tdlab.methods.method import Settings
from tdlab.methods.settling import settle, taken_by
from tdlab.studies import format_1
from tdlab.studies.source import Source

MOST_RUNS, MOST_SETTINGS = 20_000_000, 100_000
STEPS_PER_TASK = 20_000_000  # a fraction of a second, which is all that a kill can lose of short runs
FEWEST_TASKS = 16  # so that every core has work
_TABLES = ("q0", "policy", "behavior")


class Setting(NamedTuple):
    source: Source
    settings: Settings
    labels: dict[str, Any]  # its method, and its place on each axis
    budget: int

    @property
    def runs_users_code(self) -> bool:
        return self.source.env.model is None or self.settings.method.is_users_code


class Task(NamedTuple):
    setting: int
    seeds: Array

    @property
    def name(self) -> str:
        return f"{self.setting}-{self.seeds[0]}-{len(self.seeds)}"


@dataclass(frozen=True)
class Plan:
    settings: list[Setting]
    methods: dict[str, Any]  # their classes, by name
    seeds: Array
    unit: str  # of the budget: steps or episodes
    points: int
    exact: bool | None
    tables: bool

    def marks(self, setting: int) -> Array:
        """Where a curve has its points, in the budget's unit."""
        budget = self.settings[setting].budget
        every = -(-budget // self.points)
        return np.minimum(np.arange(every, budget + every, every), budget)

    def tasks(self, settings: list[int], seeds: Array) -> Iterator[Task]:
        """The same pieces however many workers there are, so that sums over them are the same too."""
        fair_share = -(-len(settings) * len(seeds) // FEWEST_TASKS)
        for number in settings:
            source, chosen, _, budget = self.settings[number]
            work = budget * (40 if self.unit == "episodes" else 1) * (1 + chosen.planning + 30 * bool(chosen.features))
            size = STEPS_PER_TASK // (500 * work) if not source.env.compiled else max(STEPS_PER_TASK // work, LANES)
            size = max(1, min(size, fair_share, 8192))
            size -= size % LANES if size > LANES else 0
            for first in range(0, len(seeds), size):
                yield Task(number, seeds[first : first + size])


def make_plan(
    methods: Any, env: Any, seeds: Any, steps: Any, episodes: Any, keywords: dict[str, Any], saved: Any, **options: Any
) -> Plan:
    """`saved` is the format version of the folder that holds this sweep, if one does."""
    if "seed" in keywords:
        raise InputError("a sweep takes seeds=, either how many or a list of them")
    kinds = [method_class(method) for method in _axis("method", methods) or [methods]]
    axes: dict[str, list[Any]] = {"method": [kind.method for kind in kinds]}
    own_keywords = {name for kind in kinds for name in kind.declaration.parameters}
    fixed = {name: value for name, value in keywords.items() if not _axis(name, value)}
    axes |= {name: values for name, value in {"env": env, **keywords}.items() if (values := _axis(name, value))}
    sources = [Source(each) for each in axes.get("env", [env])]
    labels = {name: _labels(name, [s.env.name for s in sources] if name == "env" else axes[name]) for name in axes}
    total = count("the number of settings", np.prod([float(len(axis)) for axis in axes.values()]), high=MOST_SETTINGS)
    seeds = _seeds(seeds, MOST_RUNS // total)

    settings = []
    for places in itertools.product(*map(range, map(len, axes.values()))):
        at = dict(zip(axes, places, strict=True))
        source = sources[at.get("env", 0)]
        varied = {name: axes[name][place] for name, place in at.items() if name not in ("method", "env")}
        method = kinds[at["method"]].declaration
        others = own_keywords - {*taken_by(method)}  # a method without such a keyword is the same at each of its values
        given = {name: x for name, x in (fixed | varied).items() if name not in others}
        if saved == 1:
            chosen = format_1.settings_then(method, source.env, given)
        else:
            chosen = settle(method, source.env, given, saved=bool(saved))
        # Settings that differ in planning are compared over the same real steps.
        unit, length = defaults.budget(source.env, chosen.replace(planning=0), steps, episodes, low=1)
        if saved == 1 and steps is None and episodes is None:
            length = format_1.budget_then(source.env, chosen)
        if options["tables"] and (source.env.grows or source.env.continuous):
            raise InputError(f"tables cannot be kept for {source.env.name}, whose states have no fixed rows")
        settings.append(Setting(source, chosen, {name: labels[name][place] for name, place in at.items()}, length))
    # Methods that compete get one budget, though their defaults may differ.
    groups, longest = [(each.source, type(each.settings.features)) for each in settings], Counter[Any]()
    for kind, each in zip(groups, settings, strict=True):
        longest[kind] = max(longest[kind], each.budget)
    settings = [each._replace(budget=longest[kind]) for kind, each in zip(groups, settings, strict=True)]
    return Plan(settings, {kind.method: kind for kind in kinds}, seeds, unit, **options)


def _axis(name: str, value: Any) -> list[Any]:
    """Its values, if this is an axis."""
    array = isinstance(value, np.ndarray) and value.ndim == 1 and name not in (*_TABLES, "env")
    if not (array or isinstance(value, list | tuple | range)):
        return []
    if not len(value):
        raise InputError(f"{name} is an empty list")
    return value.tolist() if array else list(value)


def _labels(name: str, values: list[Any]) -> list[Any]:
    if all(isinstance(value, int | float | np.number) for value in values):
        labels = list(values)
    else:
        labels = ["default" if v is None else f"table {i}" if np.ndim(v) else str(v) for i, v in enumerate(values)]
    if name == "env" and len(set(labels)) < len(labels):
        return [f"{label} {place}" for place, label in enumerate(labels)]
    if len(set(labels)) < len(labels):
        raise InputError(f"{name} lists the same value twice")
    return labels


def _seeds(seeds: Any, most: int) -> Array:
    listed = _axis("seeds", seeds)
    count("the number of seeds", len(listed) if listed else seeds, 1, most)
    if not listed:
        return np.arange(int(seeds))
    if len(set(listed)) < len(listed):
        raise InputError("seeds lists the same value twice")
    return np.array([count("a seed", seed) for seed in listed])
