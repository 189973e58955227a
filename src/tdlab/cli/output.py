"""Writing to standard output: text, tables and JSON."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table

from tdlab.errors import InputError
from tdlab.io.files import as_json


def terminal() -> Console:
    """Markup is off, so that users' names and labels print as they are."""
    return Console(markup=False, emoji=False, highlight=False)


@contextmanager
def printing() -> Iterator[Console]:
    """A console whose output is written in one piece at the end."""
    console = terminal()
    with _writing():
        with console.capture() as captured:
            yield console
        print(captured.get(), end="", flush=True)


def show(*parts: RenderableType, style: str | None = None) -> None:
    """Print each part on lines of its own. Sentences are wrapped for a terminal, and left whole for a pipe."""
    with printing() as console:
        for part in parts:
            console.print(part, style=style, soft_wrap=isinstance(part, str) and not console.is_terminal)


def show_lines(text: str) -> None:
    """Print columns that are already lined up, and that wrapping would spoil."""
    with _writing():
        print(text, flush=True)


def show_json(report: dict[str, Any]) -> None:
    show_lines(as_json(report))


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Sequence[str] = ()) -> Table:
    made = Table(box=None, pad_edge=False)
    for heading in headings:
        made.add_column(heading, justify="right" if heading in numeric else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(str, row))
    return made


@contextmanager
def _writing() -> Iterator[None]:
    """When the reader has left, as `head` does, carry on quietly: there may still be files to save."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None
