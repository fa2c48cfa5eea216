"""The functions with SciPy's interface, on arrays and on matrices. Every rank runs every test."""

import tracemalloc

import numpy as np
import pytest
from matrices import assert_near, hermitian, on_gpu, random, scatter
from mpi4py import MPI

import slate_linalg as sl

N = 30
H, S, A = hermitian(N, complex), hermitian(N, complex, 2, shift=1), random((N, N), complex) / N + np.eye(N)
B, TALL = random((N, 3), complex, 3), random((N, 12), complex, 4) / 8


@pytest.fixture(params=[np.asarray, scatter, on_gpu])
def make(request):
    return request.param


def arrays(make, *results):
    """Checks that the results are of the operands' kind, and gathers them."""
    assert all(isinstance(each, np.ndarray if make is np.asarray else sl.Matrix) for each in results)
    return [np.asarray(each) for each in results]


@pytest.mark.parametrize("kind, left, right", [(1, H, S), (2, H @ S, np.eye(N)), (3, S @ H, np.eye(N))])
def test_eigh_solves_each_type_of_problem(make, kind, left, right):
    w, v = sl.eigh(make(H), make(S), type=kind, driver="gvd", check_finite=False)
    (v,) = arrays(make, v)
    assert_near(left @ v, right @ v * w)
    assert_near(sl.eigvalsh(make(H), make(S), type=kind), w)


def test_a_singular_overlap_needs_a_cutoff(make):
    basis = np.hstack([np.eye(N), B / N, np.zeros((N, 1))])
    h, s = (basis.conj().T @ x @ basis for x in (H, S))
    with pytest.raises(sl.LinAlgError, match="overlap_cutoff"):
        sl.eigh(make(h), make(s))
    w, v = sl.eigh(make(h), make(s), overlap_cutoff=1e-10)
    (v,) = arrays(make, v)
    assert_near(w, sl.eigvalsh(H, S))
    assert_near(v.conj().T @ s @ v, np.eye(N))
    assert sl.eigh(make(h), make(s), overlap_cutoff=1e-10, subset_by_index=(N - 2, N + 2))[1].shape == (N + 4, 2)


@pytest.mark.parametrize("a", [H, H.real])
@pytest.mark.parametrize("f", [lambda w: w < 0, np.cos, lambda w: np.exp(1j * w)])
def test_a_function_of_a_matrix_acts_on_its_eigenvalues(make, a, f):
    w, v = np.linalg.eigh(a)
    expected = v * f(w) @ v.conj().T
    (found,) = arrays(make, sl.funmh(make(a), f))
    assert found.dtype == expected.dtype
    assert_near(found, expected)


def test_solve_reads_what_its_assumption_says(make):
    lower, upper = np.tril(A), np.triu(A)
    for options, given, meant in [
        ({}, A, A),
        ({"assume_a": "pos"}, np.triu(S), S),
        ({"assume_a": "hermitian", "lower": True}, np.tril(S), S),
        ({"assume_a": "sym"}, A, upper + np.triu(A, 1).T),
        ({"assume_a": "lower triangular"}, A, lower),
    ]:
        assert_near(*arrays(make, sl.solve(make(given), make(B), **options)), np.linalg.solve(meant, B))
    assert_near(sl.solve(make(A.real), B[:, 0].real, transposed=True), np.linalg.solve(A.real.T, B[:, 0].real))
    assert_near(*arrays(make, sl.inv(make(A))), np.linalg.inv(A))
    assert_near(*arrays(make, sl.cholesky(make(S))), np.linalg.cholesky(S).conj().T)
    assert_near(*arrays(make, sl.cho_solve(sl.cho_factor(make(S), lower=True), B)), np.linalg.solve(S, B))
    found = sl.solve_triangular(make(A), B, trans="C", unit_diagonal=True)
    assert_near(*arrays(make, found), np.linalg.solve(np.triu(A, 1).conj().T + np.eye(N), B))


@pytest.mark.parametrize("a", [TALL, TALL.T])
def test_decompositions_multiply_back(make, a):
    m, n = a.shape
    k = min(m, n)
    for mode, inner in [("full", m), ("economic", k)]:
        q, r = arrays(make, *sl.qr(make(a), mode=mode))
        assert_near(q @ r, a)
        assert_near(q.conj().T @ q, np.eye(inner))
        assert not np.tril(r, -1).any()
    assert_near(np.asarray(sl.qr(make(a), mode="r")[0])[:k], r)
    u, s, vh = sl.svd(make(a))
    u, vh = arrays(make, u, vh)
    assert_near(u[:, :k] * s @ vh[:k], a)
    assert_near(u @ u.conj().T, np.eye(m))
    assert_near(vh @ vh.conj().T, np.eye(n))
    assert_near(sl.svdvals(make(a)), np.linalg.svd(a, compute_uv=False))
    unitary, p = arrays(make, *sl.polar(make(a), side="left"))
    assert_near(unitary, u[:, :k] @ vh[:k])
    assert_near(p @ unitary, a)


@pytest.mark.parametrize(
    "a, b", [(TALL, B / 8), (TALL, B[:, 0] / 8), (TALL.T, B[:12] / 8), (np.hstack([TALL, TALL]), B / 8)]
)
def test_lstsq_returns_what_numpys_does(make, a, b):
    x, residues, rank, values = sl.lstsq(make(a), b, cond=1e-10)
    expected = np.linalg.lstsq(a, b, rcond=1e-10)
    assert_near(np.asarray(x), expected[0])
    assert (
        rank == expected[2] and np.allclose(residues, expected[1], rtol=1e-13) and np.size(residues) == expected[1].size
    )
    assert_near(values, expected[3])


def test_norms_are_numpys(make):
    cases = [{"ord": each} for each in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
    for options in [*cases, {"axis": 0}, {"axis": 1, "ord": 1, "keepdims": True}]:
        found, expected = sl.norm(make(TALL), **options), np.linalg.norm(TALL, **options)
        assert found.shape == expected.shape and np.allclose(found, expected, rtol=1e-13)


def test_bad_input_and_missing_options_are_named():
    singular = np.ones((N, N)) + 1e-17 * A.real
    for exception, phrase, fail in [
        (NotImplementedError, "pivoting", lambda: sl.qr(A, pivoting=True)),
        (NotImplementedError, "tridiagonal", lambda: sl.solve(A, B, assume_a="tridiagonal")),
        (NotImplementedError, "stacks", lambda: sl.eigh([H, H])),
        (ValueError, "driver", lambda: sl.eigh(H, driver="best")),
        (ValueError, "overlap_cutoff needs", lambda: sl.eigh(H, overlap_cutoff=1e-8)),
        (ValueError, "must be positive", lambda: sl.eigh(H, S, overlap_cutoff=0)),
        (ValueError, "NaN", lambda: sl.funmh(H, lambda w: w * np.nan)),
        (ValueError, "NaN", lambda: sl.solve_triangular(A, B * np.inf)),
        (ValueError, "rows of a", lambda: sl.solve(A, B[1:])),
        (sl.LinAlgError, "singular", lambda: sl.solve_triangular(A - np.diag(A.diagonal()), B)),
        (sl.LinAlgError, "singular", lambda: sl.inv(singular)),
    ]:
        with pytest.raises(exception, match=phrase):
            fail()
    with pytest.warns(sl.LinAlgWarning):
        sl.solve(random((N, N - 1)) @ random((N - 1, N), seed=2), B)


@pytest.mark.parametrize("order", "CF")
def test_overwriting_saves_the_copies(order):
    n = 600
    originals = hermitian(n, complex), hermitian(n, complex, 2, shift=1)
    a, b = (np.array(x, order=order) for x in originals)
    tracemalloc.start()
    w, v = sl.eigh(a, b, overwrite_a=True, overwrite_b=True, comm=MPI.COMM_SELF)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * v.nbytes
    assert_near(originals[0] @ v, originals[1] @ v * w)


def test_a_matrix_is_overwritten_only_on_request_and_never_twice():
    a = scatter(S)
    assert_near(sl.eigvalsh(a, a, overwrite_a=True, overwrite_b=True), np.ones(N))
    assert sl.cholesky(a) is not a and np.array_equal(a, S)
    assert sl.cholesky(a, overwrite_a=True) is a


def test_rounding_errors_do_not_count_towards_the_rank_of_a_least_squares_problem():
    random = np.random.default_rng(3)
    a, b = random.normal(size=(200, 20)) @ random.normal(size=(20, 100)), random.normal(size=200)
    x, _, rank, _ = sl.lstsq(a, b)
    assert rank == 20 and np.allclose(x, np.linalg.lstsq(a, b)[0], rtol=0, atol=1e-13)


def test_norms_neither_overflow_nor_lose_a_small_column():
    a = np.ones((4, 3), np.float32) * np.float32([1e30, 1e-30, 0])
    assert np.allclose(sl.norm(scatter(a), axis=0), [2e30, 2e-30, 0], rtol=1e-6, atol=0)
    assert np.isclose(sl.norm([3e200, 4e200]), 5e200, rtol=1e-15)


def test_inv_reads_only_the_triangle_that_it_is_told_of():
    a = 3 * np.eye(9) + np.cos(np.arange(81).reshape(9, 9)) / 4
    lower = np.tril(a)
    for structure, whole in ("lower triangular", lower), ("pos", lower + np.tril(a, -1).T):
        assert np.allclose(sl.inv(a, assume_a=structure, lower=True) @ whole, np.eye(9), rtol=0, atol=1e-14)
