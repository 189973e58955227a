"""Environments in the user's own Python files, named as problem.py:env."""

import re
import runpy
import sys
from pathlib import Path
from typing import Any

import gymnasium

from tdlab.errors import InputError, one_of

SCRIPT = re.compile(r"(.+\.py)(?::(\w+))?", re.IGNORECASE)


def from_script(path: str, name: str | None, keywords: dict[str, Any]) -> Any:
    """Run the file and take the named environment from it, or what the named class or function makes."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    if (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    defined = runpy.run_path(str(file), run_name="tdlab_problem")
    made = [key for key, value in defined.items() if isinstance(value, gymnasium.Env)]
    name = name or (made[0] if len(made) == 1 and "env" not in defined else "env")
    found = defined[one_of(f"name in {path}", name, [key for key in defined if not key.startswith("__")])]
    if isinstance(found, gymnasium.Env) or not callable(found):
        return found
    arguments = {key: keywords.pop(key) for key in list(keywords) if key != "mask"}
    return found(**arguments)
