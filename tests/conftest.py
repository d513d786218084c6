import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def _restore_sigint_handler():
    """A shell starts background jobs with SIGINT ignored, and some tests rely on its handler."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
