"""The Python side of a simulator that the compiled loop steps."""

from typing import Any

import numpy as np

from tdlab.engine.worlds.callbacks import FLAGS, RESET, Simulated
from tdlab.envs.simulator import Simulator
from tdlab.errors import LARGEST_VALUE
from tdlab.runtime.callbacks.base import Caller, tell_route
from tdlab.runtime.layout import Layout
from tdlab.usercode.twin import DUE, FAILED, Twin, floats_at, open_generator


class SimulatorCaller(Caller):
    def __init__(self, env: Simulator, layout: Layout) -> None:
        super().__init__(layout.callbacks)
        self.env, self.twin, self.mask, self.reward = env, refresh(env), env.mask, np.zeros(1)
        self.rng, self.words = open_generator()
        if layout.masks and env.masked:
            layout.masks.allow(slice(None), env.mask)
        plain = layout.callbacks.expose(self.callback(self.in_python))
        self.part = Simulated(plain, plain, self.words, self.reward)
        if self.twin:
            self.plain_part, checked = self.part, layout.callbacks.expose(self.callback(self.compared))
            self.part = Simulated(self.twin.address, checked, self.words, self.reward)

    def is_stale(self) -> bool:
        return refresh(self.env) is not self.twin or self.env.mask is not self.mask

    def callback(self, step: Any) -> Any:
        env, errors, reward = self.env, self.errors, self.reward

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

        return callback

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
    env.compiled = bool(twin)
    env.route = "compiled" if twin else f"stepped in Python, as {env.code.obstacle}"
    tell_route(env)
    return twin
