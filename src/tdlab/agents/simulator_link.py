"""The Python side of a simulator that the compiled loop steps."""

import ctypes
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.agents.assembly import barring
from tdlab.agents.bridge_link import BridgeLink
from tdlab.agents.links import Link, tell_route
from tdlab.engine.calls import FAILED, FLAGS, RESET, Simulated
from tdlab.envs.bridge import Bridge
from tdlab.envs.simulator import Simulator
from tdlab.errors import LARGEST_VALUE
from tdlab.jit import Array

if TYPE_CHECKING:
    from tdlab.agents.batch import Batch

_compiled: weakref.WeakKeyDictionary[Simulator, tuple[Any, Any]] = weakref.WeakKeyDictionary()


def link_to(env: Any, batch: "Batch") -> "Link":
    """The batch's link, or a new one if it has none or a simulator's code has changed."""
    barred = batch.memory.get("barred")
    if isinstance(env, Bridge):
        return batch.link or BridgeLink(env, int(batch.seeds[0]), barred, batch.memory.get("current"))
    compiled = refresh(env)
    if barred is not None and env.masked and (not batch.link or batch.link.mask is not env.mask):
        barred[:, : env.n_actions] = barring(env.mask)
    unchanged = batch.link and batch.link.compiled is compiled and batch.link.mask is env.mask
    return batch.link if unchanged else SimulatorLink(env, compiled)


class SimulatorLink(Link):
    def __init__(self, env: Simulator, compiled: Any) -> None:
        super().__init__()
        self.compiled, self.mask, rng = compiled, env.mask, np.random.Generator(np.random.SFC64())
        words = np.ctypeslib.as_array((ctypes.c_uint64 * 5).from_address(rng.bit_generator.ctypes.state_address))
        errors, reward = self.errors, self.reward

        def callback(row: int, column: int, _generator: int, _reward: int) -> int:
            try:
                if errors:
                    return FAILED
                here: Any = _floats_at(row, env.points.size) if env.continuous else row
                after, reward[0], terminated = (
                    (env.first_row(rng), 0, 0) if column == RESET else env.transition(here, column, rng)
                )
                if env.continuous:
                    here[:], after = after, 0
                return after << FLAGS | terminated
            except BaseException as error:
                errors.append(error)
                return FAILED

        in_python = self.expose(callback)
        self.world = Simulated(self.compiled.address if self.compiled else in_python, in_python, words, reward)


def _floats_at(address: int, size: int) -> Array:
    return np.ctypeslib.as_array((ctypes.c_double * size).from_address(address))


def refresh(env: Simulator) -> Any:
    """Compile a simulator, again if its code or anything that it reads has changed. None if it cannot be."""
    from tdlab.jit.functions import Uncompilable, fingerprint
    from tdlab.jit.simulators import compile_simulator, continuous_states, numbered_states

    known, now = _compiled.get(env), fingerprint((env.function, env.start, env.legal))
    if known and known[0] == now:
        return known[1]
    if known:
        env.read_legal()
    if known and known[1] is None:  # in Python nothing else goes stale
        _compiled[env] = now, None
        return None
    states = continuous_states(env.points.size) if env.continuous else numbered_states(env.coding.ranges)
    live = np.zeros(0, bool) if env.mask is None else env.mask.any(axis=1)
    try:
        compiled = compile_simulator(env.function, env.start, states, env.tupled, env.actions, live, LARGEST_VALUE)
        env.route = "compiled"
    except Uncompilable as obstacle:
        compiled, env.route = None, f"stepped in Python, as it cannot be compiled: {obstacle}"
        tell_route(env)
    _compiled[env] = now, compiled
    return compiled
