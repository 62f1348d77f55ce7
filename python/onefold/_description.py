"""The result of `describe`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Description:
    """What one pass finds. Each field is like the result of the function of its name.

    `count` is the number of elements used. `missing` counts the NaNs that `skip_nan` left out, and masked or
    null elements.
    """

    count: Any
    missing: Any
    sum: Any
    mean: Any
    var: Any
    std: Any
    min: Any
    max: Any
    argmin: Any
    argmax: Any
