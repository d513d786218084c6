"""Tables from OpenML, through scikit-learn's loader."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from sklearn.datasets import fetch_openml

from metaml._core.threads import ReferenceCountedContext
from metaml._core.trials import Task

SUITE_URL = "https://www.openml.org/api/v1/json/study/{}"
# A request fails after this long without receiving a byte.
TIMEOUT_SECONDS = 20.0
DOWNLOAD_ERRORS = (OSError, EOFError, HTTPException)


@contextmanager
def _set_default_socket_timeout() -> Iterator[None]:
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(previous_timeout or TIMEOUT_SECONDS)
    try:
        yield
    finally:
        socket.setdefaulttimeout(previous_timeout)


# fetch_openml has no timeout parameter, so only the process-wide default applies to it.
_use_socket_timeout = ReferenceCountedContext(_set_default_socket_timeout)


@dataclass(frozen=True)
class OpenMLTable:
    data_id: int
    download_directory: Path
    task: Task = "classification"
    cell_seconds = None

    @property
    def name(self) -> str:
        return f"openml_{self.data_id}"

    family = name

    @property
    def content(self) -> bytes:
        return self.name.encode()  # OpenML data sets are immutable

    def read(self) -> tuple[Any, Any]:
        try:
            with _use_socket_timeout():
                X, y = fetch_openml(
                    data_id=self.data_id,
                    data_home=self.download_directory,
                    return_X_y=True,
                    n_retries=1,
                )
        except DOWNLOAD_ERRORS as error:
            raise ValueError(f"the download from OpenML failed: {error}") from error
        if y is None:
            raise ValueError("it has no default target column on OpenML")
        return X, y


def fetch_suite_ids(suite_id: int) -> list[int]:
    """Return the data set ids of a benchmark suite, which scikit-learn's loader cannot list."""
    try:
        with urlopen(SUITE_URL.format(suite_id), timeout=TIMEOUT_SECONDS) as response:
            ids = json.load(response)["study"]["data"]["data_id"]
        # OpenML serializes a list of one element as that element.
        return [int(data_id) for data_id in (ids if isinstance(ids, list) else [ids])]
    except (*DOWNLOAD_ERRORS, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot list the tables of OpenML suite {suite_id}: {error}") from error
