"""Calls from compiled code into Python."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Callbacks:
    """Those of one batch. It carries their exceptions across the loop, as ctypes would swallow them."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []  # while it holds one, every call fails
        self.callers: list[Any] = []
        self.pointers: dict[Any, Any] = {}

    def expose(self, callback: Callable[..., int]) -> int:
        """The address at which compiled code can call a function of integers."""
        pointer = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (callback.__code__.co_argcount + 1))(callback)
        self.pointers[callback] = pointer
        return ctypes.cast(pointer, ctypes.c_void_p).value or 0


@contextmanager
def hearing_ctrl_c(callbacks: Callbacks) -> Iterator[None]:
    """Setting a handler takes a while, so code that advances many times can surround all those calls too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    if sets := not _running and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    _running.append(callbacks)
    try:
        yield
    finally:
        _running.pop()
        if sets:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _interrupt(_: int, frame: Any) -> None:
    if not (frame and _running and any(frame.f_code is callback.__code__ for callback in _running[-1].pointers)):
        raise KeyboardInterrupt
    _running[-1].errors.append(KeyboardInterrupt())  # raised here, it might fall outside the callback's `try`


_running: list[Callbacks] = []  # in the main thread
