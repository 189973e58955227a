"""The methods that a panel can choose, each with settings that work from the start."""

import inspect
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from tdlab.agents.agent import Agent
from tdlab.agents.lookup import method_class
from tdlab.envs.grid import GridWorld
from tdlab.envs.maps import scalar
from tdlab.errors import InputError, number, one_of
from tdlab.methods.settling import taken_by

LONGEST_SETTING = 100  # characters
MOST_PLANNING = 1000


class Choice(NamedTuple):
    title: str
    about: str
    option: str  # what --method calls it
    kind: type[Agent]
    settings: dict[str, str]  # those that have a field, as they are first filled in
    fixed: Mapping[str, Any] = {}

    def keywords(self, typed: dict[str, str]) -> dict[str, Any]:
        """The method's keywords for the text in its fields. The library checks them, and reads any schedule."""
        keywords = {}
        for name, text in (self.settings | typed).items():
            one_of(f"setting of {self.title}", name, self.settings)
            if not text.strip() or len(text) > LONGEST_SETTING:
                raise InputError(f"{name} needs a value of 1 to {LONGEST_SETTING} characters")
            value = scalar(text)
            is_schedule = isinstance(value, str) and ("(" in text or "/" in text)
            if not (is_schedule or isinstance(value, bool)):
                number(name, text if value is None else value)
            keywords[name] = value
        number("planning", keywords.get("planning", 0), 0, MOST_PLANNING)
        if "lam" in keywords and "lam" not in self.kind.declaration.parameters:
            # Accumulating traces would overshoot at the large step sizes that make learning quick to see.
            lam = number("lambda", keywords.pop("lam"), 0, 1)
            keywords |= {"lam": lam, "trace": "replacing"} if lam else {}
        return keywords | dict(self.fixed)

    def check(self, typed: dict[str, str]) -> None:
        """Refuse settings that would be refused on any grid."""
        self.kind(GridWorld(["SG"]), seed=0, **self.keywords(typed))

    def command(self, words: list[str], keywords: dict[str, Any]) -> str:
        options = ["--method", self.option]
        for name, value in keywords.items():
            option = name.replace("_", "-")
            if value is not False or self.kind.declaration.parameters[name]:
                options += [f"--{'no-' * (not value)}{option}"] if isinstance(value, bool) else [f"--{option}", value]
        return shlex.join([*words, *map(str, options)])


def _built_in(title: str, about: str, method: str, fixed: Mapping[str, Any] = {}, **settings: Any) -> Choice:
    typed = {name: str(value) for name, value in (settings | {"q0": 0}).items()}
    return Choice(title, about, method, method_class(method), typed, fixed)


BUILT_IN = {
    "q-learning": _built_in(
        "Q-learning",
        "It moves Q(s, a) toward the reward plus the best value in the next cell.",
        "q-learning",
        alpha=0.5,
        epsilon=0.1,
        lam=0,
    ),
    "sarsa": _built_in(
        "Sarsa",
        "It uses the value of the action that it takes next. That is a matter of chance, so α is small.",
        "sarsa",
        alpha=0.1,
        epsilon=0.1,
        lam=0,
    ),
    "expected-sarsa": _built_in(
        "Expected Sarsa",
        "It uses the mean value of the actions that it might take next.",
        "expected-sarsa",
        alpha=0.5,
        epsilon=0.1,
        lam=0,
    ),
    "double-q": _built_in(
        "Double Q-learning",
        "It keeps two tables. One picks the best next action, and the other says what that is worth.",
        "q-learning",
        {"double": True},
        alpha=0.1,
        epsilon=0.1,
    ),
    "dyna-q": _built_in(
        "Dyna-Q",
        "It is Q-learning that also replays remembered steps after each real one.",
        "q-learning",
        alpha=0.5,
        epsilon=0.1,
        planning=10,
    ),
    "monte-carlo": _built_in(
        "Monte Carlo control",
        "It learns from whole returns, which vary widely. So α is tiny, and ε falls from 1 to 0.1 over the million "
        "steps that it needs. Run it at full speed.",
        "monte-carlo",
        alpha=0.003,
        epsilon="linear(1, 0.1, steps=1e6)",
    ),
    "td": _built_in(
        "TD prediction",
        "It acts at random, and moves V(s) toward the reward plus the next cell's value.",
        "td",
        alpha=0.1,
        lam=0,
    ),
    "monte-carlo-prediction": _built_in(
        "Monte Carlo prediction",
        "It acts at random, and moves V(s) toward the return after its first visit. α = 1/n takes their mean.",
        "monte-carlo",
        {"policy": "random"},
        alpha="1/n",
    ),
}


def offered(named: dict[str, type[Agent]]) -> dict[str, Choice]:
    """For the methods on the command line. Links hold the keys, which are names and not paths."""
    choices: dict[str, Choice] = {}
    for option, kind in named.items():
        key = option if option in BUILT_IN else f"own {kind.method}"
        if key in choices:
            raise InputError(f"two methods are called {kind.method}; rename one")
        choices[key] = BUILT_IN.get(option) or _own(option, kind)
        choices[key].check({})
    return choices


def _own(option: str, kind: type[Agent]) -> Choice:
    """It starts from its own defaults, where it has them."""
    method = kind.declaration
    presets = getattr(method, "own_presets", {})
    usual = {"alpha": 0.1, "epsilon": 0.1, "q0": 0}
    if method.prediction or presets.keys() & {"exploration", "behavior"}:
        del usual["epsilon"]
    settings = {name: presets.get(name, value) for name, value in usual.items() if name in taken_by(method)}
    about = inspect.cleandoc(kind.__doc__ or "").partition("Args:")[0].strip().partition("\n\n")[0]
    typed = {name: str(value) for name, value in (settings | dict(method.parameters)).items()}
    return Choice(method.name, about, option, kind, typed)
