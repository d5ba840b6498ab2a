import os
import pkgutil
import signal
from importlib import import_module

# Small matrices gain nothing from BLAS threads, and the tests run in parallel already.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def ctrl_c_interrupts():
    """A job that a shell starts in the background inherits an order to ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def pytest_collection_finish(session):
    """Load all of kinlearn, so that a test's examples do not depend on which tests ran before it.

    Even when seeded, Hypothesis draws on the constants in whichever of our modules are loaded.
    """
    if any(item.get_closest_marker("hypothesis") for item in session.items):
        for module in pkgutil.walk_packages(import_module("kinlearn").__path__, "kinlearn."):
            if module.name != "kinlearn.__main__":
                import_module(module.name)
