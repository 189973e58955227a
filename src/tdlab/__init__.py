"""Temporal-difference learning at compiled speed, checked against exact answers."""

import lazy_loader

from tdlab.envs.builtin.catalogue import register

register()

# Numba and SciPy take most of a second to import, so the names in __init__.pyi load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
