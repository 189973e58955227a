"""Checks a method's keywords against their declarations, and fills in the defaults."""

import inspect
from typing import Any

from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError, count, flag, number, one_of
from tdlab.methods import choices, defaults
from tdlab.methods.keywords import KEYWORDS
from tdlab.methods.method import COMMON, Method, Settings
from tdlab.methods.value_functions import AFTERSTATES, TABLE


class _Choosing(Settings):
    """Works each keyword out when it is first read, so that one default may depend on another."""

    def __init__(self, method: Method, env: Environment, given: dict[str, Any]) -> None:
        self.method, self.env, self.given, self.usual = method, env, given, dict[str, Any]()

    def __getattr__(self, name: str) -> Any:
        if (keyword := KEYWORDS.get(name)) is None:
            raise AttributeError(name)
        if name in self.given:
            value = keyword.read(name, self.given[name], self)
        else:
            value = self.usual.get(name, keyword.default)
            value = value(self) if inspect.isfunction(value) else value
        vars(self)[name] = value
        return value

    @property
    def textbook(self) -> bool:
        """Whether the user has said how to act. There is then no optimism or practice, unless asked for."""
        chosen = self.given.keys() & {"epsilon", "exploration", "exploring_starts", "behavior"}
        return bool(chosen or self.predicts)


def settle(
    method: Method, env: Environment, keywords: dict[str, Any], *, saved: bool = False, overrides: Any = None
) -> Settings:
    """Check the keywords, and fill in the defaults.

    Settings that were `saved` are accepted even if they are unsound, so that every file opens. `overrides` is a
    function that gives other defaults, as `Method.usual` does.
    """
    for name in keywords:
        one_of("setting", name, ["seed", *KEYWORDS, *method.parameters])
    parameters = {name: _parameter(name, keywords.get(name), usual) for name, usual in method.parameters.items()}
    shared = {name: value for name, value in keywords.items() if value is not None and name not in parameters}
    declined = {name for name in shared if _asks_nothing(name, shared[name])}
    given = {name: value for name, value in shared.items() if name not in declined}
    for name in given:
        if name not in COMMON | method.takes:
            raise InputError(f"{name} has no meaning for {method.name}, which takes {', '.join(taken_by(method))}")
        for other in KEYWORDS[name].clashes.keys() & given.keys():
            raise InputError(f"{name} cannot be combined with {other}: {KEYWORDS[name].clashes[other]}")

    presets = {name: value for name, value in method.presets(env, given).items() if not _clashes(name, given)}
    s = _Choosing(method, env, presets | given)
    s.value_function = AFTERSTATES if isinstance(env, AnyGame) else s.features.kind if s.features else TABLE
    for ability in method.needs:
        if reason := s.value_function.lacks.get(ability):
            raise InputError(f"{s.value_function.name} cannot serve {method.name}: {reason}")
    s.usual = defaults.for_value_function(s) | method.usual(s) | (overrides(s) if overrides else {})
    s.usual |= {name: KEYWORDS[name].read(name, shared[name], s) for name in declined}
    for name in s.given:
        _refuse_if_meaningless(name, s)
    chosen = {name: getattr(s, name) for name in KEYWORDS if name != "epsilon"}  # `exploration` holds that
    method.check(s)
    for name in () if saved else s.given:
        for applies, reason in KEYWORDS[name].unsound:
            if applies(s):
                raise InputError(f"{name} cannot be combined with {reason}")
    return Settings(method, s.value_function, chosen, parameters)


def taken_by(method: Method) -> list[str]:
    """The names of its keywords, its own ones last."""
    shared = [name for name in KEYWORDS if name in COMMON | method.takes and name not in method.parameters]
    return [*shared, *method.parameters]


def describe(method: Method, docstring: str | None) -> str:
    """A method's docstring, with its keywords listed before its example."""
    summary, heading, example = inspect.cleandoc(docstring or "").partition("Example:")
    helps = {"env": "Anything that `td.make` takes.", "seed": "The same seed gives the same run."}
    helps |= {name: KEYWORDS[name].help for name in taken_by(method) if name not in method.parameters}
    helps |= {name: f"A keyword of its own, by default {usual}." for name, usual in method.parameters.items()}
    listed = "".join(f"    {name}: {text}\n" for name, text in helps.items())
    return f"{summary.rstrip()}\n\nArgs:\n{listed}\n{heading}{example}".strip()


def _asks_nothing(name: str, value: Any) -> bool:
    """Whether it is a switch that is off, or `planning=0`. Every method accepts those."""
    if KEYWORDS[name].metavar is None or KEYWORDS[name].default == 0:
        return not KEYWORDS[name].read(name, value, None)
    return False


def _clashes(name: str, given: dict[str, Any]) -> bool:
    return any(other in KEYWORDS[name].clashes or name in KEYWORDS[other].clashes for other in given)


def _refuse_if_meaningless(name: str, s: _Choosing) -> None:
    keyword, values = KEYWORDS[name], s.value_function
    if reason := values.lacks.get(keyword.needs(s) or "") or (getattr(s, name) is not None and values.lacks.get(name)):
        raise InputError(f"{name} {values.refusal}: {reason}")
    for applies, reason in keyword.meaningless:
        if applies(s):
            raise InputError(f"{name} has no meaning here: {reason.format(env=s.env.name)}")


def _parameter(name: str, value: Any, usual: Any) -> Any:
    """A method's own keyword is a switch, a number or a schedule. If its default is an int, 4.0 becomes 4."""
    value = usual if value is None else value
    if isinstance(usual, bool):
        return flag(name, value)
    if isinstance(value, str | choices.Spelled):
        value = choices.schedule(name, value, low=-float("inf"))
        if choices.counts_visits(value):
            raise InputError(f"{name} has no visits to count; schedule it by steps or episodes")
        if not isinstance(value, float):
            return value
    is_whole = isinstance(usual, int) and number(name, value) % 1 == 0
    return count(name, value, -(2**62)) if is_whole else number(name, value)
