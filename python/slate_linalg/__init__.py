"""Distributed dense linear algebra on CPUs and GPUs.

Every function and method is collective: all ranks of its grid must call it with the same arguments. If a call fails on
any rank, all ranks raise the same exception. The GIL is released while the library computes.
"""

from ._eigh import eigh
from ._grid import Grid
from ._matrix import Matrix

__all__ = ["Grid", "Matrix", "eigh"]
