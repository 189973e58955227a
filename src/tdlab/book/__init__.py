"""The figures of Sutton and Barto, 2nd edition, as recipes on the public interface that give a picture and its data."""

import inspect
from collections.abc import Callable
from typing import Any

from tdlab.book import approximation, chapter_6, eligibility, planning, tables
from tdlab.errors import one_of

RECIPES: dict[str, Callable[..., Any]] = {
    "3.2": tables.figure_3_2,
    "3.5": tables.figure_3_5,
    "4.1": tables.figure_4_1,
    "5.3": tables.figure_5_3,
    "example-6.1": chapter_6.example_6_1,
    "example-6.2": chapter_6.example_6_2,
    "6.2": chapter_6.figure_6_2,
    "example-6.4": chapter_6.example_6_4,
    "example-6.5": chapter_6.example_6_5,
    "example-6.6": chapter_6.example_6_6,
    "6.3": chapter_6.figure_6_3,
    "6.5": chapter_6.figure_6_5,
    "7.2": eligibility.figure_7_2,
    "8.2": planning.figure_8_2,
    "8.4": planning.figure_8_4,
    "8.5": planning.figure_8_5,
    "example-8.4": planning.example_8_4,
    "9.1": approximation.figure_9_1,
    "9.2": approximation.figure_9_2,
    "10.2": approximation.figure_10_2,
    "10.5": approximation.figure_10_5,
    "11.2": approximation.figure_11_2,
    "11.5": approximation.figure_11_5,
    "12.6": eligibility.figure_12_6,
    "12.8": eligibility.figure_12_8,
    "12.10": eligibility.figure_12_10,
}


def named(text: str) -> str:
    """A recipe's name. A number alone is the figure where there is one, and otherwise the example."""
    name = text.strip().lower().replace(" ", "-").removeprefix("figure-").removeprefix("fig-")
    return one_of(
        "figure", f"example-{name}" if name not in RECIPES and f"example-{name}" in RECIPES else name, RECIPES
    )


def title(name: str) -> str:
    return (inspect.getdoc(RECIPES[name]) or "").splitlines()[0].rstrip(".")
