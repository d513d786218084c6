"""Resume a fit from its checkpoint directory, and record its trials there."""

import hashlib
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from metaml._core.schema import LEARNER_TAGS
from metaml._core.trials import FinishedTrial
from metaml.automl._config import AutoMLConfig
from metaml.automl._prepared_fit import PreparedFit
from metaml.data import DataOptions, FitInputs, Resources, TrainingData
from metaml.engine import TrialHistory
from metaml.learners import Learner, holds_training_rows, is_built_in
from metaml.storage import CheckpointStore, decode_layout, encode_layout

# The entries of the identity that format version 1 lacks.
TABLE_KEY_NAME = "X, column_kinds or text_encoder"
VERSION_2_NAMES = (TABLE_KEY_NAME, "time_column", "pos_label")


@contextmanager
def open_checkpoint(config: AutoMLConfig, inputs: FitInputs) -> Iterator["FitCheckpoint | None"]:
    if config.checkpoint is None:
        yield None
    else:
        with CheckpointStore(config.checkpoint) as store:
            yield FitCheckpoint(store, config, inputs)


class FitCheckpoint:
    def __init__(self, store: CheckpointStore, config: AutoMLConfig, inputs: FitInputs) -> None:
        self._store, self._config, self._inputs = store, config, inputs
        self._planning: dict[str, Any] = store.setup.get("planning", {})
        self._is_version_1 = bool(self._planning) and "layout" not in self._planning
        source, columns = inputs.source, config.columns
        parsing = columns.parsing
        settings = [
            columns.kinds,
            columns.text_encoder,
            parsing.missing,
            parsing.decimal,
            parsing.date_order,
        ]
        # What must be equal for the stored layout to apply.
        self._table_key = _compute_digest(
            (
                source.shape,
                list(getattr(source, "columns", ())),
                inputs.weights > 0,
                list(map(str, settings)),
            )
        )

    def restore_options(self, options: DataOptions) -> DataOptions:
        """Make `build_training_data` choose the rows, columns and folds of the stored fit."""
        if not (planning := self._planning):
            return options
        resources = Resources(planning["seconds"] or math.inf, planning["cores"])
        options = replace(options, resources=resources, seed=planning["seed"])
        if self._is_version_1:
            return replace(options, uses_version_1_rules=True)
        if planning["layout"] is None or planning["table_key"] != self._table_key:
            return options
        return replace(options, layout=decode_layout(planning["layout"]))

    def record_layout(self, options: DataOptions, data: TrainingData) -> None:
        self._planning = self._planning or {
            "seconds": self._config.time_budget,
            "cores": options.resources.cpu_count,
            "seed": options.seed,
            # The user's splits are not stored, since a resume must compare them.
            "layout": None if data.cv.scheme == "custom" else encode_layout(data),
            "table_key": self._table_key,
        }

    def resume(self, fit: PreparedFit, history: TrialHistory) -> None:
        """Add the stored trials to `history`, count their time, and store the trials to come."""
        if custom := [name for name, learner in fit.learners.items() if not is_built_in(learner)]:
            raise ValueError(
                f"checkpoint cannot store your own learner {', '.join(custom)}, since it holds no "
                "code. Leave out one or the other."
            )
        identity = self._get_fingerprint_fields(fit, history)
        self._store.initialize(
            self._planning, {name: _compute_digest(value) for name, value in identity.items()}
        )
        budget = self._config.budget
        self._store.keeps_predictions = not budget.is_timed
        stored = [
            _drop_stored_rows(finished, fit.learners) for finished in self._store.read_trials()
        ]
        if not budget.is_timed and self._planning["seconds"] is None:
            history.restored = {finished.trial.number: finished for finished in stored}
        else:
            for finished in stored:
                history.add_trial(finished)
        budget.add_elapsed_seconds(
            max((finished.elapsed_seconds for finished in stored), default=0.0)
        )
        history.listeners.append(self._write_trial)

    def _write_trial(self, finished: FinishedTrial, pooled_numbers: Collection[int]) -> None:
        if finished.trial.status != "timeout":  # a resumed fit runs those again
            self._store.write_trial(finished, pooled_numbers)

    def _get_fingerprint_fields(self, fit: PreparedFit, history: TrialHistory) -> dict[str, Any]:
        """List what a resumed fit must share with the stored one, by the name that errors use."""
        config, dataset = self._config, fit.data.dataset
        table, sparse = dataset.table, dataset.table.sparse
        has_layout = self._planning.get("layout") is not None
        identity = history.objective.get_fingerprint_fields(dataset.labels) | {
            "sample_weight": dataset.weights,
            "time_column": config.time_column,
            TABLE_KEY_NAME: self._table_key,
            "X": (
                table.numbers,
                table.categories,
                sparse is not None and (sparse.data, sparse.indices, sparse.indptr),
            ),
            "random_state": int(config.random_state)
            if isinstance(config.random_state, Integral)
            else None,
            "cv or groups": (str(config.cv), self._inputs.group_ids)
            if has_layout
            else fit.data.cv.splits,
            "learners": sorted(
                LEARNER_TAGS.get(name) or repr(learner) for name, learner in fit.learners.items()
            ),
            "scoring": fit.scorer.name,
            "strategy": config.strategy if isinstance(config.strategy, str) else "own",
            "max_latency_ms": config.max_latency_ms and float(config.max_latency_ms),
            "model to warm-start from": fit.warm_start.identity,
            "stopping": config.stopping,
        }
        if dataset.constraints:
            identity = {"monotonic_cst": dataset.constraint_key} | identity
        omitted = VERSION_2_NAMES if self._is_version_1 else ()
        return {name: value for name, value in identity.items() if name not in omitted}


def _drop_stored_rows(finished: FinishedTrial, learners: dict[str, Learner]) -> FinishedTrial:
    """Keep models that hold training rows out of a fit that does not permit them."""
    may_store_rows = learners[finished.trial.candidate.learner].input_requirements.store_rows
    if may_store_rows or not any(map(holds_training_rows, finished.pipelines)):
        return finished
    return replace(
        finished, pipelines=[], refits=[], predictions=None, cross_fitted_predictions=None
    )


def _compute_digest(value: Any) -> str:
    """Hash by content alone, so that the digest survives an upgrade of NumPy or Python."""
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    text = ",".join(map(_compute_digest, value)) if isinstance(value, list | tuple) else repr(value)
    return hashlib.sha256(text.encode()).hexdigest()
