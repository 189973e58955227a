"""What the page can open: ready experiments, grids, and the content of a link."""

from typing import Any

from tdlab.envs.builtin.catalogue import GRIDS
from tdlab.errors import InputError, count, flag, number, one_of
from tdlab.lab.boards import LARGEST_REWARD, board_of, read_grid
from tdlab.lab.choices import Choice

LONGEST_NOTE = 1000  # characters
MEASURES = "return", "steps", "error", "estimate"
FASTEST = 7  # the last notch of the page's slider

# Each step in the wind pays 10, -13 or 0 with equal odds.
GAMBLE = """gamma: 1
step_reward: 0
moves: 2
wind: 0 1 1 1 0 0
stochastic_wind: true
rewards: G=10 H=-13 (2, 0)=0 (2, 5)=0
GGGGG#
HHHHH#
G...SG"""


def experiment(grid: Any, learners: list[Any], note: str = "", **view: Any) -> dict[str, Any]:
    """All that the page keeps in its address."""
    board = board_of(grid)
    in_a_maze = not board["step_reward"] and sum("reward" in cell for row in board["cells"] for cell in row) == 1
    usual = {"measure": "steps" if in_a_maze else "return", "overlay": False, "actions": False, "speed": 4}
    return {"board": board, "learners": learners, "seed": 0, "note": note, "view": usual | view}


def learner(method: str, **settings: Any) -> dict[str, Any]:
    return {"method": method, "settings": {name: str(value) for name, value in settings.items()}}


def lessons() -> dict[str, dict[str, Any]]:
    return {
        "TD or Monte Carlo?": experiment(
            GRIDS["random-walk"](),
            [learner("td", alpha=0.1, q0=0.5), learner("monte-carlo-prediction", alpha=0.1, q0=0.5)],
            "Both predict the same random walks (Example 6.2). Step: TD learns at every step, and Monte Carlo only "
            "when an episode ends. Run: watch TD's error fall sooner and stay lower.",
            measure="error",
            overlay=True,
            speed=3,
        ),
        "The cliff": experiment(
            GRIDS["cliff"](),
            [learner("q-learning"), learner("sarsa")],
            "Run, and watch Q-learning take the shortest path while Sarsa keeps away from the edge (Example 6.6). "
            "Both go on exploring, so Q-learning falls more often and earns less.",
            speed=5,
        ),
        "Traces": experiment(
            GRIDS["maze"](),
            [learner("sarsa"), learner("sarsa", lam=0.9)],
            "Press Episode. On finding the goal, one-step Sarsa changes one value; with traces, watch the news reach "
            "every recent step at once (Example 12.1).",
            speed=3,
        ),
        "Maximisation bias": experiment(
            read_grid(GAMBLE),
            [learner("q-learning", alpha=0.2, epsilon=1), learner("double-q", alpha=0.2, epsilon=1)],
            "Right from S pays 0; each step in the wind is a gamble that loses 1 on average (after Example 6.7). Both "
            "act at random. Watch Q-learning take luck for merit, and value left above 0 far more than Double Q does.",
            measure="estimate",
            actions=True,
            speed=3,
        ),
        "Planning": experiment(
            GRIDS["maze"](),
            [learner("q-learning"), learner("dyna-q", planning=50)],
            "Press Episode a few times. Once the goal is found, watch Dyna-Q fill the maze with values by replaying "
            "what it remembers, while Q-learning gains about one cell an episode (Example 8.1).",
            speed=3,
        ),
    }


def grids() -> dict[str, dict[str, Any]]:
    """The grids to open. They name no learners, so the page keeps those that it has."""
    blank = experiment(read_grid("\n".join(["gamma: 1", "S.......", *["........"] * 4, ".......G"])), [])
    named = {name: experiment(make(), [], f"{make.__doc__}.") for name, make in GRIDS.items()}
    return {"Blank grid": blank | {"note": "A start and a goal. Paint the rest."}} | named


def first(grid: Any, own: dict[str, Choice]) -> dict[str, Any]:
    """What a page opens with if its address holds no experiment."""
    cliff = lessons()["The cliff"]
    learners = cliff["learners"]
    for name, choice in own.items():
        learners = [learner("td" if choice.kind.declaration.prediction else "q-learning"), learner(name)]
    return experiment(grid or GRIDS["cliff"](), learners) if grid or own else cliff


def opened(link: dict[str, Any], choices: dict[str, Choice]) -> dict[str, Any]:
    """The experiment in a link, once every part of it is checked. A map alone will do."""
    made = experiment(read_grid(link["map"]), [])
    note, view = link.get("note", ""), made["view"] | link.get("view", {})
    if not isinstance(note, str) or len(note) > LONGEST_NOTE:
        raise InputError(f"a note is text of at most {LONGEST_NOTE:,} characters")
    if link.get("goal_reward") is not None:
        made["board"]["goal_reward"] = number("a reward", link["goal_reward"], -LARGEST_REWARD, LARGEST_REWARD)
    return made | {
        "learners": checked(link["learners"], choices) if "learners" in link else [],
        "seed": count("seed", link.get("seed", 0), high=2**53),
        "note": note,
        "view": {
            "measure": one_of("measure", view["measure"], MEASURES),
            "overlay": flag("overlay", view["overlay"]),
            "actions": flag("actions", view["actions"]),
            "speed": count("speed", view["speed"], high=FASTEST),
        },
    }


def checked(learners: list[Any], choices: dict[str, Choice]) -> list[Any]:
    count("the number of learners", len(learners), 1, 2)
    for each in learners:
        if each["method"] not in choices:  # a name is only ever looked up, and never loaded
            raise InputError(
                f"this lab has no method {each['method']!r:.80}; to add one, run tdlab lab --method FILE.py:NAME"
            )
        choices[each["method"]].check(each["settings"])
    return [learner(each["method"], **each["settings"]) for each in learners]
