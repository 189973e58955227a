"""The Python side of a Gymnasium environment that the compiled loop steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tdlab.agents.links import Disturbed, Link, tell_route
from tdlab.engine.calls import FAILED, FLAGS, RESET, TERMINATED, TRUNCATED, Live
from tdlab.engine.runs import PLAYING
from tdlab.envs.bridge import LEGACY, Bridge
from tdlab.envs.spaces import brief
from tdlab.errors import LARGEST_VALUE, InputError, as_reward
from tdlab.jit import Array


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
