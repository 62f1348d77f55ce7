"""The array libraries under test, behind the same few methods. "cuda" in a name marks a GPU's."""

from functools import cache

import numpy as np
import pytest

import onefold

EVERYWHERE = ["numpy", "torch", "jax", "numpy-via-cuda", "torch-cuda", "cupy-cuda", "jax-cuda"]


class NumPy:
    def __init__(self, **options):
        self.options = options  # for each call

    def array(self, values):
        return np.asarray(values)

    def owns(self, result):
        return isinstance(result, np.ndarray | np.generic)

    def to_numpy(self, result):
        return np.asarray(result)

    def get(self, result):
        """A result on the host, which must have been this library's, on its device."""
        if type(result) is int:
            return result
        assert self.owns(result), type(result)
        return self.to_numpy(result)


class Torch(NumPy):
    def __init__(self, device):
        super().__init__()
        self.torch = pytest.importorskip("torch")
        self.device = device

    def array(self, values):
        values = np.array(values)
        if values.dtype.name == "bfloat16":
            return self.array(values.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(values).to(self.device)

    def owns(self, result):
        return isinstance(result, self.torch.Tensor) and result.device.type == self.device

    def to_numpy(self, result):
        if result.dtype == self.torch.bfloat16:
            return self.to_numpy(result.view(self.torch.int16)).view("bfloat16")
        return result.cpu().numpy()


class CuPy(NumPy):
    def __init__(self):
        super().__init__()
        self.cupy = pytest.importorskip("cupy")

    def array(self, values):
        return self.cupy.asarray(np.array(values))

    def owns(self, result):
        return isinstance(result, self.cupy.ndarray)

    def to_numpy(self, result):
        return result.get()


class Jax(NumPy):
    """With jax_enable_x64 on."""

    def __init__(self, platform):
        super().__init__()
        self.jax = pytest.importorskip("jax")
        self.jax.config.update("jax_enable_x64", True)
        try:
            self.device = self.jax.devices(platform)[0]
        except RuntimeError:
            pytest.skip(f"JAX has no {platform} back end")

    def array(self, values):
        return self.jax.device_put(np.asarray(values), self.device)

    def owns(self, result):
        return isinstance(result, self.jax.Array) and result.devices() == {self.device}


@cache
def library_named(name):
    if "cuda" in name and not onefold.has_gpu():
        pytest.skip(onefold.why_no_gpu())
    if name == "torch-cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    return {
        "numpy": NumPy,
        "numpy-via-cuda": lambda: NumPy(device="cuda"),
        "torch": lambda: Torch("cpu"),
        "torch-cuda": lambda: Torch("cuda"),
        "cupy-cuda": CuPy,
        "jax": lambda: Jax("cpu"),
        "jax-cuda": lambda: Jax("gpu"),
    }[name]()


def parts_of(result):
    if isinstance(result, onefold.Description):
        return list(vars(result).values())
    return list(result) if isinstance(result, tuple) else [result]


def assert_same(found, expected):
    """The same types, shapes and bits."""
    found, expected = parts_of(found), parts_of(expected)
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        if type(one) is int or type(other) is int:
            assert type(one) is type(other) and one == other
            continue
        one, other = np.asarray(one), np.asarray(other)
        assert (one.dtype, one.shape) == (other.dtype, other.shape)
        assert one.tobytes() == other.tobytes(), f"{one!r} is not {other!r}"


def call(lib, function, *arguments, **options):
    """Calls with each NumPy array moved to the library, and brings the results back."""

    def moved(value):
        if isinstance(value, tuple):
            return tuple(map(moved, value))
        return lib.array(value) if isinstance(value, np.ndarray) else value

    result = function(
        *moved(arguments), **{key: moved(value) for key, value in options.items()}, **lib.options
    )
    parts = [lib.get(part) for part in parts_of(result)]
    if isinstance(result, onefold.Description):
        return onefold.Description(*parts)
    return tuple(parts) if isinstance(result, tuple) else parts[0]
