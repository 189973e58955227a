"""Every public name has a docstring that lists its arguments and gives an example that runs."""

import doctest
import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import tdlab as td

MEMBERS = {f"Agent.{name}": getattr(td.Agent, name) for name in dir(td.Agent) if not name.startswith("_")}
PROPERTIES = {name: member for name, member in MEMBERS.items() if isinstance(member, property)}
PUBLIC = {name: getattr(td, name) for name in td.__all__} | {"MDP.from_arrays": td.MDP.from_arrays}
PUBLIC |= {name: member for name, member in MEMBERS.items() if inspect.isroutine(member)}


def arguments(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except TypeError, ValueError:  # a module, or an exception with Python's own constructor
        return []
    return [each.name for each in parameters if each.name != "self" and each.kind is not each.VAR_KEYWORD]


def examples(thing):
    return [example.source for example in doctest.DocTestParser().get_examples(thing.__doc__ or "")]


def missing(thing):
    """Reads `__doc__`, as `inspect.getdoc` would accept the docstring of a base class."""
    if not thing.__doc__:
        return ["docstring"]
    section = thing.__doc__.partition("Args:")[2].partition("Example:")[0]
    listed = re.findall(r"\w+", " ".join(re.findall(r"^ +([\w*, ]+):", section, re.MULTILINE)))
    return [name for name in arguments(thing) if name not in listed] + ([] if examples(thing) else ["example"])


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_is_complete(name):
    assert missing(PUBLIC[name]) == []


def test_properties_have_docstrings():
    assert [name for name, member in PROPERTIES.items() if not member.__doc__] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = compile("".join(examples(PUBLIC[name])), f"<example of {name}>", "exec")
    exec(code, {"__name__": "__main__", "td": td, "np": np})
    plt.close("all")


def test_gaps_are_found():
    def partly(listed, forgotten):
        """Uses `forgotten`.

        Args:
            listed: Not forgotten.
        """

    assert missing(partly) == ["forgotten", "example"]
    assert missing(lambda: None) == ["docstring"]
