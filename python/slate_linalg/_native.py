"""The library's C interface. ctypes releases the GIL for each call."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

library = ctypes.CDLL(str(Path(__file__).with_name("libslate_c.so")))

Array = NDArray[Any]

# The element types, in the order of their codes in slate.h, which start at 1.
ELEMENTS = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]

# The exception for each status code. Codes that are not listed mean invalid arguments, and raise ValueError.
EXCEPTIONS: dict[int, type[BaseException]] = {
    6: MemoryError,
    7: RuntimeError,
    8: np.linalg.LinAlgError,
    9: np.linalg.LinAlgError,
    10: np.linalg.LinAlgError,
    11: np.linalg.LinAlgError,
    12: OSError,
    13: KeyboardInterrupt,
}

# The status of arguments that differ between ranks.
INCONSISTENT = 4

# The status of an invalid argument.
BAD_ARGUMENT = 1

# The size of `ClassName` in slate-c/src/python.rs.
CLASS_NAME_BYTES = 64

LARGEST_INT = 2**31 - 1


class Descriptor(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p)] + [
        (name, ctypes.c_int) for name in ("element", "memory", "m", "n", "mb", "nb", "rsrc", "csrc", "lld")
    ]


class Range(ctypes.Structure):
    _fields_ = [
        ("kind", ctypes.c_char),
        ("il", ctypes.c_int),
        ("iu", ctypes.c_int),
        ("vl", ctypes.c_double),
        ("vu", ctypes.c_double),
    ]


class Factor(ctypes.Structure):
    _fields_ = [("re", ctypes.c_double), ("im", ctypes.c_double)]


class Options(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int)
        for name in ("threads", "eig_stages", "verify", "gpu_aware_mpi", "lookahead", "cancellable")
    ]


def _declare() -> None:
    """Declares the parameters of every function that the package calls, so that ctypes checks each argument."""
    integer, letter, real, flag, address = ctypes.c_int, ctypes.c_char, ctypes.c_double, ctypes.c_bool, ctypes.c_void_p
    matrix, options, place = ctypes.POINTER(Descriptor), ctypes.POINTER(Options), ctypes.POINTER(address)
    new_real = ctypes.POINTER(real)
    spectrum = [address, matrix, ctypes.POINTER(Range), ctypes.POINTER(integer)]
    # These take a context first, and return a status.
    collective: dict[str, list[Any]] = {
        "add": [letter, Factor, matrix, Factor, matrix],
        "diagonal": [matrix, address],
        "fill_other_triangle": [letter, letter, matrix],
        "from_eigenpairs": [matrix, address, matrix],
        "gemm": [letter, letter, Factor, matrix, matrix, Factor, matrix],
        "geqrf": [matrix, address],
        "gesvd": [matrix, address, matrix, matrix],
        "hadamard": [matrix, matrix],
        "heev": [letter, matrix, *spectrum],
        "hegv": [integer, letter, matrix, matrix, *spectrum],
        "hegv_with_cutoff": [letter, matrix, matrix, real, *spectrum],
        "norm": [letter, matrix, new_real],
        "polar": [letter, matrix, matrix],
        "potrs": [letter, matrix, matrix],
        "read_npy": [ctypes.c_char_p, matrix],
        "row_sums": [matrix, address],
        "scale_columns": [address, matrix],
        "scale_rows": [address, matrix],
        "trsm": [letter, letter, letter, letter, Factor, matrix, matrix],
        "ungqr": [matrix, address, matrix],
        "write_npy": [ctypes.c_char_p, matrix],
        "python_agree": [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_uint64],
        "python_allocate": [ctypes.c_size_t, place, place],
        "python_cholesky": [letter, matrix],
        "python_gather": [matrix, address],
        "python_slice": [matrix, matrix, flag, address, address],
        "python_solve": [matrix, matrix, new_real],
        "python_solve_definite": [letter, matrix, matrix, new_real],
    }
    others: dict[str, tuple[Any, list[Any]]] = {
        "cancel": (None, [address]),
        "create_with_options_f": (integer, [integer, integer, integer, letter, integer, options, place]),
        "free": (None, [address]),
        "message": (ctypes.c_char_p, []),
        "python_create": (integer, [flag, integer, integer, integer, options, place]),
        "python_has_mpi": (flag, []),
        "python_needs_turns": (flag, []),
        "python_place": (None, [address, address]),
        "python_release": (None, [address]),
        "python_set_interruptible": (None, [address, flag]),
    }
    signatures = others | {name: (integer, [address, *parameters]) for name, parameters in collective.items()}
    for name, (result, parameters) in signatures.items():
        function = getattr(library, f"slate_{name}")
        function.restype, function.argtypes = result, parameters


_declare()


def message() -> str:
    text: bytes = library.slate_message()
    return text.decode(errors="replace")


def check(status: int) -> None:
    if status != 0:
        raise EXCEPTIONS.get(status, ValueError)(message())


def triangle(lower: bool) -> bytes:
    return b"L" if lower else b"U"


def scalars(values: ArrayLike) -> Array:
    """Returns a vector in the form that the library takes for every precision."""
    return np.ascontiguousarray(values, np.complex128)


def narrowed(values: Array, dtype: np.dtype[Any]) -> Array:
    """Converts a vector that the library has returned to the matrix's `dtype`."""
    return (values if dtype.kind == "c" else values.real).astype(dtype)


def element_for(*types: DTypeLike) -> np.dtype[Any]:
    """Returns the dtype in which to solve a problem with these input types. Integers count as float64, as in NumPy."""
    given = [np.dtype(each) for each in types]
    for each in given:
        if each.kind not in "biufc" or each.char in "gG":
            raise TypeError(f"an array of {each} cannot be used; convert it to float64 or complex128")
    common: np.dtype[Any] = np.result_type(np.float32, *(each if each.kind in "fc" else np.float64 for each in given))
    return common
