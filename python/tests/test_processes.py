"""Tests of launchers, and of processes that a rank starts. This module runs without MPI, and launches its own jobs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

MPIRUN = Path(__file__).parents[2] / "scripts" / "mpirun-here"

PRELUDE = """
import multiprocessing, os, subprocess, sys
import numpy as np

def lowest(least, n=400, **options):
    from slate_linalg import eigh
    return round(eigh(np.ones((n, n)) + least * np.eye(n), eigvals_only=True, **options)[0], 8)

def ranks():
    from slate_linalg import Grid
    return int(np.prod(Grid().shape))

def in_worker(method, function, *arguments):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(function, arguments).get(60)

def holds_in_fork(check):
    child = os.fork()
    if child == 0:
        sys.exit(not check())
    return os.waitpid(child, 0)[1] == 0

def in_own_comm():
    from mpi4py import MPI
    return lowest(3, comm=MPI.COMM_SELF)
"""


@pytest.fixture
def run(tmp_path):
    def run(main, launcher=(MPIRUN, "-n", "2"), **variables):
        script = tmp_path / "job.py"
        script.write_text(f"{PRELUDE}\nif __name__ == '__main__':\n    {main}\n    print('<done>')\n")
        env = os.environ | {"SLATE_NUM_THREADS": "2"} | variables
        done = subprocess.run([*launcher, sys.executable, script], env=env, text=True, capture_output=True, timeout=200)
        return done.stdout.count("<done>"), done.stderr

    return run


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("before", ["pass", "lowest(1)", "from mpi4py import MPI"])
def test_a_worker_computes_alone_and_the_job_goes_on(run, method, before):
    worker = f"assert in_worker('{method}', lowest, 3) == 3 and in_worker('{method}', ranks) == 1"
    finished, errors = run(f"{before}; {worker}; assert lowest(5) == 5 and ranks() == 2")
    assert finished == 2, errors


@pytest.mark.parametrize(
    "main",
    [
        "assert holds_in_fork(lambda: True)",
        "assert holds_in_fork(lambda: lowest(3) == 3)",
        "from mpi4py import MPI; assert in_worker('fork', in_own_comm) == 3",
        "subprocess.run(f'{sys.executable} -c \"import job; assert job.ranks() == 1\"; exit $?', "
        "shell=True, check=True, cwd=sys.path[0])",
    ],
)
def test_a_plain_child_leaves_its_parents_mpi_alone(run, main):
    finished, errors = run(f"lowest(1); {main}; assert lowest(5) == 5")
    assert finished == 2, errors


def test_a_forked_child_is_refused_its_parents_matrix(run):
    make = "from slate_linalg import Matrix; a = Matrix.from_function(np.add, (9, 9))"
    finished, errors = run(f"{make}; assert not holds_in_fork(a.gather); assert a.gather()[8, 8] == 16")
    assert finished == 2 and errors.count("RuntimeError: slate_linalg: this process was forked") == 2, errors


def test_with_no_launcher_a_forked_child_has_fresh_threads_and_its_parents_matrices(run):
    make = "from slate_linalg import Matrix; a = Matrix.from_function(lambda i, j: 1.0 + (i == j), (600, 600))"
    check = "lambda: abs(a.eigh()[0][0] - 1) < 1e-9 and lowest(3) == 3"
    finished, errors = run(f"{make}; a.eigh(); assert holds_in_fork({check})", launcher=())
    assert finished == 1, errors


def test_an_interpreter_that_only_wraps_a_rank_does_not_make_it_a_worker(run):
    wrapper = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
    finished, errors = run("assert ranks() == 2", launcher=(MPIRUN, "-n", "2", *wrapper))
    assert finished == 2, errors


@pytest.mark.parametrize("name", ["PMI_ID", "PALS_RANKID", "PMIX_RANK"])
def test_a_rank_that_knows_only_its_number_never_silently_runs_alone(run, name):
    finished, errors = run("lowest(1)", launcher=(), SLATE_MPI="/nowhere/libmpi.so", **{name: "0"})
    assert finished == 0 and "cannot load MPI" in errors
    finished, errors = run(
        "assert lowest(1) == 1", launcher=(), SLATE_MPI="none", SLURM_STEP_NUM_TASKS="4", **{name: "1"}
    )
    assert finished == 1, errors


def test_a_slurm_step_of_one_task_needs_no_mpi(run):
    finished, errors = run(
        "assert lowest(1) == 1", launcher=(), SLATE_MPI="/nowhere", SLURM_STEP_NUM_TASKS="1", PMIX_RANK="0"
    )
    assert finished == 1, errors


def test_a_launcher_that_gives_no_size_is_joined(run):
    finished, errors = run(
        "assert ranks() == 2", launcher=(MPIRUN, "-n", "2", "env", "-u", "OMPI_COMM_WORLD_SIZE", "-u", "PMI_SIZE")
    )
    assert finished == 2, errors
