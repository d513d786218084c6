import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def limit_blas_threads():
    """On a busy machine, multithreaded BLAS makes small matrix products many times slower."""
    with threadpool_limits(1):
        yield
