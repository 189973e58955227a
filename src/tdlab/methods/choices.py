"""Schedules and ways to explore, as objects or as text such as "linear(1, 0.1, episodes=500)"."""

import ast
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from tdlab.errors import InputError, count, number, one_of


class Spelled:
    """Its text form is what the command line takes and what saved files hold."""

    word: ClassVar[str]

    def __str__(self) -> str:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return f"{self.word}({', '.join(f'{name}={value}' for name, value in given.items())})"


@dataclass(frozen=True)
class LinearDecay(Spelled):
    """From `start` to `end` in a straight line over so many `steps` or `episodes`, then constant."""

    word = "linear"
    start: float
    end: float
    _: dataclasses.KW_ONLY
    steps: int | None = None
    episodes: int | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.episodes is None):
            raise InputError("a linear schedule needs its unit: give either steps= or episodes=")
        count("a linear schedule's length", self.steps if self.episodes is None else self.episodes, low=1)


@dataclass(frozen=True)
class ExponentialDecay(Spelled):
    """end + (start - end) * factor ** t, where t counts steps or episodes, as `per` says."""

    word = "exponential"
    start: float
    end: float = 0.0
    _: dataclasses.KW_ONLY
    factor: float | None = None
    per: str | None = None

    def __post_init__(self) -> None:
        number("an exponential schedule's factor", self.factor, 0, 1, above=True)
        if self.per not in ("step", "episode"):
            raise InputError("an exponential schedule needs its unit: per='step' or per='episode'")


@dataclass(frozen=True)
class VisitDecay(Spelled):
    """max(end, start * (scale / (scale + n - 1)) ** power) at the nth visit. The defaults give 1/n."""

    word = "visits"
    start: float = 1.0
    end: float = 0.0
    _: dataclasses.KW_ONLY
    scale: float | LinearDecay = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        scale = vars(self)["scale"] = schedule("a visit schedule's scale", self.scale, low=1)
        if not isinstance(scale, float | LinearDecay):
            raise InputError(f"a visit schedule's scale must be a number or a linear schedule, not {scale}")
        number("a visit schedule's power", self.power, 0, above=True)
        if number("a visit schedule's end", self.end) > number("a visit schedule's start", self.start):
            raise InputError(f"a visit schedule decays, so its end must not exceed its start: {self}")


Schedule = float | LinearDecay | ExponentialDecay | VisitDecay


@dataclass(frozen=True)
class EpsilonGreedy(Spelled):
    """A uniformly random legal action with probability `epsilon`, else a greedy one."""

    word = "epsilon-greedy"
    epsilon: Schedule = 0.1

    def __post_init__(self) -> None:
        vars(self)["epsilon"] = schedule("epsilon", self.epsilon, high=1)


@dataclass(frozen=True)
class Softmax(Spelled):
    """Actions in proportion to exp(q / temperature)."""

    word = "softmax"
    temperature: Schedule = 1.0

    def __post_init__(self) -> None:
        vars(self)["temperature"] = schedule("temperature", self.temperature, positive=True)


@dataclass(frozen=True)
class UCB(Spelled):
    """The action that maximises q + c * sqrt(ln N(s) / N(s, a)), untried ones first."""

    word = "ucb"
    c: Schedule = 1.0

    def __post_init__(self) -> None:
        vars(self)["c"] = schedule("UCB's c", self.c)


Exploration = EpsilonGreedy | Softmax | UCB


def schedule(name: str, value: Any, *, low: float = 0, high: float = float("inf"), positive: bool = False) -> Schedule:
    """A number or a schedule that stays between `low` and `high`."""
    if isinstance(value, str):
        kinds = (LinearDecay, ExponentialDecay, VisitDecay)
        value = VisitDecay() if value.replace(" ", "").lower() == "1/n" else read_spelled(name, value, kinds)
    if not isinstance(value, LinearDecay | ExponentialDecay | VisitDecay):
        return number(name, value, low, high, above=positive)
    number(f"the start of {name}", value.start, low, high, above=positive)
    number(f"the end of {name}", value.end, low, high)
    return value


def _within(choice: Any) -> Iterator[Any]:
    """A schedule or a way to explore, and all that it holds."""
    if isinstance(choice, Spelled):
        yield choice
        for held in vars(choice).values():
            yield from _within(held)


def counts_episodes(choice: Any) -> bool:
    return any(vars(each).get("episodes") or vars(each).get("per") == "episode" for each in _within(choice))


def counts_visits(choice: Any) -> bool:
    return any(isinstance(each, VisitDecay | UCB) for each in _within(choice))


def is_greedy(policy: Any) -> bool:
    return isinstance(policy, str) and policy == "greedy"


def exploration(value: Any) -> Exploration:
    chosen = read_spelled("exploration", value, (EpsilonGreedy, Softmax, UCB)) if isinstance(value, str) else value
    if not isinstance(chosen, Exploration):
        raise InputError(f"exploration must be epsilon-greedy, softmax or ucb, such as 'softmax(0.5)', not {value!r}")
    return chosen


def read_spelled(name: str, text: str, kinds: tuple[type[Spelled], ...]) -> Any:
    """A number, or word(arguments). The text is parsed and never run."""

    def argument(node: ast.expr) -> Any:
        """Bare words and inner schedules stay text."""
        return ast.unparse(node) if isinstance(node, ast.Name | ast.Call | ast.BinOp) else ast.literal_eval(node)

    word, _, rest = text.strip().lower().partition("(")
    try:
        if not word[:1].isalpha():
            return float(text)
        by_word = {kind.word: kind for kind in kinds}
        kind = by_word[
            one_of(name if name in ("exploration", "features") else f"{name} schedule", word.strip(), by_word)
        ]
        call: Any = ast.parse(f"f({rest or ')'}", mode="eval").body
        if not isinstance(getattr(call, "func", None), ast.Name):
            raise ValueError("something follows the closing bracket")
        return kind(*map(argument, call.args), **{keyword.arg: argument(keyword.value) for keyword in call.keywords})
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read {name} {text!r}: {str(error).replace('.__init__()', '')}") from None
