"""Where each run of a sweep gets its environment."""

import copy
import functools
import os
import pickle
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tdlab.envs.base import Environment
from tdlab.envs.game import Game
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.gym.chance import Streams
from tdlab.envs.gym.copying import copy_of, packed
from tdlab.envs.loaders.scripts import SCRIPT, in_script, is_maker, made_by
from tdlab.envs.make import make
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError
from tdlab.studies.drawing import MOST_KEPT, Drawn, chance_wanted

STEPS_COMPARED = 1000  # between an environment and a copy that had to be partly rebuilt
KEPT_OUTCOMES = 5_000_000  # of the models that were drawn, for the next setting to use


class Source:
    """An environment as it was when the sweep began. One that keeps state is made or copied afresh for each run."""

    points = False

    def __init__(self, given: Any, arguments: dict[str, Any], seed: int) -> None:
        """If it is drawn for each seed, this is the one for `seed`."""
        self.arguments, keywords = arguments, dict(arguments)
        if isinstance(given, str | os.PathLike) and (script := SCRIPT.fullmatch(os.fspath(given))):
            given = in_script(*script.groups())
            if is_maker(given) and not chance_wanted(given, keywords):
                given = made_by(given, keywords)
        self.drawn = Drawn(given, "env") if chance_wanted(given, keywords) else None
        self.factory = functools.partial(_made, given, keywords, seed) if is_maker(given) else None
        self.env, self.rebuild = self.factory() if self.factory else make(given, **keywords), False
        self.choose_route()
        if isinstance(self.env, Bridge) and not self.factory:
            self.env, self.rebuild = _snapshot(self.env)

    def on(self, seed: int) -> Source:
        if not (drawn := self.drawn):
            return self
        model = self.env.model
        most = (
            0 if isinstance(self.env, Bridge) else min(MOST_KEPT, KEPT_OUTCOMES // len(model.reward) if model else 64)
        )
        return drawn.kept(seed, lambda: self.alike(Source(drawn.function, self.arguments, seed)), most)

    def as_points(self) -> Source:
        """One whose Gymnasium environment is read as features read it."""
        source = object.__new__(Source)  # copy.copy would pack the environment
        vars(source).update(vars(self))
        source.points = True
        source.env = source.alike(self.env)
        return source

    def alike(self, made: Any) -> Any:
        """An environment or a source, read as this one is."""
        return made.as_points() if self.points else made

    def choose_route(self) -> None:
        """Compile the user's code, as that decides whether threads or processes run it."""
        if self.env.model is None:
            from tdlab.runtime.callbacks import base, game, simulator

            if isinstance(self.env, Game):
                game.refresh(self.env)
            elif isinstance(self.env, Simulator):
                simulator.refresh(self.env)
            else:
                base.tell_route(self.env)

    def fresh(self) -> Environment:
        if not isinstance(self.env, Bridge):
            return self.env
        made: Any = self.alike(self.factory()) if self.factory else self.env
        env = made.around(made.env if self.factory else copy_of(made.env, rebuild=self.rebuild), borrowed=True)
        env.told = True
        return env

    def __getstate__(self) -> dict[str, Any] | bytes:
        if not isinstance(self.env, Bridge):
            return vars(self)
        return packed(vars(self) | ({"env": None} if self.factory else {}), rebuild=self.rebuild)

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        vars(self).update(pickle.loads(state) if isinstance(state, bytes) else state)
        if self.factory and self.env is None:
            self.env = self.alike(self.factory())


def _made(maker: Any, arguments: dict[str, Any], seed: int) -> Environment:
    keywords = dict(arguments)
    made = Drawn(maker, "env")(seed, keywords)
    return make(made, **keywords)


def _snapshot(env: Bridge) -> tuple[Bridge, bool]:
    """A copy, and whether some of it had to be rebuilt."""
    try:
        return env.around(copy_of(env.env)), False
    except Exception as error:  # each library refuses to be copied in its own way
        refusal = InputError(f"{env.name} cannot be copied ({error}); pass a function that makes it")
    try:
        snapshot = env.around(copy_of(env.env, rebuild=True))
        tried = env.around(copy_of(snapshot.env, rebuild=True))
    except Exception:
        raise refusal from None
    if not data_equivalence(_play(env), _play(tried), exact=True):
        raise refusal
    return snapshot, True


def _play(env: Bridge) -> list[Any]:
    """What follows from one seed and one series of actions."""
    rng, seen, over = np.random.default_rng(0), list[Any](), True
    outcome: Any
    with Streams(env.env, 0).in_use():
        for step in range(STEPS_COMPARED):
            if over:
                outcome, over = env.env.reset(seed=step), False
            else:
                legal = np.flatnonzero(env.legal_now(outcome[-1])) if env.masked else env.n_actions
                outcome = env.env.step(env.action_sent(int(rng.choice(legal))))
                over = outcome[2] or outcome[3]
            seen.append(copy.deepcopy(outcome[:-1]))
    return seen
