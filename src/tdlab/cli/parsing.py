"""From the text of an option to its value. Text is parsed and never run."""

import ast
import itertools
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tdlab.errors import InputError

_CONSTANTS = {"true": True, "false": False, "none": None}


def as_number(text: str | None) -> Any:
    """5, 0.5, 1e6 or 1_000_000 as a number. Other text is left for the setting's own check to read or refuse."""
    for kind in int, float:
        with suppress(ValueError, TypeError):
            return kind(text)  # type: ignore[arg-type]
    return text


def split(name: str, text: str) -> list[str]:
    """The values of an option that lists several. A comma within brackets belongs to one value."""
    depths = itertools.accumulate((mark in "([{") - (mark in ")]}") for mark in text)
    commas = [place for place, depth in enumerate(depths) if text[place] == "," and depth <= 0]
    parts = [text[after + 1 : end].strip() for after, end in itertools.pairwise([-1, *commas, len(text)])]
    if not all(parts):
        raise InputError(f"--{name} has an empty value in {text!r}")
    return parts


def key_values(pairs: Iterable[str], as_text: bool = False) -> dict[str, Any]:
    """The keywords that each --env-arg KEY=VALUE gives."""
    keywords: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not (key and equals and value):
            raise InputError(f"--env-arg takes KEY=VALUE, such as slip=0.1, not {pair!r}")
        if key in keywords:
            raise InputError(f"--env-arg gives {key} twice")
        keywords[key] = value if as_text else literal(value)
    return keywords


def literal(text: str) -> Any:
    """A number, true, false or none, or a list or dict of those and of words. Anything else stays text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_QuoteWords().visit(ast.parse(text, mode="eval")))
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        return text if text.isdigit() else as_number(text)  # 007 is a label


class _QuoteWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_CONSTANTS.get(node.id.lower(), node.id))
