"""A checkpoint directory: each trial is written when it ends, so that a killed fit can resume."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from metaml._core.atomic_write import TEMPORARY_FILE_PATTERN
from metaml._core.serialization import FileFormat, PathLike
from metaml._core.trials import FinishedTrial
from metaml.storage._recovery import read_if_intact

logger = logging.getLogger("metaml")

FORMAT = FileFormat("metaml checkpoint")
SUBDIRECTORY = "metaml-checkpoint"


class CheckpointStore:
    """A context manager that holds an exclusive lock on its own subdirectory of `directory`.

    The operating system releases the lock if the process dies. A failed write does not end the fit.
    """

    def __init__(self, directory: PathLike) -> None:
        self._directory = Path(directory) / SUBDIRECTORY
        self.setup: dict[str, Any] = {}
        self.keeps_predictions = False  # whether evicted trials keep their out-of-fold predictions
        self._entries_with_models: dict[int, FinishedTrial] = {}
        self._is_locked = self._is_resuming = self._has_warned = False

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        self._directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self._directory / "lock", timeout=0))
                self._is_locked = True
            except Timeout:
                raise ValueError(
                    f"The checkpoint in {str(self._directory.parent)!r} is locked: it is in use by "
                    "another fit. Wait for that fit to end, or pass a different checkpoint."
                ) from None
            except OSError as error:  # a read-only checkpoint can still be replayed
                self._warn_once(error)
            self.setup = read_if_intact(FORMAT, self._directory / "setup.zip", dict) or {}
            self._is_resuming = bool(self.setup)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_locked = False
        self._exit_stack.close()

    def initialize(self, planning: dict[str, Any], identity: dict[str, str]) -> None:
        """Initialize a new checkpoint, or raise if the existing one has a different `identity`."""
        if not self.setup:
            self._delete_files("trial-*.zip")  # without setup.zip, their fit is unknown
            self.setup = {"planning": planning, "identity": identity}
            self._write("setup", self.setup)
        stored = self.setup["identity"]
        for name in stored | identity:  # either may lack an option that it did not set
            if identity.get(name) != stored.get(name):
                raise ValueError(
                    f"The checkpoint in {str(self._directory.parent)!r} is from a fit with a "
                    f"different {name}. Pass the same one, or use another directory."
                )
        self._delete_files(TEMPORARY_FILE_PATTERN)

    def read_trials(self) -> Iterator[FinishedTrial]:
        """Yield the stored trials in order of completion, omitting those with a damaged file."""
        paths = self._directory.glob("trial-*.zip") if self._is_resuming else ()
        entries = [read_if_intact(FORMAT, path, FinishedTrial) for path in paths]
        for entry in sorted(filter(None, entries), key=lambda entry: entry.trial.finished_at):
            self._track_models(entry)
            yield entry

    def write_trial(self, entry: FinishedTrial, pool: Collection[int]) -> None:
        """Write a trial, and delete the models of the trials that are no longer in `pool`."""
        self._track_models(entry)
        self._write(f"trial-{entry.trial.number}", entry)
        for number in self._entries_with_models.keys() - set(pool):
            evicted = self._entries_with_models.pop(number)
            summary = replace(evicted, pipelines=[], refits=[])
            if not self.keeps_predictions:
                summary = replace(summary, predictions=None, cross_fitted_predictions=None)
            self._write(f"trial-{number}", summary)

    def _track_models(self, entry: FinishedTrial) -> None:
        if entry.pipelines:
            self._entries_with_models[entry.trial.number] = entry

    def _delete_files(self, pattern: str) -> None:
        for path in self._directory.glob(pattern) if self._is_locked else ():
            path.unlink()

    def _write(self, name: str, content: Any) -> None:
        try:
            if self._is_locked:
                FORMAT.write(self._directory / f"{name}.zip", content)
        except OSError as error:
            self._warn_once(error)

    def _warn_once(self, error: OSError) -> None:
        if not self._has_warned:
            logger.warning("Cannot write the checkpoint; the fit continues: %s", error)
        self._has_warned = True
