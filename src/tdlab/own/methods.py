"""The declarations behind users' targets and rules, and the arguments that their functions get."""

import math
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tdlab.engine import arguments as given
from tdlab.engine import own, policies, schedules, targets
from tdlab.engine.runs import Step
from tdlab.engine.values.rows import WIDEST
from tdlab.engine.values.tables import ActionTable
from tdlab.envs.base import Environment
from tdlab.errors import InputError
from tdlab.jit import Part, fixed
from tdlab.jit.known_max import KnownMax
from tdlab.methods import defaults
from tdlab.methods.features import Linear
from tdlab.methods.keywords import KEYWORDS
from tdlab.methods.method import Method, Settings
from tdlab.methods.settling import settle
from tdlab.methods.value_functions import AFTERSTATES, is_network
from tdlab.own.functions import Argument, FunctionCaller, OwnFunction, as_rule, as_scores, as_target
from tdlab.own.tables import Table
from tdlab.runtime.assembly import Assembly
from tdlab.runtime.batch import Batch
from tdlab.runtime.value_functions import state_table
from tdlab.usercode.reading import Reading
from tdlab.usercode.twin import open_generator

PROBE_STEPS, PROBE_STATES = 100, 5
_ROW, _PADDED = np.zeros(1), np.zeros((2, 2))[:, :1]


@dataclass(frozen=True, kw_only=True, eq=False)
class OwnMethod(Method):
    own: OwnFunction
    own_presets: Mapping[str, Any]
    compiled: bool

    is_users_code = True

    def presets(self, env: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.own_presets)

    def likely_fault(self, settings: Settings) -> str:
        return f"see that {self.name} never gives nan or infinity, or try a smaller alpha"

    def caller(self, parts: Assembly, function: OwnFunction, adapt: Any, *first: Argument) -> Part:
        arguments = [*first, *(self.argument(parts, name) for name in function.names)]
        return FunctionCaller(parts.callbacks, function, adapt, arguments, self.compiled).part

    def argument(self, parts: Assembly, name: str) -> Argument:
        settings, actions, scratch = parts.settings, _actions(parts), np.zeros(parts.actions + 1)
        if name in settings.parameters:
            value = settings.parameters[name]
            if name in ("lam", "planning") and isinstance(value, int | float):  # these keep their usual ranges
                KEYWORDS[name].read(name, value, settings)
            if isinstance(value, int):
                return given.Level(schedules.Constant(int(value))), 0
            return given.Level(parts.schedule(name, value, ())), 0.0
        if name == "epsilon":
            if not isinstance(way := getattr(parts.behaviour, "policy", parts.behaviour), policies.EpsilonGreedy):
                raise InputError(f"{self.name} asks for epsilon, so it must explore by epsilon; pi_next suits any way")
            return given.Level(way.epsilon), 0.0
        if name in ("pi", "pi_next"):
            policy = parts.policy(settings.policy) if settings.predicts else parts.behaviour
            return given.Probabilities(policy, scratch, actions, name != "pi", "q_next" in self.own.names), _ROW
        if name == "q_next":
            if parts.masks or settings.value_function == AFTERSTATES or Reading(self.own.function).writes:
                return given.LegalNextValues(scratch, actions), _ROW
            return given.NextValues(actions), _ROW.view(KnownMax)
        if name == "rng":
            rng, words = open_generator()
            return given.Generator(words), rng
        return {
            "q_taken": (given.TakenValue(), 0.0),
            "step": (given.TheStep(), Step(0, 0, 0.0, 0, 0, False)),
            "state": (given.State(), 0),
            "next_state": (given.State(), 0),
            "time": (given.Time(), 0),
            "alpha": (given.Alpha(), 0.0),
            "rho": (given.Rho(), 0.0),
            "gamma": (given.Level(schedules.Constant(settings.discount)), 0.0),
        }[name]

    def probe(self, batch: Batch) -> list[float]:
        """The TD errors of a new learner that is given made-up steps, and a digest of its tables after them."""
        fresh, rng, errors = replace(self, compiled=False).for_probing(batch), np.random.default_rng(0), []
        env, legal = fresh.env, None if fresh.env.continuous or fresh.env.grows else fresh.env.legal_pairs()
        rows = np.arange(PROBE_STATES) if legal is None else np.flatnonzero(legal.any(axis=1))[:PROBE_STATES]
        state, actions = int(rows[0]), []
        with warnings.catch_warnings(action="ignore"), suppress(Exception):  # its errors are one more result
            for _ in range(PROBE_STEPS):
                after, action = int(rng.choice(rows)), fresh.act(state, False)
                if env.continuous:
                    after = fresh.take_in(rng.uniform(*np.clip(env.bounds(), -1, 1)), True)
                actions.append(action)
                errors.append(fresh.update(state, action, rng.normal(), after, rng.random() < 0.1, False, -1))
                fresh.raise_errors()
                state = after
        tables = {name: fresh.memory[name] for name in sorted(fresh.memory) if name.startswith("table_")}
        outline = zlib.crc32(repr([(name, table.shape, table.dtype.kind) for name, table in tables.items()]).encode())
        contents = sum(map(_digest, [*tables.values(), np.array(actions)]))
        return [*errors, *[math.nan] * (PROBE_STEPS - len(errors)), outline, contents]

    def for_probing(self, batch: Batch) -> Batch:
        settings = Settings(self, batch.settings.value_function, batch.settings.chosen, batch.settings.parameters)
        return Batch(_small_like(batch.env) if batch.env.grows else batch.env, settings, [0], rows=PROBE_STEPS)


class TargetMethod(OwnMethod):
    def check(self, settings: Settings) -> None:
        if "next_state" in self.own.names and (settings.env.continuous or is_network(settings.features)):
            raise InputError(f"{self.name} asks for next_state, so it needs numbered states and no network")

    def correction(self, settings: Settings) -> str:
        """Never the book's plain n-step form, whose inner steps would bypass the target."""
        return settings.correction or "none"

    def target(self, parts: Assembly, usual: Any) -> Part:
        return own.OwnTarget(usual.policy, self.caller(parts, self.own, as_target), fixed(self.samples))

    def next_value(self, settings: Settings, taken: Any, best: Any) -> str:
        return super().next_value(settings, taken, best) if (settings.n or 1) > 1 else f"what {self.name} gives"

    def for_probing(self, batch: Batch) -> Batch:
        """A target is the same on a small table as on anything else."""
        env = _small_like(batch.env)
        settings = settle(self, env, {"alpha": 0.5, "epsilon": 0.5, "features": None} | batch.settings.parameters)
        return Batch(env, settings, [0], rows=PROBE_STEPS)


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleMethod(OwnMethod):
    tables: Mapping[str, Table] = field(default_factory=dict)
    scores: OwnFunction | None = None

    @property
    def is_actor_critic(self) -> bool:
        return "v" in self.own.names and self.scores is not None

    def presets(self, env: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """Without features, each state is a feature of its own."""
        from scipy.sparse import eye_array

        if "w" not in self.own.names or "features" in given or env.continuous:
            return dict(self.own_presets)
        return (
            {"features": Linear(eye_array(env.n_states))} | defaults.own_prediction(env, given) | dict(self.own_presets)
        )

    def check(self, settings: Settings) -> None:
        if "state" in {axis for table in self.tables.values() for axis in table.factors} and settings.env.continuous:
            raise InputError(f"{settings.env.name} has continuous states, so no table can have a row for each")

    def correction(self, settings: Settings) -> str | None:
        return "importance" if settings.off_policy else None

    def values(self, parts: Assembly, usual: Any) -> Part:
        if self.is_actor_critic:
            q0, parts.reads_as_stored = parts.settings.q0, False
            critic = parts.claim("critic", (parts.runs, parts.states), fill=np.max(q0, axis=-1) if np.ndim(q0) else q0)
            return own.ActorCritic(state_table(parts, critic), self.scored(parts))
        if "q" in self.own.names and parts.masks:
            kept = parts.claim("masked_values", parts.built.cells, fill=parts.padded(parts.settings.q0))
            parts.masks.show_in(parts.memory["weights"][0, ..., : parts.actions], kept[0, ..., : parts.actions])
        # A record of the best actions, or of the legal ones, would not follow the rule's writes.
        plain = getattr(usual, "table", usual)
        return plain._replace(mask=parts.mask) if isinstance(plain, ActionTable) else plain

    def behaviour(self, parts: Assembly, usual: Any) -> Part:
        return own.Scored(usual, self.scored(parts)) if self.scores and not self.is_actor_critic else usual

    def target(self, parts: Assembly, usual: Any) -> Part:
        """It only decides whether the next action is chosen first, and the TD error that `update` returns."""
        if self.is_actor_critic and not self.samples:
            return targets.Predicted(usual.policy)
        return usual

    def scored(self, parts: Assembly) -> Part:
        assert self.scores
        row = parts.padded(0.0)
        function = self.caller(
            parts, self.scores, as_scores, (given.Table(row, 0, (parts.actions,)), row[: parts.actions])
        )
        return own.Scores(function, row, _actions(parts))

    def credit(self, parts: Assembly) -> Part:
        per_episode: Part = own.NoRefill()
        for name, table in self.tables.items():
            cells, fill = self.table(parts, name)
            if table.per_episode:
                per_episode = own.Refill(cells, cells[0].size, cells.dtype.type(fill).item(), per_episode)
        kept = parts.memory.get("masked_values")
        hidden = own.NothingHidden() if kept is None else own.Hidden(parts.memory["weights"], kept)
        return own.OwnRule(self.caller(parts, self.own, as_rule), per_episode, hidden, fixed("rho" in self.own.names))

    def table(self, parts: Assembly, name: str) -> tuple[Any, Any]:
        table, known = self.tables[name], {"state": parts.states, "action": parts.actions} | parts.settings.parameters
        known |= {"feature": parts.built.cells[2]} if "w" in self.own.names else {}
        fill, sizes = parts.settings.q0 if table.fill == "q0" else table.fill, table.sizes(known)
        if np.ndim(fill) and np.shape(fill) != sizes[-np.ndim(fill) :]:
            raise InputError(f"q0 is shaped {np.shape(fill)}, so it cannot fill the table {name}, shaped {sizes}")
        if (key := f"table_{name}") not in parts.memory:
            parts.claim(key, (parts.runs, *sizes), table.dtype, fill)
        return parts.memory[key], fill

    def argument(self, parts: Assembly, name: str) -> Argument:
        if name == "q":
            return given.ActionTable(parts.memory["weights"], parts.states, parts.shape, _actions(parts)), _PADDED
        if name in ("x", "x_next"):
            return given.Features(parts.values.x, np.zeros(parts.built.cells[2]), name != "x"), _ROW
        if name in self.tables:
            cells = self.table(parts, name)[0]
        elif name in ("v", "w"):
            cells = parts.memory["critic"] if self.is_actor_critic else parts.memory["weights"][0, ..., 0]
        else:
            return super().argument(parts, name)
        return given.Table(cells, cells[0].size, cells.shape[1:]), cells[0]


def _small_like(real: Environment) -> Environment:
    env = Environment()
    env.name, env.n_states, env.n_actions = "probe", PROBE_STATES, real.n_actions
    return env


def _digest(table: Any) -> float:
    """A sum that changes with any cell, and in which nothing cancels."""
    cells = np.nan_to_num(table.ravel().astype(float), posinf=0, neginf=0)
    return float(np.abs(cells) @ (2 + np.cos(np.arange(cells.size) + np.sign(cells))))


def _actions(parts: Assembly) -> given.Actions:
    return given.Actions(fixed(parts.actions if parts.actions <= WIDEST else 0), parts.actions)
