"""Every example in the README and the manual runs."""

import re
import shlex
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tdlab.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def run_examples(page):
    """Python blocks share a namespace. Of shell blocks, only the lines that call tdlab run."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        if language == "python":
            above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback gives the page's line
            exec(compile(above + code, page, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("tdlab "):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    run_examples(page)


@pytest.mark.parametrize("block", ["python\nassert 1 == 2", "sh\ntdlab solve nowhere"])
def test_a_broken_example_fails(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```text\noutput\n```\n\n```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_examples(page)
