"""A Matrix behaves like the array that it was made from. Every rank runs every test."""

import copy
import operator

import numpy as np
import pytest
from matrices import WORLD, assert_near, on_gpu, random, scatter

from slate_linalg import Matrix, cholesky

X, Y = random((17, 23), np.complex128), random((17, 23), np.complex128, 2) + 3
everywhere = pytest.mark.parametrize("make", [scatter, on_gpu])


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    assert_near(np.atleast_1d(found), np.atleast_1d(expected))


@everywhere
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_operators_broadcast_and_promote_as_numpys(make, name):
    plain, in_place = getattr(operator, name), getattr(operator, f"i{name}")
    for other in [2, 2 - 1j, Y, Y[0].real, Y[:, :1], list(Y[1])]:
        assert_same(plain(make(X), other), plain(X, other))
        assert_same(plain(other, make(Y)), plain(np.asarray(other), Y))
    for other in [Y, Y.real.astype(np.float32), Y[:1]]:
        assert_same(plain(make(X), make(other)), plain(X, other))
    a = make(Y)
    assert in_place(a, a) is a and in_place(a, 2) is a
    assert_same(a, plain(plain(Y, Y), 2))
    assert plain(make(X.real.astype(np.float32)), 2.0).dtype == np.float32


def test_operands_may_have_other_blocks_but_not_other_shapes_or_types():
    assert_same(scatter(X) - Matrix.from_array(Y, block=3), X - Y)
    a = scatter(X.real)
    for exception, fail in [
        (ValueError, lambda: a + X.T),
        (TypeError, lambda: a.__iadd__(1j)),
        (TypeError, lambda: a + "x"),
    ]:
        with pytest.raises(exception):
            fail()
    assert np.array_equal(a, X.real)


@everywhere
def test_methods_give_what_an_arrays_give(make):
    a = make(X)
    for method in [
        *(operator.neg, abs, copy.copy, copy.deepcopy, lambda x: x**2, lambda x: x.real, lambda x: x.imag),
        *(lambda x: x.conj(), lambda x: x.astype(np.complex64), lambda x: x.trace(), lambda x: x.diagonal(-3)),
        *(lambda x: x.sum() / 30, lambda x: x.sum(0), lambda x: x.sum(axis=-1)),
        *(lambda x: x @ Y[0] / 9, lambda x: Y[:, 0].real @ x / 9, lambda x: x @ Y.T / 9, lambda x: Y.T @ x / 9),
    ]:
        assert_same(method(a), method(X))
    assert np.array_equal(np.asarray(a), X) and len(a) == 17


@everywhere
def test_slices_read_and_write_as_numpys(make):
    for key in [np.s_[3:11, :7], np.s_[::-2, 1::3], np.s_[4], np.s_[..., -1], np.s_[2, 9], np.s_[5:5], np.s_[...]]:
        a, expected = make(X), X.copy()
        assert np.array_equal(a[key], X[key])
        for value in [7, Y[key], make(Y)[key]]:
            a[key] = value
            expected[key] = np.asarray(value)
            assert np.array_equal(a, expected)
    for key in [17, np.s_[0, 0, 0], [1, 2]]:
        with pytest.raises(IndexError):
            a[key]


def test_constructors_follow_numpys():
    assert_same(Matrix.zeros((4, 9), np.complex64), np.zeros((4, 9), np.complex64))
    assert_same(Matrix.eye(70, 80, k=2), np.eye(70, 80, k=2))
    assert_same(Matrix.from_array([[1, 2]]), np.array([[1.0, 2.0]]))
    with pytest.raises(ValueError, match="differs between ranks"):
        Matrix.from_array(X + WORLD.rank)


def test_a_read_only_array_is_never_written():
    whole = np.eye(20) + 1
    a = scatter(whole)
    a.local.flags.writeable = False
    for write in lambda: operator.setitem(a, (0, 0), 5), lambda: operator.iadd(a, 1):
        with pytest.raises(ValueError, match="read-only"):
            write()
    cholesky(a, overwrite_a=True)
    assert np.array_equal(a, whole)


def test_operands_must_be_alike_on_all_ranks_and_cannot_be_compared():
    a = scatter(np.ones((20, 20)))
    for misuse in lambda: a * float(WORLD.rank), lambda: operator.setitem(a, ..., WORLD.rank):
        with pytest.raises(ValueError, match="differs between ranks"):
            misuse()
    assert np.allclose(a * (1 + 1e-15 * WORLD.rank), 1)
    with pytest.raises(TypeError, match="comparison"):
        operator.ne(a, a)


def test_a_matrix_of_one_row_is_broadcast():
    whole = np.arange(120.0).reshape(12, 10)
    a = scatter(whole)
    assert np.array_equal(a[:1] - a, whole[:1] - whole) and np.sum(a) == whole.sum()
    a[1:3], a[5] = a[:1], whole[1:2]
    whole[5], whole[1:3] = whole[1], whole[:1]
    assert np.array_equal(a, whole)
