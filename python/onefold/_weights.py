"""Which of the input's axes the weights lie along, and so where their masks and labels go."""

from onefold import _core, _host, _labels
from onefold._libraries import Library, Shape
from onefold._operands import both, take_other

# Where NumPy takes weights in the shape of a tuple of axes. "weight_sum" is the second result of `average`.
_TAKE_AXES_SHAPE = ("average", "weight_sum", "quantile")


def axes_under(name: str, own: Shape, shape: Shape, reduced: Shape | None) -> Shape:
    """Returns the input's axis for each of the weights', whose shape is `own`."""
    along = tuple(range(len(shape) - len(own), len(shape)))
    if reduced is not None and own != shape:
        fits_the_axes = name in _TAKE_AXES_SHAPE and own == tuple(shape[axis] for axis in reduced)
        along = reduced if fits_the_axes or len(own) == len(reduced) == 1 else along
    if len(own) > len(shape) or any(n not in (1, shape[axis]) for n, axis in zip(own, along, strict=True)):
        part = f"axis {along[0]} of " if along is reduced else ""
        raise ValueError(
            f"{name}: the weights have shape {own}, which does not broadcast to {part}the input's {shape}"
        )
    return along


def require_labels_under(
    labels: _labels.Labels, own: _labels.Labels, along: Shape, reduced: Shape | None
) -> None:
    """The input's labels and the weights' own, where `axes_under` has given `along`."""
    if along is reduced:
        _labels.require_paired(labels, own, zip(along, range(len(along)), strict=True), "weights")
    else:
        _labels.require_aligned(labels, own, "weights")


def take_weights(
    name: str,
    first: _core.Array,
    library: Library,
    valid: _host.Valid,
    weights: object,
    reduced: Shape | None,
) -> tuple[_core.Array, _host.Valid]:
    """Returns a view of them in the input's shape, and which elements are valid and have a weight."""
    array, own, known = take_other(first, library, weights, "weights")
    along = axes_under(name, array.shape, first.shape, reduced)
    require_labels_under(library.labels(), own.labels(), along, reduced)
    if known is not None:
        valid = both(valid, _host.values_in(_host.borrow(known).spread(along, first.shape)))
    return array.spread(along, first.shape), valid
