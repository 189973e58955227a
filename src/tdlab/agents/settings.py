"""Checks a method's keywords against each other, and fills in the defaults."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tdlab.agents import choices, defaults
from tdlab.agents.choices import EpsilonGreedy, Exploration, Schedule, VisitDecay
from tdlab.agents.feature_settings import with_features
from tdlab.envs.base import Environment
from tdlab.errors import LARGEST_VALUE, InputError, count, flag, number, one_of
from tdlab.exact.policies import as_probabilities


class Keywords(TypedDict, total=False):
    """What the methods take. None means the default."""

    alpha: Schedule | str | None
    gamma: float | None
    epsilon: Schedule | str | None
    exploration: Exploration | str | None
    q0: ArrayLike | None
    n: int | None
    lam: float | None
    trace: str | None
    correction: str | None
    double: bool | None
    planning: int | None
    average_reward: bool | None
    beta: Schedule | str | None
    policy: ArrayLike | None
    behavior: ArrayLike | None
    visits: str | None
    sampling: str | None
    exploring_starts: bool | None
    practice: bool | None
    features: Any
    solver: str | None


_EXPLORING = {"epsilon", "exploration", "practice"}
_BOOTSTRAPPING = {"n", "lam", "trace", "planning", "average_reward", "beta"}
METHODS = {  # what each takes besides alpha, gamma, q0 and features
    "q-learning": {*_EXPLORING, *_BOOTSTRAPPING, "double", "correction"},
    "sarsa": {*_EXPLORING, *_BOOTSTRAPPING, "double"},
    "expected-sarsa": {*_EXPLORING, *_BOOTSTRAPPING, "double", "correction", "policy"},
    "td": {*_BOOTSTRAPPING, "correction", "policy", "behavior", "solver"},
    "monte-carlo": {*_EXPLORING, "policy", "behavior", "visits", "sampling", "exploring_starts"},
}
VISITS = ("first", "every")
TRACES = ("accumulating", "replacing", "dutch")
CORRECTIONS = ("watkins", "tree-backup", "retrace", "importance")
_CLASHES = [
    ("epsilon", "exploration", "both say how to explore"),
    ("gamma", "average_reward", "average reward does not discount"),
    ("practice", "exploring_starts", "every episode already starts anywhere"),
    ("n", "trace", "n-step returns keep no traces"),
    *[(one, multi, "it is a one-step method") for one in ("double", "planning") for multi in ("n", "lam")],
    ("planning", "behavior", "remembered steps would follow the behaviour, not the policy"),
]


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run but its environment and seed, with no default left open."""

    method: str
    predicts: bool  # learns V of a given policy, rather than Q
    alpha: Schedule
    gamma: float
    q0: Any  # a number or an array
    exploration: Exploration | None  # None where the behaviour is a given policy
    policy: Any  # the target policy: None for the behaviour itself, "greedy", "random" or (states, actions)
    behavior: Any  # for prediction: "random" or (states, actions)
    n: int | None
    lam: float | None
    trace: str | None
    correction: str | None
    double: bool
    planning: int
    average_reward: bool
    beta: Schedule | None  # the step size of the average reward, or of TDC's second weights
    features: Any
    solver: str | None  # tdc or lstd; None is semi-gradient
    first_visit: bool
    weighted: bool
    exploring_starts: bool
    practice: bool
    trial_limit: int | None = None  # where set, the greedy or given policy is only tried out, for episodes this long

    @property
    def likely_fault(self) -> str:
        """What to change if it diverges."""
        if self.features and self.policy is not None and self.method != "monte-carlo" and not self.solver:
            cure = "solver='tdc' or 'lstd'" if self.predicts else "an on-policy method such as sarsa"
            return (
                f"features, bootstrapping and off-policy learning together can do that; try a smaller alpha or {cure}"
            )
        if self.solver == "tdc":
            return "its steps are too long; try a smaller alpha and beta"
        overshoots = ", or another kind of trace" if self.trace == "accumulating" else ""
        return f"its steps are too long; try a smaller alpha{', lam or n' * bool(self.lam or self.n)}{overshoots}"

    @property
    def given_policy(self) -> Any:
        """The user's policy, where the task is to learn its values; otherwise None."""
        return None if self.greedy_target else self.behavior if self.policy is None else self.policy

    @property
    def greedy_target(self) -> bool:
        return choices.is_greedy(self.policy)


def settle(method: str, env: Environment, keywords: dict[str, Any]) -> Settings:
    given = with_features(method, env, _given(method, keywords))
    policy, behavior = (_policy(name, given.get(name), env) for name in ("policy", "behavior"))
    greedy = method == "q-learning" or choices.is_greedy(policy)
    predicts = method == "td" or (method == "monte-carlo" and policy is not None and not greedy)
    off_policy = behavior is not None or (not predicts and (greedy or policy is not None))
    _refuse_meaningless(method, env, given, predicts=predicts, greedy=greedy, off_policy=off_policy)
    if predicts and behavior is None:
        policy, behavior = None, "random" if policy is None else policy
    elif predicts:
        policy = "random" if policy is None else policy
        _require_coverage(policy, behavior, env)

    textbook = predicts or bool(given.keys() & {"epsilon", "exploration", "exploring_starts"})
    by_default = not textbook and keywords.get("practice") is None
    practice = "practice" in given or (by_default and defaults.practice(env, method))
    average = "average_reward" in given
    gamma = 1.0 if average else number("gamma", given.get("gamma", env.gamma), 0, 1)
    averages = method == "monte-carlo" and (textbook or off_policy)
    alpha = given.get("alpha", VisitDecay() if averages else defaults.alpha(env, method))
    has_traces = "lam" in given and "n" not in given
    # Accumulating traces overshoot under the default step sizes, which begin at 1.
    trace = given.get("trace", "accumulating" if "alpha" in given else "replacing")
    settings = Settings(
        method=method,
        predicts=predicts,
        alpha=choices.schedule("alpha", alpha, high=1, positive=True),
        gamma=gamma,
        q0=_initial_values(given.get("q0", 0.0 if textbook else defaults.q0(env, practice)), env, predicts),
        exploration=None if predicts else _exploration(given, defaults.epsilon(env, off_policy, practice)),
        policy="greedy" if greedy else policy,
        behavior=behavior,
        n=count("n", given["n"], low=1) if "n" in given else None,
        lam=number("lam", given["lam"], 0, 1) if "lam" in given else None,
        trace=one_of("trace", trace, TRACES) if has_traces else None,
        correction=_correction(method, given, greedy=greedy, off_policy=off_policy),
        double="double" in given,
        planning=count("planning", given.get("planning", 0), high=100_000),
        beta=choices.schedule("beta", given.get("beta", defaults.BETA), high=1, positive=True)
        if average or "beta" in given
        else None,
        average_reward=average,
        features=given.get("features"),
        solver=given.get("solver"),
        first_visit=method == "monte-carlo" and one_of("visits", given.get("visits", "first"), VISITS) == "first",
        weighted=off_policy and method == "monte-carlo" and _is_weighted(given),
        exploring_starts="exploring_starts" in given,
        practice=practice,
    )
    _refuse_unsuited(settings, env, given)
    return settings


def _given(method: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that ask for something: those left at None, False or no planning do not."""
    one_of("method", method, METHODS)
    given = {}
    for name, value in keywords.items():
        one_of("setting", name, ["seed", *Keywords.__annotations__])
        switch = name in ("double", "average_reward", "exploring_starts", "practice")
        if value is None or (switch and not flag(name, value)) or (name == "planning" and count(name, value) == 0):
            continue
        if name not in {"alpha", "gamma", "q0", "features", *METHODS[method]}:
            takers = [other for other in METHODS if name in METHODS[other]]
            raise InputError(f"{name} has no meaning for {method}; it is a setting of {', '.join(takers)}")
        given[name] = value
    for one, other, reason in _CLASHES:
        if one in given and other in given:
            raise InputError(f"{one} cannot be combined with {other}: {reason}")
    if "trace" in given and "lam" not in given:
        raise InputError("trace has no meaning without lam")
    if "beta" in given and "average_reward" not in given and given.get("solver") != "tdc":
        raise InputError("beta has no meaning without average_reward or solver='tdc'")
    return given


def _refuse_meaningless(
    method: str, env: Environment, given: dict[str, Any], *, predicts: bool, greedy: bool, off_policy: bool
) -> None:
    endless, multi_step = env.continuing, given.keys() & {"n", "lam"}
    ends = env.model is not None and env.model.terminated.any()
    for name, meaningless, reason in [
        ("epsilon", predicts, "prediction follows its policy; pass behavior= to follow another"),
        ("exploration", predicts, "prediction follows its policy; pass behavior= to follow another"),
        ("policy", predicts and greedy, "prediction has no action values to be greedy about"),
        ("behavior", not predicts, "control explores by epsilon= or exploration=; prediction needs policy="),
        ("correction", not multi_step, "it weighs later steps, so it needs n or lam"),
        ("correction", predicts and not off_policy, "there is nothing to correct without behavior="),
        ("sampling", not off_policy, "it is for off-policy learning; pass behavior=, or policy='greedy'"),
        ("exploring_starts", off_policy and not predicts, "off-policy control explores by epsilon= instead"),
        ("exploring_starts", env.model is None, f"{env.name} cannot be started in a chosen state"),
        ("practice", env.model is None, f"{env.name} cannot be started in a chosen state"),
        ("practice", endless or predicts, "it is for control in tasks that have episodes"),
        ("average_reward", ends, f"it is for tasks that never end, and {env.name} does"),
    ]:
        if name in given and meaningless:
            raise InputError(f"{name} has no meaning here: {reason}")
    if method == "monte-carlo" and endless:
        raise InputError(f"monte-carlo needs episodes, and {env.name} never ends; give it a limit or use a TD method")


def _refuse_unsuited(settings: Settings, env: Environment, given: dict[str, Any]) -> None:
    if settings.method == "monte-carlo" and settings.greedy_target and isinstance(settings.exploration, choices.UCB):
        raise InputError("exploration by ucb is not random, so importance sampling cannot correct for it; use epsilon")
    averages_its_own_choices = settings.method == "expected-sarsa" and settings.policy is None
    if averages_its_own_choices and settings.double and isinstance(settings.exploration, choices.UCB):
        raise InputError("double cannot be combined with ucb in expected-sarsa: one table's bounds favour poor actions")
    exploring = "epsilon" if "epsilon" in given else "exploration"
    for name, choice in [("alpha", settings.alpha), ("beta", settings.beta), (exploring, settings.exploration)]:
        if choices.counts_episodes(choice) and env.continuing:
            raise InputError(f"{name} is scheduled by episodes, but {env.name} never ends; schedule it by steps")


def _correction(method: str, given: dict[str, Any], *, greedy: bool, off_policy: bool) -> str | None:
    if "correction" in given:
        correction = one_of("correction", given["correction"], CORRECTIONS)
        if correction == "watkins" and not greedy:
            raise InputError("correction 'watkins' is for a greedy target; use tree-backup, retrace or importance")
        if method == "td" and correction != "importance":
            raise InputError(f"correction {correction!r} needs action values; td takes only 'importance'")
        return correction
    if method in ("td", "monte-carlo"):
        return "importance" if off_policy else None
    if off_policy and given.keys() & {"n", "lam"}:
        return "watkins" if greedy else "retrace"
    return None


def _is_weighted(given: dict[str, Any]) -> bool:
    if one_of("sampling", given.get("sampling", "weighted"), ("weighted", "ordinary")) == "ordinary":
        return False
    if choices.schedule("alpha", given.get("alpha", "1/n")) != VisitDecay():
        raise InputError("alpha cannot be combined with weighted sampling, which averages; pass sampling='ordinary'")
    return True


def _exploration(given: dict[str, Any], default: Schedule) -> Exploration:
    if "exploration" in given:
        return choices.exploration(given["exploration"])
    return EpsilonGreedy(given.get("epsilon", 0.0 if "exploring_starts" in given else default))


def _legal(env: Environment) -> Any:
    if env.continuous:
        raise InputError(f"{env.name} has continuous states, so no setting can be a table of them")
    if env.grows:
        raise InputError(f"{env.name} numbers its states as they appear, so no setting can be a table of them")
    return env.legal_pairs()


def _policy(name: str, value: Any, env: Environment) -> Any:
    if isinstance(value, str):
        return one_of(name, value, ["random", "greedy"] if name == "policy" else ["random"])
    return None if value is None else as_probabilities(value, _legal(env))


def _require_coverage(policy: Any, behavior: Any, env: Environment) -> None:
    if isinstance(behavior, str):
        return
    missed = np.argwhere((as_probabilities(policy, _legal(env)) > 0) & (behavior == 0) & _legal(env))
    if len(missed):
        state, action = env.state_label(missed[0, 0]), env.action_label(missed[0, 1])
        raise InputError(f"behavior never takes action {action} in state {state}, which the policy does")


def _initial_values(q0: Any, env: Environment, predicts: bool) -> Any:
    if np.ndim(q0) == 0:
        return number("q0", q0, -LARGEST_VALUE, LARGEST_VALUE)
    shape = (env.n_states,) if predicts else (env.n_states, env.n_actions)
    values, legal = np.asarray(q0), _legal(env)
    if values.shape != shape or values.dtype.kind not in "fiu":
        raise InputError(f"q0 must be a number or numbers shaped {shape}, not {values.dtype} shaped {values.shape}")
    values = values.reshape(-1, 1) if predicts else np.where(legal, values, 0)
    if not (abs(values) < LARGEST_VALUE).all():
        raise InputError("q0 must be finite")
    return values.astype(float)
