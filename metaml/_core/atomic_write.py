"""Atomic file writes that keep the target's permissions and symbolic links."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TEMPORARY_FILE_PATTERN = ".metaml-*.tmp"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file, which replaces `path` unless the block raises.

    If `path` is a symbolic link, the file that it points to is replaced. If that file exists, only
    the current user can read the temporary file until it is complete.
    """
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe is written in place, and opening a directory raises
        return
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(TEMPORARY_FILE_PATTERN.replace("*", uuid.uuid4().hex))
    try:
        temporary_path.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            if target.exists():
                _copy_permissions(target, temporary_path)
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        # An error about another file, such as an input, keeps that file's name.
        if error.errno is None or error.filename not in (None, str(temporary_path)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the owner, group, mode and access control list, as far as this process may."""
    status = source.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, owner, group)
    with suppress(PermissionError):  # some file systems have one fixed mode for all files
        if destination.stat().st_gid == status.st_gid:
            shutil.copystat(source, destination)
        else:  # the group's rights must not pass to a different group
            destination.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)
        os.utime(destination)  # copystat also copies the modification time
