"""A fitted model as one file."""

from typing import Any

from metaml._core.serialization import FileFormat, PathLike, SerializationError
from metaml.learners import Learner, is_built_in
from metaml.results import FitResult
from metaml.storage._options import decode_options, encode_options

FORMAT = FileFormat("metaml model")


def write_model(path: PathLike, result: FitResult, options: dict[str, Any]) -> None:
    try:
        FORMAT.write(path, {"options": encode_options(options), "result": result})
    except SerializationError as error:
        learners = [entry for entry in options["learners"] or () if isinstance(entry, Learner)]
        custom = sorted(learner.name for learner in learners if not is_built_in(learner))
        cause = f"it uses your own learner {', '.join(custom)}" if custom else str(error)
        raise ValueError(
            f"Cannot save this model: {cause}, and a model file holds no code. "
            "Use pickle or joblib for it instead."
        ) from error


def read_model(path: PathLike) -> tuple[FitResult, dict[str, Any]]:
    content = FORMAT.read(path)
    return content["result"], decode_options(content["options"])
