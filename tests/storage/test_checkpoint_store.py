import logging
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import make_blobs, make_classifier

from metaml.storage import CheckpointStore
from metaml.storage._checkpoint import FORMAT

X, y = make_blobs()


def fit_with_checkpoint(directory, labels=y):
    return make_classifier(max_trials=3, checkpoint=directory).fit(X, labels)


@pytest.mark.parametrize(("name", "size"), [("trial-1", 100), ("trial-2", 0), ("setup", 100)])
def test_truncated_file_is_computed_again(tmp_path, caplog, name, size):
    fit_with_checkpoint(tmp_path)
    os.truncate(path := tmp_path / f"metaml-checkpoint/{name}.zip", size)
    assert sorted(fit_with_checkpoint(tmp_path).leaderboard_.index) == [0, 1, 2]
    assert f"{name}.zip is damaged" in caplog.text
    assert FORMAT.read(path)


def test_no_corrupt_byte_blocks_the_other_trials(tmp_path, caplog):
    fit_with_checkpoint(tmp_path)
    (tmp_path / "metaml-checkpoint/trial-0.zip").unlink()
    path = tmp_path / "metaml-checkpoint/trial-1.zip"
    content = path.read_bytes()
    caplog.set_level(logging.ERROR, "metaml")
    with CheckpointStore(tmp_path) as store:
        for index in [*range(60), *range(-140, 0)]:  # the zip file's headers
            corrupted = bytearray(content)
            corrupted[index] ^= 0x86
            path.write_bytes(corrupted)
            assert {entry.trial.number for entry in store.read_trials()} - {1} == {2}


@pytest.mark.parametrize("name", ["trial-1", "setup"])
def test_newer_format_is_refused_and_kept(tmp_path, name):
    fit_with_checkpoint(tmp_path)
    replace(FORMAT, version=99).write(path := tmp_path / f"metaml-checkpoint/{name}.zip", {})
    content = path.read_bytes()
    for _ in range(2):  # the first failure must release the lock
        with pytest.raises(ValueError, match="upgrade metaml"):
            fit_with_checkpoint(tmp_path)
    assert path.read_bytes() == content


def test_second_fit_is_refused_until_the_first_ends(tmp_path):
    with CheckpointStore(tmp_path), pytest.raises(ValueError, match="in use by another fit"):
        fit_with_checkpoint(tmp_path, 1 - y)
    assert fit_with_checkpoint(tmp_path).score(X, y) > 0.9


def test_lock_is_released_when_its_process_is_killed(tmp_path):
    code = (
        "import sys; from metaml.storage import CheckpointStore\n"
        "with CheckpointStore(sys.argv[1]): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(ValueError, match="in use by another fit"):
            fit_with_checkpoint(tmp_path)
        process.kill()
    assert fit_with_checkpoint(tmp_path).score(X, y) > 0.9


def test_checkpoint_that_cannot_be_locked_is_replayed_but_not_written(tmp_path, monkeypatch):
    def deny_access(*_, **__):
        raise PermissionError(13, "Permission denied")

    expected = fit_with_checkpoint(tmp_path).predict_proba(X)
    monkeypatch.setattr("filelock.FileLock", deny_access)
    np.testing.assert_array_equal(fit_with_checkpoint(tmp_path).predict_proba(X), expected)
    make_classifier(max_trials=5, checkpoint=tmp_path).fit(X, y)
    assert len(list(tmp_path.glob("*/trial-*"))) == 3
