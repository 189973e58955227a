"""python -m benchmarks [SECTION ...]: print the tables of docs/benchmarks.md. Needs Linux, gcc and the bench extra."""

import importlib
import sys

from tdlab.errors import one_of

SECTIONS = ["single", "family", "own", "sweeps", "startup"]

for section in sys.argv[1:] or SECTIONS:
    importlib.import_module(f"benchmarks.{one_of('section', section, SECTIONS)}").main()
