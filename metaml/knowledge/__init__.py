"""Meta-learning: what the results on earlier datasets predict about a new one."""

from metaml.knowledge._base import KnowledgeBase, get_default_candidate_keys, resolve_knowledge_base
from metaml.knowledge._cost import CostModel
from metaml.knowledge._dataset_record import (
    LOSS_OFFSET,
    PastTable,
    compute_loss_offset,
    compute_pairwise_distances,
    downsample_curve,
    summarize_predictions,
)
from metaml.knowledge._meta_features import compute_meta_features, meta_features
from metaml.knowledge._prior import KNOWLEDGE_BASE_ORIGIN, MetaLearningPrior
from metaml.knowledge._similarity import learn_relevance
from metaml.knowledge._targets import create_objective

__all__ = [
    "KNOWLEDGE_BASE_ORIGIN",
    "LOSS_OFFSET",
    "CostModel",
    "KnowledgeBase",
    "MetaLearningPrior",
    "PastTable",
    "compute_loss_offset",
    "compute_meta_features",
    "compute_pairwise_distances",
    "create_objective",
    "downsample_curve",
    "get_default_candidate_keys",
    "learn_relevance",
    "meta_features",
    "resolve_knowledge_base",
    "summarize_predictions",
]
