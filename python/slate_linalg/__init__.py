"""Distributed dense linear algebra on CPUs and GPUs.

Every function and method is collective: all ranks of its grid call it with the same arguments, and all get the same
exception if any fails. None holds the GIL while it computes.
"""

from ._eigh import eigh
from ._grid import Grid
from ._matrix import Matrix

__all__ = ["Grid", "Matrix", "eigh"]
