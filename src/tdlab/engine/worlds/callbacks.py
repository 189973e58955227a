"""Environments that the loop calls out to. If one fails, it halts the run, and Python raises the error."""

from typing import NamedTuple

from tdlab.engine.runs import random_word, seed_generator
from tdlab.jit import Array, Record, inline, part
from tdlab.jit.foreign import address, call, rarely

RESET, FAILED = -1, -1  # in place of an action, and of a result
TERMINATED, TRUNCATED, FLAGS = 1, 2, 2  # a result is state << FLAGS | those


@inline
def _outcome(run: Record, result: int, reward: float) -> tuple[int, float, bool]:
    if result == FAILED:
        run.last_episode = -1
        return 0, 0.0, False
    if result & TRUNCATED:
        run.deadline = 0
    return result >> FLAGS, reward, result & TERMINATED != 0


@part
class Live(NamedTuple):
    """An environment that keeps its own state and randomness."""

    function: int  # (action) -> result
    reward: Array  # where it leaves the reward

    def reset(self, run: Record, draw: int) -> int:
        return _outcome(run, call(self.function, (RESET,)), 0.0)[0]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        result = call(self.function, (action,))
        return _outcome(run, result, self.reward[0])

    def failed(self, run: Record) -> bool:
        return run.last_episode < 0


@part
class Simulated(NamedTuple):
    """A function of the state. Its generator is seeded afresh from the run's stream at each step.

    So the run depends on its seed alone, and Python can repeat exactly any step that compiled code hands over to it.
    """

    compiled: int  # (state, action, generator, reward) -> result
    in_python: int
    generator: Array  # the words of NumPy's SFC64
    reward: Array

    def reset(self, run: Record, draw: int) -> int:
        return self.step(run, 0, RESET, draw)[0]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        seed = random_word(run), random_word(run), random_word(run)
        arguments = state, action, address(self.generator), address(self.reward)
        seed_generator(self.generator, seed)
        result = call(self.compiled, arguments)
        if rarely(result < 0):
            seed_generator(self.generator, seed)
            result = call(self.in_python, arguments)
        return _outcome(run, result, self.reward[0])

    def failed(self, run: Record) -> bool:
        return run.last_episode < 0
