"""The array libraries: how each lends its arrays, names its stream and makes results.

None but NumPy is imported here: the caller who has one's array has imported it.
"""

import sys
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from onefold import _arrow, _core, _host, _tensors
from onefold._labels import AxisLabels, Labels

Shape = tuple[int, ...]

_NO_SCALARS: Mapping[str, type] = {}


class Library:
    """NumPy, whose results also serve for lists and all else that has no arrays of its own.

    An object serves one call. `_core.Call` reads its attributes, and calls `empty` and `finish`.
    """

    has_gpu_arrays = False
    needs_finish = True
    stream = 0

    # A result with no axes is one of these, if there is one for its type, and has no `empty` or `finish`.
    scalar_types: Mapping[str, type] = _host.SCALAR_TYPES

    def __init__(self, x: Any) -> None:
        """`x` is the call's first array."""

    def labels(self) -> Labels:
        """Of the axes of that array."""
        return ()

    def borrow(self, x: Any) -> _core.Array:
        return _host.borrow(x)

    def borrow_out(self, out: Any) -> _core.Array:
        return self.borrow(out)

    def empty(self, shape: Shape, dtype: str) -> tuple[Any, int]:
        """Returns new memory in C order, and its address."""
        array = np.empty(shape, _host.numpy_type(dtype))
        return array, _core.address_of(array)

    def finish(self, array: Any, operation: str) -> Any:
        """Returns the result, once its work is done or queued."""
        return array if array.ndim else array[()]

    def finish_out(self, out: Any) -> None:
        """The same, for the caller's array."""


class Labelled(Library):
    """The same, for an input with dimension names or indexes."""

    def __init__(self, x: _host.HostArray) -> None:
        self._labels = x.labels

    def labels(self) -> Labels:
        return self._labels


@lru_cache
def _strides_of(shape: Shape) -> Shape:
    return tuple(prod(max(length, 1) for length in shape[axis + 1 :]) for axis in range(len(shape)))


class Torch(Library):
    has_gpu_arrays = True
    needs_finish = False
    scalar_types = _NO_SCALARS
    borrow = staticmethod(_tensors.borrow)
    quick_empty: Callable[..., Any] | None = None

    def __init__(self, x: Any) -> None:
        self.torch = sys.modules["torch"]
        self.first = x
        if x.is_cuda:
            current_gpu, stream_of, empty = _tensors.gpu_calls()
            gpu = x.get_device()
            self.stream = stream_of(gpu)
            self.quick_empty = empty if gpu == current_gpu() else None
        elif x.is_cpu:
            self.quick_empty = self.torch._C._dynamo.guards._empty_strided_cpu

    def labels(self) -> Labels:
        x = self.first  # PyTorch's later versions have no names
        return tuple(map(AxisLabels, x.names)) if hasattr(x, "has_names") and x.has_names() else ()

    def borrow_out(self, out: Any) -> _core.Array:
        if out.is_neg():
            raise ValueError("out is a negated view")
        return self.borrow(out)

    def empty(self, shape: Shape, dtype: str) -> tuple[Any, int]:
        strides, element = _strides_of(shape), getattr(self.torch, dtype)
        if self.quick_empty is None:
            tensor = self.torch.empty_strided(shape, strides, dtype=element, device=self.first.device)
        else:
            tensor = self.quick_empty(shape, strides, element)
        return tensor, tensor.data_ptr()

    def finish_out(self, out: Any) -> None:
        self.torch.autograd.graph.increment_version(out)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    if dtype.name not in _host.TYPES or not dtype.isnative:
        raise _host.refuse_type(dtype)
    return dtype.name


class CuPy(Library):
    has_gpu_arrays = True
    needs_finish = False
    scalar_types = _NO_SCALARS

    def __init__(self, x: Any) -> None:
        self.cupy = sys.modules["cupy"]
        self.device = x.device
        self.stream = self.cupy.cuda.get_current_stream(self.device.id).ptr

    def borrow(self, x: Any) -> _core.Array:
        return _core.from_gpu_address(x, x.data.ptr, _name_of(x.dtype), x.shape, x.strides, x.device.id)

    def empty(self, shape: Shape, dtype: str) -> tuple[Any, int]:
        with self.cupy.cuda.Device(self.device.id):
            array = self.cupy.empty(shape, _host.numpy_type(dtype))
        return array, array.data.ptr


_CUDA_DEVICE_TYPES = (2, 13)
_LEGACY_STREAM = 1


@cache
def _holder() -> Any:
    from concurrent.futures import ThreadPoolExecutor  # which fails too, once the main thread has ended

    return ThreadPoolExecutor(1, "onefold")


def _hold_until_done(gpu: int, inputs: list[_core.Array]) -> None:
    """On another thread, so that the call need not wait."""
    try:
        _holder().submit(_core.hold_until_done, gpu, inputs)
    except RuntimeError:  # once the main thread has ended, Python's executors take no more work
        _core.hold_until_done(gpu, inputs)


class Dlpack(Library):
    """Any other library. It names no stream, so we work on the legacy default one, and DLPack orders it."""

    scalar_types = _NO_SCALARS

    def __init__(self, x: Any) -> None:
        device_type, index = x.__dlpack_device__()
        self.gpu = int(index) if device_type in _CUDA_DEVICE_TYPES else -1
        self.namespace = x.__array_namespace__() if hasattr(x, "__array_namespace__") else None
        self.has_gpu_arrays = self.gpu >= 0 and self.namespace is not None
        self.borrowed: list[_core.Array] = []

    def borrow(self, x: Any) -> _core.Array:
        stream = _LEGACY_STREAM if x.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES else None
        try:
            capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            capsule = x.__dlpack__(stream=stream)
        self.borrowed.append(_core.from_dlpack(capsule))
        return self.borrowed[-1]

    def empty(self, shape: Shape, dtype: str) -> tuple[Any, int]:
        if not self.has_gpu_arrays:
            return super().empty(shape, dtype)
        result = _core.GpuResult(shape, dtype, self.gpu)
        return result, result.address

    def finish(self, array: Any, operation: str) -> Any:
        if self.has_gpu_arrays and self.borrowed:
            _hold_until_done(self.gpu, self.borrowed)
            self.borrowed = []
        return (
            super().finish(array, operation) if self.namespace is None else self.namespace.from_dlpack(array)
        )

    def finish_out(self, out: Any) -> None:
        if self.gpu >= 0:
            _core.hold_until_done(self.gpu, self.borrowed)


class Jax(Dlpack):
    def __init__(self, x: Any) -> None:
        self.jax = sys.modules["jax"]
        if self.jax.__version_info__ < (0, 8):  # the first with jax.enable_x64
            raise ImportError(f"onefold needs JAX 0.8 or later, and this is {self.jax.__version__}")
        if isinstance(x, self.jax.core.Tracer):
            raise TypeError("onefold needs a concrete JAX array, and this one is traced by jit, grad or vmap")
        if len(x.devices()) != 1:
            raise ValueError(
                f"the JAX array is on {len(x.devices())} devices; onefold takes one on a single device"
            )
        super().__init__(x)
        (self.device,) = x.devices()
        # These give only counts and indices as integers, so they need no check, which would wait.
        counting = ["argmin", "argmax", "count_nonzero", "histogram"]
        counting += [] if x.dtype.kind in "biu" else ["describe"]
        self.safely_narrowed = counting if x.size < 2**31 else []

    def borrow_out(self, out: Any) -> _core.Array:
        raise TypeError("out is a JAX array, which is immutable")

    def finish(self, array: Any, operation: str) -> Any:
        has_64_bits = self.jax.config.jax_enable_x64
        # Without jax_enable_x64, JAX would narrow a 64-bit result as it came in.
        with self.jax.enable_x64(True):
            result = (
                super().finish(array, operation) if self.gpu >= 0 else self.jax.device_put(array, self.device)
            )
            if has_64_bits or result.dtype not in (np.int64, np.uint64):
                return result
            # JAX could not index with it, and its next operation might wrap.
            narrowed = result.astype(f"{result.dtype.kind}4")
            if operation not in self.safely_narrowed and not (narrowed == result).all():
                raise OverflowError(
                    f"{operation}: a result does not fit in {narrowed.dtype}; turn on jax_enable_x64"
                )
            return narrowed


class Dask(Library):
    def __init__(self, x: Any) -> None:
        raise TypeError("this function or argument takes no Dask array; use compute() first")


class TorchProxy(Library):
    def __init__(self, x: Any) -> None:
        raise TypeError("the call is being traced by torch.fx; torch.fx.wrap makes a function a leaf of it")


def _library_for(kind: type) -> type[Library] | None:
    roots = {base.__module__.partition(".")[0] for base in kind.__mro__}
    # DLPack has no word for a mask or a null.
    if "numpy" in roots or _arrow.is_offered_by(kind):
        return None
    if "dask" in roots:
        return Dask
    if roots & {"jax", "jaxlib"}:
        return Jax
    if not hasattr(kind, "__dlpack__"):
        return TorchProxy if kind.__module__.startswith("torch.fx") else None
    return Torch if "torch" in roots else CuPy if "cupy" in roots else Dlpack


class _Libraries(dict[type, type[Library] | None]):
    def __missing__(self, kind: type) -> type[Library] | None:
        return self.setdefault(kind, _library_for(kind))


# By an array's type. None is for what `_readers.read` takes.
LIBRARIES = _Libraries()


def library_of(x: object) -> type[Library] | None:
    return LIBRARIES[type(x)]


NUMPY = Library(None)
