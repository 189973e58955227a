"""`td.target` and `td.rule`: from a plain function to a method."""

import inspect
from collections.abc import Callable
from typing import Any

from tdlab.agents.agent import Agent
from tdlab.errors import InputError, flag, one_of
from tdlab.methods.keywords import KEYWORDS
from tdlab.methods.method import BOOTSTRAPPING, COMMON, EXPLORING
from tdlab.methods.value_functions import OWN_TABLES, OWN_WEIGHTS, PREDICTION
from tdlab.own.functions import PRESETS, OwnFunction
from tdlab.own.methods import OwnMethod, RuleMethod, TargetMethod
from tdlab.own.tables import Table
from tdlab.usercode.reading import Reading

FOR_TARGETS = ("q_next", "pi_next", "q_taken", "next_state", "epsilon", "gamma", "time")
FOR_RULES = ("step", "q", "v", "w", "x", "x_next", "alpha", "gamma", "epsilon", "rho", "pi", "pi_next", "rng", "time")
FOR_SCORES = ("state", "q", "v", "gamma", "time")
# The arguments of a method's constructor and of `sweep`, and the columns of its results.
_RESERVED = {"env", "seed", "seeds", "steps", "episodes", "points", "exact", "tables", "out", "recheck", "jobs"}
_RESERVED |= {"cluster", "progress", "method", "methods", "setting", "gap"}
_RESERVED |= {"env_args", "measures", "lower_is_better", "run_curves"}


def target(function: Callable[..., float] | None = None, *, compiled: bool = True, **defaults: Any) -> Any:
    """Make a method from a function that says what the next state is worth.

    The function asks for what it needs by name: `q_next` (the values of the next state's legal actions), `pi_next`,
    `q_taken`, `next_state`, `epsilon`, `gamma` or `time`. A parameter with a default becomes a keyword of the method.

    Args:
        function: The function.
        compiled: False runs it in Python, for a debugger.
        defaults: Other defaults for the usual keywords, such as `exploration="softmax(1)"`.

    Example:
        >>> @td.target
        ... def blend(q_next, weight=1.0):
        ...     return weight * q_next.max() + (1 - weight) * q_next.mean()
        >>> agent = blend("cliff", alpha=0.5, epsilon=0.1, weight=0.9).learn(episodes=500)
    """
    if function is None:
        return lambda function: target(function, compiled=compiled, **defaults)
    own = OwnFunction(function, FOR_TARGETS)
    on_policy = bool({"pi_next", "q_taken", "epsilon"} & {*own.names})
    takes = EXPLORING | BOOTSTRAPPING | (set() if on_policy else {"correction", "behavior"})
    facts = {"compiled": flag("compiled", compiled), "greedy": not on_policy, "samples": "q_taken" in own.names}
    return _as_class(TargetMethod, takes, defaults, own, **facts)


def rule(
    function: Callable[..., Any] | None = None,
    *,
    tables: dict[str, str | Table] | None = None,
    scores: Callable[..., Any] | None = None,
    compiled: bool = True,
    **defaults: Any,
) -> Any:
    """Make a method from a function that makes the whole update.

    The function asks for what it needs by name. It writes to one of `q` (action values), `v` (state values) or `w`
    (the weights of features `x` and `x_next`). It may also ask for `step`, `alpha`, `gamma`, `epsilon`, `rho`, `pi`,
    `pi_next`, `rng`, `time` and its own tables. A parameter with a default becomes a keyword of the method.

    Args:
        function: The function.
        tables: The name and shape of each extra table, such as `{"counts": "state,action"}`, or a `td.Table`.
        scores: A function of `state` and the tables, which gives a number for each action. Exploration goes by those.
        compiled: False runs it in Python, for a debugger.
        defaults: Other defaults for the usual keywords, such as `exploration="softmax(1)"`.

    Example:
        >>> @td.rule(tables={"counts": "state,action"})
        ... def counted(step, q, counts, alpha, gamma, bonus=0.0):
        ...     s, a = step.state, step.action
        ...     counts[s, a] += 1
        ...     v_next = 0.0 if step.terminated else q[step.next_state].max()
        ...     q[s, a] += alpha * (step.reward + bonus / counts[s, a] ** 0.5 + gamma * v_next - q[s, a])
        >>> agent = counted("cliff", alpha=0.5, epsilon=0.1, bonus=0.5).learn(episodes=500)
    """
    if function is None:
        return lambda function: rule(function, tables=tables, scores=scores, compiled=compiled, **defaults)
    if not isinstance(tables, dict | None):
        raise InputError(f"tables must be a dict such as {{'counts': 'state,action'}}, not {tables!r}")
    shapes = {name: shape if isinstance(shape, Table) else Table(shape) for name, shape in (tables or {}).items()}
    for name in shapes.keys() & {*FOR_RULES, *FOR_SCORES}:
        raise InputError(f"a table cannot be called {name}, as a rule can ask for that already")
    own = OwnFunction(function, (*FOR_RULES, *shapes))
    written = [name for name in ("q", "v", "w") if name in own.names]
    if len(written) != 1:
        raise InputError(f"{own.name} must ask for exactly one of q, v and w, which is what it writes to")
    if not (reading := Reading(function)).writes:
        raise InputError(
            f"{own.name} never writes to {written[0]}; a rule makes the update itself, as in q[s, a] += ..."
        )
    is_linear, predicts = written == ["w"], written != ["q"] and scores is None
    if ({"x", "x_next"} & {*own.names} and not is_linear) or (is_linear and scores):
        raise InputError(f"{own.name}: x and x_next go with w, and scores with q or v")
    chooser = scores and OwnFunction(scores, (*{*FOR_SCORES} - {"q", "v"}, *written, *shapes), own.defaults)
    if (samples := "next_action" in reading.attributes) and predicts:
        raise InputError(f"{own.name} learns state values, so it has no step.next_action; pi_next gives their chances")
    greedy = not (predicts or samples or {"pi_next", "epsilon"} & {*own.names})
    return _as_class(
        RuleMethod,
        frozenset({"policy", "behavior"})
        if predicts
        else EXPLORING | ({"behavior"} if greedy and not scores else set()),
        defaults,
        own,
        greedy=greedy,
        samples=samples,
        prediction=predicts,
        needs=(OWN_WEIGHTS if is_linear else OWN_TABLES, *[PREDICTION] * predicts),
        compiled=flag("compiled", compiled),
        tables=shapes,
        scores=chooser,
    )


def _as_class(kind: type[OwnMethod], takes: Any, defaults: dict[str, Any], own: OwnFunction, **facts: Any) -> Any:
    parameters = (facts["scores"].defaults if facts.get("scores") else {}) | own.defaults
    presets = {name: parameters.pop(name) for name in PRESETS if name in parameters} | defaults
    for name in presets:
        one_of("keyword", name, [each for each in KEYWORDS if each in COMMON | takes])
    for name in parameters.keys() & (_RESERVED | COMMON | takes - {"beta"}):
        raise InputError(f"{own.name} cannot have a parameter called {name}, which already has a meaning; rename it")
    for table in facts.get("tables", {}).values():
        table.check(parameters)
    function = own.function
    declaration = kind(own.name, takes, parameters=parameters, own=own, own_presets=presets, **facts)
    members = {"declaration": declaration, "function": staticmethod(function), "__doc__": inspect.getdoc(function)}
    name = function.__qualname__.removesuffix(".function")
    if function.__globals__.get(name) is not function:
        function.__qualname__ = f"{name}.function"  # the class takes its name, so this is where pickle will find it
    return type(own.name, (Agent,), members | {"__module__": function.__module__, "__qualname__": name})
