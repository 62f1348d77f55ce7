"""An all-pairs job, from the arguments that its functions share."""

import math
import os
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from onefold import _core
from onefold._arguments import Range, edges_of, float_of, floats_of, range_of, type_name
from onefold._operands import result_of, start, take_out, take_points, take_unmasked

_PERIODIC = "box", "boxes", "images"


class Settings(TypedDict, total=False):
    """What every function of pairs takes; `pdist` explains them."""

    p: float
    box: Any
    boxes: Any
    images: str | None
    exclude: Any
    per_frame: bool
    dtype: Any
    upper: bool
    rows: tuple[int, int] | None
    memory: int | None
    progress: Callable[[int, int], object] | None
    device: Any
    threads: int | None


def is_path(out: object) -> bool:
    return isinstance(out, str | bytes | os.PathLike)


def _is_mapped_from(array: Any, path: Any) -> bool:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.filename is not None:
            return (
                os.path.exists(path)
                and os.path.exists(array.filename)
                and os.path.samefile(array.filename, path)
            )
        array = array.base
    return False


def _name_of(function: Any, role: str) -> str:
    if not isinstance(function, str):
        raise TypeError(f"{role} is {function!r}; it must be a name, and only C++ can supply a function")
    return function


def _box_of(box: Any, shape: tuple[int, ...]) -> _core.Box:
    if box is None:
        return _core.Box()
    numbers = floats_of(box, "box")
    dimensions = shape[-1] if len(shape) > 1 else 1
    if numbers.ndim == 0:
        numbers = np.full(dimensions, numbers)
    row_for_each_frame = len(shape) > 2 and numbers.ndim > 1 and len(numbers) == shape[0]
    advice = "; boxes takes a box for each frame" if row_for_each_frame else ""
    if numbers.ndim > 2:
        raise ValueError(
            f"box has shape {numbers.shape}; it takes lengths, or a lattice vector in each row{advice}"
        )
    try:
        return _core.Box.of(np.atleast_2d(numbers).tolist(), numbers.ndim == 1, dimensions)
    except ValueError as error:
        raise ValueError(f"{error}{advice}") from None


def _boxes_of(boxes: Any, dimensions: int) -> tuple[Any, bool]:
    """The rows of each frame's box, and whether they are lengths."""
    numbers = floats_of(boxes, "boxes")
    if not 1 <= numbers.ndim <= 3:
        raise ValueError(
            f"boxes has shape {numbers.shape}; it takes a length, lengths or lattice vectors for each frame"
        )
    if numbers.ndim == 1:
        numbers = numbers[:, None].repeat(dimensions, 1)
    return (numbers[:, None] if numbers.ndim == 2 else numbers).tolist(), numbers.ndim == 2


def radius_of(radius: Any) -> _core.Radius:
    is_float32 = hasattr(radius, "dtype") and str(radius.dtype).removeprefix("torch.") == "float32"
    return _core.Radius(float_of(radius, "radius"), is_float32)


class Job:
    """`core` has the outputs. A metric is used unless there is an `op`."""

    def __init__(
        self,
        name: str,
        x: Any,
        y: Any,
        settings: Settings,
        metric: Any = None,
        op: Any = None,
        out: Any = None,
    ) -> None:
        if unknown := settings.keys() - Settings.__annotations__.keys():
            raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
        self.name = name
        self.x, self.y, self.library, self.y_library = take_points(x, y)
        if is_path(out) and any(_is_mapped_from(each, out) for each in (x, y)):
            raise ValueError(f"{name}: out is the file that an input is mapped from")
        self.out = out
        self.target, self.owner = take_out(self.x, self.library, None if is_path(out) else out)
        call = start(name, self.library, self.x, settings.get("device"), settings.get("threads"), self.target)
        self.core = _core.Job(call, self.x, self.y, bool(settings.get("upper")))
        self._set_function(settings, metric, op)
        self._set_limits(settings)
        if (molecules := settings.get("exclude")) is not None:
            self.core.set_exclude(self.per_point(molecules, "exclude"))
        if settings.get("per_frame"):
            self.core.set_per_frame()

    def _set_function(self, settings: Settings, metric: Any, op: Any) -> None:
        dtype = type_name(settings.get("dtype"))
        if op is None:
            metric = _name_of("euclidean" if metric is None else metric, "metric")
            box = _box_of(settings.get("box"), self.x.shape)
            self.core.set_metric(metric, float_of(settings.get("p", 2), "p"), box)
            if (boxes := settings.get("boxes")) is not None:
                self.core.set_boxes(*_boxes_of(boxes, self.x.shape[-1] if len(self.x.shape) > 1 else 1))
            if (images := settings.get("images")) is not None:
                if not isinstance(images, str):
                    raise TypeError(f"{self.name}: images is {images!r}; it must be a name such as 'nearest'")
                self.core.set_images(images)
            # SciPy's `out` is float64 for any input.
            if dtype is None and self.target and self.target.dtype == "float64":
                dtype = "float64"
        elif metric is not None or "p" in settings or any(settings.get(key) is not None for key in _PERIODIC):
            raise TypeError(f"{self.name}: an op takes no metric, p or box, nor boxes or images")
        else:
            self.core.set_op(_name_of(op, "op"))
        self.core.set_type(dtype)

    def _set_limits(self, settings: Settings) -> None:
        if (rows := settings.get("rows")) is not None:
            if not isinstance(rows, tuple | list) or len(rows) != 2:
                raise TypeError(f"{self.name}: rows is {rows!r}; it must be (first, end)")
            self.core.set_rows(*rows)
        if (memory := settings.get("memory")) is not None:
            self.core.set_memory(memory)
        if (progress := settings.get("progress")) is not None:
            if not callable(progress):
                raise TypeError(
                    f"{self.name}: progress is {progress!r}; it must be a function of (done, total)"
                )
            self.core.set_progress(progress)

    def require_axes(self, rank: int, wanted: str) -> None:
        for array in (self.x, self.y):
            if array and len(array.shape) != rank:
                raise ValueError(f"{self.name}: an input has shape {array.shape}; it must be {wanted}")

    def per_point(self, given: Any, role: str) -> tuple[_core.Array | None, _core.Array | None]:
        if given is None:
            return None, None
        if self.y is None:
            return take_unmasked(self.x, self.library, given, role, self.library), None
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise ValueError(f"{self.name}: with two inputs, {role} is a tuple of an array for each")
        first = take_unmasked(self.x, self.library, given[0], role, self.library)
        return first, take_unmasked(self.x, self.library, given[1], role, self.y_library)

    def edges(self, bins: Any, range: Range) -> list[float]:
        edges, ends = edges_of(bins), range_of(range)
        if edges is not None:
            # As in NumPy, edges overrule a range. One that is no range shows that something else was meant.
            if ends is not None and not -math.inf < ends[0] <= ends[1] < math.inf:
                raise ValueError(
                    f"{self.name}: range is {range!r}; it must be finite, with the low end first"
                )
            return edges
        if range is None and len(self.x.shape) > 2:
            raise ValueError(f"{self.name}: a stack of frames needs a range, or edges")
        return self.core.even_bins(bins, ends)

    def goes_to_file(self, force: bool, resume: bool) -> bool:
        if (force or resume) and not is_path(self.out):
            raise ValueError(f"{self.name}: force and resume need a path as out")
        return is_path(self.out)

    def store(self, force: bool, resume: bool) -> Any:
        if self.goes_to_file(force, resume):
            return self.save(force, resume, None)
        return result_of(self.core.store(False), self.out, self.owner)

    def save(self, force: bool, resume: bool, radius: _core.Radius | None) -> Any:
        path = os.fsencode(self.out)
        if b"\0" in path:
            raise ValueError(f"{self.name}: the path {self.out!r} has a null byte")
        self.core.save(path, bool(force), bool(resume), radius)
        return np.load(os.fsdecode(path), mmap_mode="r")
