"""Stored records of neural networks."""

from metaml._core.schema.base import Migration, RecordType, StoredRecord, add_fields

RECORD_TYPES = {
    "NetworkPredictor": RecordType("learners._neural:NetworkPredictor", "network"),
    "Block": RecordType("neural:Block", "operation inputs"),
    "FittedNetwork": RecordType(
        "neural:FittedNetwork",
        "recipe encoder n_classes weights optimizer_state constants regression_output",
    ),
    "RegressionOutput": RecordType(
        "neural._output:RegressionOutput", "lower_bound upper_bound uses_log_link"
    ),
    "NetworkConstants": RecordType(
        "neural._constants:NetworkConstants",
        "max_embedded_columns min_bin_width max_full_rate_inputs output_rate_multiplier "
        "max_unstrided_length units_per_channel min_channel_count normalization_epsilon "
        "min_elu_exponent min_logit",
    ),
    "Recipe": RecordType(
        "neural:Recipe",
        "width depth block activation normalization dropout blocks grid scaling "
        "numeric_embedding embedding_basis embedding_width frequency category_width "
        "embedding_rate scale_rate augmentation augmentation_strength label_smoothing "
        "optimizer learning_rate beta1 beta2 weight_decay averaging batch_size epochs "
        "schedule warmup decay stairs",
    ),
    "Encoder": RecordType(
        "neural._encoder:Encoder",
        "n_numbers=numeric_column_count number_columns centers spreads=scales edges=bin_edges "
        "flagged_columns=indicator_columns level_counts category_columns "
        "lookup_starts=lookup_offsets lookup one_hot_levels=one_hot_level_counts "
        "embedded_levels=embedded_level_counts grid_cells=grid_cell_count grid_scale "
        "soft_clip_bound max_z_score",
    ),
    "OptimizerState": RecordType("neural._optimizers:OptimizerState", "moments steps"),
}

# Version 1 read these values from the code. They must not follow a change of the defaults.
_VERSION_1_CONSTANTS = {
    "max_embedded_columns": 100,
    "min_bin_width": 1e-4,
    "max_full_rate_inputs": 128,
    "output_rate_multiplier": 2.0,
    "max_unstrided_length": 16,
    "units_per_channel": 8,
    "min_channel_count": 8,
    "normalization_epsilon": 1e-5,
    "min_elu_exponent": -30.0,
    "min_logit": -60.0,
}

MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "FittedNetwork": add_fields(
            constants=StoredRecord("NetworkConstants", _VERSION_1_CONSTANTS), regression_output=None
        ),
        "Encoder": add_fields(soft_clip_bound=3.0, max_z_score=1e6),
    }
}
