"""What every caller of users' code has."""

import logging
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tdlab.envs.base import Environment
from tdlab.jit import Array, Part
from tdlab.usercode.callbacks import Callbacks
from tdlab.usercode.twin import Twin


class Disturbed(Exception):
    """The environment is no longer where this run left it, so the episode under way is cut off."""


class Caller:
    """Calls one piece of the user's code for the loop.

    Attributes:
        part: What the loop holds. It runs the compiled twin, where there is one.
        plain_part: The same in Python alone. Single calls use it, as checking that a twin is up to date takes longer.
    """

    part: Part
    plain_part: Part = None
    twin: Twin | None = None

    def __init__(self, callbacks: Callbacks) -> None:
        self.errors = callbacks.errors
        callbacks.callers.append(self)

    def is_stale(self) -> bool:
        """Whether the code, or something that it reads, has changed."""
        return False

    def running(self, runs: Array, notes: dict[str, Any]) -> AbstractContextManager[None]:
        """Surrounds each call of the loop. `notes` is kept with the runs when they are rebuilt or saved."""
        return nullcontext()


def tell_route(env: Environment) -> None:
    if not env.told and not env.compiled:
        env.told = True
        logging.getLogger("tdlab").warning("%s is %s.", env.name, env.route)
