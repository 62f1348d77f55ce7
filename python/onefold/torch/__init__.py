"""onefold in PyTorch. Importing this registers the operators under `torch.ops.onefold`.

onefold's functions use them by themselves, wherever a gradient, a transform or a trace needs one.
"""

from onefold.torch import _calls  # noqa: F401
from onefold.torch._switch import NotCoveredError, NotCoveredWarning, exact

__all__ = ["NotCoveredError", "NotCoveredWarning", "exact"]

for _class in (NotCoveredError, NotCoveredWarning, exact):
    _class.__module__ = __name__
