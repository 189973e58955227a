"""The Python side of a Gymnasium environment that the compiled loop steps."""

import dis
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np

from tdlab.engine.runs import PLAYING
from tdlab.engine.worlds.callbacks import FAILED, FLAGS, RESET, TERMINATED, TRUNCATED, Live
from tdlab.envs.gym.bridge import LEGACY, Bridge
from tdlab.envs.gym.chance import set_state, state_of
from tdlab.envs.gym.pauses import leave_mark, take_mark
from tdlab.errors import LARGEST_VALUE, InputError, as_reward
from tdlab.jit import Array
from tdlab.runtime.callbacks.base import Caller, Disturbed, tell_route
from tdlab.runtime.layout import Layout
from tdlab.usercode.binding import signature


def _wrapper_could_not_unpack(error: BaseException) -> bool:
    """Whether it arose where a wrapper takes the five results of the step beneath it."""
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if not (place and isinstance(place.tb_frame.f_locals.get("self"), gymnasium.Wrapper)):
        return False
    code = place.tb_frame.f_code
    return code.co_name == "step" and tuple(code.co_code[place.tb_lasti :][:2]) == (dis.opmap["UNPACK_SEQUENCE"], 5)


class GymCaller(Caller):
    def __init__(self, env: Bridge, layout: Layout) -> None:
        super().__init__(layout.callbacks)
        self.env, self.layout, self.masks, self.reward = env, layout, dict[int, bytes](), np.zeros(1)
        self.seed = int(np.random.SeedSequence(int(layout.seeds[0]), spawn_key=[1]).generate_state(1)[0])
        self.next_seed: int | None = None
        step: Any = None
        rewards: Any = self.reward.data
        errors = self.errors
        known, key, masked, low = env.rows.known.get, env.rows.key, env.masked, -LARGEST_VALUE
        actions = [env.action_sent(column) for column in range(env.n_actions)]
        shared = np.isscalar(actions[0])  # an array could be changed by the environment, so each step gets its own

        def find_step() -> None:
            nonlocal step
            step = env.env.step

        # Every line here is paid for at each step, so all that is rare is left to the methods.
        def callback(column: int) -> int:
            try:
                if errors or column == RESET:
                    return FAILED if errors else self.reset() << FLAGS
                result = step(actions[column] if shared else env.action_sent(column))
                try:
                    seen, reward, terminated, truncated, info = result
                except ValueError, TypeError:
                    raise InputError(f"{env.name} {LEGACY}") from None
                try:
                    row, rewards[0] = known(key(seen)), reward
                except TypeError, AttributeError, LookupError, ValueError:
                    row = None
                if row is None or masked or not low <= reward <= LARGEST_VALUE:
                    row = self.check(column, seen, reward, terminated, truncated, info)
                return row << FLAGS | (TERMINATED if terminated else self.truncate() if truncated else 0)
            except BaseException as error:
                errors.append(InputError(f"{env.name} {LEGACY}") if _wrapper_could_not_unpack(error) else error)
                return FAILED

        self.part, self.find_step = Live(layout.callbacks.expose(callback), self.reward), find_step

    @contextmanager
    def running(self, runs: Array, notes: dict[str, Any]) -> Iterator[None]:
        env, core = self.env, self.env.core
        tell_route(env)
        mark, own = take_mark(core), notes.pop("pause", "")
        self.find_step()  # now that no stand-in hides it
        if runs["status"][0] == PLAYING and mark != own:
            self.errors.append(Disturbed())
        try:
            with env.drawing_from(self.seed):
                if mark != own:
                    self.take_over(int(runs["steps"][0]), notes)
                try:
                    yield
                finally:
                    if self.next_seed is None:
                        notes["generator"] = state_of(core.np_random)
        finally:
            if runs["status"][0] == PLAYING:
                notes["pause"] = secrets.token_hex(8)
                leave_mark(core, notes["pause"])

    def take_over(self, steps: int, notes: dict[str, Any]) -> None:
        """Give the environment this run's randomness, whoever had it last."""
        env = self.env
        if "generator" not in notes:
            self.next_seed = self.seed  # once: seeding every episode would repeat it
        else:
            if not env.seeded:
                env.env.reset(seed=(self.seed + steps) % 2**32)  # a new seed, for any generator that it makes itself
            set_state(env.core.np_random, notes["generator"])
        env.seeded = True

    def truncate(self) -> int:
        if self.env.truncated is not None:
            self.env.truncated.append(self.env.resets - 1)
        return TRUNCATED

    def reset(self) -> int:
        try:
            result = self.env.env.reset(seed=self.next_seed)
        except TypeError:
            parameters = signature(self.env.core.reset).parameters.values()
            if not any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters):
                raise InputError(f"{self.env.name} {LEGACY}; reset must also take seed=") from None
            raise
        self.next_seed = None
        self.env.resets += 1
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(f"{self.env.name} {LEGACY}")
        return self.check(RESET, result[0], 0.0, False, False, result[1])

    def check(self, column: int, seen: Any, reward: Any, terminated: bool, truncated: bool, info: Any) -> int:
        try:
            self.reward[0] = as_reward(reward)
            if terminated and not self.env.continuous and not self.env.observation_space.contains(seen):
                return 0  # nothing follows, so nothing reads it
            row = self.env.rows.index(seen)
            if self.env.continuous:  # it will take the next slot
                self.layout.memory["current"][0], slots = row, self.layout.states - 1
                row = (int(self.layout.memory["runs"]["newest_slot"][0]) + 1) % slots if self.layout.masks else 0
                self.masks.clear()
                if self.layout.masks:
                    self.layout.masks.barred[row, : self.env.n_actions] = 0
            if self.env.masked and not terminated:
                self.restrict(row, info, truncated)
            return row
        except InputError as error:
            place = "reset()" if column == RESET else f"step({self.env.action_label(column)!r})"
            raise InputError(f"{self.env.name}, in {place}: {error}") from None

    def restrict(self, row: int, info: Any, last: bool) -> None:
        mask = self.env.legal_now(info)
        if self.masks.get(row) == (bits := mask.tobytes()):
            return
        if mask.any():
            assert self.layout.masks
            self.masks[row] = bits
            self.layout.masks.allow(row, mask != 0)
        elif not last:  # on the last step it means only that the episode is over
            raise InputError(f"the mask must mark at least one of {len(mask)} actions, unless the episode ends")
