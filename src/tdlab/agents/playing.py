"""The engine's parts for runs that learn a game by its afterstates."""

from typing import Any

import numpy as np

from tdlab.agents.assembly import Assembly, power_of_two
from tdlab.agents.game_settings import TABLE
from tdlab.engine import afterstates, targets
from tdlab.envs.game import Game
from tdlab.errors import count
from tdlab.jit import Part, fixed


class Playing(Assembly):
    longest_wait = 1 << 12

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        game: Any = self.env
        features, claim = self.settings.features, self.memory.claim
        if features == TABLE:
            encoder: Part = afterstates.Whole(fixed(1))
            size = count("the number of positions in a table", game.coding.size, high=2**31 - 1)
        else:
            encoder, size = features.encoder(game.sizes)
        slots = power_of_two(min(self.settings.n or 1, self.longest_wait) + 3)
        self.states, self.columns, self.alpha_scale = slots + 1, 1, 1 / len(encoder.width)
        self.cells, ring = (1, self.runs, size, 1), (self.runs, self.states, self.actions)
        self.senses = afterstates.Board(
            self.rules(game),
            encoder,
            self.actions,
            claim("points", (self.runs, self.states, 1), np.int64),
            claim("moves", ring, afterstates.MOVE),
            claim("move_weights", (*ring, len(encoder.width)), np.int32),
            slots,
            1,
        )

    def rules(self, game: Any) -> Part:
        if not isinstance(game, Game):
            return game.rules
        from tdlab.agents.simulator_link import SimulatorLink, refresh

        self.link = SimulatorLink(game.rules, refresh(game.rules))
        self.failures = self.link.errors
        return afterstates.CalledRules(self.link.world, game.responds, game.symmetric)

    def is_stale(self) -> bool:
        if not isinstance(self.env, Game):
            return False
        from tdlab.agents.simulator_link import refresh

        return refresh(self.env.rules) is not self.link.twin

    def values(self, mask: Part) -> Part:
        # A network's weights are many and only ever summed, so they are kept in single precision.
        kind, each = np.float64 if self.settings.features == TABLE else np.float32, self.settings.q0 * self.alpha_scale
        weights = self.memory.claim("weights", self.cells, kind, each or None)
        return afterstates.Afterstates(weights, self.cells[2], self.senses, self.shape, self.padded(0.0))

    def objective(self) -> Part:
        """With two players the next value is the opponent's, so it counts against the mover."""
        game: Any = self.env
        return targets.Discounted(self.settings.gamma * (-1 if game.players == 2 else 1))
