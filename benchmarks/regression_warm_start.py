"""Replay the regression warm start from a build's cache, with each table's family left out.

The first candidates of the portfolio are compared with the same stored candidates in random order.
An ensemble is selected on the validation rows and scored on the test rows. The meta-feature weights
are learned without the table's family too.
"""

import argparse
import math
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from metaml._core.trials import Candidate, Trial
from metaml.knowledge import CostModel, KnowledgeBase, MetaLearningPrior, PastTable, learn_relevance
from metaml.knowledge_build import TableEvaluator, find_tables
from metaml.learners import resolve_learners
from metaml.search import STRATEGIES, Problem, SearchSpace
from metaml.search._portfolio import propose_portfolio

CATALOGUE = Path(__file__).parents[1] / "datasets" / "regression" / "catalogue.csv"
LEARNERS, BASE = resolve_learners(None, task="regression"), KnowledgeBase.default("regression")
SPACE, FAMILIES = SearchSpace(LEARNERS), sorted({table.family for table in BASE.tables})
CANDIDATE_COUNTS, RANDOM_ORDER_COUNT, RELEVANCE_FOLD_COUNT = (1, 5, 10), 20, 5


@cache
def learn_relevance_without_fold(fold: int) -> dict[str, float]:
    held_out = FAMILIES[fold::RELEVANCE_FOLD_COUNT]
    return learn_relevance([table for table in BASE.tables if table.family not in held_out])


class TableReplay:
    def __init__(self, evaluator: TableEvaluator, record: PastTable) -> None:
        self.evaluator, self.record = evaluator, record
        self.cells = {c.key: evaluator.evaluate_cell(c) for c in record.candidates}
        self.predictions = {k: evaluator.calibrate_predictions(c) for k, c in self.cells.items()}

    def list_portfolio(self, count: int) -> list[Candidate]:
        """Return the first candidates, fewer than `count` if no other has an expected gain."""
        record, evaluator = self.record, self.evaluator
        fold = FAMILIES.index(record.family) % RELEVANCE_FOLD_COUNT
        tables, relevance = BASE.without(record.family).tables, learn_relevance_without_fold(fold)
        prior = MetaLearningPrior(
            KnowledgeBase(tables, relevance=relevance),
            record.meta_features,
            lambda candidate: candidate.key in self.cells,
            "regression",
            record.loss_offset,
        )
        table, shape = evaluator.data.dataset.table, evaluator.data.fold_shape
        costs = CostModel(LEARNERS, table, shape, prior.predict_cost_factors())
        search = STRATEGIES["bayesian"](Problem(SPACE, prior, costs, 0, record.meta_features))
        for number in range(count):
            proposals = (
                c for c in propose_portfolio(search, math.inf) if c.key not in search.asked
            )
            if (candidate := next(proposals, None)) is None:
                break
            search.asked[candidate.key], cell = candidate, self.cells[candidate.key]
            validation = self.predictions[candidate.key][0]
            loss = evaluator.objective.compute_loss(validation, evaluator.validation)
            timings = (cell.seconds, cell.seconds, 0.0)
            search.tell(
                Trial(number, candidate, "complete", "", loss, -loss, *timings, cell.curve, None, 0)
            )
        return list(search.asked.values())

    def evaluate_candidates(self, candidates: list[Candidate]) -> tuple[float, float]:
        """Return the test RMSE of the greedy ensemble, and the CPU seconds of one fold of each."""
        objective, rows = self.evaluator.objective, self.evaluator.validation
        validation, test = zip(*(self.predictions[c.key] for c in candidates), strict=True)
        projections = np.array([objective.project(p, rows.labels) for p in validation], "f4")
        weights = objective.fit_greedy_weights(projections, rows.weights)
        loss = objective.compute_loss(np.tensordot(weights, test, 1), self.evaluator.test_rows)
        return math.sqrt(loss), sum(self.cells[c.key].seconds for c in candidates)

    def compare_orders(self) -> list[dict]:
        candidates, rng = self.record.candidates, np.random.default_rng(0)
        orders = [rng.permutation(len(candidates)) for _ in range(RANDOM_ORDER_COUNT)]
        portfolio, rows = self.list_portfolio(max(CANDIDATE_COUNTS)), []
        for count in CANDIDATE_COUNTS:
            random = [self.evaluate_candidates([candidates[i] for i in o[:count]]) for o in orders]
            warm = self.evaluate_candidates(portfolio[:count])
            rows.append(
                {
                    "candidates": count,
                    "error": warm[0] / gmean(random)[0],
                    "seconds": warm[1] / np.mean(random, axis=0)[1],
                    "error / all": warm[0] / self.evaluate_candidates(candidates)[0],
                }
            )
        return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the regression tables")
    parser.add_argument("cache", type=Path, help="the --cache of the regression build")
    args = parser.parse_args()
    files = {f.name: f for f in find_tables(args.directory, role="knowledge", manifest=CATALOGUE)}
    replays = (TableReplay(TableEvaluator(files[r.name], args.cache, 1.0), r) for r in BASE.tables)
    results = pd.DataFrame([row for replay in replays for row in replay.compare_orders()])
    summary = results.groupby("candidates").agg(gmean)
    summary["tables won"] = (results.error < 1).groupby(results.candidates).sum()
    print(f"Warm start over random order, on {len(BASE)} tables\n{summary.round(3)}")
