"""The list of commands, and the parsing of a command line."""

from collections.abc import Callable, Sequence
from importlib import metadata
from typing import Literal

from cyclopts import App, CycloptsError, Parameter, UnknownCommandError, UnusedCliTokensError

from tdlab.cli.book import book
from tdlab.cli.check import check
from tdlab.cli.envs import envs
from tdlab.cli.evaluate import evaluate
from tdlab.cli.explain import explain
from tdlab.cli.fit import fit
from tdlab.cli.game import game
from tdlab.cli.guard import guarding
from tdlab.cli.lab import lab
from tdlab.cli.methods import with_own_options
from tdlab.cli.output import printing, show_lines
from tdlab.cli.solve import solve
from tdlab.cli.sweep import sweep
from tdlab.cli.train import train
from tdlab.errors import InputError, one_of


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and options. In ~/.bashrc: source <(tdlab completion bash)"""
    show_lines(app.generate_completion(shell=shell))


COMMANDS: list[Callable[..., None]] = [train, sweep, fit, solve, check, evaluate, explain, book, lab, envs, completion]


def _app(commands: list[Callable[..., None]]) -> App:
    made = App(
        name="tdlab",
        help="Temporal-difference learning at compiled speed, checked against exact answers. Try: tdlab train cliff",
        help_format="plaintext",
        version=lambda: metadata.version("tdlab"),
        default_parameter=Parameter(negative=(), show_default=False),
    )
    for position, command in enumerate(commands):
        made.command(command, sort_key=position)
    return made


app = _app(COMMANDS)
app.command(game)


@guarding()
def run(arguments: Sequence[str]) -> None:
    named = next((command for command in COMMANDS if command.__name__ in arguments[:1]), None)
    parser = _app([extended]) if named and (extended := with_own_options(named, arguments)) else app
    try:
        command, bound, _ = parser.parse_args(list(arguments), print_error=False, exit_on_error=False)
    except UnusedCliTokensError as error:
        extra = " ".join(error.unused_tokens or [])
        raise InputError(f"unexpected {extra!r}; options begin with --, and a value with spaces needs quotes") from None
    except CycloptsError as error:
        if isinstance(error, UnknownCommandError) and arguments[0] == "game":
            one_of("game", arguments[1], [name for name in game if not name.startswith("-")])
        if isinstance(error, UnknownCommandError):
            one_of("command", arguments[0], [*(known.__name__ for known in COMMANDS), "game", "--help", "--version"])
        raise InputError(str(error)) from None
    # --help and --version go through our own output, which a closed pipe does not upset.
    if "console" in bound.signature.parameters:
        with printing() as console:
            command(**bound.arguments | {"console": console})
    else:
        command(*bound.args, **bound.kwargs)
