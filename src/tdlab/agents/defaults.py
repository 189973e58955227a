"""The settings that a user who gives none gets. They read a model's size and reward range, never its solution."""

from typing import Any

from tdlab.agents.choices import LinearDecay, Schedule, VisitDecay
from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError, count

GAME_STEPS = 2_000_000
PRACTICE_AFTER = 1_000_000  # steps; shorter runs are whole episodes and nothing else
BETA = VisitDecay(0.01, 1e-5, scale=10_000)


def by_chance(env: Environment) -> bool:
    """Whether an action can have several outcomes, in a task that has episodes."""
    model = env.model
    return model is not None and len(model.reward) > model.mask.sum() and not model.continuing


def alpha(env: Environment, method: str) -> Schedule:
    """scale / n. A large scale forgets early targets, and as the values settle a small one averages noise away."""
    if env.model is None:
        return VisitDecay(scale=50)
    if method == "sarsa":  # one unlucky next action must not condemn a move that is then never tried again
        return VisitDecay(0.1, 1e-4, scale=300)
    return VisitDecay(scale=LinearDecay(100, 5, steps=max(steps(env, 1) * 9 // 10, int(env.model.mask.sum()) * 5000)))


def epsilon(env: Environment, off_policy: bool, practice: bool) -> Schedule:
    """Off-policy, exploring does not change what is learned, and under chance every action needs many samples.

    On-policy, a wild start would teach the agent to shun every hazard for good, so optimism does the exploring.
    """
    if env.model and not off_policy:
        return 0.1
    return VisitDecay(1.0, 0.3 if off_policy and practice else 0.1, scale=100)


def practice(env: Environment, method: str) -> bool:
    """Chance can make the states that decide a policy rare, and Monte Carlo learns nothing from going in circles."""
    return by_chance(env) or (method == "monte-carlo" and env.model is not None)


def q0(env: Environment, practice: bool) -> float:
    """Optimism draws the agent to what it has not tried. Under chance it is slow to wear off, so there it is mild."""
    mild = practice and by_chance(env)
    return max(float(env.model.reward.max()), 0.0) * (0.01 if mild else 1) if env.model else 0.0


def steps(env: Environment, work_per_step: int, features: Any = None) -> int:
    """At most about a second of learning, or a few with features, except on large models."""
    model = env.model
    if isinstance(env, AnyGame):
        return GAME_STEPS
    if features:
        return 200_000 if getattr(features, "word", None) == "mlp" else 3_000_000 if env.compiled else 300_000
    if model is None:
        return (20_000_000 if env.route == "compiled" else 300_000) // work_per_step
    pairs = int(model.mask.sum())
    noisy = len(model.reward) > pairs or model.reward_noise is not None
    usual = min(pairs * (125_000 if noisy else 5000), 50_000_000 if env.n_actions <= 4 else 30_000_000)
    return max(usual, min(pairs * 1000, 1_000_000_000), 1_000_000) // work_per_step


def budget(env: Environment, settings: Any, given_steps: Any, episodes: Any, low: int = 0) -> tuple[str, int]:
    """How long to learn: the unit, and how many of it."""
    if given_steps is None and episodes is None:
        least = 4 * PRACTICE_AFTER * settings.practice // (1 + settings.planning)
        return "steps", max(steps(env, 1 + settings.planning, settings.features), least)
    if episodes is None:
        return "steps", count("steps", given_steps, low)
    if given_steps is not None:
        raise InputError("give steps or episodes, not both")
    if env.continuing and not settings.trial_limit:
        why = ", as no goal can be reached" if env.model and env.model.layout else ""
        raise InputError(f"{env.name} never ends{why}, so it has no episodes to count; give steps")
    return "episodes", count("episodes", episodes, low)


def longest_episode(env: Environment, features: Any) -> int:
    """In steps. A budget in episodes gives up on one that is longer."""
    quick = env.compiled and not features
    return max(10_000_000, 1000 * env.n_states * env.n_actions) if quick else 3_000_000
