"""How parts compile and cache. This is the only package that touches Numba's internals."""

from tdlab.jit.kernels import bind
from tdlab.jit.parts import Array, Fixed, Part, Record, Vector, fixed, inline, part

__all__ = ["Array", "Fixed", "Part", "Record", "Vector", "bind", "fixed", "inline", "part"]
