"""The options that commands share. Values arrive as text, and the library checks what they turn into."""

from collections.abc import Mapping
from dataclasses import make_dataclass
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
from tdlab.methods.keywords import KEYWORDS, Keyword

_SETTINGS = Group("Settings", sort_key=1)
_OUTPUT = Group("Output", sort_key=2)

EnvName = Annotated[str, Parameter(help="A name that 'tdlab envs' lists, a map or a model file, or problem.py.")]
EnvArgs = Annotated[
    tuple[str, ...],
    Parameter(metavar="KEY=VALUE", help="A setting of the environment, such as slip=0.1. Repeat it for more."),
]
Number = Annotated[str | None, Parameter(metavar="X")]
Count = Annotated[str | None, Parameter(metavar="N")]
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
Word = Annotated[str | None, Parameter(metavar="WORD")]
WordOrFile = Annotated[str | None, Parameter(metavar="WORD|FILE")]
Gamma = Annotated[Number, Parameter(help=KEYWORDS["gamma"].help)]
Plot = Annotated[str | None, Parameter(metavar="FILE", group=_OUTPUT, help="Save a picture: .png, .svg or .pdf.")]
XVariable = Annotated[
    str | None,
    Parameter(name="--x", metavar="NAME", group=_OUTPUT, help="For --plot: the state variable to draw across."),
]
YVariable = Annotated[
    str | None,
    Parameter(name="--y", metavar="NAME", group=_OUTPUT, help="For --plot: the state variable to draw upwards."),
]
At = Annotated[
    tuple[str, ...],
    Parameter(metavar="NAME=VALUE", group=_OUTPUT, help="For --plot: where to hold another variable. Repeat it."),
]
OutFile = Annotated[str | None, Parameter(metavar="FILE", group=_OUTPUT)]
Transfer = Annotated[bool, Parameter(help="Accept an environment that has changed since the agent was saved.")]
Json = Annotated[bool, Parameter(group=_OUTPUT, help="Print one JSON object and nothing else.")]


def as_options(keywords: Mapping[str, Keyword], group: Group = _SETTINGS) -> Any:
    """A dataclass with an option for each keyword. One that is not given stays None."""
    fields = []
    for name, keyword in keywords.items():
        option, is_switch = name.replace("_", "-"), keyword.metavar is None
        negative = [f"--no-{option}"] if is_switch and keyword.default else []
        parameter = Parameter(name=f"--{option}", help=keyword.help, metavar=keyword.metavar, negative=negative)
        fields.append((name, Annotated[bool | None if is_switch else str | None, parameter], None))
    made = make_dataclass("Options", fields, frozen=True, kw_only=True)
    made.__module__ = __name__  # Cyclopts would take it for a class of the standard library, and not look inside
    return Parameter(name="*", group=group)(made)


MethodOptions: Any = as_options(KEYWORDS)


def with_parameters(parameters: Mapping[str, Any]) -> Any:
    """`MethodOptions` and a method's own parameters, given their defaults."""
    return as_options(KEYWORDS | {name: _own_keyword(usual) for name, usual in parameters.items()})


def _own_keyword(usual: Any) -> Keyword:
    metavar = None if isinstance(usual, bool) else "X"
    return Keyword(f"The method's own. The default is {usual}.", metavar, lambda name, value, s: value, default=True)


def given_in(options: Any) -> dict[str, Any]:
    return {name: given for name, given in vars(options).items() if given is not None}


def setting(name: str, given: str | bool | None, env: Any) -> Any:
    """A number, or the table in a file. Words and schedules stay text."""
    if not isinstance(given, str):
        return given
    forms, value = (KEYWORDS[name].metavar or "").split("|") if name in KEYWORDS else [], as_number(given)
    if name == "features":
        return tdlab.Linear(read_npy(Path(given))) if given.lower().endswith(".npy") else value
    if "FILE" in forms and names_a_file(value):
        return read_table(given, env, name)
    return given if forms == ["WORD", "FILE"] else value


def environment(name: str, env_args: tuple[str, ...], **more: Any) -> Environment:
    keywords = key_values(env_args) | more
    for value in keywords.values():
        reads(value)  # the environment may open it through a library that Python does not see into
    return make(name, **keywords)
