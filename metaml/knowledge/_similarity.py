"""The distance between datasets, with learned weights for the meta-features."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from metaml.knowledge._dataset_record import PastTable
from metaml.objectives.classification import softmax

MIN_FAMILY_COUNT = 20
# The L2 penalty spreads weight over correlated meta-features, which generalizes better.
L2_PENALTY = 0.003
MIN_FEATURE_WEIGHT = 0.02

Features = Mapping[str, float]


def transform_meta_features(datasets: Sequence[Features], names: Sequence[str]) -> np.ndarray:
    """Return a row per dataset, on a scale that is linear near zero and logarithmic beyond."""
    values = np.array([[features[name] for name in names] for features in datasets])
    is_logarithmic = [name.startswith("log_") for name in names]
    return np.where(is_logarithmic, values, np.arcsinh(values))


def compute_dataset_distances(
    records: Sequence[PastTable], features: Features, relevance: Mapping[str, float]
) -> np.ndarray:
    """Return the weighted L1 distance from `features` to each of `records`."""
    rows = transform_meta_features(
        [features, *(record.meta_features for record in records)], list(relevance)
    )
    return np.abs(rows[1:] - rows[0]) @ list(relevance.values())


def learn_relevance(records: Sequence[PastTable]) -> dict[str, float]:
    """Return the meta-feature weights by which other families best predict a dataset's regrets.

    Each dataset's regrets are predicted by a softmax-weighted mean over datasets of other families.
    All `records` must have one task. Below `MIN_FAMILY_COUNT` families, the result is empty.
    """
    families = np.array([record.family for record in records])
    if len(set(families)) < MIN_FAMILY_COUNT:
        return {}
    names = list(records[0].meta_features)
    values = transform_meta_features([record.meta_features for record in records], names)
    stds = values.std(axis=0) + 1e-9
    differences = np.abs(values[:, None] - values) / stds
    same_family_mask = np.where(families[:, None] == families, -np.inf, 0)
    profiles = _compute_regret_profiles(records)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        attention = softmax(same_family_mask - differences @ weights)
        errors = attention @ profiles - profiles
        attention_gradient = errors @ profiles.T
        logit_gradient = attention * (
            attention_gradient - (attention * attention_gradient).sum(axis=1, keepdims=True)
        )
        loss = np.sum(errors * errors) + L2_PENALTY * weights @ weights
        return loss, 2 * (L2_PENALTY * weights - np.tensordot(logit_gradient, differences, 2))

    initial_weights, bounds = np.full(len(names), 0.1), [(0, None)] * len(names)
    weights = minimize(
        compute_loss_and_gradient, initial_weights, jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    ranked = np.argsort(-weights)[: np.count_nonzero(weights > MIN_FEATURE_WEIGHT)]
    return {names[index]: float(weights[index] / stds[index]) for index in ranked}


def _compute_regret_profiles(records: Sequence[PastTable]) -> np.ndarray:
    """Return each dataset's relative regret for each candidate, centered and of unit norm."""
    keys = {c.key: None for record in records for c in record.candidates}
    index_by_key = {key: index for index, key in enumerate(keys)}
    profiles = np.ones((len(records), len(keys)))
    for profile, record in zip(profiles, records, strict=True):
        losses = record.losses + record.loss_offset
        regrets = np.log(losses / losses.min())
        candidate_indices = [index_by_key[candidate.key] for candidate in record.candidates]
        profile[candidate_indices] = regrets / (regrets + np.median(regrets) + 0.01)
    profiles -= profiles.mean(axis=0)
    return profiles / (np.linalg.norm(profiles) + 1e-12)
