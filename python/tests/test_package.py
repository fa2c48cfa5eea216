"""The package, as its users call it. Every rank runs every test, and NumPy is the oracle."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from matrices import TYPES, WORLD, assert_near, hermitian, on_gpu, random, scatter
from mpi4py import MPI

from slate_linalg import Grid, Matrix, _waiting, eigh, funmh


@pytest.fixture
def folder():
    path = Path(WORLD.bcast(tempfile.mkdtemp() if WORLD.rank == 0 else None))
    yield path
    WORLD.barrier()
    if WORLD.rank == 0:
        shutil.rmtree(path)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("lower", [True, False])
def test_eigh_reads_one_triangle_and_changes_nothing(dtype, lower):
    a, b = hermitian(150, dtype), hermitian(150, dtype, 2, shift=1)
    given = [np.where(np.tri(150, dtype=bool) if lower else np.tri(150, dtype=bool).T, x, np.nan) for x in (a, b)]
    before = [x.tobytes() for x in given]
    w, v = eigh(*given, lower=lower)
    assert (w.dtype, v.dtype) == (np.finfo(dtype).dtype, dtype) and [x.tobytes() for x in given] == before
    assert_near(a @ v, b @ v * w)
    assert_near(v.conj().T @ b @ v, np.eye(150))


def test_subsets_have_scipys_ends():
    a = np.diag(np.arange(100))
    assert eigh(a, subset_by_index=[2, 4], eigvals_only=True).tolist() == pytest.approx([2, 3, 4])
    w, v = eigh(a, subset_by_value=(1.5, 70.5))
    assert_near(abs(v), np.eye(100)[:, 2:71])
    assert w.dtype == np.float64 and eigh(a, subset_by_value=(200, np.inf))[1].shape == (100, 0)
    assert eigh([[2]], [[4]], eigvals_only=True) == 0.5 and eigh(np.empty((0, 0)))[1].shape == (0, 0)


def test_graded_and_singular_matrices_keep_their_small_values():
    scales = 10.0 ** -np.arange(0, 60, 2)
    a = (np.eye(30) + 1e-9) * np.outer(scales, scales)
    assert np.all(abs(eigh(a, eigvals_only=True) / scales[::-1] ** 2 - 1) < 1e-8)
    assert_near(eigh(np.ones((90, 90)) / 90, eigvals_only=True), np.eye(90)[-1])


def test_pools_solve_their_own_problems():
    pool = WORLD.Split(WORLD.rank % 2)
    a = hermitian(70, seed=WORLD.rank % 2)
    assert_near(eigh(a, eigvals_only=True, comm=pool), np.linalg.eigvalsh(a))
    pool.Free()


def test_one_ranks_bad_argument_is_an_exception_on_all():
    a = hermitian(9)
    for exception, phrase, bad in [
        (ValueError, "square", {"a": a[1:]}),
        (ValueError, r"a differs between ranks.*e-0[78] of its row", {"a": a + 1e-8}),
        (ValueError, "NaN", {"a": a * np.nan}),
        (ValueError, "differs between ranks", {"eigvals_only": True}),
        (ValueError, "within", {"subset_by_index": (0, 9)}),
        (ValueError, "not both", {"subset_by_index": (0, 1), "subset_by_value": (0, 1)}),
        (TypeError, "cannot be used", {"a": a.astype(str)}),
    ]:
        with pytest.raises(exception, match=phrase):
            eigh(**{"a": a} | (bad if WORLD.rank == 1 else {}))
    with pytest.raises(ZeroDivisionError, match="rank 1"):
        Matrix.from_function(lambda i, j: 1 / (WORLD.rank - 1), (9, 9))


@pytest.mark.parametrize("dtype", TYPES)
def test_arrays_may_differ_between_ranks_by_rounding_whatever_their_padding(dtype):
    a, b = hermitian(150, dtype), hermitian(150, dtype, 2, shift=1)
    noise = 1 + np.finfo(dtype).eps * random((150, 150), dtype, WORLD.rank).real
    w, v = eigh(a * noise, b * noise)
    assert_near(a @ v, b @ v * w)
    a[-1, -1] = 1e20
    with pytest.raises(ValueError, match="differs between ranks"):
        eigh(a + 1e-4 * WORLD.rank)


def test_solve_refuses_a_matrix_that_is_singular_to_working_precision_unless_told():
    a, b = scatter(random((30, 29)) @ random((29, 30), seed=2)), scatter(random((30, 2)))
    with pytest.raises(np.linalg.LinAlgError, match="singular to working precision"):
        a.solve(b)
    assert abs(a.solve(b, check_singular=False).gather()).max() > 1e10

    rows, cols = np.geomspace(1e40, 1, 30)[:, None], np.geomspace(1e-9, 1e9, 30)
    m = hermitian(30, shift=1)
    x = scatter(rows * m * cols).solve(scatter(rows * m[:, :2])).gather()
    assert_near(x * cols[:, None], np.eye(30, 2))


def test_solve_and_cholesky_refuse_inf():
    a = hermitian(9, shift=1)
    b = a.copy()
    b[8, 8] = np.inf
    for fail in [lambda: scatter(b).solve(scatter(a)), lambda: scatter(a).solve(scatter(b)), scatter(b).cholesky]:
        with pytest.raises(ValueError, match="NaN or Inf"):
            fail()


def test_what_describes_an_array_cannot_be_assigned():
    a = scatter(np.eye(8))
    for owner, names in [(a, ["shape", "block", "dtype", "grid"]), (a.grid, ["shape", "position", "gpu"])]:
        for name in names:
            with pytest.raises(AttributeError):
                setattr(owner, name, getattr(owner, name))


def test_bad_matrices_raise_as_in_numpy():
    a = hermitian(9)
    with pytest.raises(ValueError, match="NaN"):
        eigh(a * np.nan)
    for fail in [lambda: eigh(a, a), scatter(a).cholesky, lambda: scatter(0 * a).solve(scatter(a))]:
        with pytest.raises(np.linalg.LinAlgError):
            fail()
    for other in [scatter(a[1:]), scatter(a, comm=Grid())]:
        with pytest.raises(ValueError):
            scatter(a) @ other
    with pytest.raises(ValueError, match="null"):
        eigh(a, comm=MPI.COMM_NULL)


def check_every_method(make, dtype):
    a, b, x = hermitian(40, dtype), hermitian(40, dtype, 2, shift=1), random((40, 23), dtype) / 8
    w, v = make(a).eigh(make(b), subset_by_value=(-np.inf, 0))
    assert_near((make(a) @ v).gather(), b @ v.gather() * w)
    assert_near((v.H @ make(b) @ v).gather(), np.eye(np.sum(np.linalg.eigvalsh(a) <= 0)))
    assert_near(make(b).cholesky().gather(), np.linalg.cholesky(b))
    assert_near(make(b).cholesky(lower=False).T.gather(), np.linalg.cholesky(b).conj())
    assert_near(make(b).solve(make(x)).gather(), np.linalg.solve(b, x))
    matrix = make(x)
    u, s, vh = matrix.svd()
    assert_near(u.gather() * s @ vh.gather(), x)
    assert_near(matrix.svd(compute_uv=False), np.linalg.svd(x, compute_uv=False))
    assert np.array_equal(matrix.gather(), x)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_method_of_a_matrix(dtype):
    check_every_method(lambda x: scatter(x, comm=WORLD), dtype)


def test_a_function_gets_no_empty_indices():
    assert np.array_equal(Matrix.from_function(np.vectorize(max), (2, 2)).gather(), [[0, 1], [1, 1]])


def test_operands_are_widened_to_one_type():
    a, b = random((9, 9)), random((9, 4), np.complex64)
    assert_near((scatter(a) @ scatter(b)).gather(), a @ b)


def test_a_local_array_is_not_copied():
    grid = Grid(WORLD, (WORLD.size, 1))
    rows, cols = grid.indices((20, 6), 3)
    local = np.zeros((rows.size + 2, cols.size), order="F")[:-2]
    matrix = Matrix.from_local(local, (20, 6), block=3, comm=grid)
    local += rows[:, None] * cols
    assert matrix.local is local and np.array_equal(matrix.gather(), np.outer(range(20), range(6)))
    for bad, phrase in [(np.ascontiguousarray(local), "Fortran's order"), (local[1:], "this rank owns")]:
        with pytest.raises(ValueError, match=phrase):
            Matrix.from_local(bad, (20, 6), block=3, comm=grid)


def test_files_pass_to_and_from_numpy(folder):
    x = random((31, 8), np.complex64)
    scatter(x).save(folder / "x.npy")
    assert np.array_equal(np.load(folder / "x.npy"), x)
    for array in [x, np.arange(-6, 6, dtype=">i2").reshape(3, 4), np.arange(5.0)]:
        WORLD.barrier()
        if WORLD.rank == 0:
            np.save(folder / "y.npy", array)
        WORLD.barrier()
        assert np.array_equal(Matrix.load(folder / "y.npy", block=2).gather(), array.reshape(len(array), -1))
    with pytest.raises(FileNotFoundError):
        Matrix.load(folder / "missing.npy")
    with pytest.raises(OSError, match="cannot write"):
        scatter(x).save(folder / "missing" / "x.npy")


def test_other_threads_run_during_a_call():
    a = scatter(hermitian(300))
    grid = a.grid
    seen = threading.Event()
    is_done = False

    def watch():
        # The lock is held only around the library's functions, and a switch of threads needs the GIL.
        while not is_done and not seen.wait(1e-4):
            if grid._lock.acquire(blocking=False):
                grid._lock.release()
            else:
                seen.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    watcher = threading.Thread(target=watch)
    watcher.start()
    a.eigh()
    is_done = True
    sys.setswitchinterval(interval)
    watcher.join()
    assert seen.is_set()


def test_with_no_launcher_no_mpi_is_loaded():
    script = "import slate_linalg; print(slate_linalg.eigh([[2, 1], [1, 2]])[0], open('/proc/self/maps').read())"
    clean = {name: os.environ[name] for name in ["PATH", "PYTHONPATH"]}
    output = subprocess.check_output([sys.executable, "-c", script], env=clean, text=True)
    assert output.startswith("[1. 3.]") and "libmpi" not in output


def test_a_gpus_array_is_taken_through_dlpack_and_its_results_stay_there():
    made = []

    def make(x):
        made.append(on_gpu(x))
        return made[-1]

    check_every_method(make, np.complex128)
    assert made[0].grid.gpu and made[0].T.local.__cuda_array_interface__["typestr"] == "<c16"
    assert_near(eigh(np.eye(9), eigvals_only=True, comm=made[0].grid), np.ones(9))


def test_a_result_on_a_gpu_exports_dlpack():
    x = random((20, 9))
    local = on_gpu(x).T.local
    assert local.__dlpack_device__() == (10, WORLD.rank)
    assert np.array_equal(Matrix.from_local(local, (9, 20), block=(5, 7), comm=WORLD).gather(), x.T)


def test_a_callbacks_exception_keeps_its_class_on_its_rank():
    class Unphysical(ArithmeticError):
        pass

    def element(i, j):
        if WORLD.rank == 2:
            raise Unphysical("too hot")
        return 0

    with pytest.raises(ArithmeticError, match="too hot") as caught:
        Matrix.from_function(element, (9, 9))
    assert (caught.type is Unphysical) == (WORLD.rank == 2)


def test_a_rank_that_waits_long_says_so_once(capfd, monkeypatch):
    eigh(np.eye(2))
    monkeypatch.setattr(_waiting, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(_waiting, "_watch", _waiting._Watch())
    for _ in range(2):
        time.sleep(0.7 if WORLD.rank > 0 else 0)
        eigh(np.eye(2))
    assert WORLD.rank > 0 or capfd.readouterr().err.count("comm=MPI.COMM_SELF") == 1


def test_ctrl_c_between_the_steps_of_a_call_stops_all():
    def interrupting(values):
        if WORLD.rank == 2:
            signal.raise_signal(signal.SIGINT)
        return values

    with pytest.raises(KeyboardInterrupt):
        funmh(hermitian(30), interrupting)
    assert_near(eigh(hermitian(90))[0], np.linalg.eigvalsh(hermitian(90)))


def test_ctrl_c_on_one_rank_stops_all_and_leaves_the_grid_usable(monkeypatch):
    a = scatter(hermitian(2500), block=64)
    call = a.grid._call

    def interrupted(function, *arguments):
        if function == "slate_heev" and WORLD.rank == 1:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        call(function, *arguments)

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(a.grid, "_call", interrupted)
        a.eigh()
    assert_near(eigh(hermitian(90))[0], np.linalg.eigvalsh(hermitian(90)))
