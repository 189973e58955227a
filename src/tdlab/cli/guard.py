"""Keeps a command's outputs off its inputs and off each other.

A command names its outputs. Its inputs are whatever Python then opens or runs, so they include the modules and data
of the user's own code, however their paths are spelled.
"""

import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tdlab.errors import InputError
from tdlab.io.files import FilePath, check_writable, is_stream

_watched: list[FilePath] = []
_early: set[Any] = set()  # what was read before the outputs were named
_remembering = threading.Event()


class _Clash(BaseException):
    """It is raised inside readers, whose own handling of errors must let it through."""


@contextmanager
def guarding() -> Iterator[None]:
    try:
        yield
    except _Clash as clash:
        raise InputError(f"cannot write {clash}: it is also an input of this command") from None
    finally:
        _watched.clear()
        _early.clear()


def writes(*paths: FilePath | None, to_come: Iterable[FilePath] = (), records: Iterable[FilePath] = ()) -> None:
    """Name every output, before anything is read outside `remembering`.

    Args:
        to_come: Those in a folder that may not exist yet.
        records: Those that the command also reads back.
    """
    named, later = [path for path in paths if path is not None], list(to_come)
    for path in named:
        check_writable(path)
    taken: dict[Any, FilePath] = {}
    with suppress(OSError, ValueError, AttributeError):  # it may be closed, or no file at all
        taken[_identity(sys.stdout.fileno())] = "standard output"
    for path in [*records, *later, *named]:
        if (identity := _identity(path)) in taken and not is_stream(path):
            raise InputError(f"cannot write {path}: it is also another output of this command, {taken[identity]}")
        taken[identity] = path
    _watched[:] = named + later
    if _watched:
        _listen()
        for path in _early:
            reads(path)


@contextmanager
def remembering() -> Iterator[None]:
    """What is read meanwhile is an input, though the outputs are not yet named."""
    _listen()
    _remembering.set()
    try:
        yield
    finally:
        _remembering.clear()


@contextmanager
def updating(output: FilePath | None, source: FilePath) -> Iterator[None]:
    """Meanwhile `source` may be read, though `output` is to replace it."""
    before = _watched.copy()
    _watched[:] = [path for path in before if path != output or not _is_same(path, source)]
    try:
        yield
    finally:
        _watched[:] = before


def reads(path: Any) -> None:
    """Refuse a file that is an output."""
    if isinstance(path, str | bytes | os.PathLike):
        if _remembering.is_set():
            _early.add(path)
        for output in _watched:
            if _is_same(path, output) and Path(output).is_file():
                raise _Clash(output)


def _is_same(one: Any, other: Any) -> bool:
    """Whether both name one file that exists."""
    with suppress(OSError, ValueError, TypeError):
        return os.path.samefile(one, other)  # noqa: PTH121
    return False


def _identity(path: FilePath | int) -> Any:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return path if isinstance(path, int) else os.path.normcase(os.path.realpath(path))


@functools.cache
def _listen() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event == "sqlite3.connect":
            reads(arguments[0])
        elif event == "exec":  # a module's source is not opened if its bytecode is cached
            reads(getattr(arguments[0], "co_filename", None))

    sys.addaudithook(hear)
