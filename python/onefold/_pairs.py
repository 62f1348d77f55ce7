"""All pairs, stored: in an array, in a file or chunk by chunk."""

from collections.abc import Iterator
from typing import Any, Unpack

from onefold import _core
from onefold._pair_job import Job, Settings
from onefold._tensors import operators_for

_POINTS = "2-dimensional, with a point in each row"
_GPU_CHUNK_BYTES = 96 << 20


def _by_operator(x: Any, y: Any, metric: str, out: Any, for_a_file: bool, settings: Settings) -> Any:
    operators = operators_for(x, y) if out is None and not for_a_file else None
    return None if operators is None else operators.distances(x, y, metric, settings)


def pdist(
    x: Any,
    metric: str = "euclidean",
    *,
    out: Any = None,
    force: bool = False,
    resume: bool = False,
    **settings: Unpack[Settings],
) -> Any:
    """Return the distances between the rows i < j of `x`, in SciPy's condensed order.

    metric: "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation",
        "hamming", "jaccard", "canberra", "braycurtis", "dot", "haversine" or "tanimoto".
        SciPy's and scikit-learn's aliases, such as "manhattan", do too.
    out: a C-contiguous array of the result's shape, or a .npy file's path. A file comes back memory-mapped.
    force: replace the file if it exists.
    resume: finish the file that a stopped call left.

    Every function of pairs also takes these:

    p: the order of "minkowski"; 2 by default.
    box: a periodic cell for "euclidean": a length, one for each coordinate, or a lattice vector in each row.
        In 3-D, six numbers are lengths and angles in degrees. An infinite length is an open axis.
    boxes: for a stack of frames, such a box for each, in place of `box`.
    images: lets a radius pass half the box's least width: "nearest" counts one image of each pair, and "all"
        every image.
    exclude: each point's molecule, or -1. Histograms, counts and kernels leave out the pairs within one.
    per_frame: a histogram, g(r) or count for each frame of a stack.
    dtype: of the results. Distances are float32 for floats of up to 32 bits, and otherwise float64.
    upper: of two inputs, only the pairs with i < j.
    rows: (first, end), for only the pairs whose i is in that range.
    memory: a limit, in bytes, on the buffers that results pass through.
    progress: called with (done, total) pairs several times a second. An exception from it stops the job.
    device: "cuda" or "cuda:N" sends host arrays through that GPU.
    threads: a limit on the CPU's threads.

    >>> onefold.pdist([[0, 0], [3, 4], [9, 0]], "cityblock")
    array([ 7.,  9., 10.])
    >>> onefold.pdist([[1.0], [9.0]], box=10)
    array([2.])
    """
    if (result := _by_operator(x, None, metric, out, force or resume, settings)) is not None:
        return result
    job = Job("pdist", x, None, settings, metric, out=out)
    job.require_axes(2, _POINTS)
    return job.store(force, resume)


def cdist(
    x: Any,
    y: Any,
    metric: str = "euclidean",
    *,
    out: Any = None,
    force: bool = False,
    resume: bool = False,
    **settings: Unpack[Settings],
) -> Any:
    """Return the matrix of distances from each row of `x` to each row of `y`. See `pdist` for the arguments.

    >>> onefold.cdist([[0, 0], [3, 4]], [[3, 0], [3, 4]])
    array([[3., 5.],
           [4., 0.]])
    """
    if y is None:
        raise TypeError("cdist: y is None; pdist takes one input")
    if (result := _by_operator(x, y, metric, out, force or resume, settings)) is not None:
        return result
    job = Job("cdist", x, y, settings, metric, out=out)
    job.require_axes(2, _POINTS)
    return job.store(force, resume)


def pairwise(
    a: Any,
    b: Any = None,
    op: str = "add",
    *,
    out: Any = None,
    force: bool = False,
    resume: bool = False,
    **settings: Unpack[Settings],
) -> Any:
    """Return `op` of each a[i] and b[j]: a matrix, or condensed for one input or with `upper=True`.

    `op` is "add", "subtract", "multiply", "absdiff", "min" or "max". The results have the input's type unless
    `dtype` is given, and an integer overflow raises OverflowError. See `pdist` for the other arguments.

    >>> onefold.pairwise([1, 2, 3], [10, 20, 30], upper=True)
    array([21, 31, 32])
    """
    if op is None:
        raise TypeError("pairwise: op is None; it must be a name such as 'add'")
    job = Job("pairwise", a, b, settings, op=op, out=out)
    job.require_axes(1, "1-dimensional")
    return job.store(force, resume)


def _chunks_on_host(job: Job) -> Iterator[Any]:
    if job.core.size() > 0:
        chunks = _core.Chunks(job.core)
        while found := chunks.next():
            yield found[0]


def _chunks_on_gpu(job: Job, x: Any, y: Any, metric: Any, op: Any, settings: Settings) -> Iterator[Any]:
    """Each is a job of its own, on the stream that is current then."""
    first, end = settings.get("rows") or (0, job.x.shape[0])
    row_bytes = 8 * max((job.y or job.x).shape[0], 1)
    step = max((settings.get("memory") or _GPU_CHUNK_BYTES) // row_bytes, 1)
    for row in range(first, end, step):
        rows = row, min(row + step, end)
        part = Job(job.name, x, y, {**settings, "rows": rows, "progress": None}, metric, op)
        if part.core.size() > 0:
            yield part.core.store(True)[0]


def pair_chunks(
    x: Any, y: Any = None, *, metric: str | None = None, op: str | None = None, **settings: Unpack[Settings]
) -> Iterator[tuple[int, Any]]:
    """Yield the results of `pdist`, `cdist` or (with `op`) `pairwise` in order, in bounded memory.

    An item is the index of the chunk's first pair in the whole flat order, and a new vector of results.

    >>> for first, values in onefold.pair_chunks([1, 2, 3], op="multiply"):
    ...     print(first, values)
    0 [2 3 6]
    """
    job = Job("pair_chunks", x, y, settings, metric, op)
    start, total = job.core.check(), job.core.size()
    on_gpu = job.x.gpu >= 0 and job.library.has_gpu_arrays

    def numbered() -> Iterator[tuple[int, Any]]:
        done = 0
        for values in _chunks_on_gpu(job, x, y, metric, op, settings) if on_gpu else _chunks_on_host(job):
            yield start + done, values
            done += values.shape[0]
            if progress := settings.get("progress"):
                progress(done, total)

    return numbered()


def pair_count(n: int) -> int:
    """Return n (n - 1) / 2, the length of the condensed order, for n up to 2^32.

    >>> onefold.pair_count(65537)
    2147516416
    """
    return _core.pair_count(n)


def condensed_index(i: int, j: int, n: int) -> int:
    """Return the place of the pair i < j of n items in the condensed order.

    >>> onefold.condensed_index(1, 2, 4)
    3
    """
    return _core.condensed_index(i, j, n)


def condensed_pair(index: int, n: int) -> tuple[int, int]:
    """Return the pair at a place in the condensed order of n items.

    >>> onefold.condensed_pair(3, 4)
    (1, 2)
    """
    return _core.condensed_pair(index, n)
