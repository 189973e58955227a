"""Each keyword's one declaration: how it is read, its default, when it is refused, and its help."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlab.errors import LARGEST_VALUE, InputError, count, flag, number, one_of
from tdlab.exact.policies import as_probabilities
from tdlab.exact.rules import tabulated
from tdlab.methods import choices, defaults
from tdlab.methods.value_functions import AFTERSTATES, COUNTS, FIRST_VISITS, TABLES, WEIGHTING, is_network

TRACES = ("accumulating", "replacing", "dutch")
CORRECTIONS = ("watkins", "tree-backup", "retrace", "importance")


class Keyword(NamedTuple):
    """In each function `s` is the settings being chosen, which also have `env`, and the keywords that were `given`."""

    help: str
    metavar: str | None  # how the command's help shows its value; None for a switch
    read: Callable[[str, Any, Any], Any]  # (name, value, s) returns the value, or refuses it
    default: Any = None  # or a function of s
    clashes: dict[str, str] = {}  # noqa: RUF012 (keywords that it cannot be given with, and why)
    meaningless: tuple[tuple[Callable[[Any], Any], str], ...] = ()  # conditions on s, each with its reason
    needs: Callable[[Any], str | None] = lambda s: None  # an ability that the value function must have
    unsound: tuple[tuple[Callable[[Any], Any], str], ...] = ()  # like `meaningless`, but a saved file may hold these


def _word(*known: str) -> Callable[[str, Any, Any], str]:
    return lambda name, value, s: one_of(name, value, known)


def _switch(name: str, value: Any, s: Any) -> bool:
    return flag(name, value)


def _fraction(name: str, value: Any, s: Any) -> float:
    return number(name, value, 0, 1)


def _scheduled(name: str, choice: Any, s: Any) -> Any:
    if choices.counts_episodes(choice) and s.env.continuing:
        raise InputError(f"{name} is scheduled by episodes, but {s.env.name} never ends; schedule it by steps")
    return choice


def _step_size(name: str, value: Any, s: Any) -> choices.Schedule:
    """A table's step of 1 reaches its target. With features a longer one can still fall short of it."""
    high = math.inf if s.features and not isinstance(s.features, str) else 1
    return _scheduled(name, choices.schedule(name, value, high=high, positive=True), s)


def _legal(env: Any) -> Any:
    if env.continuous:
        raise InputError(f"{env.name} has continuous states, so no setting can be a table of them")
    if env.grows:
        raise InputError(f"{env.name} numbers its states as they appear, so no setting can be a table of them")
    return env.legal_pairs()


def _policy(name: str, value: Any, s: Any) -> Any:
    if isinstance(value, str):
        return one_of(name, value, ["random", "greedy"] if name == "policy" else ["random"])
    return as_probabilities(tabulated(value, s.env, name), _legal(s.env))


def _behavior(name: str, value: Any, s: Any) -> Any:
    behavior, env = _policy(name, value, s), s.env
    if s.policy is not None and not s.greedy and not isinstance(behavior, str):
        for state, action in np.argwhere((as_probabilities(s.policy, _legal(env)) > 0) & (behavior == 0) & _legal(env)):
            state, action = env.state_label(state), env.action_label(action)
            raise InputError(f"behavior never takes action {action} in state {state}, which the policy does")
    return behavior


def _initial_values(name: str, q0: Any, s: Any) -> Any:
    if np.ndim(q0) == 0:
        return number(name, q0, -LARGEST_VALUE, LARGEST_VALUE)
    shape = (s.env.n_states,) if s.predicts else (s.env.n_states, s.env.n_actions)
    values, legal = np.asarray(q0), _legal(s.env)
    if s.predicts and values.shape == (*shape, 1):  # as `agent.q` gives it
        values = values[:, 0]
    if values.shape != shape or values.dtype.kind not in "fiu":
        raise InputError(f"q0 must be a number or numbers shaped {shape}, not {values.dtype} shaped {values.shape}")
    values = values if s.predicts else np.where(legal, values, 0)
    if not (abs(values) < LARGEST_VALUE).all():
        raise InputError("q0 must be finite")
    return values.astype(float)


def _features(name: str, value: Any, s: Any) -> Any:
    from tdlab.methods import fitting, networks

    chosen = fitting.fitted(value, s.env)
    return networks.settled(chosen, s) if is_network(chosen) else chosen


def _solver(name: str, value: Any, s: Any) -> str | None:
    return None if one_of(name, value, ("semi-gradient", "tdc", "lstd")) == "semi-gradient" else value


def _needs_counts(choice: Any) -> str | None:
    return COUNTS if choices.counts_visits(choice) else None


def _traces_explode(s: Any) -> bool:
    """Whether a step multiplies a trace's mean square by over 1, in every state and whichever action is greedy."""
    importance = s.trace and s.correction == "importance" and s.given_policy is not None
    if not (importance and s.env.model and isinstance(s.exploration, choices.EpsilonGreedy)):
        return False
    if not (epsilon := getattr(s.exploration.epsilon, "end", s.exploration.epsilon)):
        return False
    legal = _legal(s.env)
    squares, mu = as_probabilities(s.policy, legal) ** 2, epsilon / np.maximum(legal.sum(axis=1), 1)
    largest = squares.max(axis=1)  # the ratios vary least when the policy's favourite is the greedy action
    mean_square = (squares.sum(axis=1) - largest) / mu + largest / (mu + 1 - epsilon)
    return bool(s.lam**2 * mean_square[legal.any(axis=1)].min() > 1 + 1e-9)


_FOLLOWS = lambda s: s.predicts, "prediction follows its policy; pass behavior= to follow another"
_SOLVED = lambda s: s.solver, "tdc and lstd are one-step and discounted"
_ENDS = lambda s: s.env.model and s.env.model.terminated.any(), "it is for tasks that never end, and {env} does"
_ONE_STEP = dict.fromkeys(["n", "lam"], "it is a one-step method")

# Sweep folders hold a digest of the keywords in this order, so a new one goes last.
KEYWORDS = {
    "alpha": Keyword(
        "The step size, or a schedule such as '1/n' or 'linear(0.5, 0.01, steps=1e6)'. By default it decays.",
        "X",
        _step_size,
        lambda s: None if s.solver == "lstd" else defaults.alpha(s),
        meaningless=((lambda s: s.solver == "lstd", "lstd has no step size"),),
        needs=lambda s: None if defaults.has_cells(s) else _needs_counts(s.alpha),
    ),
    "q0": Keyword(
        "The initial values: a number or a table.",
        "X|FILE",
        _initial_values,
        defaults.q0,
        needs=lambda s: TABLES if np.ndim(s.given["q0"]) else None,
    ),
    "epsilon": Keyword(
        "The chance of a random action, or a schedule such as 'linear(1, 0.1, episodes=500)'.",
        "X",
        lambda name, value, s: _scheduled(name, choices.schedule(name, value, high=1), s),
        defaults.epsilon,
        clashes={"exploration": "both say how to explore"},
        meaningless=(_FOLLOWS,),
        needs=lambda s: _needs_counts(s.epsilon),
    ),
    "exploration": Keyword(
        "Another way to explore: 'softmax(0.5)' or 'ucb(2)'.",
        "WORD",
        lambda name, value, s: _scheduled(name, choices.exploration(value), s),
        lambda s: None if s.predicts or "behavior" in s.given else choices.EpsilonGreedy(s.epsilon),
        meaningless=(_FOLLOWS,),
        needs=lambda s: _needs_counts(s.exploration),
    ),
    "n": Keyword(
        "Look this many steps ahead.",
        "N",
        lambda name, value, s: count(name, value, low=1),
        clashes={"trace": "n-step returns keep no traces"},
        meaningless=(_SOLVED,),
    ),
    "lam": Keyword("Lambda, from 0 (one step) to 1 (Monte Carlo).", "X", _fraction, meaningless=(_SOLVED,)),
    "trace": Keyword(
        "With lam: accumulating, replacing or dutch.",
        "WORD",
        _word(*TRACES),
        defaults.trace,
        meaningless=(
            (lambda s: "lam" not in s.given, "there are no traces without lam"),
            (
                lambda s: s.trace == "replacing" and not getattr(s.features, "binary", True),
                "replacing traces need features of 0 and 1",
            ),
            (
                lambda s: s.trace == "dutch" and is_network(s.features),
                "dutch traces are exact only for values that are linear in their weights",
            ),
        ),
    ),
    "beta": Keyword(
        "The step size of the average reward, or of TDC's second weights.",
        "X",
        _step_size,
        lambda s: defaults.BETA if s.average_reward or s.centring else None,
        meaningless=(
            (
                lambda s: not (s.average_reward or s.centring) and s.solver != "tdc",
                "it is for average_reward, centring or solver='tdc'",
            ),
        ),
        needs=lambda s: _needs_counts(s.solver and s.beta),
    ),
    "double": Keyword("One estimate picks the next action, and a second values it.", None, _switch, False, _ONE_STEP),
    "planning": Keyword(
        "Dyna: replay this many remembered steps after each real one.",
        "N",
        lambda name, value, s: count(name, value, high=100_000),
        0,
        _ONE_STEP,
        ((lambda s: s.predicts and s.off_policy, "remembered steps would follow behavior, not the policy"),),
    ),
    "exploring_starts": Keyword(
        "Begin each episode with a random state and action.",
        None,
        _switch,
        False,
        meaningless=(
            (lambda s: s.off_policy and not s.predicts, "off-policy control explores by epsilon= instead"),
            (lambda s: not s.env.starts_anywhere, "{env} cannot be started in a chosen state"),
        ),
    ),
    "practice": Keyword(
        "In a long run, also practise where episodes seldom go. The default, unless you set the exploration.",
        None,
        _switch,
        defaults.practice,
        {"exploring_starts": "every episode already starts anywhere"},
        (
            (lambda s: s.predicts, "it is for control"),
            (
                lambda s: s.value_function == AFTERSTATES and not isinstance(s.features, str),
                "it returns to positions by their places in a table, and {env} is not learned on one",
            ),
        ),
    ),
    "features": Keyword(
        "Learn with tiles, fourier, aggregate or mlp, such as 'tiles(16, 8)', or with a matrix of your own.",
        "WORD|FILE",
        _features,
        lambda s: _features("features", None, s),
    ),
    "solver": Keyword("For prediction with features: semi-gradient, tdc or lstd.", "WORD", _solver),
    "gamma": Keyword(
        "The discount. The default is the environment's own, else 0.99.",
        "X",
        _fraction,
        lambda s: None if s.average_reward else float(s.env.gamma),
        {"average_reward": "average reward does not discount"},
    ),
    "average_reward": Keyword(
        "Learn the reward per step of a task that never ends. The default for such a simulator, if it has no gamma.",
        None,
        _switch,
        defaults.average_reward,
        meaningless=(_ENDS, _SOLVED),
        unsound=(
            (
                _traces_explode,
                "lam and correction='importance' here: with no discount, traces of these ratios have infinite "
                "variance; use correction='retrace', a smaller lam or a larger epsilon",
            ),
            (
                lambda s: s.trace and s.lam and isinstance(s.exploration, choices.UCB) and not s.off_policy,
                "lam and ucb on-policy: the values of the actions taken drift up together, and the others are left "
                "behind for good; explore by epsilon or softmax, or leave out lam",
            ),
        ),
    ),
    "policy": Keyword(
        "The policy whose values to learn: random, greedy, a table, or in Python a function or a dict.",
        "WORD|FILE",
        _policy,
        lambda s: "random" if s.method.prediction else None,
        meaningless=((lambda s: s.predicts and s.greedy, "prediction has no action values to be greedy about"),),
    ),
    "behavior": Keyword(
        "A fixed policy to follow while learning about another: random, a table, or in Python a function or a dict.",
        "WORD|FILE",
        _behavior,
        clashes=dict.fromkeys(["epsilon", "exploration", "practice"], "both say how to explore"),
        meaningless=(
            (
                lambda s: not (s.predicts or s.greedy) and s.policy is None,
                "this would learn about its own behaviour; name another with policy=, or use q-learning",
            ),
        ),
    ),
    "visits": Keyword(
        "Which visits to a state in an episode count: first or every.",
        "WORD",
        _word("first", "every"),
        needs=lambda s: FIRST_VISITS if s.visits == "first" else None,
    ),
    "sampling": Keyword(
        "Off-policy importance sampling: weighted or ordinary.",
        "WORD",
        _word("weighted", "ordinary"),
        meaningless=(
            (lambda s: not s.off_policy, "it is for off-policy learning; pass behavior=, or policy='greedy'"),
        ),
        needs=lambda s: WEIGHTING if s.sampling == "weighted" else None,
    ),
    "correction": Keyword(
        "Off-policy, with n or lam: watkins, tree-backup, retrace or importance.",
        "WORD",
        _word(*CORRECTIONS),
        defaults.correction,
        meaningless=(
            (lambda s: not s.given.keys() & {"n", "lam"}, "it weighs later steps, so it needs n or lam"),
            (lambda s: s.predicts and not s.off_policy, "there is nothing to correct without behavior="),
            (
                lambda s: s.correction == "watkins" and not s.greedy,
                "'watkins' is for a greedy target; use tree-backup, retrace or importance",
            ),
            (lambda s: s.predicts and s.correction != "importance", "state values take only 'importance'"),
        ),
    ),
    "centring": Keyword(
        "Until an episode terminates, learn from rewards less their average. The default, unless you set alpha or q0.",
        None,
        _switch,
        defaults.centring,
        meaningless=(
            _ENDS,
            (lambda s: s.gamma == 1, "with gamma = 1 there is no discount to centre; use average_reward"),
            _SOLVED,
        ),
    ),
}
