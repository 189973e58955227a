"""Whether users' code is what it was. Nothing is inferred from its text or its names: it is run."""

from contextlib import closing

import numpy as np

from tdlab.agents.saving import feature_function
from tdlab.envs import probes
from tdlab.jit import Array
from tdlab.runtime.batch import Batch
from tdlab.studies.pieces import Piece, per_run
from tdlab.studies.plan import Plan, Setting, Task

SHARE = 0.05  # of a setting's saved runs, which are repeated
FEW_STEPS = 5_000_000  # compiled ones; so many are repeated even if that is every run
Probes = dict[str, Array]


def take_probes(plan: Plan, names: dict[int, str]) -> Probes:
    """Of each piece of code once, under the name of the first setting that has it."""
    taken, seen = {}, set()
    for number, name in names.items():
        setting = plan.settings[number]
        source, features = setting.source, feature_function(setting.settings)
        if probes.is_code(source.env) and (id(source), id(features)) not in seen:
            with closing(source.fresh()) as env, closing(source.fresh()) as other:
                record = probes.take(env, features)
                differs = probes.difference(record, other, features)  # as a random map would
                taken[name] = record[:0] if differs else record
        seen.add((id(source), id(features)))
    for number in {id(method): n for n in names if (method := plan.settings[n].settings.method).is_users_code}.values():
        taken[f"updates {names[number]}"] = _updates(plan.settings[number])  # the last, as the first often has zeros
    return taken


def difference(plan: Plan, taken: Probes, names: dict[int, str]) -> str | None:
    """What the plan's code does otherwise than when the probes were taken."""
    for number, name in names.items():
        setting = plan.settings[number]
        if name in taken:
            with closing(setting.source.fresh()) as env:
                if what := probes.difference(taken[name], env, feature_function(setting.settings)):
                    return f"the {what} of {env.name}"
        if f"updates {name}" in taken and not np.allclose(taken[f"updates {name}"], _updates(setting), 1e-9, 0, True):
            return f"the updates of {setting.settings.method.name}"
    return None


def _updates(setting: Setting) -> Array:
    return np.array(setting.settings.method.probe(Batch(setting.source.env, setting.settings, [0], rows=1)))


def repeats(plan: Plan, saved: list[tuple[Task, Piece]]) -> list[tuple[Task, Piece]]:
    """Some of one setting's saved runs, with what they gave: from the worst to the best, as those met rare events."""
    setting = plan.settings[saved[0][0].setting]
    steps = np.concatenate([piece["runs.steps"] for _, piece in saved])
    rewards = np.concatenate([piece["runs.reward_per_step"] for _, piece in saved])
    cost = setting.step_cost + 50 * (not setting.source.env.compiled)
    affordable = FEW_STEPS / len(plan.settings) / (cost * steps.mean() + 1)
    number = min(len(steps), int(max(2, SHARE * len(steps), affordable)))
    chosen = np.zeros(len(steps), bool)
    chosen[np.argsort(rewards)[np.linspace(0, len(steps) - 1, number).round().astype(int)]] = True
    cuts = np.cumsum([len(task.seeds) for task, _ in saved])[:-1]
    return [
        (task._replace(seeds=task.seeds[own]), {name: piece[name][own] for name in per_run(piece)})
        for (task, piece), own in zip(saved, np.split(chosen, cuts), strict=True)
        if own.any()
    ]


def agree(old: Piece, new: Piece) -> bool:
    """Whether runs gave the same, but for another machine's rounding. A gap follows from the value."""
    return all(
        name in new and old[name].shape == new[name].shape and np.allclose(old[name], new[name], 1e-11, 0, True)
        for name in per_run(old)
        if name != "runs.gap"
    )
