"""What this machine has. Asking about GPUs starts CUDA, which a child forked afterwards cannot use."""

from dataclasses import dataclass

from onefold import _core


@dataclass(frozen=True)
class CpuInfo:
    """The threads that a call uses by default, and "avx512", "avx2" or "scalar"."""

    threads: int
    simd: str


@dataclass(frozen=True)
class GpuInfo:
    """A CUDA device."""

    index: int
    name: str
    compute_major: int
    compute_minor: int
    multiprocessors: int
    memory_bytes: int


def cpu_info() -> CpuInfo:
    """Return how the CPU is used.

    >>> onefold.cpu_info().simd in ("avx512", "avx2", "scalar")
    True
    """
    return CpuInfo(*_core.cpu_info())


def gpus() -> list[GpuInfo]:
    """Return the usable GPUs: none without a driver, or in a build without CUDA.

    >>> bool(onefold.gpus()) == onefold.has_gpu()
    True
    """
    return [GpuInfo(*fields) for fields in _core.gpus()]


def has_gpu() -> bool:
    """Return whether `device="cuda"` can work.

    >>> onefold.sum([1, 2], device="cuda" if onefold.has_gpu() else "cpu")
    3
    """
    return not why_no_gpu()


def why_no_gpu() -> str:
    """Return why `has_gpu()` is false, or "" if it is true.

    >>> (onefold.why_no_gpu() == "") == onefold.has_gpu()
    True
    """
    return _core.why_no_gpu()


def check_faults() -> None:
    """Raise for the first fault that a replayed graph has met since this was last called.

    A captured call cannot raise for a bad offset or label, a negative weight or an overflow. Its float
    results are NaN, or its sums wrap. This waits for the GPUs that have run such calls.

    >>> onefold.check_faults()
    """
    _core.check_faults()
