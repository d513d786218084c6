import json
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from metaml._core.serialization import FileFormat, SerializationError
from metaml._core.trials import Curve

FORMAT = FileFormat("test file", 2)
leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.binary(),
    st.datetimes(),
    arrays.arrays(
        st.sampled_from(["<f4", ">f8", "i2", "u8", "?", "U3"]), arrays.array_shapes(min_side=0)
    ),
)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(trees)
def test_any_tree_round_trips(tmp_path, tree):
    FORMAT.write(tmp_path / "file", Curve(tree))
    restored = FORMAT.read(tmp_path / "file").steps
    np.testing.assert_equal(restored, tree)
    assert type(restored) is type(tree)


def test_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    FORMAT.write(tmp_path / "file", 1)
    with pytest.raises(SerializationError, match="function"):
        FORMAT.write(tmp_path / "file", [lambda: 0])

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*file"):
        FORMAT.write(tmp_path / "file", 2)
    assert FORMAT.read(tmp_path / "file") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_truncated_or_damaged_files_are_refused(tmp_path):
    path = tmp_path / "file"
    FORMAT.write(path, np.arange(500))
    original = path.read_bytes()
    flipped = original[:400] + bytes([original[400] ^ 255]) + original[401:]
    for content in (b"", b"a,b\n1,2\n", original[:30], original[:-5], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated, damaged or of another kind"):
            FORMAT.read(path)


def test_foreign_newer_and_oversized_files_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "file"
    FileFormat("different format", 1).write(path, 1)
    with pytest.raises(ValueError, match="it is a different format"):
        FORMAT.read(path)
    FileFormat("test file", 3).write(path, 1)
    with pytest.raises(ValueError, match=r"version 3.*upgrade metaml"):
        FORMAT.read(path)
    FORMAT.write(path, np.zeros(1000))
    monkeypatch.setattr("metaml._core.serialization.MAX_UNPACKED_BYTES", 5000)
    previous = path.read_bytes()
    with pytest.raises(ValueError, match="the limit is"):
        FORMAT.write(path, np.ones(1000))
    assert path.read_bytes() == previous
    with pytest.raises(ValueError, match="unpacks to over"):
        FORMAT.read(path)


@pytest.mark.parametrize(
    "content", [{"record": ["Popen", {}]}, {"array": ["O", [1], {"bytes": [0, 8]}]}]
)
def test_unregistered_classes_and_object_arrays_are_rejected(tmp_path, content):
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr(
            "tree.json", json.dumps({"format": "test file", "version": 1, "content": content})
        )
        archive.writestr("arrays.bin", bytes(8))
    with pytest.raises(ValueError, match="Cannot read"):
        FORMAT.read(tmp_path / "file")
