import os
import stat
import sys

import pytest
from support import make_blobs, make_classifier

from metaml._core.atomic_write import write_atomically
from metaml.knowledge import KnowledgeBase

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_mode_is_kept_and_the_temporary_file_is_never_more_readable(tmp_path, mode):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert get_mode(temporary_path) & 0o444 & ~mode == 0
    assert (path.read_text(), get_mode(path)) == ("new", mode)
    assert path.stat().st_mtime > 0


def test_new_file_follows_the_umask(tmp_path):
    (tmp_path / "expected").touch()
    with write_atomically(tmp_path / "actual"):
        pass
    assert get_mode(tmp_path / "actual") == get_mode(tmp_path / "expected")


def test_every_writer_follows_a_symbolic_link_and_keeps_the_mode(tmp_path):
    model = make_classifier().fit(*make_blobs())
    for index, write in enumerate([model.save, model.report, KnowledgeBase().save]):
        target, link = tmp_path / f"target{index}", tmp_path / f"link{index}"
        target.touch(0o600)
        link.symlink_to(target.name)
        write(link)
        assert link.is_symlink()
        assert target.stat().st_size > 0
        assert get_mode(target) == 0o600


def test_dangling_link_gets_its_target_created(tmp_path):
    (tmp_path / "link").symlink_to("target")
    with write_atomically(tmp_path / "link") as temporary_path:
        temporary_path.write_text("new")
    assert (tmp_path / "target").read_text() == "new"


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="chown needs root")
def test_owner_and_group_are_kept(tmp_path):
    (path := tmp_path / "file").touch()
    os.chown(path, 1234, 5678)
    with write_atomically(path):
        pass
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_named_pipe_is_written_in_place(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with write_atomically(path) as output_path:
            output_path.write_text("new")
        assert reader.read() == "new"
    assert path.is_fifo()


def test_failed_write_leaves_only_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), write_atomically(path) as temporary_path:
        temporary_path.write_text(str(1 / 0))
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"file": "old"}
