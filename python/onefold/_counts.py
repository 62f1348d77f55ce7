"""How many elements are not 0, and whether any or all are. NaN is not 0, unless it is skipped."""

from typing import Any, Unpack

from onefold._arguments import Axis
from onefold._routes import Options, reduce


def count_nonzero(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return the number of elements that are not 0, as int64. The options are those of `sum`, but `dtype`.

    >>> onefold.count_nonzero([[0.0, np.nan], [-0.0, 5e-324]], axis=0)
    array([0, 2])
    """
    return reduce("count_nonzero", x, axis, **options)


def any(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return whether an element is not 0; of nothing, False. The options are those of `count_nonzero`.

    >>> onefold.any([0.0, np.nan], skip_nan=True)
    np.False_
    """
    return reduce("any", x, axis, **options)


def all(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return whether no element is 0; of nothing, True. The options are those of `count_nonzero`.

    >>> onefold.all([[1, 0], [2, 3]], axis=1)
    array([False,  True])
    """
    return reduce("all", x, axis, **options)
