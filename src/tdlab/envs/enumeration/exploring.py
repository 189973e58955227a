"""Drives the search: exactly where the draws allow it, and otherwise by samples."""

import pickle
import random
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.enumeration import search
from tdlab.envs.enumeration.generator import Continuous, ScriptedGenerator
from tdlab.envs.enumeration.script import HEADER, UNIFORMS, WORDS, Abandoned, script_at, script_in
from tdlab.envs.stepping import Stepper, twin_of
from tdlab.errors import InputError, require_room
from tdlab.io.pacing import Pace
from tdlab.jit import Array, bind
from tdlab.usercode.callbacks import Callbacks, hearing_ctrl_c
from tdlab.usercode.reading import Reading
from tdlab.usercode.twin import Mismatch, open_generator

MOST_PATHS = 1_500_000_000  # compiled ones, at full effort: about a minute
MOST_OUTCOMES = 25_000_000
SAMPLED_CALLS = 30_000_000  # for one sampled model, or up to ten times that where each pair would have too few
PYTHON_COST = 200  # of a call, in compiled ones
FEWEST_SAMPLES, MOST_SAMPLES = 20, 200_000
MOST_FOUND = 1_000_000  # states, where the user has not said which there are
MOST_CUT = 1e-6
BYTES_PER_OUTCOME = 150  # at the peak, while the model is built and solved


class NotExact(Exception):
    """The message says why the paths cannot all be followed."""


class TooLarge(InputError):
    """There are too many states for a model."""


class Limits(NamedTuple):
    calls: float
    outcomes: float


NO_LIMITS = Limits(np.inf, np.inf)


class Listing(NamedTuple):
    rows: Array  # the states that can be reached
    outcomes: Array  # `pair` is a place in `rows` times the number of actions, plus the action; -1 is the start
    cut: float  # the most probability that any one pair had in the tails that were cut
    samples: int  # of each pair, or 0 if it is exact
    why_sampled: str = ""


def explore(env: Any, effort: float = 1.0, progress: bool | None = None, sampled: bool = True) -> Listing:
    """`effort` is the share of the greatest work that it may spend on an exact listing."""
    try:
        if Reading(env.function, env.start).draws_globally:
            raise NotExact("it draws from a global generator")
        return _trusting(_exactly, env, effort, progress)
    except NotExact as reason:
        why = str(reason)
    if not sampled:
        raise InputError(f"{env.name} has no exact model, as {why}")
    calls = SAMPLED_CALLS * min(10 * effort, 1) / (1 if twin_of(env) else PYTHON_COST)
    pairs = env.n_states * env.n_actions if env.mask is None else int(env.mask.sum())
    samples = int(np.clip(calls / (pairs or 100_000), FEWEST_SAMPLES, MOST_SAMPLES))
    return sample(env, samples, 0, progress, Limits(10 * calls, _most_outcomes(effort)))._replace(why_sampled=why)


def sample(env: Any, samples: int, seed: int, progress: bool | None = None, limits: Limits = NO_LIMITS) -> Listing:
    def attempt() -> Listing:
        rng, words = open_generator()
        words[:4] = np.random.SeedSequence(seed, spawn_key=[2]).generate_state(4, np.uint64)
        stepper = Stepper(env, twin_of(env), rng, words)
        return _listed(env, stepper, script_in(np.zeros(WORDS)), samples, samples, limits, progress)

    return _trusting(attempt)


def _most_outcomes(effort: float) -> float:
    """At full effort, only memory limits them."""
    return np.inf if effort == 1 else effort * MOST_OUTCOMES


def _trusting(listing: Any, *arguments: Any) -> Listing:
    try:
        return listing(*arguments)
    except Mismatch:  # it now runs in Python
        return listing(*arguments)


def _exactly(env: Any, effort: float, progress: bool | None) -> Listing:
    script, twin = script_in(words := np.zeros(WORDS)), twin_of(env, script_at)
    stepper = _Repeating(env, twin, ScriptedGenerator(script), words[: HEADER - 1].view(np.uint64))
    calls, shared = effort * MOST_PATHS / (1 if twin else PYTHON_COST), _global_generators()
    try:
        listing = _listed(
            env,
            stepper,
            script,
            0,
            int(min(calls, 5e6 if twin else 2e5)),
            Limits(calls, _most_outcomes(effort)),
            progress,
        )
    except NotExact, Mismatch, TooLarge:
        raise
    except Continuous as reason:
        raise NotExact(reason) from None
    except Exception as error:  # the script's fault, or the user's: with a real generator it shows which
        if isinstance(error, InputError) and not stepper.drew_uniforms:
            raise
        raise NotExact(f"following its draws raised {error!r}") from None
    if not twin and shared != _global_generators():
        raise NotExact("it draws from a global generator")
    if listing.cut > MOST_CUT:
        raise NotExact("it makes too many draws in a step")
    return listing


def _global_generators() -> Any:
    return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002


class _Repeating(Stepper):
    """In Python, some paths are taken twice, to see that the draws from `rng` are all that decides them."""

    harmless, calls = (Abandoned,), 0

    @property
    def drew_uniforms(self) -> bool:
        return bool(self.rng.script.at[UNIFORMS])

    def in_python(self, here: Any, column: int) -> tuple[Any, float, bool]:
        before, self.calls = self.words.copy(), self.calls + 1
        result = super().in_python(here, column)
        for _ in range(0 if self.twin else 20 if self.calls < 100 else self.calls < 2000 or self.calls % 31 == 0):
            self.words[:] = before
            if super().in_python(here, column) != result:
                raise NotExact("it gives different results from the same draws")
        return result


def _listed(
    env: Any, stepper: Stepper, script: Any, samples: int, most_paths: int, limits: Limits, shown: bool | None
) -> Listing:
    callbacks, actions = Callbacks(), env.n_actions
    in_python = callbacks.expose(stepper.callback(callbacks.errors))
    calling = stepper.twin.address if stepper.twin else in_python, in_python, stepper.words, stepper.reward
    (progress,) = record = np.zeros(1, search.PROGRESS)
    progress["pair"], status, known = -1, search.FULL, 0
    found, outcomes, legal = np.zeros(512, search.FOUND), np.zeros(4096, search.OUTCOME), np.zeros(0, np.int8)
    with Pace(0, 0, "states", shown) as pace, hearing_ctrl_c(callbacks):
        while progress["pair"] < progress["states"] * actions:
            if status == search.FULL:
                is_crowded = progress["states"] == len(found)
                found, outcomes = _longer(found, 1 + is_crowded), _longer(outcomes, 2 - is_crowded)
                legal = np.r_[legal, np.full(len(found) * actions * env.masked - len(legal), -1, np.int8)]
                by_hash, progress["hashed"] = np.zeros(2 * len(found), np.int64), 0
                parts = search.Search(*calling, script, samples, most_paths, actions, legal, found, by_hash, outcomes)
                go_on = bind(search.search, parts, record)
            if env.masked:
                rows = found["row"][known : progress["states"]]
                legal[known * actions : (known + len(rows)) * actions] = env.legal_in(rows).ravel()
                known += len(rows)
            before = int(progress["calls"])
            status = go_on(before + pace.steps)
            for error in callbacks.errors:
                raise error
            _require_feasible(env, progress, status, samples, limits)
            pace.total = int(progress["states"])
            pace.lap(int(progress["calls"]) - before, int(progress["pair"]) // actions)
    rows = found["row"][: progress["states"]].copy()
    return Listing(rows, outcomes[: progress["outcomes"]], float(progress["cut"]), samples)


def _longer(array: Array, times: int) -> Array:
    grown = np.zeros(times * len(array), array.dtype)
    grown[: len(array)] = array
    return grown


def _require_feasible(env: Any, progress: Any, status: int, samples: int, limits: Limits) -> None:
    """Judge by the states that are waiting too, so as to give up early."""
    done, states = int(progress["pair"]), int(progress["states"])
    if not env.n_states and states > MOST_FOUND:
        raise TooLarge(f"{env.name} reaches over {MOST_FOUND:,} states")
    ahead = states * env.n_actions / done if done >= 4 * env.n_actions else 1
    if progress["outcomes"] * ahead > limits.outcomes:
        raise TooLarge(f"it has over {limits.outcomes:,.0f} outcomes; after td.solve has worked it out, check uses it")
    if status == search.ENDLESS or progress["calls"] * ahead > limits.calls:
        if not samples:
            raise NotExact("its draws have too many paths to follow")
        raise TooLarge(f"{env.name} has too many states for a model: {states:,} so far")
    try:
        require_room(
            f"a model of {env.name}, with {states:,} states so far,", progress["outcomes"] * ahead * BYTES_PER_OUTCOME
        )
    except InputError as error:
        raise TooLarge(error) from None
