"""The kinds of value function, and what each cannot do. Refusals follow from this."""

from typing import Any, NamedTuple

# The keys of `lacks` are keywords, and these abilities, which a method or some values of a keyword need.
COUNTS, TABLES, FIRST_VISITS, WEIGHTING = "visit counts", "tables of values", "first visits", "weighted sampling"
PREDICTION, WHOLE_EPISODES = "prediction", "whole episodes"
OWN_TABLES, OWN_WEIGHTS = "a rule that writes to a table", "a rule that writes to weights"


class ValueFunction(NamedTuple):
    name: str
    refusal: str  # how a message goes on after the keyword's name
    lacks: dict[str, str]  # each ability that it lacks, and why


TABLE = ValueFunction("a table", "has no meaning without features", {"solver": "a table has none to choose"})
LINEAR = ValueFunction(
    "linear features",
    "cannot be combined with these features",
    {
        COUNTS: "there are no visits to count",
        TABLES: "it must be one number; td.Linear takes weights=",
        FIRST_VISITS: "states that share features have no first visit",
        WEIGHTING: "weighted sampling counts visits",
        OWN_TABLES: "it asks for a table; a rule on features asks for w, x and x_next",
        "planning": "its model is a table",
    },
)
NETWORK = LINEAR._replace(
    name="features mlp",
    lacks=LINEAR.lacks
    | {
        "solver": "tdc and lstd solve equations that are linear in the weights",
        OWN_WEIGHTS: "a rule's value is w . x, which is linear; use linear features",
    },
)
AFTERSTATES = ValueFunction(
    "a game",
    "has no meaning for a game",
    dict.fromkeys([COUNTS, TABLES], "alpha and exploration cannot count visits, and q0 is one number")
    | dict.fromkeys(
        [PREDICTION, WHOLE_EPISODES, OWN_TABLES, OWN_WEIGHTS],
        "it does not play games; q-learning and sarsa are TD on afterstates",
    )
    | dict.fromkeys(
        ["double", "planning", "average_reward", "centring", "beta", "policy", "behavior", "solver"],
        "it learns the values of positions from its own play",
    ),
)


def is_network(features: Any) -> bool:
    """It asks the features, because a game's value function is AFTERSTATES whether or not it has a network."""
    return getattr(features, "kind", None) == NETWORK
