"""Model families. Each has a search space, incremental training and a fitted predictor."""

from metaml.learners._base import (
    ALL_TASKS,
    Capabilities,
    Checkpoint,
    Learner,
    Predictor,
    TrainingContext,
)
from metaml.learners._grown import MAX_BLOCKS, GrownNetwork, decode_blocks, encode_blocks
from metaml.learners._pipeline import (
    FittedPipeline,
    build_pipeline_space,
    estimate_pipeline_seconds,
    invert_predictions,
    predict_checkpoint,
    select_learner_params,
    undo_class_balancing,
)
from metaml.learners._registry import (
    BUILT_IN,
    BUILT_IN_BY_TASK,
    can_run_in_process,
    is_built_in,
    resolve_learners,
    select_monotonic_learners,
)
from metaml.learners._row_storage import holds_training_rows
from metaml.learners._sklearn import SklearnLearner

__all__ = [
    "ALL_TASKS",
    "BUILT_IN",
    "BUILT_IN_BY_TASK",
    "MAX_BLOCKS",
    "Capabilities",
    "Checkpoint",
    "FittedPipeline",
    "GrownNetwork",
    "Learner",
    "Predictor",
    "SklearnLearner",
    "TrainingContext",
    "build_pipeline_space",
    "can_run_in_process",
    "decode_blocks",
    "encode_blocks",
    "estimate_pipeline_seconds",
    "holds_training_rows",
    "invert_predictions",
    "is_built_in",
    "predict_checkpoint",
    "resolve_learners",
    "select_learner_params",
    "select_monotonic_learners",
    "undo_class_balancing",
]
