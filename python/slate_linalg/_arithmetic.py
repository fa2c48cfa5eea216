"""Elementwise operations and products of a `Matrix` with other matrices, arrays and scalars."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._interrupts import collective
from ._native import Array, Factor, element_for, scalars

if TYPE_CHECKING:
    from ._matrix import Matrix


@collective
def elementwise(ufunc: np.ufunc, a: Matrix, other: Any, *, reflected: bool = False, in_place: bool = False) -> Matrix:
    """Returns `ufunc(a, other)`, or `ufunc(other, a)` if `reflected`, by NumPy's rules for types and broadcasting.

    The result must have the shape of an operand that is a `Matrix`. If `in_place`, it overwrites `a`.
    """
    if isinstance(other, type(a)) and not in_place and other.shape != a.shape and 1 in a.shape and 1 not in other.shape:
        return elementwise(ufunc, other, a, reflected=not reflected)
    with a.grid._together() as facts:
        is_matrix = isinstance(other, type(a))
        if is_matrix:
            a._require_same_grid(other)
        elif not np.isscalar(other):
            other = np.asarray(other)
        shape = getattr(other, "shape", ())
        if np.broadcast_shapes(a.shape, shape) != a.shape:
            raise ValueError(f"an operand of the shape {shape} cannot be broadcast to the matrix's shape {a.shape}")
        # An empty array stands for each operand but a scalar, to learn the type that NumPy gives the result.
        dtype = element_for(ufunc(np.empty(0, a.dtype), np.empty(0, other.dtype) if shape else other).dtype)
        if in_place:
            a._require_writable()
        if in_place and not np.can_cast(dtype, a.dtype, "same_kind"):
            raise TypeError(f"a result of the type {dtype} cannot be stored in a matrix of {a.dtype}")
        facts += ufunc.__name__, a.shape, shape, dtype, is_matrix, reflected, in_place
    if not is_matrix:
        a._require_alike("the other operand", other)
    elif shape != a.shape:
        other, is_matrix = other.gather(), False
    if a._storage.is_on_gpu and dtype == a.dtype and (result := _on_gpu(ufunc, a, other, reflected, in_place)):
        return result

    host = a._on_host()
    if is_matrix:
        part = other._on_host(a.block).local
    elif shape:
        part = _own_part(a, np.atleast_2d(other))
    else:
        part = other
    result = host if in_place else host._like(a.shape, dtype)
    with a.grid._together():
        ufunc(*((part, host.local) if reflected else (host.local, part)), out=result.local)
    if in_place and result is not a:
        result._copy_to(a)
    return a if in_place else result._placed_like(a)


def _own_part(a: Matrix, array: Array) -> Array:
    """Returns the elements of an array that meet this rank's part of `a`, and keeps the axes that are broadcast."""
    rows, cols = (
        own if length == wanted else np.zeros(1, int)
        for own, length, wanted in zip(a.grid.indices(a.shape, a.block), array.shape, a.shape, strict=True)
    )
    part: Array = array[np.ix_(rows, cols)]
    return part


def _on_gpu(ufunc: np.ufunc, a: Matrix, other: Any, reflected: bool, in_place: bool) -> Matrix | None:
    """Computes a sum, a difference or a product on the GPU. Returns None for an operation that has no kernel there."""
    is_matrix = isinstance(other, type(a))
    if ufunc is np.true_divide and not (is_matrix or reflected):
        ufunc, other = np.multiply, np.reciprocal(np.asarray(other, a.dtype))
    if is_matrix and other.dtype == a.dtype and ufunc in (np.add, np.subtract, np.multiply):
        result = a if in_place else a.copy()
        operand = other.copy() if other is result else other
        if ufunc is np.multiply:
            a.grid._call("slate_hadamard", operand._descriptor, result._descriptor)
        else:
            sign = -1 if ufunc is np.subtract else 1
            alpha, beta = (1, sign) if reflected else (sign, 1)
            a.grid._call("slate_add", b"N", Factor(alpha), operand._descriptor, Factor(beta), result._descriptor)
        return result
    if ufunc is np.multiply and not is_matrix and 1 in (factors := np.atleast_2d(other)).shape:
        result = a if in_place else a.copy()
        axis = 1 if len(factors) == 1 else 0
        vector = scalars(np.broadcast_to(factors.ravel(), a.shape[axis]))
        a.grid._call("slate_scale_columns" if axis else "slate_scale_rows", vector.ctypes, result._descriptor)
        return result
    return None


@collective
def product(a: Matrix, other: Any, *, reflected: bool = False) -> Matrix | Array:
    """Returns `a @ other`, or `other @ a` if `reflected`. A product with a vector is an array."""
    with a.grid._together() as facts:
        is_matrix = isinstance(other, type(a))
        if is_matrix:
            a._require_same_grid(other)
        else:
            other = np.asarray(other)
            if other.ndim not in (1, 2):
                raise ValueError(f"the other operand of @ has {other.ndim} dimensions, but needs one or two")
        dtype = element_for(a.dtype, other.dtype)
        facts += dtype, a.shape, other.shape, is_matrix, reflected
    is_vector = len(other.shape) == 1
    if not is_matrix:
        whole = (other[None, :] if reflected else other[:, None]) if is_vector else other
        other = a._distributed("the other operand", whole, dtype, a.block, a.grid, None)
    left, right = (x.astype(dtype, copy=False) for x in ((other, a) if reflected else (a, other)))
    c = a._like((left.shape[0], right.shape[1]), dtype)
    a.grid._call("slate_gemm", b"N", b"N", Factor(1), left._descriptor, right._descriptor, Factor(0), c._descriptor)
    return c.gather().ravel() if is_vector else c
