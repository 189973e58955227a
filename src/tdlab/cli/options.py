"""The options that commands share. Values arrive as text, and the library checks what they turn into."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import tdlab
from tdlab.cli.guard import reads
from tdlab.cli.parsing import as_number, key_values
from tdlab.envs.base import Environment
from tdlab.envs.loaders.table_files import read_npy, read_table
from tdlab.envs.make import make
from tdlab.envs.maps import names_a_file

_SETTINGS = Group("Settings", sort_key=1)
_OUTPUT = Group("Output", sort_key=2)

EnvName = Annotated[str, Parameter(help="A name that 'tdlab envs' lists, or a map file.")]
EnvArgs = Annotated[
    tuple[str, ...],
    Parameter(metavar="KEY=VALUE", help="A setting of the environment, such as slip=0.1. Repeat it for more."),
]
Number = Annotated[str | None, Parameter(metavar="X")]
Count = Annotated[str | None, Parameter(metavar="N")]
Word = Annotated[str | None, Parameter(metavar="WORD")]
WordOrFile = Annotated[str | None, Parameter(metavar="WORD|FILE")]
Gamma = Annotated[Number, Parameter(help="The discount. The default is the environment's own, else 0.99.")]
Plot = Annotated[str | None, Parameter(metavar="FILE", group=_OUTPUT, help="Save a picture: .png, .svg or .pdf.")]
OutFile = Annotated[str | None, Parameter(metavar="FILE", group=_OUTPUT)]
Transfer = Annotated[bool, Parameter(help="Accept an environment that has changed since the agent was saved.")]
Json = Annotated[bool, Parameter(group=_OUTPUT, help="Print one JSON object and nothing else.")]


@Parameter(name="*", group=_SETTINGS)
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """The keywords of the methods.

    Attributes:
        alpha: The step size, or a schedule such as '1/n' or 'linear(0.5, 0.01, steps=1e6)'. By default it decays.
        epsilon: The chance of a random action, or a schedule such as 'linear(1, 0.1, episodes=500)'.
        exploration: Another way to explore: 'softmax(0.5)' or 'ucb(2)'.
        q0: The initial values: a number or a table file.
        n: Look this many steps ahead.
        lam: Lambda, from 0 (one step) to 1 (Monte Carlo).
        trace: With --lam: accumulating, replacing or dutch.
        correction: Off-policy, with --n or --lam: watkins, tree-backup, retrace or importance.
        double: Double learning.
        planning: Dyna: replay this many remembered steps after each real one.
        average_reward: Learn the reward per step of a task that never ends.
        beta: The step size of the average reward.
        policy: The policy whose values to learn: random, greedy or a table file.
        behavior: The policy to follow in off-policy prediction: random or a table file.
        visits: Monte Carlo: first or every.
        sampling: Off-policy Monte Carlo: weighted or ordinary.
        exploring_starts: Monte Carlo: begin each episode with a random state and action.
        practice: In a long run, also practise from random states. The default where outcomes are random.
        features: Learn with tiles, fourier, aggregate or mlp, such as 'tiles(16, 8)', or with a .npy matrix.
        solver: For td with features: semi-gradient, tdc or lstd.
    """

    alpha: Number = None
    gamma: Gamma = None
    epsilon: Number = None
    exploration: Word = None
    q0: Annotated[str | None, Parameter(name="--q0", metavar="X|FILE")] = None
    n: Annotated[Count, Parameter(name="--n")] = None
    lam: Number = None
    trace: Word = None
    correction: Word = None
    double: bool | None = None
    planning: Count = None
    average_reward: bool | None = None
    beta: Number = None
    policy: WordOrFile = None
    behavior: WordOrFile = None
    visits: Word = None
    sampling: Word = None
    exploring_starts: bool | None = None
    practice: Annotated[bool | None, Parameter(negative="--no-practice")] = None
    features: WordOrFile = None
    solver: Word = None

    def keywords(self, env: Environment) -> dict[str, Any]:
        """Those that were given, as a method takes them."""
        return {name: setting(name, given, env) for name, given in vars(self).items() if given is not None}


def setting(name: str, given: str | bool | None, env: Environment) -> Any:
    """A number, or the table in a file. Words and schedules stay text."""
    if not isinstance(given, str):
        return given
    if name == "features" and given.lower().endswith(".npy"):
        return tdlab.Linear(read_npy(Path(given)))
    value = as_number(given)
    if name in ("policy", "behavior", "q0") and names_a_file(value):
        return read_table(given, env, name)
    return given if name in ("policy", "behavior") else value


def environment(name: str, env_args: tuple[str, ...]) -> Environment:
    keywords = key_values(env_args)
    for value in keywords.values():
        reads(value)  # the environment may open it through a library that Python does not see into
    return make(name, **keywords)
