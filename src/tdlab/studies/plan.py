"""A sweep's settings, and the pieces of work that cover them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.engine.loop import LANES
from tdlab.jit import Array
from tdlab.methods.features import Encoding, Linear, Stacked
from tdlab.methods.fitting import fitted
from tdlab.methods.method import Settings
from tdlab.methods.settling import settle
from tdlab.runtime.batch import Batch
from tdlab.runtime.history import first_rows
from tdlab.studies.drawing import Drawn
from tdlab.studies.source import Source

STEPS_PER_TASK = 20_000_000  # a fraction of a second, which is all that a kill can lose of short runs
FEWEST_TASKS = 16  # so that every core has work


@dataclass(frozen=True)
class Setting:
    kind: type[Agent]
    source: Source
    settings: Settings  # where something is drawn, those of the first seed
    labels: dict[str, Any]  # its method, and its place on each axis
    budget: int
    given: dict[str, Any] | None  # its keywords, if they or the environment are drawn for each seed

    @property
    def runs_users_code(self) -> bool:
        return self.source.env.model is None or self.settings.method.is_users_code or self.given is not None

    @property
    def step_cost(self) -> int:
        """Roughly, in steps on a plain table."""
        return 1 + self.settings.planning + 30 * bool(self.settings.features)

    def on(self, seed: int) -> tuple[Source, Settings]:
        if self.given is None:
            return self.source, self.settings
        source = self.source.on(seed)
        return source, settle(self.settings.method, source.env, drawn_for(seed, self.given))

    def batches(self, seeds: Array) -> Iterator[tuple[Source, Settings, Array]]:
        """Runs can share a batch if nothing is drawn for them, or only matrices of features that are alike."""
        if self.given is None:
            yield self.source, self.settings, seeds
            return
        drawn = [name for name, value in self.given.items() if isinstance(value, Drawn)]
        stacks = drawn == ["features"] and not self.source.drawn
        runs = [(seed, *(self._matrix(seed) if stacks else (seed, None))) for seed in seeds.tolist()]
        for _, alike in itertools.groupby(runs, lambda run: run[1]):
            own, _, encodings = zip(*alike, strict=True)
            source, settings = self.on(own[0])
            if len(own) > 1:
                settings = settings.replace(features=Stacked.of(settings.features, encodings))
            yield source, settings, np.array(own)

    def _matrix(self, seed: int) -> tuple[Any, Encoding | None]:
        """What a seed's features must share with the others of a batch, and their encoding."""
        assert self.given
        draw, env = self.given["features"], self.source.env

        def encoded() -> tuple[Any, Encoding | None]:
            features = fitted(draw(seed), env)
            if not isinstance(features, Linear) or callable(features.x):
                return seed, None
            each, weights = features.encoding(), np.asarray(features.weights).tolist()
            return (each.size, each.norm, each.ones, each.entries.shape, features.binary, weights), each

        return draw.kept((id(self.source), seed), encoded)


def drawn_for(seed: int, keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value(seed) if isinstance(value, Drawn) else value for name, value in keywords.items()}


class Task(NamedTuple):
    setting: int
    seeds: Array

    @property
    def name(self) -> str:
        return f"{self.setting}-{self.seeds[0]}-{len(self.seeds)}"


@dataclass(frozen=True)
class Plan:
    settings: list[Setting]
    seeds: Array
    unit: str  # of the budget: steps or episodes
    env_axes: list[str]
    points: int
    exact: bool | None
    tables: bool
    run_curves: bool
    measures: dict[str, Callable[[Agent], float] | None]  # those asked for; None for a built-in one

    def marks(self, setting: int) -> Array:
        """Where a curve has its points, in the budget's unit."""
        budget = self.settings[setting].budget
        every = -(-budget // self.points)
        return np.minimum(np.arange(every, budget + every, every), budget)

    def runs_users_code(self, setting: int) -> bool:
        return self.settings[setting].runs_users_code or any(self.measures.values())

    def tasks(self, setting: int, seeds: Array, among: int) -> Iterator[Task]:
        """`among` is the number of runs that are wanted with these, saved or not."""
        own = self.settings[setting]
        work = own.budget * (40 if self.unit == "episodes" else 1) * own.step_cost
        size = max(STEPS_PER_TASK // work, LANES) if own.source.env.compiled else STEPS_PER_TASK // (500 * work)
        size = max(1, min(size, -(-among // FEWEST_TASKS), 8192))
        size -= size % LANES if size > LANES else 0
        return (Task(setting, seeds[first : first + size]) for first in range(0, len(seeds), size))

    def replay(self, setting: int, seed: int, progress: bool | None = None) -> Agent:
        own = self.settings[setting]
        source, settings = own.on(seed)
        agent = own.kind.from_batch(Batch(source.fresh(), settings, [seed], rows=first_rows(source.env)))
        budget: Any = {self.unit: own.budget}
        return agent.learn(**budget, progress=progress)
