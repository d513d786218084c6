import math

import psutil
import pytest
from support import make_blobs, make_classifier

from metaml._core import cgroups
from metaml._core.resources import get_cpu_count, get_memory_limit


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT_DIRECTORY", tmp_path)

    def create(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return create


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "2000"}),
        ("0::/job/step", {"job/step/memory.max": "2000", "job/memory.max": "3000"}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "2000"}),
        ("0::/job:1", {"job:1/memory.max": "2000", "other/memory.max": "5"}),
        ("5:cpu:/\n4:memory:/job/step\n0::/", {"memory/job/memory.limit_in_bytes": "2000"}),
        ("4:memory:/docker/mounted-at-root", {"memory/memory.limit_in_bytes": "2000"}),
    ],
)
def test_lowest_memory_limit_among_ancestors_applies(create_cgroups, membership, files):
    create_cgroups(membership, files)
    assert get_memory_limit() == 2000


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("1:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "20", "cpu/a/cpu.cfs_period_us": "10"}, 2),
        ("1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "10"}, 8),
    ],
)
def test_nested_cpu_quota_limits_cores(create_cgroups, monkeypatch, membership, files, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    create_cgroups(membership, files)
    assert get_cpu_count(-1) == expected


@pytest.mark.usefixtures("create_cgroups")
def test_system_without_cgroups_has_no_limit():
    assert cgroups.read_cpu_limit() == math.inf
    assert get_memory_limit() == psutil.virtual_memory().total


def test_fit_subsamples_rows_to_the_memory_limit(create_cgroups):
    create_cgroups("0::/job", {"job/memory.max": "2000000"})
    assert make_classifier().fit(*make_blobs(20_000)).meta_features_["rows"] < 2000
