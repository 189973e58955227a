"""How results show in a notebook."""

from html import escape
from typing import Any


def card(title: str, facts: dict[str, Any]) -> str:
    """A small HTML table of the facts that are not None."""
    rows = [
        f"<tr><th>{escape(name)}</th><td>{escape(_text(fact))}</td></tr>"
        for name, fact in facts.items()
        if fact is not None
    ]
    return f"<p><b>{escape(title)}</b></p><table>{''.join(rows)}</table>"


def _text(fact: Any) -> str:
    return f"{fact:.6g}" if isinstance(fact, float) else f"{fact:,}" if type(fact) is int else str(fact)
