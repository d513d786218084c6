"""The package requires the XGBoost distribution that the environment already has."""

import site
import sys
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging.requirements import Requirement

LINUX = {"sys_platform": "linux", "platform_machine": "x86_64"}
WINDOWS = {"sys_platform": "win32", "platform_machine": "AMD64"}
MACOS = {"sys_platform": "darwin", "platform_machine": "arm64"}


@pytest.mark.parametrize(
    ("installed", "is_virtual_environment", "platform", "expected"),
    [
        ("system/numpy", True, LINUX, "xgboost-cpu"),
        ("system/xgboost_cpu", True, LINUX, "xgboost-cpu"),
        ("system/xgboost", True, LINUX, "xgboost"),
        ("system/numpy", True, WINDOWS, "xgboost-cpu"),
        ("system/xgboost", True, WINDOWS, "xgboost"),
        ("system/numpy", True, MACOS, "xgboost"),
        ("user/xgboost", False, LINUX, "xgboost"),
        ("user/xgboost", True, LINUX, "xgboost-cpu"),
    ],
)
def test_xgboost_requirement(
    installed, is_virtual_environment, platform, expected, tmp_path, monkeypatch
):
    (tmp_path / f"{installed}-3.2.0.dist-info").mkdir(parents=True)
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(tmp_path / "system")])
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path / "user"))
    monkeypatch.setattr(sys, "base_prefix", "base" if is_virtual_environment else sys.prefix)

    metadata = ProjectMetadata(str(Path(__file__).parents[1]), PluginManager())
    names = {
        requirement.name
        for requirement in map(Requirement, metadata.core.dependencies)
        if requirement.marker is None or requirement.marker.evaluate(platform)
    }
    assert names & {"xgboost", "xgboost-cpu"} == {expected}
    assert "lightgbm" in names
