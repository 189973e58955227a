"""Compiled code is cached, never stale, and needs no place to write."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numba
import pytest

import tdlab as td

PROGRAM = """
import tdlab as td
from tdlab.jit import kernels
kernels.PATIENCE = 0
agent = td.TD("tiny", alpha=0.5)
agent.update(0, 1, 8.0, 1, True)
print(agent.v[0], sum(agent.batch.update.special.compiled.stats.cache_hits.values()))
"""


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(td.__file__).parent, tmp_path / "tdlab", ignore=ignored)


def run(install, **variables):
    """The value learned, and whether the code came from the cache."""
    environment = os.environ | {"PYTHONPATH": str(install.parent), "NUMBA_CACHE_DIR": ""} | variables
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout.strip()


def test_the_cache_is_used_until_a_part_is_edited_or_an_entry_is_damaged(install):
    with ThreadPoolExecutor() as pool:  # two processes compile into it at once
        assert {result[:3] for result in pool.map(run, [install] * 2)} == {"4.0"}
    assert run(install) == "4.0 1"
    rule = install / "engine" / "learner.py"
    rule.write_text(rule.read_text().replace(", alpha * backup.error)", ", -alpha * backup.error)"))
    assert run(install) == "-4.0 0"
    for entry in install.glob("jit/__pycache__/*.kernel"):
        content = bytearray(entry.read_bytes())
        content[content.index(b"\x7fELF" if sys.platform == "linux" else b"object") + 100] ^= 1  # in the machine code
        entry.write_bytes(content)
    assert run(install) == "-4.0 0"
    assert run(install) == "-4.0 1"


def test_an_install_with_nowhere_to_write_works(install):
    (install / "jit" / "__pycache__").touch()  # a file in the folder's place stops even root
    assert run(install, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == "4.0 0"


class Settings(NamedTuple):
    step: float
    value: float


def test_the_names_of_our_methods_stay_free_for_the_fields_of_other_tuples():
    td.QLearning("tiny").learn(100_000)
    assert numba.njit(lambda settings: settings.step + settings.value)(Settings(1.0, 2.0)) == 3
