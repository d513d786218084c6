"""A mock handler and a loopback socket replace OpenML, so no request leaves the machine."""

import hashlib
import io
import json
import socket
import urllib.request
from email.message import Message
from urllib.error import HTTPError
from urllib.response import addinfourl

import pytest
from support import make_blobs

from metaml.cli import main
from metaml.knowledge import KnowledgeBase
from metaml.knowledge_build._openml import fetch_suite_ids

X, y = make_blobs(column_count=2)
HEADER = "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute c {u,v}\n@data\n"
ARFF = HEADER + "".join(f"{a},{b},{'uv'[c]}\n" for (a, b), c in zip(X, y, strict=True))
FEATURES = [
    {
        "index": str(index),
        "name": name,
        "data_type": "nominal" if name == "c" else "numeric",
        "is_target": str(name == "c").lower(),
        "is_ignore": "false",
        "is_row_identifier": "false",
        "number_of_missing_values": "0",
    }
    for index, name in enumerate("abc")
]
DESCRIPTION = {
    "status": "active",
    "format": "ARFF",
    "url": "https://www.openml.org/data/v1/download/7/r.arff",
    "md5_checksum": hashlib.md5(ARFF.encode()).hexdigest(),
}
RESPONSES = {
    "json/study/99": {"study": {"data": {"data_id": ["7", "8"]}}},
    "json/study/98": {"study": {"data": {"data_id": "1464"}}},
    "json/data/7": {"data_set_description": DESCRIPTION},
    "json/data/features/7": {"data_features": {"feature": FEATURES}},
    "json/data/qualities/7": {"data_qualities": {"quality": []}},
}


class MockOpenML(urllib.request.BaseHandler):
    def default_open(self, request):
        url = request.full_url
        if url == DESCRIPTION["url"]:
            return addinfourl(io.BytesIO(ARFF.encode()), Message(), url, 200)
        if response := RESPONSES.get(url.partition("/api/v1/")[2]):
            return addinfourl(io.BytesIO(json.dumps(response).encode()), Message(), url, 200)
        raise HTTPError(url, 412, "Unknown", Message(), io.BytesIO())


@pytest.fixture
def run_build(tmp_path):
    def run_command(*arguments):
        options = ["--output", tmp_path / "base", "--cache", tmp_path, "--n-jobs", 1]
        options += ["--learners", "svm", "--traceback"]
        main(["knowledge", "build", *map(str, [*arguments, *options])])
        return KnowledgeBase.load(tmp_path / "base")

    opener = urllib.request.OpenerDirector()
    opener.add_handler(MockOpenML())
    urllib.request.install_opener(opener)
    yield run_command
    urllib.request.install_opener(None)


@pytest.mark.parametrize("arguments", [("--suite", 99), ("--openml", 7, 8, 7)])
def test_tables_are_fetched_by_suite_or_id_and_unknown_ids_are_skipped(
    run_build, arguments, caplog
):
    [table] = run_build(*arguments).tables
    assert (table.name, table.meta_features["rows"]) == ("openml_7", 100)
    assert table.losses.min() < 0.3
    assert "Skipped openml_8" in caplog.text


def test_error_names_an_unknown_suite(run_build):
    with pytest.raises(ValueError, match="suite 5"):
        run_build("--suite", 5)


@pytest.mark.usefixtures("run_build")
def test_suite_of_one_table_has_one_id():
    assert fetch_suite_ids(98) == [1464]


@pytest.mark.filterwarnings("ignore:A network error", "ignore:Invalid cache")
def test_stalled_download_is_skipped(run_build, monkeypatch, caplog):
    default_open = MockOpenML.default_open

    def stall_for_table_8(handler, request):
        if not request.full_url.endswith("/8"):
            return default_open(handler, request)
        loopback_request = urllib.request.Request(f"http://127.0.0.1:{server.getsockname()[1]}")
        loopback_request.timeout = request.timeout
        return urllib.request.HTTPHandler().http_open(loopback_request)

    monkeypatch.setattr(MockOpenML, "default_open", stall_for_table_8)
    monkeypatch.setattr("metaml.knowledge_build._openml.TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server:  # listens, but never responds
        assert [table.name for table in run_build("--openml", 8, 7).tables] == ["openml_7"]
    assert "Skipped openml_8: the download from OpenML failed: timed out" in caplog.text
    assert socket.getdefaulttimeout() is None
