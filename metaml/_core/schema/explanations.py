"""Stored records of the default background of explanations."""

from metaml._core.schema.base import Migration, RecordType

RECORD_TYPES = {
    "BackgroundSummary": RecordType(
        "background:BackgroundSummary",
        "quantiles rank_means rank_deviations cluster_weights number_count level_counts "
        "ngram_counts sparse",
    ),
    "SparseSummary": RecordType(
        "background:SparseSummary", "frequencies mean_values cluster_strata"
    ),
}

MIGRATIONS: dict[int, dict[str, Migration]] = {}
