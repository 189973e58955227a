"""The built-in methods, a file each. A new file here is found by its name."""

import importlib
import pkgutil
from typing import Any

from tdlab.agents.agent import Agent

_members: list[Any] = [
    member
    for file in pkgutil.iter_modules(__path__, f"{__name__}.")
    for member in vars(importlib.import_module(file.name)).values()
]
BY_NAME: dict[str, type[Agent]] = {member.method: member for member in _members if hasattr(member, "declaration")}
