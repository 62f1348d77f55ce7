"""Runs a test on every array library and device that this machine has; the others are skipped."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from libraries import EVERYWHERE, library_named

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault(
    "OMP_WAIT_POLICY", "passive"
)  # or PyTorch's threads spin while other tests need the cores

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=EVERYWHERE)
def lib(request):
    return library_named(request.param)


@pytest.fixture
def reference_data():
    if "ONEFOLD_REFERENCE_DATA" not in os.environ:
        pytest.skip("ONEFOLD_REFERENCE_DATA is not set")
    return Path(os.environ["ONEFOLD_REFERENCE_DATA"])


@pytest.fixture(params=["torch", "torch-cuda"])
def device(request):
    """PyTorch's name for it."""
    return library_named(request.param).device
