"""A rank's local column-major array, which is a NumPy array or an array on a GPU."""

import ctypes
import weakref
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._grid import Grid
from ._native import ELEMENTS

# DLPack's kinds of device that are GPUs: CUDA, ROCm, and CUDA's managed memory.
CUDA, ROCM, MANAGED = GPU_KINDS = (2, 10, 13)

Device = tuple[int, int]

# The element type for each DLPack type code and number of bits.
DLPACK_ELEMENTS = dict(zip([(2, 32), (2, 64), (5, 64), (5, 128)], ELEMENTS, strict=True))


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


_tensor_in = ctypes.PYFUNCTYPE(ctypes.POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class Storage:
    array: Any
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    lld: int
    # DLPack's kind and number of the GPU, or None for an array on the host.
    device: Device | None
    # The DLPack capsule, if any. It must be kept alive, because an unconsumed capsule releases its tensor when it is
    # destroyed.
    capsule: object = None

    @property
    def is_on_gpu(self) -> bool:
        return self.device is not None

    @property
    def is_writable(self) -> bool:
        return not isinstance(self.array, np.ndarray) or self.array.flags.writeable


class GpuArray:
    """A GPU array that holds a result. Other libraries take it without a copy, through DLPack or the CUDA array
    interface.
    """

    def __init__(self, grid: Grid, shape: tuple[int, int], dtype: np.dtype[Any], device: Device):
        self._device = CUDA if device[0] == MANAGED else device[0], device[1]
        owner = ctypes.c_void_p()
        address = ctypes.c_void_p()
        size = shape[0] * shape[1] * dtype.itemsize
        grid._call("slate_python_allocate", size, ctypes.byref(owner), ctypes.byref(address))
        weakref.finalize(self, grid._release, owner).atexit = False  # type: ignore[misc]
        self.__cuda_array_interface__: dict[str, Any] = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (address.value, False),
            "strides": (dtype.itemsize, max(1, shape[0]) * dtype.itemsize),
        }

    def __dlpack_device__(self) -> Device:
        return self._device

    def __dlpack__(
        self, *, stream: object = None, max_version: object = None, dl_device: object = None, copy: bool | None = None
    ) -> object:
        """Exports the array. Its elements are complete, so the consumer's `stream` need not wait."""
        if copy or dl_device not in (None, self._device):
            raise BufferError("this array can be exported only on its own GPU, and without a copy")
        # NumPy builds the capsule and keeps this array alive. It takes the address for the host's, but never reads it.
        capsule = np.asarray(
            SimpleNamespace(__array_interface__=self.__cuda_array_interface__, owner=self)
        ).__dlpack__()
        _tensor_in(capsule, b"dltensor").contents.device[:] = self._device
        return capsule


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in GPU_KINDS


def allocated(grid: Grid, shape: tuple[int, int], dtype: np.dtype[Any], device: Device | None) -> Storage:
    """Allocates an uninitialized local array. Collective."""
    if device is not None:
        array = GpuArray(grid, shape, dtype, device)
        return Storage(array, array.__cuda_array_interface__["data"][0], dtype, shape, max(1, shape[0]), device)
    with grid._together():
        storage = borrowed(np.empty(shape, dtype, order="F"))
    return storage


def borrowed(array: Any) -> Storage:
    """Wraps the caller's array without copying it."""
    if is_on_gpu(array):
        return _through_dlpack(array)
    if not isinstance(array, np.ndarray):
        if not hasattr(array, "__dlpack__"):
            raise TypeError(f"the local array must be NumPy's or have DLPack, and not be a {type(array).__name__}")
        array = np.from_dlpack(array)
    if array.dtype not in ELEMENTS or not array.flags.aligned:
        raise TypeError(f"the local array holds {array.dtype}, but must be an aligned one of {_type_names()}")
    lld = _leading_dimension(array.shape, [stride / array.itemsize for stride in array.strides])
    return Storage(array, array.ctypes.data, array.dtype, array.shape, lld, None)


def _through_dlpack(array: Any) -> Storage:
    capsule = array.__dlpack__()
    tensor = _tensor_in(capsule, b"dltensor").contents
    dtype = DLPACK_ELEMENTS.get((tensor.code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise TypeError(f"the local array must hold {_type_names()}")
    shape = tuple(tensor.shape[: tensor.ndim])
    lld = _leading_dimension(shape, tensor.strides[: tensor.ndim] if tensor.strides else [*shape[1:], 1])
    kind, number = map(int, array.__dlpack_device__())
    return Storage(array, (tensor.data or 0) + tensor.byte_offset, dtype, shape, lld, (kind, number), capsule)


def _type_names() -> str:
    return ", ".join(map(str, ELEMENTS))


def _leading_dimension(shape: tuple[int, ...], strides: list[float]) -> int:
    if len(shape) != 2:
        raise ValueError(f"the local array has the shape {shape}, but must have two dimensions")
    rows, cols = shape
    lld = strides[1] if rows > 0 and cols > 1 else max(1, rows)
    if (rows > 1 and cols > 0 and strides[0] != 1) or lld < rows or lld != int(lld):
        raise ValueError("the local array must be in Fortran's order; make it with order='F', or use asfortranarray")
    return int(lld)
