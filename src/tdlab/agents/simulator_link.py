"""The Python side of a simulator that the compiled loop steps."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.agents.assembly import barring
from tdlab.agents.bridge_link import BridgeLink
from tdlab.agents.links import Link, tell_route
from tdlab.engine.calls import FLAGS, RESET, Simulated
from tdlab.envs.bridge import Bridge
from tdlab.envs.simulator import Simulator
from tdlab.errors import LARGEST_VALUE
from tdlab.usercode.twin import DUE, FAILED, Twin, floats_at

if TYPE_CHECKING:
    from tdlab.agents.batch import Batch


def link_to(env: Any, batch: "Batch") -> "Link":
    """The batch's link, or a new one if it has none or a simulator's code has changed."""
    barred = batch.memory.get("barred")
    if isinstance(env, Bridge):
        return batch.link or BridgeLink(env, int(batch.seeds[0]), barred, batch.memory.get("current"))
    twin = refresh(env)
    if barred is not None and env.masked and (not batch.link or batch.link.mask is not env.mask):
        barred[:, : env.n_actions] = barring(env.mask)
    unchanged = batch.link and batch.link.twin is twin and batch.link.mask is env.mask
    return batch.link if unchanged else SimulatorLink(env, twin)


class SimulatorLink(Link):
    def __init__(self, env: Simulator, twin: Twin | None) -> None:
        super().__init__()
        self.env, self.twin, self.mask, self.rng = env, twin, env.mask, np.random.Generator(np.random.SFC64())
        self.words = floats_at(self.rng.bit_generator.ctypes.state_address, 5).view(np.uint64)
        errors, reward, step = self.errors, self.reward, self.compared if twin else self.in_python

        def callback(row: int, column: int, _generator: int, _reward: int) -> int:
            try:
                if errors:
                    return FAILED
                here: Any = floats_at(row, env.points.size) if env.continuous else row
                after, reward[0], terminated = step(here, column)
                if env.continuous:
                    here[:], after = after, 0
                return after << FLAGS | terminated
            except BaseException as error:
                errors.append(error)
                return FAILED

        in_python = self.expose(callback)
        self.world = Simulated(twin.address if twin else in_python, in_python, self.words, reward)

    def in_python(self, here: Any, column: int) -> tuple[Any, float, bool]:
        if column == RESET:
            return self.env.first_row(self.rng), 0.0, False
        return self.env.transition(here, column, self.rng)

    def compared(self, here: Any, column: int) -> Any:
        env, twin, seed = self.env, self.twin, self.words.copy()
        assert twin is not None

        def compiled() -> Any:
            point, self.reward[0] = here.copy() if env.continuous else None, 0.0
            row = here if point is None else point.ctypes.data
            result = twin.function.ctypes(row, column, self.words.ctypes.data, self.reward.ctypes.data)
            self.words[:] = seed
            if result in (FAILED, DUE):
                return result
            return result >> FLAGS if point is None else point, self.reward.item(), bool(result & 1)

        def describe() -> str:
            return "its start" if column == RESET else env.place(env.state_label(here), env.actions[column])

        return twin.repeat(compiled, lambda: self.in_python(here, column), describe)


def refresh(env: Simulator) -> Twin | None:
    """Compile a simulator, again if its code or anything that it reads has changed. None if it cannot be."""
    from tdlab.jit.user.simulators import compile_simulator, continuous_states, numbered_states

    def build(twin: Twin) -> Any:
        states = continuous_states(env.points.size) if env.continuous else numbered_states(env.coding.ranges)
        return compile_simulator(twin, env.function, env.start, states, env.tupled, env.actions, live, LARGEST_VALUE)

    env.read_legal()
    live = np.zeros(0, bool) if env.mask is None else env.mask.any(axis=1)
    twin = env.code.twin((env.function, env.start, live.tobytes()), build)
    env.route = "compiled" if twin else f"stepped in Python, as {env.code.obstacle}"
    tell_route(env)
    return twin
