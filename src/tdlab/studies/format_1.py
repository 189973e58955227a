"""Sweep folders of format 1. They hold only a hash of their settings, so the defaults of their day are needed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.earlier import PLAIN_NETWORK, PLAIN_NETWORK_TEXT
from tdlab.envs.game import AnyGame
from tdlab.methods import defaults
from tdlab.methods.choices import LinearDecay, VisitDecay
from tdlab.methods.features import MLP, is_bounded
from tdlab.methods.fitting import fitted
from tdlab.methods.method import Method, Settings
from tdlab.methods.settling import settle
from tdlab.methods.value_functions import WHOLE_EPISODES
from tdlab.studies.digests import digest, of_environment, spelled
from tdlab.studies.pieces import Piece
from tdlab.studies.plan import Plan

NETWORK_STEPS = 200_000


def differences(found: dict[str, Any], plan: Plan) -> list[str]:
    """In which entries of its manifest. Only more seeds and measures may be added."""
    envs, seeds = (
        [source.env for source in dict.fromkeys(s.source for s in plan.settings)],
        plan.seeds[: found["seeds"][0]],
    )
    wanted = {
        "environments": list(map(of_environment, envs)),
        "seeds": [len(seeds), digest(seeds)],
        "budgets": [plan.unit, *sorted({setting.budget for setting in plan.settings})],
        "settings": digest([[s.settings.method.name, s.labels, _spelled(s.settings)] for s in plan.settings]),
        "options": not plan.run_curves and {"points": plan.points, "exact": plan.exact, "tables": plan.tables},
    }
    # Its digests mixed in users' code, wherever there was any.
    if any(env.model is None for env in envs):
        del wanted["environments"]
    if any(callable(getattr(setting.settings.features, "x", None)) for setting in plan.settings):
        del wanted["settings"]
    return [name for name in wanted if found.get(name) != wanted[name]]


def _spelled(settings: Settings) -> Any:
    words, *others = spelled(settings)
    return {name: word.replace(PLAIN_NETWORK_TEXT, "") for name, word in words.items()}, *others


def piece(arrays: Piece, path: Path, seeds: Any) -> Piece | None:
    """Its name gave its first seed and its length, among the sweep's `seeds` or the fresh ones after them."""
    _, first, length = map(int, path.stem.split("-"))
    seeds = np.append(seeds, seeds.max(initial=0) + 1 + np.arange(len(seeds)))
    for place in np.flatnonzero(seeds == first):
        curves = {name: array[None] for name, array in arrays.items() if name.startswith("curves.")}
        return arrays | curves | {"seeds": seeds[place : place + length], "blocks": np.array([first])}
    return None


def settings_then(method: Method, env: Any, given: dict[str, Any]) -> Settings:
    if given.get("features") is not None and env.continuous:
        given = given | {"features": fitted(given["features"], env, resolve=False)}
    if given.get("features") is not None and isinstance(mlp := fitted(given["features"], env, resolve=False), MLP):
        given = given | {"features": _network_then(mlp, env)}
    return settle(method, env, given, saved=True, overrides=_defaults)


def _network_then(mlp: MLP, env: Any) -> MLP:
    usual: dict[str, Any] = {"batch": 64, "replay": NETWORK_STEPS, "every": 8, "warm_up": 1000, "target_every": 250}
    usual = {name: getattr(mlp, name) or size for name, size in usual.items()}
    low, high = env.bounds()
    sound = is_bounded(low, high)
    return replace(mlp, **usual, **PLAIN_NETWORK).within(np.where(sound, low, -1), np.where(sound, high, 1))


def budget_then(env: Any, settings: Settings) -> int:
    if isinstance(env, AnyGame) or isinstance(settings.features, MLP):
        return defaults.GAME_STEPS if isinstance(env, AnyGame) else NETWORK_STEPS
    return max(defaults.steps(env, 1, settings.features), 4_000_000 * settings.practice)


def _defaults(s: Any) -> dict[str, Any]:
    env, model, monte_carlo = s.env, s.env.model, WHOLE_EPISODES in s.method.needs
    if isinstance(env, AnyGame):
        return defaults.PLAIN_GAME | env.usual | {"practice": False}
    then: dict[str, Any] = {"average_reward": False, "centring": False, "practice": False}
    if getattr(env, "given_gamma", 0) is None and not s.given.get("average_reward"):
        then["gamma"] = 0.99
    then["beta"] = VisitDecay(0.01, 1e-5, scale=10_000) if s.given.get("average_reward") else None
    if isinstance(s.features, MLP):
        fading = LinearDecay(1, 0.3 if s.method.greedy else 0.05, steps=NETWORK_STEPS // 10)
        then |= {"alpha": LinearDecay(1e-3, 1e-3 / 100, steps=NETWORK_STEPS), "double": False}
        return then | defaults.exploring(s, fading)
    if s.features:
        return then | defaults.without_counts(s) | s.method.usual(s)
    by_chance = bool(model) and len(model.reward) > model.mask.sum() and not model.continuing
    practice = s.given.get("practice", not s.textbook and (by_chance or (monte_carlo and bool(model))))
    if not model:
        alpha = VisitDecay(scale=50)
    elif s.method.samples and not monte_carlo:
        alpha = VisitDecay(0.1, 1e-4, scale=300)
    else:
        length = max(defaults.steps(env, 1) * 9 // 10, int(model.mask.sum()) * 5000)
        alpha = VisitDecay(scale=LinearDecay(100, 5, steps=length))
    epsilon = (
        0.1 if model and not s.off_policy else VisitDecay(1.0, 0.3 if s.off_policy and practice else 0.1, scale=100)
    )
    optimism = 0.0 if s.textbook or not model else max(float(model.reward.max()), 0.0)
    then |= {"alpha": alpha, "practice": practice, "q0": optimism * (0.01 if practice and by_chance else 1)}
    return then | {"epsilon": 0.0 if s.given.get("exploring_starts") else epsilon} | s.method.usual(s)
