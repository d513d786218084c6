import numpy as np
import pytest

from metaml.zero import Program, Tasks, warm_up

GRADIENT_DESCENT = """
def setup():
    s2 = 0.1

def predict():
    s1 = v0 @ v1

def learn():
    s3 = s0 - s1
    s3 = s2 * s3
    v2 = s3 * v0
    v1 = v1 + v2
"""


@pytest.fixture(scope="session", autouse=True)
def _compile_kernels():
    warm_up()


@pytest.fixture(scope="session")
def gradient_descent():
    return Program.parse(GRADIENT_DESCENT)


@pytest.fixture(scope="session")
def binary_tasks():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((16, 96, 3)) / 2
    y = np.einsum("trf,tf->tr", X, rng.standard_normal((16, 3))) > 0
    return Tasks(X[:, :64], y[:, :64], X[:, 64:], y[:, 64:], "binary")
