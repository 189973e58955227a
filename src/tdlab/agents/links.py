"""The Python side of environments that are users' code."""

import ctypes
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tdlab.envs.base import Environment
from tdlab.jit import Array, Part
from tdlab.usercode.twin import Twin

log = logging.getLogger("tdlab")


class Disturbed(Exception):
    """The environment is no longer where this run left it, so the episode under way is cut off."""


class Link:
    """Carries exceptions across the compiled loop, which ctypes would swallow."""

    world: Part
    twin: Twin | None = None

    def __init__(self) -> None:
        self.errors: list[BaseException] = []  # while it holds one, every call fails
        self.reward = np.zeros(1)

    def expose(self, callback: Callable[..., int]) -> int:
        self.code = callback.__code__
        self.pointer = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (self.code.co_argcount + 1))(callback)
        return ctypes.cast(self.pointer, ctypes.c_void_p).value or 0

    @contextmanager
    def running(self, runs: Array, notes: dict[str, Any]) -> Iterator[None]:
        """`notes` is what the link keeps with the runs, when they are rebuilt or saved."""
        ours = threading.current_thread() is threading.main_thread()
        ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if ours:
            signal.signal(signal.SIGINT, self.interrupt)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.errors:
            error, self.errors[:] = self.errors[-1], []
            if not isinstance(error, Disturbed):
                raise error

    def interrupt(self, _: int, frame: Any) -> None:
        if frame is None or frame.f_code is not self.code:
            raise KeyboardInterrupt
        self.errors.append(KeyboardInterrupt())  # raised here, it might fall outside the callback's `try`


def tell_route(env: Environment) -> None:
    if not env.told and not env.compiled:
        env.told = True
        log.warning("%s is %s.", env.name, env.route)
