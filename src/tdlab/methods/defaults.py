"""The settings that a user who gives none gets. They read a model's size and reward range, never its solution."""

from collections.abc import Mapping
from typing import Any

from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError, count
from tdlab.methods.choices import LinearDecay, Schedule, VisitDecay
from tdlab.methods.value_functions import AFTERSTATES, NETWORK, TABLE

GAME_STEPS = 2_000_000
PRACTICE_AFTER = 1_000_000  # steps; shorter runs are whole episodes and nothing else
BETA = VisitDecay(0.01, 1e-5, scale=10_000)


def by_chance(env: Environment) -> bool:
    """Whether an action can have several outcomes, in a task that has episodes."""
    model = env.model
    return model is not None and len(model.reward) > model.mask.sum() and not model.continuing


def alpha(env: Environment) -> Schedule:
    """scale / n. A large scale forgets early targets, and as the values settle a small one averages noise away."""
    if env.model is None:
        return VisitDecay(scale=50)
    return VisitDecay(scale=LinearDecay(100, 5, steps=max(steps(env, 1) * 9 // 10, int(env.model.mask.sum()) * 5000)))


def epsilon(env: Environment, off_policy: bool, practice: bool) -> Schedule:
    """Off-policy, exploring does not change what is learned, and under chance every action needs many samples.

    On-policy, a wild start would teach the agent to shun every hazard for good, so optimism does the exploring.
    """
    if env.model and not off_policy:
        return 0.1
    return VisitDecay(1.0, 0.3 if off_policy and practice else 0.1, scale=100)


def trace(s: Any) -> str | None:
    if s.lam is None or s.n:
        return None
    is_textbook = "alpha" in s.given and getattr(s.features, "like_a_table", True)
    if is_textbook or s.value_function == AFTERSTATES:
        return "accumulating"
    # Accumulating traces overshoot under the default step sizes.
    return getattr(s.features, "trace", "replacing")


def correction(s: Any) -> str | None:
    if not s.off_policy or (s.n is None and s.lam is None):
        return None
    return "importance" if s.predicts else "watkins" if s.greedy else "retrace"


def for_value_function(s: Any) -> dict[str, Any]:
    """With no visits to count, step sizes and exploration fall in a line over the default budget."""
    if s.value_function == TABLE:
        return {}
    if s.value_function == AFTERSTATES:
        return {"alpha": LinearDecay(0.3, 0.01, steps=GAME_STEPS), "epsilon": 0.3} | s.env.usual
    network, length = s.value_function == NETWORK, steps(s.env, 1, s.features)
    usual: dict[str, Any] = (
        {} if s.solver == "lstd" else {"alpha": falling(s, 1e-3 if network else 0.05 if s.predicts else 0.2)}
    )
    if not s.predicts and not s.given.keys() & {"epsilon", "exploration", "exploring_starts"}:
        last = 0.3 if s.method.greedy else 0.05  # off-policy, a network can afford to go on seeing mistakes
        usual["epsilon"] = LinearDecay(1, last, steps=length // 10) if network else LinearDecay(0.1, 0.01, steps=length)
        plain = not s.given.keys() & {"alpha", "n", "lam", "double", "policy", "average_reward"}
        if plain and not network and "lam" in s.method.takes:
            usual["lam"] = 0.9
    return usual | ({"beta": falling(s, 0.25)} if s.solver == "tdc" else {})


def falling(s: Any, first: float) -> LinearDecay:
    return LinearDecay(first, first / 100, steps=steps(s.env, 1, s.features))


def own_prediction(env: Environment, given: Mapping[str, Any]) -> dict[str, Any]:
    """The features and policies that an environment brings, such as those that make Baird's a counterexample."""
    from tdlab.methods.features import Linear

    if not (own := env.prediction) or given.keys() & {"features", "policy", "behavior"}:
        return {}
    steps = own.tdc_steps if given.get("solver") == "tdc" else {}
    return {"features": Linear(own.features, weights=own.weights, scale=False)} | own.policies | steps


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
        return 200_000 if features.kind == NETWORK else 3_000_000 if env.compiled else 300_000
    if model is None:
        return (20_000_000 if env.compiled else 300_000) // work_per_step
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
    if env.continuing and not settings.method.trial_limit:
        why = ", as no goal can be reached" if env.model and env.model.layout else ""
        raise InputError(f"{env.name} never ends{why}, so it has no episodes to count; give steps")
    return "episodes", count("episodes", episodes, low)


def longest_episode(env: Environment, features: Any) -> int:
    """In steps. A budget in episodes gives up on one that is longer."""
    quick = env.compiled and not features
    return max(10_000_000, 1000 * env.n_states * env.n_actions) if quick else 3_000_000
