"""The settings that a user who gives none gets. They read a model's size and reward range, never its solution.

In each function `s` is the settings being chosen. The manual's page on defaults gives the reasons.
"""

from collections.abc import Mapping
from typing import Any

from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError, count
from tdlab.methods.choices import CyclicDecay, LinearDecay, Schedule, VisitDecay, is_cyclic, next_round_number
from tdlab.methods.value_functions import AFTERSTATES, TABLE, is_network

GAME_STEPS = 2_000_000
PLAIN_GAME = {"alpha": LinearDecay(0.3, 0.01, steps=GAME_STEPS), "epsilon": 0.3}
BETA = VisitDecay(0.01, scale=10_000)


def has_cells(s: Any) -> bool:
    """Whether a state and action have a place where their visits can be counted: in a table, or in a tile."""
    return s.value_function == TABLE or getattr(s.features, "has_cells", False)


def _can(s: Any, keyword: str) -> bool:
    return keyword in s.method.takes and keyword not in s.value_function.lacks and not s.solver


def alpha(s: Any) -> Schedule:
    """About scale / n at the nth visit. A large scale carries news along many steps; a small one averages noise away.

    A target that samples the next action needs a small first step, or one unlucky sample could rule a move out.
    """
    first = 0.1 if s.method.samples else 1.0
    return VisitDecay(first, scale=CyclicDecay(400 / first, 2 / first))


def average_reward(s: Any) -> bool:
    return s.env.per_step and "gamma" not in s.given and _can(s, "average_reward")


def centring(s: Any) -> bool:
    """Never for a user's own method, which need not behave the same when a constant is taken from every value."""
    if s.given.keys() & {"alpha", "q0", "epsilon", "exploration"} or s.method.is_users_code or s.gamma == 1:
        return False
    may_go_on = not (s.env.model and s.env.model.terminated.any())
    features_suit = not s.features or (s.env.starts_anywhere and not is_network(s.features))
    return may_go_on and features_suit and _can(s, "centring")


def practice(s: Any) -> bool:
    if s.value_function == AFTERSTATES:
        return _table_under_chance(s.env, s.features) and not s.textbook
    # The compiled MountainCar, CartPole and Acrobot need none, as their rewards are easily found.
    is_classic = s.env.continuous and s.env.compiled and not s.env.starts_anywhere
    return not (s.textbook or is_classic or is_network(s.features)) and _can(s, "practice")


def practice_after(env: Environment) -> int:
    """The step at which practice begins. On a model, optimism does the early exploring."""
    return 1_000_000 if env.model else 10_000


def epsilon(s: Any) -> Schedule:
    """On-policy, exploring changes what is learned, so it fades and is left to practice."""
    if s.exploring_starts:
        return 0.0
    if s.features:
        return 0.2 if s.off_policy else CyclicDecay(0.1, 0.0) if s.practice else 0.1
    return VisitDecay(1.0, 0.2, scale=100) if s.off_policy else VisitDecay(0.1, 0 if s.practice else 0.1, scale=100)


def q0(s: Any) -> float:
    """Optimism draws the agent to what it has not tried. Under chance it is slow to wear off, so there it is mild."""
    if s.textbook or s.features or s.centring or not (model := s.env.model):
        return 0.0
    return max(float(model.reward.max()), 0.0) * (0.01 if s.practice and _by_chance(model) else 1)


def _by_chance(model: Any) -> bool:
    """Whether some action has more than one outcome."""
    return len(model.reward) > model.mask.sum()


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
    """The defaults that replace a table's, for a game, a network or linear features."""
    if s.value_function == TABLE or (has_cells(s) and s.env.starts_anywhere and not s.textbook):
        return {}
    if s.value_function == AFTERSTATES:
        return _for_game(s) | s.env.usual
    if is_network(s.features):
        return _for_network(s)
    usual = without_counts(s)
    if s.practice and isinstance(alpha := usual["alpha"], LinearDecay):  # in cycles, so that it suits any length
        usual |= {"alpha": CyclicDecay(alpha.start, alpha.end), "epsilon": CyclicDecay(0.1, 0.01)}
    return usual


def _for_game(s: Any) -> dict[str, Any]:
    if is_network(s.features):
        return {"alpha": falling(s, 0.1), "epsilon": 0.1} | ({} if "n" in s.given else {"lam": 0.7})
    if _table_under_chance(s.env, s.features):
        return {"alpha": falling(s, 0.15), "epsilon": 0.5 if s.method.greedy else falling(s, 0.5)}
    return PLAIN_GAME


def _table_under_chance(game: Any, features: Any) -> bool:
    """Whether it is a game with random replies, learned on a table. Each position then needs many visits."""
    return isinstance(game, AnyGame) and game.responds and isinstance(features, str)


def _for_network(s: Any) -> dict[str, Any]:
    length = steps(s.env, 1, s.features)
    if s.replays:
        # The largest of noisy values is too large, and putting off the end then looks better than it is.
        double = s.method.greedy and "double" in s.method.takes and "alpha" not in s.given
        return {"alpha": falling(s, 5e-4), "double": double} | exploring(s, LinearDecay(1, 0.1, steps=length // 5))
    return {"alpha": falling(s, 0.1)} | exploring(s, LinearDecay(0.3, 0.02, steps=length // 2))


def without_counts(s: Any) -> dict[str, Any]:
    """For linear features. With no visits to count, step sizes and exploration fall in a line over the budget."""
    usual: dict[str, Any] = {} if s.solver == "lstd" else {"alpha": falling(s, 0.05 if s.predicts else 0.2)}
    if epsilon := exploring(s, LinearDecay(0.1, 0.01, steps=steps(s.env, 1, s.features))):
        plain = not s.given.keys() & {"alpha", "n", "lam", "double", "policy", "average_reward"}
        usual |= epsilon | ({"lam": 0.9} if plain and "lam" in s.method.takes else {})
    return usual | ({"beta": falling(s, 0.25)} if s.solver == "tdc" else {})


def exploring(s: Any, epsilon: Schedule) -> dict[str, Any]:
    """`epsilon` as a default, unless the user has said how to explore."""
    return {} if s.textbook else {"epsilon": epsilon}


def falling(s: Any, first: float) -> LinearDecay:
    """From `first` to a hundredth of it, over the default length of a run."""
    return LinearDecay(first, first / 100, steps=steps(s.env, 1, s.features))


def own_prediction(env: Environment, given: Mapping[str, Any]) -> dict[str, Any]:
    """The features and policies that an environment brings, such as those that make Baird's a counterexample."""
    from tdlab.methods.features import Linear

    if not (own := env.prediction) or given.keys() & {"features", "policy", "behavior"}:
        return {}
    steps = own.tdc_steps if given.get("solver") == "tdc" else {}
    return {"features": Linear(own.features, weights=own.weights, scale=False)} | own.policies | steps


def steps(env: Environment, work_per_step: int, features: Any = None) -> int:
    """The default length of a run, where it does not stop on its own evidence."""
    model = env.model
    if isinstance(env, AnyGame):
        wanted = 600 * env.size * _table_under_chance(env, features) if env.ranges else 0
        return int(min(max(wanted, GAME_STEPS), 300_000_000))
    if is_network(features):
        return 1_000_000 if features.replay or not env.compiled else 2_000_000
    if features:
        return 3_000_000 if env.compiled else 300_000
    if model is None:
        return (20_000_000 if env.compiled else 300_000) // work_per_step
    pairs = int(model.mask.sum())
    noisy = _by_chance(model) or model.reward_noise is not None
    usual = min(pairs * (125_000 if noisy else 5000), 50_000_000 if env.n_actions <= 4 else 30_000_000)
    return max(usual, min(pairs * 1000, 1_000_000_000), 1_000_000) // work_per_step


def until_done(env: Environment, settings: Any) -> tuple[int, int] | None:
    """The fewest and the most steps for a run with no budget. None unless its step sizes suit any length."""
    if not is_cyclic(settings.alpha) or settings.given_policy is not None or isinstance(env, AnyGame):
        return None
    if env.compiled:
        work = (1 + settings.planning) * (5 if settings.lam or settings.n else 1)
        most = (100_000_000 if settings.features or env.allocates else 500_000_000) // work
    else:
        work, most = 1, 2_000_000 if settings.features else 5_000_000
    pairs = int(env.model.mask.sum()) if env.model else 0
    fewest = max(5 * practice_after(env), (1_000_000 if env.compiled else 200_000) // work, 1000 * pairs // work)
    fewest = max(fewest, _past_changes(env))
    return fewest, next_round_number(max(most, min(fewest, 2 * most), _past_changes(env)) - 1)


def _past_changes(env: Environment) -> int:
    """Where the world changes: enough steps for the last one to last as long as all those before it."""
    return 2 * max(env.changes, default=0)


def budget(env: Environment, settings: Any, given_steps: Any, episodes: Any, low: int = 0) -> tuple[str, int]:
    """How long to learn: the unit, and how many of it."""
    if given_steps is None and episodes is None:
        least = 4 * practice_after(env) * settings.practice // (1 + settings.planning)
        usual = max(steps(env, 1 + settings.planning, settings.features), least, _past_changes(env))
        return "steps", next_round_number(usual - 1) if is_cyclic(settings.alpha) else usual
    if episodes is None:
        return "steps", count("steps", given_steps, low)
    if given_steps is not None:
        raise InputError("give steps or episodes, not both")
    if env.continuing and not settings.method.trial_limit:
        why = ", as no goal can be reached" if env.model and env.model.layout else ""
        raise InputError(f"{env.name} never ends{why}, so it has no episodes to count; give steps")
    return "episodes", count("episodes", episodes, low)


def longest_episode(env: Environment, features: Any) -> int:
    """The most steps that one episode may take, where the budget is in episodes."""
    quick = env.compiled and not features
    return max(10_000_000, 1000 * env.n_states * env.n_actions) if quick else 3_000_000
