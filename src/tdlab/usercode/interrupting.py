"""Ending a step of users' code that never returns, and sparing work that must not be left half done."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 5  # seconds, after which a step is taken to be endless
_spared: list[int] = []  # threads


@contextmanager
def interrupting(threads: list[int], error: type[BaseException]) -> Iterator[None]:
    """Raise `error` in these threads if the block takes too long."""

    def interrupt() -> None:
        over.wait(PATIENCE)
        for thread in threads:
            while thread in _spared and not over.wait(0.05):
                pass
            if not over.is_set():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))

    over, watcher = threading.Event(), threading.Thread(target=interrupt)
    try:
        watcher.start()  # it waits for the thread, so Ctrl-C often lands here
        yield
    finally:
        over.set()
        if watcher.is_alive():
            watcher.join()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Both `interrupting` and Ctrl-C wait for the block to end."""
    with holding_ctrl_c(lambda _: True):
        _spared.append(threading.get_ident())
        try:
            yield
        finally:
            _spared.remove(threading.get_ident())


@contextmanager
def holding_ctrl_c(holds: Callable[[Any], bool]) -> Iterator[None]:
    """If Ctrl-C lands in a frame for which this `holds`, what its handler raises waits for the block to end."""
    usual, held = signal.getsignal(signal.SIGINT), list[BaseException]()
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def hear(number: int, frame: Any) -> None:
        try:
            usual(number, frame)
        except BaseException as error:
            if not holds(frame):
                raise
            held.append(error)

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            raise held[0]
