"""Schedules and ways to explore, as objects or as text such as "linear(1, 0.1, episodes=500)"."""

import ast
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from tdlab.errors import InputError, count, number, one_of


class Spelled:
    """A setting that can be written as text. The command line takes that text, and saved files hold it."""

    word: ClassVar[str]

    def __str__(self) -> str:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return f"{self.word}({', '.join(f'{name}={value}' for name, value in given.items())})"


@dataclass(frozen=True)
class LinearDecay(Spelled):
    """A schedule that goes from `start` to `end` in a straight line, and then stays at `end`.

    Args:
        start: The first value.
        end: The last value.
        steps: How many steps the change takes.
        episodes: How many episodes it takes. Give either this or `steps`.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=td.LinearDecay(1, 0.1, episodes=500))
    """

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
    """A schedule whose value after t steps or episodes is end + (start - end) * factor ** t.

    Args:
        start: The first value.
        end: The value that it approaches.
        factor: The share of the distance to `end` that is left after each step or episode, in (0, 1]. Required.
        per: What t counts: "step" or "episode". Required.

    Example:
        >>> epsilon = td.ExponentialDecay(1, 0.01, factor=0.99, per="episode")
        >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=epsilon)
    """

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


ROUND_NUMBERS = tuple(digit * 10**power for power in range(3, 19) for digit in (1, 2, 5))  # steps at which cycles end


@dataclass(frozen=True)
class CyclicDecay(Spelled):
    """A schedule for a run of unknown length. It falls from `start` to `end` by step 1,000, and then begins again.

    It reaches `end` at steps 2,000, 5,000, 10,000, 20,000 and so on, falling as the cube of the time that is left.

    Args:
        start: The value at the start of each cycle.
        end: The value at its end.

    Example:
        >>> agent = td.QLearning("cliff", alpha=td.CyclicDecay(0.5, 0.01), epsilon=0.1)
    """

    word = "cycles"
    start: float
    end: float


@dataclass(frozen=True)
class VisitDecay(Spelled):
    """A schedule whose value at the nth visit is max(end, start * (scale / (scale + n - 1)) ** power).

    The defaults give 1/n. A step size counts the visits to each table entry, and exploration those to each state.

    Args:
        start: The value at the first visit.
        end: The lowest value.
        scale: The larger it is, the slower the decay. A number from 1 up, a `LinearDecay` or a `CyclicDecay`.
        power: The larger it is, the faster the decay.

    Example:
        >>> agent = td.QLearning("cliff", alpha=td.VisitDecay(power=0.7), epsilon=0.1)
    """

    word = "visits"
    start: float = 1.0
    end: float = 0.0
    _: dataclasses.KW_ONLY
    scale: float | LinearDecay | CyclicDecay = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        scale = vars(self)["scale"] = schedule("a visit schedule's scale", self.scale, low=1)
        if not isinstance(scale, float | LinearDecay | CyclicDecay):
            raise InputError(f"a visit schedule's scale must be a number or a linear or cyclic schedule, not {scale}")
        number("a visit schedule's power", self.power, 0, above=True)
        if number("a visit schedule's end", self.end) > number("a visit schedule's start", self.start):
            raise InputError(f"a visit schedule decays, so its end must not exceed its start: {self}")


Schedule = float | LinearDecay | ExponentialDecay | CyclicDecay | VisitDecay


@dataclass(frozen=True)
class EpsilonGreedy(Spelled):
    """Explore by taking a uniformly random legal action with probability `epsilon`, and otherwise a greedy one.

    Args:
        epsilon: A number from 0 to 1, or a schedule.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, exploration=td.EpsilonGreedy(0.2))
    """

    word = "epsilon-greedy"
    epsilon: Schedule = 0.1

    def __post_init__(self) -> None:
        vars(self)["epsilon"] = schedule("epsilon", self.epsilon, high=1)


@dataclass(frozen=True)
class Softmax(Spelled):
    """Explore by choosing each action with a probability in proportion to exp(q / temperature).

    Args:
        temperature: A positive number, or a schedule. The higher it is, the more even the choice.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, exploration=td.Softmax(0.5))
    """

    word = "softmax"
    temperature: Schedule = 1.0

    def __post_init__(self) -> None:
        vars(self)["temperature"] = schedule("temperature", self.temperature, positive=True)


@dataclass(frozen=True)
class UCB(Spelled):
    """Explore by upper confidence bounds: take the action with the highest q + c * sqrt(ln N(s) / N(s, a)).

    N(s) counts the visits to the state, and N(s, a) the tries of the action there. Untried actions come first.

    Args:
        c: How much to favour actions that were seldom tried. A number or a schedule.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, exploration=td.UCB(2))
    """

    word = "ucb"
    c: Schedule = 1.0

    def __post_init__(self) -> None:
        vars(self)["c"] = schedule("UCB's c", self.c)


Exploration = EpsilonGreedy | Softmax | UCB


def schedule(name: str, value: Any, *, low: float = 0, high: float = float("inf"), positive: bool = False) -> Schedule:
    """Read a number or a schedule, and check that it stays between `low` and `high`."""
    kinds = (LinearDecay, ExponentialDecay, CyclicDecay, VisitDecay)
    if isinstance(value, str):
        value = VisitDecay() if value.replace(" ", "").lower() == "1/n" else read_spelled(name, value, kinds)
    if not isinstance(value, kinds):
        return number(name, value, low, high, above=positive)
    number(f"the start of {name}", value.start, low, high, above=positive)
    number(f"the end of {name}", value.end, low, high)
    return value


def _within(choice: Any) -> Iterator[Any]:
    """Yield a schedule or a way to explore, and every schedule nested in it."""
    if isinstance(choice, Spelled):
        yield choice
        for held in vars(choice).values():
            yield from _within(held)


def counts_episodes(choice: Any) -> bool:
    return any(vars(each).get("episodes") or vars(each).get("per") == "episode" for each in _within(choice))


def counts_visits(choice: Any) -> bool:
    return any(isinstance(each, VisitDecay | UCB) for each in _within(choice))


def is_cyclic(choice: Any) -> bool:
    return any(isinstance(each, CyclicDecay) for each in _within(choice))


def next_round_number(steps: int) -> int:
    return next(number for number in ROUND_NUMBERS if number > steps)


def is_greedy(policy: Any) -> bool:
    return isinstance(policy, str) and policy == "greedy"


def exploration(value: Any) -> Exploration:
    chosen = read_spelled("exploration", value, (EpsilonGreedy, Softmax, UCB)) if isinstance(value, str) else value
    if not isinstance(chosen, Exploration):
        raise InputError(f"exploration must be epsilon-greedy, softmax or ucb, such as 'softmax(0.5)', not {value!r}")
    return chosen


def read_spelled(name: str, text: str, kinds: tuple[type[Spelled], ...]) -> Any:
    """Read a number, or text of the form word(arguments) as one of `kinds`. The text is parsed and never run."""

    def argument(node: ast.expr) -> Any:
        """Bare words and inner schedules stay text."""
        if isinstance(node, ast.Name) and node.id in ("true", "false"):
            return node.id == "true"
        return ast.unparse(node) if isinstance(node, ast.Name | ast.Call | ast.BinOp) else ast.literal_eval(node)

    word, _, rest = text.strip().lower().partition("(")
    try:
        if not word[:1].isalpha():
            return float(text)
        by_word = {kind.word: kind for kind in kinds}
        what = name if name in ("exploration", "features") else f"{name} schedule"
        kind = by_word[one_of(what, word.strip(), by_word)]
        call: Any = ast.parse(f"f({rest or ')'}", mode="eval").body
        if not isinstance(getattr(call, "func", None), ast.Name):
            raise ValueError("something follows the closing bracket")
        return kind(*map(argument, call.args), **{keyword.arg: argument(keyword.value) for keyword in call.keywords})
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read {name} {text!r}: {str(error).replace('.__init__()', '')}") from None
