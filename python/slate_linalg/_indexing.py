"""Reads and writes the elements of a `Matrix` that integers and slices select."""

from __future__ import annotations

import ctypes
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._interrupts import collective

if TYPE_CHECKING:
    from ._matrix import Matrix


@dataclass(frozen=True)
class Selection:
    rows: range
    cols: range
    # The shape that NumPy would give, which lacks an axis for each integer.
    shape: tuple[int, ...]

    @classmethod
    def of(cls, key: Any, shape: tuple[int, int]) -> Selection:
        keys = list(key) if isinstance(key, tuple) else [key]
        gaps = [place for place, each in enumerate(keys) if each is Ellipsis] or [len(keys)]
        before, after = keys[: gaps[0]], keys[gaps[0] + 1 :]
        keys = before + [slice(None)] * (2 - len(before) - len(after)) + after
        if len(keys) > 2:
            raise IndexError(f"a Matrix has two axes, but there are {len(keys)} indices")
        rows, cols = (_along(each, length) for each, length in zip(keys, shape, strict=True))
        kept = (len(axis) for axis, each in zip((rows, cols), keys, strict=True) if isinstance(each, slice))
        return cls(rows, cols, tuple(kept))

    @property
    def extents(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    def copy(self, source: Matrix, destination: Matrix, *, is_of_source: bool) -> None:
        indices = [np.array(axis, np.uintp) for axis in (self.rows, self.cols)]
        addresses = (ctypes.c_void_p * 2)(*(each.ctypes.data for each in indices))
        counts = (ctypes.c_size_t * 2)(*self.extents)
        matrices = source._descriptor, destination._descriptor
        source.grid._call("slate_python_slice", *matrices, is_of_source, addresses, counts)


def _along(key: Any, length: int) -> range:
    if isinstance(key, slice):
        return range(length)[key]
    if isinstance(key, bool) or not isinstance(key, int | np.integer):
        raise IndexError(f"a Matrix takes integers and slices as indices, but not {type(key).__name__}")
    if not -length <= operator.index(key) < length:
        raise IndexError(f"the index {key} is outside an axis of length {length}")
    index = operator.index(key) % length
    return range(index, index + 1)


@collective
def read(a: Matrix, key: Any) -> Any:
    """Returns a copy of `a[key]`: a `Matrix` for two slices, an array for one, and otherwise a scalar."""
    with a.grid._together() as facts:
        selection = Selection.of(key, a.shape)
        facts.append(selection)
    part = a._like(selection.extents)
    selection.copy(a, part, is_of_source=True)
    return part if len(selection.shape) == 2 else part.gather().reshape(selection.shape)[()]


@collective
def write(a: Matrix, key: Any, value: Any) -> None:
    with a.grid._together() as facts:
        selection = Selection.of(key, a.shape)
        a._require_writable()
        is_matrix = isinstance(value, type(a))
        if is_matrix:
            a._require_same_grid(value)
        else:
            given = np.asarray(value)
            # NumPy drops a value's leading axes of length 1.
            shape = (1,) * (given.ndim - len(selection.shape)) + selection.shape
            value = np.broadcast_to(given, shape).reshape(selection.extents)
        if not np.can_cast(value.dtype, a.dtype, "same_kind"):
            raise TypeError(f"values of the type {value.dtype} cannot be stored in a matrix of {a.dtype}")
        facts += selection, is_matrix
    if is_matrix and value.shape != selection.extents and 1 in value.shape:
        return write(a, key, value.gather())
    if is_matrix:
        part = value.astype(a.dtype, copy=value is a)
    else:
        a._require_alike("the value", given)
        part = a.from_function(lambda i, j: value[i, j], value.shape, dtype=a.dtype, block=a.block, comm=a.grid)
    selection.copy(part, a, is_of_source=False)
