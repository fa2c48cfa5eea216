"""The library's C interface. ctypes releases the GIL for each call."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

library = ctypes.CDLL(str(Path(__file__).with_name("libslate_c.so")))
library.slate_message.restype = ctypes.c_char_p
library.slate_python_has_mpi.restype = library.slate_python_needs_turns.restype = ctypes.c_bool

Array = NDArray[Any]

# The element types, in the order of their codes in slate.h, which start at 1.
ELEMENTS = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]

# The exception for each status code. Codes that are not listed mean invalid arguments, and raise ValueError.
EXCEPTIONS: dict[int, type[Exception]] = {
    6: MemoryError,
    7: RuntimeError,
    8: np.linalg.LinAlgError,
    9: np.linalg.LinAlgError,
    10: np.linalg.LinAlgError,
    11: np.linalg.LinAlgError,
    12: OSError,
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


def message() -> str:
    text: bytes = library.slate_message()
    return text.decode(errors="replace")


def check(status: int) -> None:
    if status != 0:
        raise EXCEPTIONS.get(status, ValueError)(message())


def triangle(lower: bool) -> ctypes.c_char:
    return ctypes.c_char(b"L" if lower else b"U")


def element_for(*types: DTypeLike) -> np.dtype[Any]:
    """Returns the dtype in which to solve a problem with these input types. Integers count as float64, as in NumPy."""
    given = [np.dtype(each) for each in types]
    for each in given:
        if each.kind not in "biufc" or each.char in "gG":
            raise TypeError(f"an array of {each} cannot be used; convert it to float64 or complex128")
    common: np.dtype[Any] = np.result_type(np.float32, *(each if each.kind in "fc" else np.float64 for each in given))
    return common
