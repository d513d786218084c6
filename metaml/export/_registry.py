"""What becomes of each stored record type in an export: it is converted, refused or not needed."""

from collections.abc import Callable
from typing import Any, TypeVar

from metaml._core.schema import RECORD_TYPES

Converter = TypeVar("Converter", bound=Callable[..., Any])

# By tag. A record that only holds data for another one has the converter of its owner.
CONVERTERS: dict[str, Callable[..., Any]] = {}
_TEXT_REFUSAL = (
    "Column {name!r} is text, whose features are hashes of its characters, and no standard ONNX "
    "operator reads the characters of a string. To export, fit again with "
    "column_kinds={{{name!r}: 'category'}}, or with 'identifier' to drop the column "
    "(--categorical or --ignore on the command line). To keep the text, serve from Python."
)
REFUSALS = dict.fromkeys(
    ("TextEncoder", "NgramVectorizer", "HashedWordVectorizer", "StaticEmbedding", "TextScorer"),
    _TEXT_REFUSAL,
)
CUSTOM_LEARNER_REFUSAL = (
    "The ensemble has the custom learner {name!r}, whose Python code ONNX cannot express. To "
    "export, fit again without it in learners. To keep it, serve from Python."
)
# These affect neither `predict` nor `predict_proba`.
UNUSED_TAGS = frozenset(
    {
        *("Candidate", "Curve", "FinishedTrial", "Trial", "PastTable", "Cell", "Summary"),
        *("Diagnostics", "RegressionDiagnostics", "OptimizerState"),
        *("IntervalModel", "ResidualDistribution", "FitSummary", "DecisionOutcome"),
        *(
            "Evaluation",
            "ScoreEstimate",
            "ProbabilityHistogram",
            "BackgroundSummary",
            "SparseSummary",
        ),
    }
)
_TAGS_BY_CLASS_NAME = {record_type.class_name: tag for tag, record_type in RECORD_TYPES.items()}


def register_converter(*tags: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(tags, converter))
        return converter

    return register


def find_tag(record: object) -> str | None:
    """Return None for a user's class, even if it inherits from a stored one."""
    tag = _TAGS_BY_CLASS_NAME.get(type(record).__name__)
    return tag if tag and RECORD_TYPES[tag].import_class() is type(record) else None


def convert_record(record: object, *arguments: Any) -> Any:
    return CONVERTERS[find_tag(record) or type(record).__name__](record, *arguments)
