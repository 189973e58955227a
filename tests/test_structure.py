"""Rules for the source as a whole. Import-linter checks the layers, and Ruff the private fields."""

import graphlib
import re
from pathlib import Path

import grimp
import pytest

import tdlab

SOURCE = Path(tdlab.__file__).parent
MESSAGE = r"(\.route\b|\bstr\(error\))"
METHOD = '"(q-learning|sarsa|expected-sarsa|monte-carlo|td)"'
FORBIDDEN = {
    "reads a message's text": rf"{MESSAGE}(\s*[=!]=|\.(starts|ends)with\()|\bin [\w.]*{MESSAGE}",
    "tests a method's name": rf"^(?!.*\bfor ).*(==|!=|\bin) .?{METHOD}",
    "installs tdlab from a registry": r"pip install .?tdlab",
    "imports a private name": r"from tdlab\S* import .*\b_\w",
}


def test_no_import_circles():
    """Imports in functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("tdlab", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize("fault", FORBIDDEN)
def test_no_line(fault):
    lines = [(path.name, line) for path in SOURCE.rglob("*.py") for line in path.read_text("utf-8").splitlines()]
    assert [(name, line) for name, line in lines if re.search(FORBIDDEN[fault], line)] == []
