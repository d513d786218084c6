"""Stored records of trials, ensembles and fit results."""

import numpy as np

from metaml._core.schema.base import Migration, RecordType, StoredRecord, add_fields

RECORD_TYPES = {
    "Candidate": RecordType("_core.trials:Candidate", "learner params origin parent"),
    "Curve": RecordType("_core.trials:Curve", "steps losses"),
    "FinishedTrial": RecordType(
        "_core.trials:FinishedTrial",
        "trial n_folds=fold_count elapsed=elapsed_seconds pipelines proba=predictions "
        "crossed=cross_fitted_predictions settled=refit_params "
        "refits row_seconds=latency_seconds continues=resume_on_refit prediction_cost",
    ),
    "Trial": RecordType(
        "_core.trials:Trial",
        "number candidate status cause loss score seconds fold_seconds finished_at curve "
        "forecast rows=train_row_count",
    ),
    "FitResult": RecordType(
        "results:FitResult",
        "columns objective ensemble scoring validation_score diagnostics trials nearest_tables "
        "experience=dataset_record seconds seen_rows=training_row_hashes validation_scheme "
        "validation_reason time_column cell_widths intervals summary default_outcome "
        "background",
    ),
    "FitSummary": RecordType(
        "results:FitSummary",
        "target_name row_count used_row_count validated_row_count is_weighted monotonic_signs "
        "evaluation",
    ),
    "DecisionOutcome": RecordType("results:DecisionOutcome", "validation_score confusion"),
    "Evaluation": RecordType(
        "objectives.evaluation:Evaluation", "scores histograms variance_factors"
    ),
    "ScoreEstimate": RecordType(
        "objectives.evaluation:ScoreEstimate", "name value low high baseline"
    ),
    "ProbabilityHistogram": RecordType(
        "objectives.evaluation:ProbabilityHistogram",
        "lower_edges upper_edges negative_counts positive_counts",
    ),
    "RegressionObjective": RecordType("objectives.regression:RegressionObjective", "scaler loss"),
    "TargetScaler": RecordType(
        "objectives.regression:TargetScaler", "center scale uses_log lower_bound upper_bound"
    ),
    "AffineCalibration": RecordType("objectives.regression:AffineCalibration", "slope intercept"),
    "RegressionDiagnostics": RecordType(
        "objectives.regression:RegressionDiagnostics",
        "bin_row_counts bin_mean_predictions bin_mean_actuals bin_actual_ranges residual_edges "
        "residual_counts",
    ),
    "IntervalModel": RecordType(
        "ensemble:IntervalModel",
        "scale_pipelines number_indices constant_weight distribution coverage_by_width",
    ),
    "ResidualDistribution": RecordType("ensemble:ResidualDistribution", "levels quantiles scales"),
    "ClassificationObjective": RecordType(
        "objectives.classification:ClassificationObjective",
        "classes positive_index cost_matrix user_threshold",
    ),
    "Calibration": RecordType(
        "objectives.classification:Calibration",
        "sharpness=inverse_temperature offsets probability_floor log_ratio_offset",
    ),
    "Diagnostics": RecordType(
        "objectives.classification:Diagnostics",
        "confusion bin_rows=bin_row_counts bin_forecasts=bin_probability_sums "
        "bin_hits=bin_positive_counts",
    ),
    "Ensemble": RecordType(
        "ensemble:Ensemble", "members calibration class_factors=decision_weights"
    ),
    "Member": RecordType(
        "ensemble:Member",
        "trial learner weight params pipelines shares=pipeline_weights calibration contrast",
    ),
    "PastTable": RecordType(
        "knowledge:PastTable",
        "name family meta_features candidates seconds efforts=cost_factors truncated curves losses "
        "briers=brier_scores distances model task loss_offset",
    ),
}


def _migrate_fit_result(record: StoredRecord) -> StoredRecord:
    fields = dict(record.fields)
    classes = fields.pop("classes")
    objective = {"classes": classes, "positive_index": 1 if len(classes) == 2 else None}
    fields["objective"] = StoredRecord("ClassificationObjective", objective)
    validation = {"validation_scheme": None, "validation_reason": "", "time_column": None}
    return StoredRecord(record.tag, fields | validation)


def _migrate_residual_distribution(record: StoredRecord) -> StoredRecord:
    fields = {"quantiles": record.fields["quantiles"][None], "scales": np.ones(1)}
    return StoredRecord(record.tag, record.fields | fields)


MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "FitResult": _migrate_fit_result,
        "PastTable": add_fields(task="classification", loss_offset=0.02),
        "Calibration": add_fields(probability_floor=1e-7, log_ratio_offset=1e-4),
    },
    2: {
        "FitResult": add_fields(summary=None, default_outcome=None, background=None),
        "ClassificationObjective": add_fields(cost_matrix=None, user_threshold=None),
        "ResidualDistribution": _migrate_residual_distribution,
    },
}


# What a checkpoint's digest contains for each built-in family that has no settings.
LEARNER_TAGS = {
    "lightgbm": "LightGBM()",
    "neural_network": "NeuralNetwork()",
    "logistic_regression": "LogisticRegression()",
    "xgboost": "XGBoost()",
    "extra_trees": "ExtraTrees()",
    "svm": "SVM()",
    "random_forest": "RandomForest()",
    "nearest_neighbours": "NearestNeighbours()",
    "discriminant_analysis": "DiscriminantAnalysis()",
    "naive_bayes": "NaiveBayes()",
    "decision_tree": "DecisionTree()",
    "evolved": "Evolved()",
}
