"""Writing to standard output: text, tables and JSON."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table

from tdlab.errors import InputError
from tdlab.files import as_json


def terminal() -> Console:
    """Markup is off, so that users' names and labels print as they are."""
    return Console(markup=False, emoji=False, highlight=False)


def show(*parts: RenderableType, style: str | None = None) -> None:
    """Print each part on lines of its own. Sentences are wrapped for a terminal, and left whole for a pipe."""
    console = terminal()
    with console.capture() as captured:
        for part in parts:
            console.print(part, style=style, soft_wrap=isinstance(part, str) and not console.is_terminal)
    _write(captured.get())


def show_lines(text: str) -> None:
    """Print columns that are already lined up, and that wrapping would spoil."""
    _write(text + "\n")


def show_json(report: dict[str, Any]) -> None:
    _write(as_json(report) + "\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Sequence[str] = ()) -> Table:
    made = Table(box=None, pad_edge=False)
    for heading in headings:
        made.add_column(heading, justify="right" if heading in numeric else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(str, row))
    return made


def _write(text: str) -> None:
    """When the reader has left, as `head` does, carry on quietly: there may still be files to save."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None
