"""Stored records of preprocessing steps and predictors."""

import math

from metaml._core.schema.base import Migration, RecordType, StoredRecord, add_fields

RECORD_TYPES = {
    "Impute": RecordType(
        "preprocessing._scaling:Imputer", "fills=fill_values flagged=indicator_columns"
    ),
    "QuantileScale": RecordType("preprocessing._scaling:QuantileScaler", "knots targets"),
    "Scale": RecordType(
        "preprocessing._scaling:Scaler", "centres=centers factors soft=clips_smoothly bound"
    ),
    "KeepCategories": RecordType(
        "preprocessing._categories:CategorySelector", "positions=column_indices"
    ),
    "OneHot": RecordType("preprocessing._categories:OneHotEncoder", "outputs=output_indices width"),
    "Ordinal": RecordType("preprocessing._categories:OrdinalEncoder", ""),
    "Recode": RecordType("preprocessing._categories:CategoryRemapper", "codes level_counts"),
    "TargetEncoding": RecordType(
        "preprocessing._target_encoding:TargetEncoder", "pairs keys values salt"
    ),
    "GridFirst": RecordType(
        "preprocessing._grid:GridColumnReorderer",
        "size cells=cell_indices positions=column_indices in_sparse=is_sparse factors shifts",
    ),
    "ColumnDensifier": RecordType(
        "preprocessing._constraints:ColumnDensifier", "sparse_indices category_indices"
    ),
    "Appended": RecordType(
        "preprocessing._features:ProjectionAppender", "impute=imputer scale=scaler step=projection"
    ),
    "Arithmetic": RecordType("preprocessing._features:ArithmeticFeatures", "pairs max_magnitude"),
    "Polynomial": RecordType(
        "preprocessing._features:PolynomialFeatures", "left=left_columns right=right_columns factor"
    ),
    "Projection": RecordType(
        "preprocessing._features:Projection", "matrix landmarks gamma holds_training_rows"
    ),
    "Select": RecordType("preprocessing._features:FeatureSelector", "positions=column_indices"),
    "FittedPipeline": RecordType(
        "learners._pipeline:FittedPipeline",
        "steps predictor class_factors=prior_correction target_transform constraint_key",
    ),
    "TargetTransform": RecordType(
        "preprocessing._target_transform:TargetTransform",
        "offset factor exponent_scale max_exponent",
    ),
    "LightGBMPredictor": RecordType("learners._lightgbm:LightGBMPredictor", "model"),
    "XGBoostPredictor": RecordType("learners._xgboost:XGBoostPredictor", "model"),
    "ForestPredictor": RecordType(
        "learners._forests:ForestPredictor",
        "roots features thresholds children leaf_shares=leaf_values prior prior_weight",
    ),
    "LinearPredictor": RecordType("learners._linear:LinearPredictor", "weights intercepts"),
    "KernelPredictor": RecordType(
        "learners._svm:KernelPredictor",
        "landmarks gamma coefficients intercepts margin_scale holds_training_rows",
    ),
    "NeighboursPredictor": RecordType(
        "learners._neighbors:NeighborsPredictor",
        "rows=points labels weights prior n_neighbors distance_power distance_offset prior_weight "
        "holds_training_rows",
    ),
    "QuadraticPredictor": RecordType(
        "learners._discriminant:QuadraticPredictor",
        "means whitenings intercepts inverse_temperature",
    ),
}


def _add_scale_bound(record: StoredRecord) -> StoredRecord:
    return add_fields(bound=3.0 if record.fields["soft"] else 10.0)(record)


def _mark_landmarks_as_rows(record: StoredRecord) -> StoredRecord:
    return add_fields(holds_training_rows=record.fields["landmarks"] is not None)(record)


def _add_inverse_temperature(record: StoredRecord) -> StoredRecord:
    column_count = record.fields["means"].shape[1]
    return add_fields(inverse_temperature=min(1.0, 3 / math.sqrt(1 + column_count)))(record)


# Version 1 read these values from code, and its neighbors and landmarks were training rows.
MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "Scale": _add_scale_bound,
        "TargetEncoding": add_fields(salt=0x9E3779B97F4A7C15),
        "Arithmetic": add_fields(max_magnitude=1e15),
        "Polynomial": add_fields(factor=0.5),
        "Projection": _mark_landmarks_as_rows,
        "FittedPipeline": add_fields(target_transform=None),
        "ForestPredictor": add_fields(prior_weight=0.05),
        "KernelPredictor": add_fields(margin_scale=2.0, holds_training_rows=True),
        "NeighboursPredictor": add_fields(
            distance_offset=1e-3, prior_weight=0.2, holds_training_rows=True
        ),
        "QuadraticPredictor": _add_inverse_temperature,
    },
    2: {"FittedPipeline": add_fields(constraint_key="")},
}
