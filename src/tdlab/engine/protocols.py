"""What each kind of part must do. `run` is always the record of one run, from `runs.py`."""

from typing import Any, NamedTuple, Protocol

from tdlab.engine.runs import Step
from tdlab.jit import Array, Fixed, Record, Vector


class World(Protocol):
    """An environment. `draw` is a random number for it to use."""

    def reset(self, run: Record, draw: int) -> int:
        """The first state of an episode."""

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode terminated."""

    def failed(self, run: Record) -> bool:
        """Whether the latest call raised an error in the user's code."""


class Shape(Protocol):
    """How a row of action values is cut into the vectors that the CPU works on."""

    @property
    def width(self) -> Fixed: ...

    def vectors(self) -> int: ...

    def holding(self, actions: int) -> "Shape":
        """The shape of a row in which only the first so many actions can be legal."""

    def pick_reaching(self, row: Any, floor: float, draw: int) -> int:
        """One of the actions whose values reach the floor, each equally likely."""


class ActionValues(Protocol):
    """One state's row of values. Illegal actions hold -inf."""

    @property
    def shape(self) -> Shape: ...

    def at(self, action: int) -> float: ...

    def vector(self, i: int) -> Vector: ...

    def best(self) -> float: ...

    def pick(self, threshold: int, draw: int) -> int:
        """Any legal action if the draw is below the threshold, else a greedy one."""


class Mask(Protocol):
    def restrict(self, row: ActionValues, state: int) -> ActionValues: ...


class Values(Protocol):
    """A value function, as policies read it."""

    def value(self, run: Record, state: int, action: int) -> float: ...

    def row(self, run: Record, state: int) -> ActionValues: ...

    def roles(self, run: Record) -> "Roles": ...


class Weights(Values, Protocol):
    """A value function that one update can move."""

    def cell(self, run: Record, state: int, action: int) -> int:
        """Where this pair's visits are counted, for its step size."""

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        """w += amount * gradient of Q(s, a)"""


class LinearWeights(Weights, Protocol):
    """One whose gradient is a list of features, as traces need. A table is linear, with one active feature."""

    @property
    def weights(self) -> Array: ...

    def active(self) -> int: ...

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        """The index in `weights` of the kth active feature, and its amount."""


class Roles(NamedTuple):
    """The value functions of one update. They are the same, except in double learning and with a target network."""

    learner: Any  # is updated, and selects the next action
    evaluator: Any  # says what that action is worth
    differ: bool


class Encoder(Protocol):
    @property
    def width(self) -> int: ...

    def encode(self, points: Array, first: int, entries: Array, out: int) -> None:
        """Write the `width` active features of the point at `first` into `entries`, from `out` on."""


class Schedule(Protocol):
    """A number that may change. `place` is a cell for a step size, and a state for exploration."""

    def now(self, run: Record, place: int) -> float: ...

    def visit(self, run: Record, place: int, weight: float) -> float:
        """Count a visit, and give the number for it."""


class Policy(Protocol):
    def choose(self, row: ActionValues, run: Record, state: int, draw: int) -> int: ...

    def probability(self, row: ActionValues, run: Record, state: int, action: int) -> float: ...

    def expectation(self, outlook: Any, run: Record, state: int) -> float:
        """The mean of a next state's values under this policy."""

    def note(self, run: Record, state: int, action: int) -> None:
        """Count a step that was really taken."""


class Target(Protocol):
    @property
    def policy(self) -> Policy:
        """The policy whose values are learned."""

    def bootstrap(self, q: Roles, run: Record, state: int, action: int) -> float:
        """v_next: what a state is worth. `action` is the one taken there, if the target looks ahead."""

    def looks_ahead(self) -> bool:
        """Whether the next action is chosen before the update, as Sarsa's is."""

    def own_action_is_given(self) -> bool:
        """False for V(s), which averages over its own action too, so that off-policy that action is weighted."""


class Objective(Protocol):
    def discount(self, run: Record, state: int) -> float:
        """Gamma, for the step that led to this state."""

    def backup(self, run: Record, step: Step, v_next: float) -> float:
        """The return of a step: reward + gamma * v_next."""

    def start_average(self, run: Record, step: Step) -> None:
        """See a step before anything is learned from it, as centring takes its first average from the reward."""

    def update_average(self, run: Record, estimate: float, error: float) -> None:
        """Learn whatever the objective itself estimates, from an estimate and its TD error."""

    def common_value(self, run: Record) -> float:
        """What must be added to every stored value to give the true one."""


class Practice(Protocol):
    def has_begun(self, run: Record) -> bool: ...

    def plan(self, run: Record, length: int) -> None:
        """After an episode of this length, or 0 for a round of practice: set `run.practising` and `run.deadline`."""

    def start_round(self, world: World, run: Record, draw: int) -> int:
        """The first state of a round."""

    def steer(self, learner: Any, run: Record) -> None:
        """Change `run.action`, if practice has another in mind."""

    def meet(self, run: Record, step: Step) -> None:
        """Note a step that was taken."""


class Credit(Protocol):
    """Decides which estimates a step moves. It holds whatever it must remember between steps."""

    def assign(self, learner: Any, run: Record, step: Step) -> None: ...

    def close(self, learner: Any, run: Record) -> None:
        """The episode has ended, or was cut off."""

    def is_sound(self) -> bool:
        """Whether what a saved file gave it is safe to index with. This one runs in Python."""


class Recorder(Protocol):
    def saw_step(self, run: Record, step: Step) -> None: ...

    def saw_update(self, q: Roles, run: Record, step: Step, v_next: float, target: float, alpha: float) -> None: ...

    def saw_result(self, q: Roles, run: Record, step: Step) -> None: ...


class Metric(Protocol):
    def read_at(self, learner: Any, run: Record, point: int) -> None:
        """Measure the run for this point of its curve."""
