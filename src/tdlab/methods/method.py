"""What a method is, and the settings of one use of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tdlab.methods.choices import is_greedy
from tdlab.methods.value_functions import ValueFunction

COMMON = frozenset({"alpha", "gamma", "q0", "features"})
EXPLORING = frozenset({"epsilon", "exploration", "practice"})
BOOTSTRAPPING = frozenset({"n", "lam", "trace", "planning", "average_reward", "beta", "centring"})
# Once gamma and alpha are given these default to off, so `Settings.keywords` lists them only when they are on.
_OFF_UNLESS_GIVEN = "average_reward", "centring"


@dataclass(frozen=True)
class Method:
    """A method's one declaration. Options, refusals, sweeps and saving all follow from it.

    Most methods need only these fields. One that differs in more overrides the functions below, where `parts` is the
    `Assembly` that is building a learner.

    Attributes:
        name: As the command and saved files spell it.
        takes: Its keywords, besides the `COMMON` ones.
        greedy: Whether it learns about the greedy policy, whatever it does. If not, about `policy` or its behaviour.
        samples: Whether its target is the value of the next action taken, rather than a mean over actions.
        prediction: Whether it learns V of a given policy, rather than Q.
        needs: Abilities of the value function, from `value_functions.py`.
        parameters: Keywords of its own, with their defaults.
        trial_limit: Set only for a run that tries a policy out and learns nothing: the most steps in an episode.
    """

    name: str
    takes: frozenset[str] = frozenset()
    greedy: bool = False
    samples: bool = False
    prediction: bool = False
    needs: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    trial_limit: int | None = None

    is_users_code = False

    def predicts(self, settings: Settings) -> bool:
        return self.prediction

    def presets(self, env: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords that count as given, unless the user's own replace them."""
        return {}

    def usual(self, settings: Settings) -> dict[str, Any]:
        """Defaults in which it differs from other methods. `settings.env` and `settings.given` are there to read."""
        return {}

    def check(self, settings: Settings) -> None:
        """Refuse what has no meaning for this method in particular."""

    def correction(self, settings: Settings) -> str | None:
        return settings.correction or ("importance" if settings.predicts and settings.off_policy else None)

    # Each of these builds one part of the learner. `usual` is the part that the settings alone would give.

    def values(self, parts: Any, usual: Any) -> Any:
        return usual

    def behaviour(self, parts: Any, usual: Any) -> Any:
        return usual

    def target(self, parts: Any, usual: Any) -> Any:
        return usual

    def credit(self, parts: Any) -> Any:
        return parts.bootstrapping()

    def probe(self, batch: Any) -> Any:
        """Where the method is the user's own code: numbers that show what it does, for a saved file to keep."""

    def next_value(self, settings: Settings, taken: Any, best: Any) -> str:
        """For `explain`: which value stood for the next state, given the next action and the best one."""
        if (settings.n or 1) > 1:
            return f"the return over up to {settings.n - 1} more steps"
        if settings.predicts:
            return "the state's value"
        which = f"{taken}, taken next" if self.samples else f"{best}, the best" if settings.greedy else None
        return (which or "the policy's mean") + (", by the other table" if settings.double else "")

    def likely_fault(self, settings: Settings) -> str:
        """What to change if it diverges."""
        if settings.features and settings.off_policy and "lam" in self.takes and not settings.solver:
            cure = "solver='tdc' or 'lstd'" if settings.predicts else "an on-policy method such as sarsa"
            triad = "features, bootstrapping and off-policy learning together can do that"
            return f"{triad}; try a smaller alpha or {cure}"
        if settings.solver == "tdc":
            return "its steps are too long; try a smaller alpha and beta"
        if settings.correction == "importance" and not settings.predicts:
            return "products of importance ratios can be huge; try correction='retrace', or a smaller lam or n"
        overshoots = ", or another kind of trace" if settings.trace == "accumulating" else ""
        return (
            f"its steps are too long; try a smaller alpha{', lam or n' * bool(settings.lam or settings.n)}{overshoots}"
        )


class Settings:
    """Everything that decides a run but its environment and seed. Each keyword is an attribute."""

    def __init__(
        self, method: Method, value_function: ValueFunction, chosen: dict[str, Any], parameters: dict[str, Any]
    ) -> None:
        self.method, self.value_function, self.chosen, self.parameters = method, value_function, chosen, parameters
        vars(self).update(chosen)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __repr__(self) -> str:
        return f"<{self.method.name}: {', '.join(f'{name}={value}' for name, value in self.keywords.items())}>"

    def replace(self, **keywords: Any) -> Settings:
        return Settings(self.method, self.value_function, self.chosen | keywords, self.parameters)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords that give these settings again, whatever the defaults may become."""
        chosen = self.chosen | {name: self.chosen[name] or None for name in _OFF_UNLESS_GIVEN}
        return {name: value for name, value in chosen.items() if value is not None} | self.parameters

    @property
    def discount(self) -> float:
        return 1.0 if self.average_reward else self.gamma

    @property
    def predicts(self) -> bool:
        return self.method.predicts(self)

    @property
    def replays(self) -> bool:
        """Whether it is a network that learns from remembered steps."""
        return bool(getattr(self.features, "replay", 0))

    @property
    def greedy(self) -> bool:
        """Whether the target policy is the greedy one."""
        return self.method.greedy or is_greedy(self.policy)

    @property
    def off_policy(self) -> bool:
        return self.behavior is not None or (not self.predicts and (self.greedy or self.policy is not None))

    @property
    def given_policy(self) -> Any:
        """The user's policy, where the task is to learn its values; otherwise None."""
        return None if self.greedy else self.policy
