"""`tdlab fit`: values and a policy from a log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import tdlab
from tdlab.cli import guard
from tdlab.cli.methods import function_named
from tdlab.cli.options import (
    At,
    Column,
    Count,
    Json,
    Number,
    OutFile,
    Plot,
    Word,
    WordOrFile,
    XVariable,
    YVariable,
    as_options,
)
from tdlab.cli.output import show, show_json, table
from tdlab.cli.parsing import as_number
from tdlab.cli.view import plot_view
from tdlab.errors import InputError
from tdlab.io.files import write_table
from tdlab.methods.keywords import KEYWORDS

if TYPE_CHECKING:
    from tdlab.logs.result import Fit

ROWS_SHOWN, LONGEST_LABEL = 15, 40


@Parameter(name="*", group=Group("Columns, where the usual names do not find them", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Each is a name or a number from 1, or '' for none.

    Attributes:
        state: The state. Join several columns with commas, as in x,y.
        action: The action taken there.
        reward: The reward that followed.
        next_state: By default, the state in the episode's next row.
        next_action: By default, the action in the episode's next row.
        terminated: True where the step reached a terminal state.
        truncated: True where the episode was cut off.
        done: True where the episode ended in either way.
        episode: What the rows of one episode share.
        step: A number that puts an episode's rows in order.
        time: When the row happened, which puts rows in order too.
        count: How many times the row happened.
    """

    state: Column = None
    action: Column = None
    reward: Column = None
    next_state: Column = None
    next_action: Column = None
    terminated: Column = None
    truncated: Column = None
    done: Column = None
    episode: Column = None
    step: Column = None
    time: Column = None
    count: Column = None


# The log fixes how actions were chosen, and `fit` has its own gamma, features and visits.
_NOT_FOR_A_PASS = {"exploration", "exploring_starts", "practice", "policy", "behavior", "sampling", "solver"}
_NOT_FOR_A_PASS |= {"gamma", "average_reward", "beta", "features", "visits"}
_HELP = {
    "epsilon": "For expected-sarsa: the chance of a random action in the policy whose values are learned.",
    "q0": "The initial value. The default is 0.",
}
_ONE_PASS = Group("One online pass", sort_key=1)
OnlineOptions: Any = as_options(
    {
        name: keyword._replace(help=_HELP[name], metavar="X") if name in _HELP else keyword
        for name, keyword in KEYWORDS.items()
        if name not in _NOT_FOR_A_PASS
    },
    _ONE_PASS,
)


def fit(
    *logs: Annotated[str, Parameter(name="LOG")],
    gamma: Number = None,
    method: Word = None,
    policy: WordOrFile = None,
    features: Word = None,
    ridge: Number = None,
    min_count: Count = None,
    bootstrap: Count = None,
    visits: Word = None,
    ends: Word = None,
    limit: Count = None,
    per: Annotated[str | None, Parameter(metavar="TIME")] = None,
    arrivals: Annotated[bool | None, Parameter(negative="--no-arrivals")] = None,
    seed: Count = None,
    columns: ColumnOptions | None = None,
    online: Annotated[bool, Parameter(group=_ONE_PASS)] = False,
    one_pass: OnlineOptions = OnlineOptions(),  # noqa: B008 (it is frozen)
    out: OutFile = None,
    action_values: OutFile = None,
    model: OutFile = None,
    errors: OutFile = None,
    plot: Plot = None,
    x: XVariable = None,
    y: YVariable = None,
    at: At = (),
    json: Json = False,
) -> None:
    """Learn values and a policy from a log of what happened.

    Args:
        logs: CSV, TSV, Excel, Parquet or JSON Lines files, with a row for each step. Several fit as one.
        gamma: The discount. The default is 0.95.
        method: q for the best policy (the default); td, monte-carlo or sarsa for the values of what the log did.
        policy: Score this policy instead: one action, a table of state and action, or FILE.py:NAME for a function.
        features: For continuous states: tiles, fourier or aggregate, such as 'tiles(16, 8)'.
        ridge: With --features: the penalty on squared weights. More is steadier and more biased.
        min_count: Recommend only actions that were tried this often in their state.
        bootstrap: Add 95% intervals, from this many resamplings of the episodes. Try 200.
        visits: Monte Carlo: first or every.
        ends: For a log with no end flags, what its episodes' last steps are: terminal or cut.
        limit: Episodes of this many steps were cut off, not terminated.
        per: Discount by the time that passed: gamma is for this long, such as day or '2 weeks'.
        arrivals: A row's action and reward led to its state, instead of following it.
        seed: For the folds that are held out and the bootstrap. The default is 0.
        online: Make one pass in the log's order instead of a batch fit.
        out: Write a CSV with a row for each state: state, its variables, action, value, count.
        action_values: Write the same for every action that was tried.
        model: Write the log's model, for solve, train and sweep.
        errors: Write each row's TD error.
    """
    if not logs:
        raise InputError("fit needs a log, as in: tdlab fit log.csv")
    if model is not None and features is not None:
        raise InputError("--model has no meaning with --features, which build no model")
    files = {"table": out, "action_values": action_values, "model_table": model, "errors": errors}
    guard.writes(*files.values(), plot)
    view = plot_view(plot, x, y, at)
    given = dict(
        vars(one_pass),
        gamma=gamma,
        ridge=ridge,
        min_count=min_count,
        bootstrap=bootstrap,
        limit=limit,
        per=per,
        seed=seed,
    )
    settings = {
        name: as_number(text) if isinstance(text, str) else text for name, text in given.items() if text is not None
    }
    found = tdlab.fit(
        list(logs),
        method=method,
        policy=function_named(policy) or policy,
        arrivals=arrivals,
        features=features,
        visits=visits,
        ends=ends,
        online=online,
        **settings,
        **vars(columns or ColumnOptions()),
    )

    tables = {path: getattr(found, name) for name, path in files.items() if path is not None}
    if json:
        show_json(_report(found))
    else:
        _show(found, hint=out is None)
    for path, written in tables.items():
        write_table(written, path)
    if plot is not None:
        tdlab.plots.save_figure(found.plot(**view), plot)


def _report(found: "Fit") -> dict[str, Any]:
    names = "method gamma rows states columns notes warnings start_value held_out_value behaviour_value"
    report = {name: getattr(found, name) for name in names.split()}
    report |= {name: (score := getattr(found, name)) and score._asdict() for name in ("score", "gain")}
    report |= {"rivals": found.rivals.to_dict("records"), "findings": found.findings()}
    return report | {"episodes": len(found.log.lengths), "table": found.table.to_dict("records")}


def _show(found: "Fit", hint: bool) -> None:
    title, *reading = found.reading()
    show(title, style="bold")
    rows = found.most_visited(ROWS_SHOWN).dropna(axis=1, how="all")
    rows = rows.drop(columns="state") if found.variables else rows
    cells = [list(map(_cell, row.values())) for row in rows.to_dict("records")]
    show(*reading, "", table(list(rows.columns), cells, numeric=["value", "count", "estimate", "low", "high"]))
    if hidden := found.states - len(rows):
        show(f"... and {hidden:,} more, visited no more often." + " --out FILE writes them all." * hint)
    show("", *found.findings())


def _cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    if isinstance(value, tuple) and all(isinstance(part, float) for part in value):
        text = f"({', '.join(f'{part:.3g}' for part in value)})"
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 3] + "..."
