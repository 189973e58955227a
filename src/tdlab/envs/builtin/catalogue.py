"""The built-in environments. Examples and figures are those of Sutton and Barto, 2nd edition."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium

from tdlab.envs.builtin.blackjack import blackjack
from tdlab.envs.builtin.book_tasks import access_control, baird, driving_home, maximization_bias, random_walk_1000
from tdlab.envs.changing import Changing
from tdlab.envs.grid import GridWorld, Settings
from tdlab.envs.maps import MAX_CELLS
from tdlab.envs.mdp import MDP
from tdlab.errors import InputError, count, number, one_of


def _grid(rows: list[str], overrides: dict[str, Any], **settings: Any) -> MDP:
    return GridWorld(rows, **(settings | overrides))


def cliff(**settings: Any) -> MDP:
    """Cliff walking: the shortest path runs along the edge (Example 6.6)"""
    return _grid(["." * 12] * 3 + ["SCCCCCCCCCCG"], settings, name="cliff", gamma=1)


def windy(**settings: Any) -> MDP:
    """The windy grid world: a crosswind blows upward (Example 6.5)"""
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    return _grid(rows, settings, name="windy", gamma=1, wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0])


def windy_king(**settings: Any) -> MDP:
    """The windy grid world with diagonal moves (Exercise 6.9)"""
    return windy(**({"name": "windy-king", "moves": 8} | settings))


def windy_stochastic(**settings: Any) -> MDP:
    """The windy grid world with diagonal moves and gusts (Exercise 6.10)"""
    return windy_king(**({"name": "windy-stochastic", "stochastic_wind": True} | settings))


def random_walk(length: int = 5, left_reward: float = 0, **settings: Any) -> MDP:
    """A walk on five states that pays 1 at the right end (Example 6.2)"""
    length = count("length", length, 1, MAX_CELLS - 2)
    row = "G" + "." * ((length - 1) // 2) + "S" + "." * (length // 2) + "G"
    rewards = {(0, 0): number("left_reward", left_reward), (0, length + 1): 1}
    return _grid([row], settings, name="random-walk", gamma=1, moves=2, step_reward=0, rewards=rewards)


def maze(**settings: Any) -> MDP:
    """The Dyna maze: no reward until the goal (Figure 8.2)"""
    rows = [
        ".......#G",
        "..#....#.",
        "S.#....#.",
        "..#......",
        ".....#...",
        ".........",
    ]
    return _grid(rows, settings, name="maze", gamma=0.95, step_reward=0, rewards={"G": 1})


def _changing_maze(name: str, walls: tuple[str, str], change_at: int, settings: dict[str, Any]) -> MDP:
    maps = [["........G", "." * 9, "." * 9, wall, "." * 9, "...S....."] for wall in walls]
    before, after = (_grid(rows, settings, name=name, gamma=0.95, step_reward=0, rewards={"G": 1}) for rows in maps)
    return Changing({0: before, count("change_at", change_at, 1): after})


def blocking_maze(change_at: int = 1000, **settings: Any) -> MDP:
    """After 1,000 steps the way to the goal closes, and a longer one opens (Figure 8.4)"""
    return _changing_maze("blocking-maze", ("########.", ".########"), change_at, settings)


def shortcut_maze(change_at: int = 3000, **settings: Any) -> MDP:
    """After 3,000 steps a shorter way to the goal opens (Figure 8.5)"""
    return _changing_maze("shortcut-maze", (".########", ".#######."), change_at, settings)


def grid_5x5(**settings: Any) -> MDP:
    """A task that never ends, with two rewarding jumps (Figure 3.2)"""
    jumps = {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}
    return _grid(
        ["....."] * 5, settings, name="grid-5x5", gamma=0.9, start="any", step_reward=0, bump_reward=-1, jumps=jumps
    )


def grid_4x4(**settings: Any) -> MDP:
    """Reach either of two corners from anywhere (Figure 4.1)"""
    return _grid(["G...", "....", "....", "...G"], settings, name="grid-4x4", gamma=1, start="any")


def tiny(**settings: Any) -> MDP:
    """Three by three: -1 a step, and 10 for the step into the far corner"""
    return _grid(["S..", "...", "..G"], settings, name="tiny", gamma=1, rewards={"G": 10})


GRIDS: dict[str, Callable[..., MDP]] = {
    "cliff": cliff,
    "windy": windy,
    "windy-king": windy_king,
    "windy-stochastic": windy_stochastic,
    "random-walk": random_walk,
    "maze": maze,
    "grid-5x5": grid_5x5,
    "grid-4x4": grid_4x4,
    "tiny": tiny,
}
CHANGING_GRIDS: dict[str, Callable[..., MDP]] = {"blocking-maze": blocking_maze, "shortcut-maze": shortcut_maze}
BUILT_IN: dict[str, Callable[..., MDP]] = {
    **GRIDS,
    **CHANGING_GRIDS,
    "blackjack": blackjack,
    "driving-home": driving_home,
    "maximization-bias": maximization_bias,
    "access-control": access_control,
    "random-walk-1000": random_walk_1000,
    "baird": baird,
}


def build(name: str, /, render_mode: str | None = None, **keywords: Any) -> MDP:
    """The built-in environment of this name."""
    if render_mode not in (None, "ansi"):
        raise InputError(
            f"{name} has no render_mode {render_mode!r}; use 'ansi', or draw an agent with its plot method"
        )
    factory = BUILT_IN[name]
    own = [key for key in inspect.signature(factory).parameters if key != "settings"]
    shared = Settings._fields if name in GRIDS | CHANGING_GRIDS else ("limit", "gamma", "name")
    for key in keywords:
        one_of(f"{name} setting", key, [*own, *shared])
    model = factory(**keywords)
    model.render_mode = render_mode
    return model


def for_gymnasium(built_in: str, **keywords: Any) -> MDP:
    """The entry point that `gymnasium.make` calls."""
    return build(built_in, **keywords)


def register() -> None:
    """Give each built-in environment the Gymnasium id tdlab/<name>-v0."""
    for name in BUILT_IN:
        if (env_id := f"tdlab/{name}-v0") not in gymnasium.registry:
            gymnasium.register(env_id, f"{__name__}:for_gymnasium", kwargs={"built_in": name})
