"""The `tdlab` command. Commands import Numba, SciPy and Matplotlib only once they need them, to start quickly."""

import sys
from collections.abc import Sequence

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
    except InputError as error:
        return _refuse(str(error))
    except MemoryError as error:
        return _refuse(f"not enough memory. {error}")
    return 0


def _refuse(cause: str) -> int:
    print("tdlab:", *cause.split(), file=sys.stderr)
    return BAD_INPUT
