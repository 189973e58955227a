"""`tdlab game`: afterstates, and several learners in one world."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from cyclopts import App, Parameter

import tdlab
from tdlab.cli import guard, process
from tdlab.cli.options import Count, EnvArgs, Json, Number, OutFile, Plot, Transfer, Word
from tdlab.cli.output import show, show_json, show_lines
from tdlab.cli.parsing import as_number, key_values
from tdlab.errors import InputError, one_of
from tdlab.io.files import write_table

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent
    from tdlab.games.repeated import RepeatedGame

game = App(
    name="game", help="Learn tic-tac-toe or 2048 by afterstates, or let learners compete: pricing, prisoners-dilemma."
)
InFile = Annotated[str | None, Parameter(metavar="FILE", help="Go on from a saved agent.")]


@game.command(name="tic-tac-toe")
def tic_tac_toe(
    *,
    opponent: Word = "self",
    episodes: Count = "100000",
    lam: Number = None,
    seed: Count = None,
    play: Word = None,
    resume: InFile = None,
    transfer: Transfer = False,
    save: OutFile = None,
    json: Json = False,
) -> None:
    """Learn tic-tac-toe, and search every game for a loss.

    Args:
        opponent: What it learns against: self (the default), random or perfect.
        episodes: How many games to learn from. The default is 100,000.
        play: Then play it yourself, as x, who begins, or o.
    """
    from tdlab.games import tictactoe

    side = None if play is None else one_of("side", play.lower(), ["x", "o"])
    if side and json:
        raise InputError("--play cannot be combined with --json")
    agent, report = _learn(
        tdlab.QLearning, tictactoe.tic_tac_toe(opponent or "self"), episodes, lam, seed, resume, save, transfer
    )
    losses = tictactoe.losing_games(agent)
    verdict = f"can lose {losses:,} different games" if losses else "loses no game"
    _tell(
        report | {"loses_to_perfect_play": losses > 0, "losing_games": losses},
        json,
        f"As either side, against any opponent, it {verdict}.",
    )
    if side:
        _play(agent, side)


def _play(agent: "Agent", side: str) -> None:
    from tdlab.games import tictactoe

    board: tuple[int, ...] = tictactoe.EMPTY
    yours, reward, over = side == "x", 0.0, False
    while True:
        cells = [" XO"[held] if held else str(cell + 1) for cell, held in enumerate(board)]
        if yours or over:
            show_lines("\n" + "\n".join(" ".join(cells[row : row + 3]) for row in (0, 3, 6)))
        if over:
            show("A draw." if not reward else "It wins." if yours else "You win.")
            return
        try:
            answer = input("Your move: ").strip() if yours else str(agent.act(board, greedy=True) + 1)
        except EOFError:
            return
        if answer.isdigit() and answer in cells:
            (board, reward, over), yours = tictactoe.move(board, int(answer) - 1), not yours
        else:
            show("Type the number of an empty cell.")


@game.command(name="2048")
def twenty48(
    *,
    episodes: Count = "10000",
    lam: Number = None,
    seed: Count = None,
    resume: InFile = None,
    save: OutFile = None,
    json: Json = False,
) -> None:
    """Train the four 6-tuple network on 2048, and show a game.

    Args:
        episodes: How many games to learn from. The default is 10,000.
    """
    from tdlab.games.twenty48 import Twenty48, one_game

    agent, report = _learn(tdlab.Sarsa, Twenty48(), episodes, lam, seed, resume, save)
    scores = agent.batch.history["reward"][0, : -(-agent.episodes // agent.batch.episodes.per_row)][-1000:]
    mean = scores.mean() / agent.batch.episodes.per_row if len(scores) else None
    _tell(report | {"mean_score": mean}, json, f"The last {len(scores):,} games scored {mean or 0:,.0f} on average.")
    if not json:
        boards, score = one_game(agent)
        moves = np.linspace(0, len(boards) - 1, 3).astype(int)
        show("", f"One more game, which scored {score:,.0f}, at moves {', '.join(f'{move:,}' for move in moves)}:")
        tiles = np.where(boards[moves], 2 ** boards[moves], ".").reshape(3, 4, 4).transpose(1, 0, 2)
        show_lines("\n".join(" |".join("".join(f"{tile:>6}" for tile in row) for row in line) for line in tiles))


def _learn(
    method: Any, world: Any, episodes: Any, lam: Any, seed: Any, resume: Any, save: Any, transfer: bool = False
) -> tuple["Agent", dict[str, Any]]:
    guard.writes(save)
    if resume is not None and lam is not None:
        raise InputError("--lam cannot change on --resume")
    if resume:
        with guard.updating(save, resume):
            agent = tdlab.load(resume, world, transfer=transfer)
    else:
        agent = method(world, lam=as_number(lam), seed=as_number(seed))
    before = agent.learn(0).steps  # compiles, which the seconds leave out
    began = time.perf_counter()
    with nullcontext() if save is None else process.saving:
        try:
            agent.learn(episodes=as_number(episodes))
            seconds = time.perf_counter() - began
        finally:
            if save is not None:
                agent.save(save)
    return agent, {"seconds": seconds, "moves": agent.steps - before, "episodes": agent.episodes, "seed": agent.seed}


def _tell(report: dict[str, Any], json: bool, verdict: str) -> None:
    if json:
        show_json(report)
    else:
        show(
            "{episodes:,} games in all; {moves:,} moves in {seconds:.1f} seconds, seed {seed}".format(**report), verdict
        )


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Rivalry:
    """What the games of several learners take.

    Attributes:
        seeds: How many runs. The default is 100.
        beta: Exploration falls as exp(-beta * t). The default is 4e-6 for pricing, and otherwise 1e-4.
        stable_for: Stop once no policy has changed for so many periods. The default is 100,000.
        steps: Or else after so many.
        env_arg: memory or gamma; for pricing also firms, prices, cost, quality, outside, mu or margin.
    """

    seeds: Count = "100"
    alpha: Number = "0.15"
    beta: Number = None
    stable_for: Count = "100000"
    steps: Count = "1e8"
    env_arg: EnvArgs = ()
    jobs: Count = None
    csv: OutFile = None
    plot: Plot = None
    json: Json = False


@game.command
def pricing(*, options: Rivalry = Rivalry()) -> None:
    """Let Q-learners set prices against each other (Calvano and others, 2020)."""
    from tdlab.games.markets import Pricing

    _compete(_made(Pricing, options.env_arg), options.beta or "4e-6", options)


@game.command
def prisoners_dilemma(*, options: Rivalry = Rivalry()) -> None:
    """Let two Q-learners play the repeated prisoner's dilemma."""
    from tdlab.games import markets

    _compete(_made(markets.prisoners_dilemma, options.env_arg), options.beta or "1e-4", options)


def _made(kind: Any, env_args: tuple[str, ...]) -> "RepeatedGame":
    import inspect

    known = inspect.signature(kind).parameters
    return kind(**{one_of("setting", key, known): value for key, value in key_values(env_args).items()})


def _compete(world: Any, beta: str, options: Rivalry) -> None:
    from tdlab.games.markets import as_published
    from tdlab.scoring.sampled import interval

    csv, plot = options.csv, options.plot
    guard.writes(csv, plot)
    if plot is not None:
        tdlab.plots.check_picture_path(plot)
    players, began = as_published(world, as_number(options.alpha), as_number(beta)), time.perf_counter()
    counts = {name: as_number(getattr(options, name)) for name in ("seeds", "stable_for", "steps", "jobs")}
    contest = tdlab.compete(world, players, **counts)
    seconds, runs = time.perf_counter() - began, contest.runs
    runs["one_shot_proof"], runs["nash"] = (~contest.regrets(one_shot=way).any(axis=1) for way in (True, False))
    payoff, cycles = runs.filter(like="payoff_").mean(axis=1).to_numpy(), runs["cycle_length"].clip(upper=3)
    report = {"seconds": seconds, "moves": runs["periods"].sum(), "runs": len(runs), "stable": runs["stable"].sum()}
    report |= {"payoff": payoff.mean(), "nash": runs["nash"].mean(), "one_shot_proof": runs["one_shot_proof"].mean()}
    lines = [
        "{runs:,} runs, {stable:,} stable; {moves:,} periods in {seconds:.1f} seconds".format(**report),
        "The mean payoff is {:.4g} (95%: {:.4g} to {:.4g}).".format(payoff.mean(), *interval(payoff)),
        "Limit cycles: {:.0%} of one period, {:.0%} of two, {:.0%} longer.".format(
            *((cycles == n).mean() for n in (1, 2, 3))
        ),
        "Along it, nobody gains by one deviation in {one_shot_proof:.0%} of runs, or by any in {nash:.0%}.".format(
            **report
        ),
    ]
    if hasattr(world, "profit_gain"):
        gain = runs["profit_gain"] = world.profit_gain(payoff)
        report["profit_gain"] = gain.mean()
        lines.insert(
            2,
            "The profit gain is {:.3f} (95%: {:.3f} to {:.3f}), where Nash is 0 and monopoly 1.".format(
                gain.mean(), *interval(gain)
            ),
        )
    show_json(report) if options.json else show(*lines)
    if csv is not None:
        write_table(runs, csv)
    if plot is not None:
        tdlab.plots.save_figure(contest.plot(), plot)
