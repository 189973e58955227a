"""The `tdlab` command. Commands import Numba, SciPy and Matplotlib only once they need them, to start quickly."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from tdlab.cli import process
from tdlab.errors import InputError

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. With no `arguments`, run as the program, on its own."""
    if arguments is None:
        process.prepare()
    try:
        from tdlab.cli.app import run

        run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return process.INTERRUPTED
    except Exception as error:
        if process.interrupted.wait(0.01):  # libraries turn Ctrl-C into errors of their own
            return process.INTERRUPTED
        if not isinstance(error, InputError | MemoryError):
            raise
        cause = f"not enough memory. {error}" if isinstance(error, MemoryError) else str(error)
        with suppress(OSError):
            print("tdlab:", *cause.split(), file=sys.stderr)
        return BAD_INPUT
    return process.INTERRUPTED if process.interrupted.is_set() else 0
