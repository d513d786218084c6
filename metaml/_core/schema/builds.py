"""Stored records of knowledge base shards and cache entries."""

from metaml._core.schema.base import Migration, RecordType

RECORD_TYPES = {
    "Cell": RecordType(
        "knowledge_build._evaluation:Cell",
        "validation=validation_predictions test=test_predictions seconds rows=train_row_count "
        "truncated curve error",
    ),
    "Summary": RecordType(
        "knowledge_build._shards:CellSummary",
        "loss brier seconds rows=train_row_count truncated curve sketch unit=sketch_scale",
    ),
}

MIGRATIONS: dict[int, dict[str, Migration]] = {}
