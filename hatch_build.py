"""A build hook that keeps `xgboost-cpu` from overwriting an installed `xgboost`.

Both distributions own the same files. `xgboost-cpu` is the default, because `xgboost` depends on
NCCL, which adds hundreds of megabytes.
"""

import site
import sys
from importlib.metadata import distributions
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class DependenciesHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # pip's build isolation removes these directories from `sys.path`, but not from `site`.
        directories = site.getsitepackages()
        if sys.prefix == sys.base_prefix:
            directories.append(site.getusersitepackages())
        dependencies = self.config["dependencies"]
        if any(distributions(name="xgboost", path=directories)):
            dependencies = [entry.replace("xgboost-cpu", "xgboost") for entry in dependencies]
        metadata["dependencies"] = dependencies
