"""Evaluating the candidates on many tables in parallel."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from metaml._core.trials import Candidate
from metaml.knowledge import KnowledgeBase, PastTable, learn_relevance
from metaml.knowledge_build._candidates import list_build_candidates
from metaml.knowledge_build._evaluation import TableEvaluator
from metaml.knowledge_build._shards import build_table_record
from metaml.knowledge_build._tables import TableSource

logger = logging.getLogger("metaml")


def build_knowledge_base(
    tables: Sequence[TableSource],
    cache_directory: Path,
    shard_directory: Path,
    cell_seconds: float,
    learners: Sequence[str] | None = None,
    n_jobs: int = -1,
    cluster: str | None = None,
) -> KnowledgeBase:
    """Evaluate the candidates that no shard or cache entry holds. Log and skip unusable tables."""
    candidates_by_task = {
        task: [c for c in list_build_candidates(task) if learners is None or c.learner in learners]
        for task in sorted({table.task for table in tables})
    }
    for task, candidates in candidates_by_task.items():
        if not candidates:
            raise ValueError(f"--learners names no family for {task}: {learners}. Add one.")
    records = []
    with _use_backend(cluster):
        outcomes = Parallel(n_jobs, return_as="generator", batch_size=1)(
            delayed(_evaluate_table)(
                table,
                candidates_by_task[table.task],
                cache_directory,
                shard_directory,
                cell_seconds,
            )
            for table in tables
        )
        for table, outcome in zip(tqdm(tables, unit="table", disable=None), outcomes, strict=True):
            if isinstance(outcome, str):
                logger.warning("Skipped %s: %s", table.name, outcome)
            else:
                records.append(outcome)
    base = KnowledgeBase(records)
    for task in candidates_by_task:
        base.set_relevance(task, learn_relevance(base.get_tables(task)))
    return base


@contextmanager
def _use_backend(cluster: str | None) -> Iterator[None]:
    if cluster is None:
        yield
        return

    from metaml.engine.executors._cluster import open_client

    with open_client(cluster) as client, parallel_config("dask", client=client):
        yield


def _evaluate_table(
    table: TableSource,
    candidates: list[Candidate],
    cache_directory: Path,
    shard_directory: Path,
    cell_seconds: float,
) -> PastTable | str:
    """Return the table's results, or an error message."""
    try:
        return build_table_record(
            TableEvaluator(table, cache_directory, cell_seconds), candidates, shard_directory
        )
    except ValueError as error:
        return str(error)
