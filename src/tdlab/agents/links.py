"""The Python side of environments that are users' code."""

import ctypes
import logging
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.agents.assembly import barring
from tdlab.engine.calls import FAILED, FLAGS, RESET, TERMINATED, TRUNCATED, Live, Simulated
from tdlab.engine.runs import PLAYING
from tdlab.envs.base import Environment
from tdlab.envs.bridge import LEGACY, Bridge
from tdlab.envs.simulator import Simulator
from tdlab.envs.spaces import brief
from tdlab.errors import LARGEST_VALUE, InputError, as_reward
from tdlab.jit import Array, Part

if TYPE_CHECKING:
    from tdlab.agents.batch import Batch

log = logging.getLogger("tdlab")
_compiled: weakref.WeakKeyDictionary[Simulator, tuple[Any, Any]] = weakref.WeakKeyDictionary()


class Disturbed(Exception):
    """The environment is no longer where this run left it, so the episode under way is cut off."""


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


class Link:
    """Carries exceptions across the compiled loop, which ctypes would swallow."""

    world: Part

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


class BridgeLink(Link):
    def __init__(self, env: Bridge, seed: int, barred: Array | None, current: Any) -> None:
        super().__init__()
        self.current = current  # where a continuous observation goes
        self.env, self.barred, self.masks = env, barred, dict[int, bytes]()
        self.seed = int(np.random.SeedSequence(seed, spawn_key=[1]).generate_state(1)[0])
        self.next_seed: int | None = None
        step: Any = env.env.step
        rewards: Any = self.reward.data
        errors = self.errors
        known, key, masked, low = env.rows.known.get, env.rows.key, env.masked, -LARGEST_VALUE
        actions = [env.action_at(column) for column in range(env.n_actions)]
        shared = isinstance(actions[0], int)  # an array could be changed by the environment, so each step gets its own

        # Every line here is paid for at each step, so all that is rare is left to the methods.
        def callback(column: int) -> int:
            try:
                if errors or column == RESET:
                    return FAILED if errors else self.reset() << FLAGS
                seen, reward, terminated, truncated, info = step(actions[column] if shared else env.action_at(column))
                try:
                    row, rewards[0] = known(key(seen)), reward
                except (TypeError, AttributeError, LookupError, ValueError):
                    row = None
                if row is None or masked or not low <= reward <= LARGEST_VALUE:
                    row = self.check(column, seen, reward, terminated, info)
                return row << FLAGS | (TERMINATED if terminated else TRUNCATED if truncated else 0)
            except BaseException as error:
                legacy = isinstance(error, ValueError) and "(expected 5, got 4)" in str(error)
                errors.append(InputError(f"{env.name} {LEGACY}") if legacy else error)
                return FAILED

        self.world = Live(self.expose(callback), self.reward)

    @contextmanager
    def running(self, runs: Array, notes: dict[str, Any]) -> Iterator[None]:
        env, core = self.env, self.env.env.unwrapped
        tell_route(env)
        if "generator" not in notes:
            self.next_seed = self.seed  # once: seeding every episode would repeat it
        else:
            if not env.seeded:
                env.env.reset(seed=self.seed)
            core.np_random.bit_generator.state = notes["generator"]
        env.seeded = True
        if runs["status"][0] == PLAYING and self.situation(runs) != env.left_as:
            self.errors.append(Disturbed())
        try:
            with super().running(runs, notes):
                yield
        finally:
            env.left_as = self.situation(runs)
            if self.next_seed is None:
                notes["generator"] = core.np_random.bit_generator.state

    def situation(self, runs: Array) -> Any:
        (run,) = runs
        return (
            (int(run["acting_stream"]), int(run["steps"]), self.env.fingerprint()) if run["status"] == PLAYING else None
        )

    def reset(self) -> int:
        try:
            result = self.env.env.reset(seed=self.next_seed)
        except TypeError as error:
            if "unexpected keyword argument 'seed'" in str(error):
                raise InputError(f"{self.env.name} {LEGACY}; reset must also take seed=") from None
            raise
        self.next_seed = None
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(f"{self.env.name} {LEGACY}")
        return self.check(RESET, result[0], 0.0, False, result[1])

    def check(self, column: int, seen: Any, reward: Any, terminated: bool, info: Any) -> int:
        try:
            self.reward[0] = as_reward(reward)
            if terminated and not self.env.continuous and not self.env.observation_space.contains(seen):
                return 0  # nothing follows, so nothing reads it
            row = self.env.rows.index(seen)
            if self.env.continuous:
                self.current[0], row = row, 0
            if self.env.masked and not terminated:
                self.restrict(row, info)
            return row
        except InputError as error:
            place = "reset()" if column == RESET else f"step({self.env.action_label(column)!r})"
            raise InputError(f"{self.env.name}, in {place}: {error}") from None

    def restrict(self, row: int, info: Any) -> None:
        key, actions = self.env.mask_key, self.env.n_actions
        if key not in info:
            raise InputError(f"info has no {key!r}; pass mask='the key that it has'")
        mask = np.asarray(info[key])
        if self.masks.get(row) != (bits := mask.tobytes()):
            if mask.shape != (actions,) or not mask.any():
                raise InputError(f"info[{key!r}] must mark at least one of {actions} actions, not {brief(mask)}")
            assert self.barred is not None
            self.masks[row], self.barred[row, :actions] = bits, np.where(mask, 0, -np.inf)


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
