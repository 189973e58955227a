"""python -m benchmarks [SECTION ...]: print the tables of docs/benchmarks.md. Needs Linux, gcc and the bench extra."""

import subprocess
import sys

from tdlab.errors import one_of

SECTIONS = [
    "quality",
    "width",
    "single",
    "family",
    "own",
    "methods",
    "models",
    "sweeps",
    "peers",
    "logs",
    "intervals",
    "features",
    "networks",
    "games",
    "gammon",
    "solver",
    "startup",
    "scaling",
]

for section in sys.argv[1:] or SECTIONS:  # a process each, so that none inherits another's memory or threads
    program = f"from benchmarks.{one_of('section', section, SECTIONS)} import main; main()"
    subprocess.run([sys.executable, "-c", program], check=True)
