"""The matrices and the comparison that all tests on several ranks use."""

import ctypes
import os

import numpy as np
from mpi4py import MPI

from slate_linalg import Matrix

WORLD = MPI.COMM_WORLD
TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def random(shape, dtype=np.float64, seed=1):
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def hermitian(n, dtype=np.float64, seed=1, shift=0):
    x = random((n, n), dtype, seed)
    return (x + x.conj().T) / n + shift * np.eye(n, dtype=dtype)


def scatter(x, **options):
    return Matrix.from_function(lambda i, j: x[i, j], x.shape, **{"block": (5, 7), **options})


def assert_near(found, expected):
    assert found.shape == expected.shape
    assert np.all(abs(found - expected) <= 10 * max(found.shape) * np.finfo(found.dtype).eps)


class OnGpu:
    """An array in the memory of the stand-in for a GPU, with DLPack."""

    gpu = ctypes.CDLL(os.environ["STANDIN"])

    def __init__(self, local):
        self.local = local
        self.address, stream, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(local.nbytes)
        room = ctypes.c_size_t(max(1, local.nbytes))
        assert self.gpu.hipSetDevice(WORLD.rank) == self.gpu.hipMalloc(ctypes.byref(self.address), room) == 0
        assert self.gpu.hipStreamCreateWithPriority(ctypes.byref(stream), 1, 0) == 0
        assert local.size == 0 or self.gpu.hipMemcpyHtoDAsync(self.address, local.ctypes, size, stream) == 0

    def __dlpack_device__(self):
        return 10, WORLD.rank

    def __dlpack__(self):
        capsule = self.local.__dlpack__()
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype = ctypes.POINTER(ctypes.c_void_p)
        pointer(ctypes.py_object(capsule), b"dltensor")[0] = self.address
        return capsule


def on_gpu(x):
    return Matrix.from_local(OnGpu(scatter(x).local), x.shape, block=(5, 7), comm=WORLD)
