"""A simulator's step as compiled code calls it: the twin where there is one, and Python behind that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tdlab.engine.worlds.callbacks import FLAGS, RESET
from tdlab.envs.variables import States
from tdlab.errors import LARGEST_VALUE
from tdlab.jit.generators import generator_at
from tdlab.jit.user.entries import entry_for
from tdlab.usercode.twin import DUE, FAILED, Twin, floats_at


def twin_of(env: Any, rng_at: Any = generator_at) -> Twin | None:
    """Compile a simulator for one kind of `rng`, again if anything that it reads has changed. None if it cannot be."""
    if not isinstance(states := env.states, States):
        return None
    live = np.zeros(0, bool) if env.mask is None else env.mask.any(axis=1)
    start = env.start if callable(env.start) else np.array([np.ravel(states.encode(state)) for state in env.start])
    functions = env.function, start if callable(start) else start.tobytes(), states.decode, states.encode
    code = env.code if rng_at is generator_at else env.scripted_code

    def write(twin: Twin) -> Any:
        from tdlab.jit.user.simulators import write_simulator

        return write_simulator(twin, env.function, start, states, env.actions, live, LARGEST_VALUE, rng_at)

    facts = live.tobytes(), states.axes, states.tupled, states.kind, env.actions, rng_at is generator_at
    return code.twin((*functions, facts), lambda twin: entry_for(twin, lambda: write(twin)))


class Stepper:
    """`words` are the state of `rng`. Putting them back lets a step be taken again."""

    harmless: tuple[type[Exception], ...] = ()

    def __init__(self, env: Any, twin: Twin | None, rng: Any, words: Any) -> None:
        self.env, self.twin, self.rng, self.words, self.reward = env, twin, rng, words, np.zeros(1)

    def callback(self, errors: list[BaseException], plain: bool = False) -> Callable[..., int]:
        env, reward, step = self.env, self.reward, self.compared if self.twin and not plain else self.in_python
        size = env.states.points.size if env.continuous else 0

        def callback(row: int, column: int, _generator: int, _reward: int) -> int:
            try:
                if errors:
                    return FAILED
                here: Any = floats_at(row, size) if size else row
                after, reward[0], terminated = step(here, column)
                if size:
                    here[:], after = after, 0
                return after << FLAGS | terminated
            except self.harmless:
                return FAILED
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
