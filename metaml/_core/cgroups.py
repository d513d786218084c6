"""The memory and CPU limits of this process's Linux control groups (containers, SLURM, systemd)."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP_PATH = Path("/proc/self/cgroup")
MOUNT_DIRECTORY = Path("/sys/fs/cgroup")


def read_memory_limit() -> float:
    """Return the lowest limit in bytes, or infinity if there is none."""
    limits = [
        limit
        for directory in _list_directories("memory")
        for limit in _read_integers(directory, "memory.max", "memory.limit_in_bytes")
    ]
    return min(limits, default=math.inf)


def read_cpu_limit() -> float:
    """Return the lowest CPU quota in cores, rounded up, or infinity if there is none."""
    limit = math.inf
    for directory in _list_directories("cpu"):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limit = min(limit, math.ceil(quota / period))
    return limit


def _list_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of the process's groups and their ancestors, whose limits all apply."""
    for line in _read_text(MEMBERSHIP_PATH).splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 2 has one hierarchy and names no controller. Version 1 mounts each separately.
        if not controllers or controller in controllers.split(","):
            mount = MOUNT_DIRECTORY / controller if controllers else MOUNT_DIRECTORY
            group = PurePosixPath(path.lstrip("/"))
            yield from (mount / ancestor for ancestor in (group, *group.parents))


def _read_integers(directory: Path, *names: str) -> list[int]:
    """Read the files that exist, omitting "max" and -1, which mean no limit."""
    words = [word for name in names for word in _read_text(directory / name).split()]
    return [int(word) for word in words if word.isdigit()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
