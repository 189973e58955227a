"""What changes in a method's keywords when it learns with features: the defaults, and what is refused."""

from typing import Any

import numpy as np

from tdlab.agents import defaults
from tdlab.agents.choices import LinearDecay, counting_visits, is_greedy
from tdlab.agents.features import MLP, Aggregate, Fourier, Linear, Tiles, fitted
from tdlab.agents.game_settings import game_keywords
from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError, one_of

# Suggestions for Gymnasium's classic tasks. Bounds are where the task is played, which is less than its space allows.
_CLASSIC: dict[str, dict[str, Any]] = {
    "MountainCar": {"tiles": Tiles(16, 16)},
    "CartPole": {"tiles": Tiles(16, 4), "low": (-2.4, -3, -0.21, -3.5), "high": (2.4, 3, 0.21, 3.5)},
    "Acrobot": {"tiles": Tiles(8, 5), "low": (-1, -1, -1, -1, -8, -16), "high": (1, 1, 1, 1, 8, 16)},
}


def with_features(method: str, env: Environment, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords with features made definite, and with the defaults that differ from a table's filled in."""
    if isinstance(env, AnyGame):
        return game_keywords(method, env, given)
    if "solver" in given and one_of("solver", given["solver"], ("semi-gradient", "tdc", "lstd")) == "semi-gradient":
        given = {name: value for name, value in given.items() if name != "solver"}
    if (own := env.prediction) and method == "td" and not given.keys() & {"features", "policy", "behavior"}:
        steps = own.tdc_steps if given.get("solver") == "tdc" else {}
        given = {"features": Linear(own.features, weights=own.weights, scale=False)} | own.policies | steps | given
    classic = _CLASSIC.get(type(getattr(env, "twin", None)).__name__, {})
    asked = given.get("features", classic.get("tiles"))
    if asked is None:
        if env.continuous:
            raise InputError(
                f"{env.name} has continuous states, which no table can hold; pass features='tiles', or with bounds "
                "features='tiles(low=(...), high=(...))', or features='mlp'"
            )
        if "solver" in given:
            raise InputError("solver has no meaning without features")
        return given
    if isinstance(asked, str) and asked.strip().lower() == "tiles":
        asked = classic.get("tiles", asked)
    features = fitted(asked, env, classic.get("low"), classic.get("high"))
    _refuse_meaningless(env, features, given)
    if isinstance(features, MLP) and (method == "monte-carlo" or (method != "td" and np.ndim(given.get("policy", 0)))):
        raise InputError(f"features mlp cannot serve {method}{' with a policy' * ('policy' in given)}; use linear ones")
    return _defaults(method, env, features, given) | given | {"features": features}


def _defaults(method: str, env: Environment, features: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Step sizes and exploration fall in a line over the default budget, as there are no visits to count."""
    steps, network = defaults.steps(env, 1, features), isinstance(features, MLP)
    predicts = method == "td" or (method == "monte-carlo" and not is_greedy(given.get("policy", "greedy")))
    first = 1e-3 if network else 0.01 if method == "monte-carlo" else 0.05 if predicts else 0.2
    chosen: dict[str, Any] = {"alpha": LinearDecay(first, first / 100, steps=steps), "q0": 0.0}
    if not predicts and not given.keys() & {"epsilon", "exploration", "exploring_starts"}:
        last = 0.3 if method == "q-learning" else 0.05  # off-policy, a network can afford to go on seeing mistakes
        chosen["epsilon"] = LinearDecay(1, last, steps=steps // 10) if network else LinearDecay(0.1, 0.01, steps=steps)
        plain = not given.keys() & {"alpha", "n", "lam", "double", "policy", "average_reward"}
        if plain and not network and method != "monte-carlo":
            chosen["lam"] = 0.9
    like_a_table = isinstance(features, Aggregate | Linear) and "alpha" in given
    if "n" not in given and "lam" in given | chosen and not like_a_table:
        chosen["trace"] = "replacing" if isinstance(features, Tiles) else "dutch"
    if method == "monte-carlo":
        chosen["visits"] = "every"
        if "behavior" in given or is_greedy(given.get("policy")):
            chosen["sampling"] = "ordinary"
    if given.get("solver") == "tdc":
        chosen["beta"] = LinearDecay(0.25, 0.0025, steps=steps)
    return chosen


def _refuse_meaningless(env: Environment, features: Any, given: dict[str, Any]) -> None:
    network, solver = isinstance(features, MLP), given.get("solver")
    not_binary = isinstance(features, Fourier) or (isinstance(features, Linear) and not _is_binary(features))
    refusals = [
        *((name, True, "there are no visits to count") for name in counting_visits(given)),
        ("planning", True, "its model is a table"),
        ("visits", given.get("visits") == "first", "states that share features have no first visit"),
        ("sampling", given.get("sampling") == "weighted", "weighted sampling counts visits"),
        ("trace", given.get("trace") == "replacing" and not_binary, "replacing traces need features of 0 and 1"),
        ("q0", np.ndim(given.get("q0", 0)) > 0, "it must be one number; td.Linear takes weights="),
        ("alpha", solver == "lstd", "lstd has no step size"),
        *((name, bool(solver), f"{solver} is one-step and discounted") for name in ("n", "lam", "average_reward")),
        *((name, network, "a network learns from single steps") for name in ("n", "lam", "solver", "behavior")),
        ("average_reward", network, "a network is discounted"),
    ]
    for name, meaningless, reason in refusals:
        if name in given and meaningless:
            raise InputError(f"{name} cannot be combined with these features: {reason}")
    if network and env.masked:
        raise InputError(f"features mlp take no action masks, and {env.name} has them; use linear ones")


def _is_binary(features: Linear) -> bool:
    return not callable(features.x) and bool(np.isin(features.x.data, [0, 1]).all())
