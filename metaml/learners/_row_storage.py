"""Detection of fitted pipelines that contain training rows."""

from metaml.learners._pipeline import FittedPipeline


def holds_training_rows(pipeline: FittedPipeline) -> bool:
    """Return whether a built-in step or predictor of `pipeline` contains exact training rows."""
    parts = (*pipeline.steps, pipeline.predictor)
    return any(getattr(part, "holds_training_rows", False) for part in parts)
