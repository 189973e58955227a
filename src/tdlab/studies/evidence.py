"""Whether users' code is what it was. Nothing is inferred from its text or its names: it is run."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from tdlab.agents.saving import feature_function
from tdlab.envs import probes
from tdlab.jit import Array
from tdlab.runtime.batch import Batch
from tdlab.studies.plan import Plan, Task
from tdlab.studies.source import Source
from tdlab.studies.work import Piece

SHARE = 0.05  # of a setting's saved runs, which are repeated
FEW_STEPS = 5_000_000  # compiled ones; so many are repeated even if that is every run
Probes = dict[str, Array]


def take_probes(plan: Plan) -> Probes:
    taken = {}
    for name, source, features in _code(plan):
        with closing(source.fresh()) as env, closing(source.fresh()) as twin:
            record = probes.take(env, features)
            taken[name] = record[:0] if probes.difference(record, twin, features) else record  # as a random map would
    return taken | dict(_own_methods(plan))


def difference(plan: Plan, taken: Probes) -> str | None:
    """What the plan's code does otherwise than when the probes were taken."""
    for name, source, features in _code(plan):
        with closing(source.fresh()) as env:
            if what := probes.difference(taken.get(name, []), env, features):
                return f"the {what} of {env.name}"
    for name, updates in _own_methods(plan):
        if not np.allclose(taken.get(name, updates), updates, 1e-9, 0, True):
            return f"the {name}"
    return None


def _own_methods(plan: Plan) -> Iterator[tuple[str, Array]]:
    """What each of the user's own methods does, in the last of its settings."""
    for name, last in {each.settings.method.name: each for each in plan.settings}.items():
        if (method := last.settings.method).is_users_code:
            yield f"updates of {name}", np.array(method.probe(Batch(last.source.env, last.settings, [0], rows=1)))


def _code(plan: Plan) -> Iterator[tuple[str, Source, Any]]:
    """Each environment that is code, once for each function that gives its features."""
    seen = set()
    for number, (source, settings, *_) in enumerate(plan.settings):
        features = feature_function(settings)
        if probes.is_code(source.env) and (id(source), id(features)) not in seen:
            seen.add((id(source), id(features)))
            yield str(number), source, features


def repeats(plan: Plan, saved: list[tuple[Task, Piece]]) -> list[tuple[Task, Piece]]:
    """Some of one setting's saved runs, with what they gave: from the worst to the best, as those met rare events."""
    source, settings, *_ = plan.settings[saved[0][0].setting]
    steps = np.concatenate([piece["runs.steps"] for _, piece in saved])
    rewards = np.concatenate([piece["runs.reward_per_step"] for _, piece in saved])
    cost = (1 + settings.planning + 30 * bool(settings.features)) + 50 * (not source.env.compiled)
    affordable = FEW_STEPS / len(plan.settings) / (cost * steps.mean() + 1)
    number = min(len(steps), int(max(2, SHARE * len(steps), affordable)))
    chosen = np.zeros(len(steps), bool)
    chosen[np.argsort(rewards)[np.linspace(0, len(steps) - 1, number).round().astype(int)]] = True
    cuts = np.cumsum([len(task.seeds) for task, _ in saved])[:-1]
    return [
        (task._replace(seeds=task.seeds[own]), {name: piece[name][own] for name in _per_run(piece)})
        for (task, piece), own in zip(saved, np.split(chosen, cuts), strict=True)
        if own.any()
    ]


def agree(old: Piece, new: Piece) -> bool:
    """Whether runs gave the same, but for another machine's rounding."""
    return all(
        name in new and old[name].shape == new[name].shape and np.allclose(old[name], new[name], 1e-12, 0, True)
        for name in _per_run(old)
    )


def _per_run(piece: Piece) -> list[str]:
    return [name for name in piece if not name.startswith("curves.")]
