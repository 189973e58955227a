"""Ending a step of users' code that never returns."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 5  # seconds, after which a step is taken to be endless


@contextmanager
def interrupting(threads: list[int], error: type[BaseException]) -> Iterator[None]:
    """Raise `error` in these threads if the block takes too long."""

    def interrupt() -> None:
        for thread in threads:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))

    timer = threading.Timer(PATIENCE, interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
