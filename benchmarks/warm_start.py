"""Compare warm starts on a build's cache, each table with its family left out of the base."""

import math
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from ablations import PortfolioOnly
from protocol import ERROR_OFFSET, compute_error, format_ratio_summary

from metaml._core.threads import limit_blas_to_one_thread
from metaml._core.trials import FinishedTrial
from metaml.ensemble import EnsembleBuilder, Pool
from metaml.knowledge import CostModel, KnowledgeBase, MetaLearningPrior, PastTable, learn_relevance
from metaml.knowledge_build import TableEvaluator, find_tables
from metaml.knowledge_build._evaluation import Cell
from metaml.learners import resolve_learners
from metaml.search import STRATEGIES, Candidate, Problem, Search, SearchSpace, Trial

TRIAL_COUNTS, COLD_TRIAL_COUNT, COLD_TABLE_COUNT, RELEVANCE_FOLD_COUNT = (1, 5, 10, 25), 50, 22, 10
LEARNERS = resolve_learners(None)
SPACE, BASE = SearchSpace(LEARNERS), KnowledgeBase.default()
FAMILIES = sorted({table.family for table in BASE.tables})
NON_AUTO_SKLEARN_FEATURES = ("landmark", "sparse_share", "categorical_share")


@cache
def learn_relevance_without_fold(fold: int) -> dict[str, float]:
    held_out_families = FAMILIES[fold::RELEVANCE_FOLD_COUNT]
    return learn_relevance(
        [table for table in BASE.tables if table.family not in held_out_families]
    )


def select_nearest_best_candidates(
    records: Sequence[PastTable], record: PastTable
) -> list[Candidate]:
    """Return the distinct best candidates of the nearest datasets, as auto-sklearn does."""
    names = [
        name for name in record.meta_features if not name.startswith(NON_AUTO_SKLEARN_FEATURES)
    ]
    values = pd.DataFrame([table.meta_features for table in (record, *records)])[names].to_numpy()
    distances = (np.abs(values[1:] - values[0]) / (np.ptp(values, axis=0) + 1e-12)).sum(axis=1)
    best_candidates = (
        records[index].candidates[records[index].losses.argmin()] for index in np.argsort(distances)
    )
    return list({candidate.key: candidate for candidate in best_candidates}.values())


def build_fixed_portfolio(records: Sequence[PastTable]) -> list[Candidate]:
    """Greedily minimize the mean best normalized loss per dataset, as auto-sklearn 2 does."""
    candidate_by_key = {c.key: c for table in records for c in table.candidates}
    losses = pd.DataFrame(
        [pd.Series(table.losses, [c.key for c in table.candidates]) for table in records]
    ).T
    scaled = ((losses - losses.min()) / (losses.max() - losses.min())).fillna(1)
    best, chosen = np.ones(len(records)), []
    for _ in range(max(TRIAL_COUNTS)):
        chosen.append(np.minimum(scaled.drop(chosen), best).mean(axis=1).idxmin())
        best = np.minimum(best, scaled.loc[chosen[-1]].to_numpy())
    return [candidate_by_key[key] for key in chosen]


@dataclass(frozen=True)
class PrecomputedPipeline:
    """Replaces a fitted pipeline with its cached predictions for the test rows."""

    test_proba: np.ndarray
    prediction_cost: float = 1.0

    def predict(self, _: object) -> np.ndarray:
        return self.test_predictions


class DatasetStudy:
    """The experiments on one dataset. Candidates missing from the cache are trained and added."""

    def __init__(self, evaluator: TableEvaluator, record: PastTable) -> None:
        self.evaluator, self.record, self._evaluations = evaluator, record, {}
        relevance = learn_relevance_without_fold(
            FAMILIES.index(record.family) % RELEVANCE_FOLD_COUNT
        )
        self.base = KnowledgeBase(BASE.without(record.family).tables, relevance=relevance)

    def evaluate_candidate(self, candidate: Candidate) -> Cell:
        if candidate.key not in self._evaluations:
            self._evaluations[candidate.key] = self.evaluator.evaluate_cell(candidate)
        return self._evaluations[candidate.key]

    def create_prior(self, base: KnowledgeBase) -> MetaLearningPrior:
        return MetaLearningPrior(base, self.record.meta_features, SPACE.__contains__)

    def run_search(
        self,
        create_search: Callable[[Problem], Search],
        base: KnowledgeBase,
        seconds: float = math.inf,
    ) -> Iterator[Candidate]:
        data, prior = self.evaluator.data, self.create_prior(base)
        costs = CostModel(
            LEARNERS, data.dataset.table, data.fold_shape, prior.predict_cost_factors()
        )
        strategy = create_search(Problem(SPACE, prior, costs, 0, self.record.meta_features))
        while candidate := strategy.ask(seconds):
            yield candidate
            strategy.tell(self.create_trial(0, candidate))

    def create_trial(self, number: int, candidate: Candidate) -> Trial:
        evaluation, status, loss = self.evaluate_candidate(candidate), "failed", np.nan
        if not evaluation.error:
            status, proba = "complete", self.evaluator.calibrate_predictions(evaluation)[0]
            loss = self.evaluator.objective.compute_loss(proba, self.evaluator.validation)
        timings = (evaluation.seconds, evaluation.seconds, 0.0)
        return Trial(
            number, candidate, status, "", loss, -loss, *timings, evaluation.curve, None, 0
        )

    def compute_test_error(self, candidates: Sequence[Candidate]) -> float:
        """Return the test error of the ensemble that is selected on the validation rows."""
        rows, objective = self.evaluator.validation, self.evaluator.objective
        scorer = objective.create_scorer("neg_log_loss", lambda indices: indices, rows, rows)
        pool = Pool(rows, objective, scorer)
        for number, candidate in enumerate(candidates):
            if not (evaluation := self.evaluate_candidate(candidate)).error:
                models = [PrecomputedPipeline(proba) for proba in evaluation.test_predictions]
                trial, predictions = (
                    self.create_trial(number, candidate),
                    evaluation.validation_predictions,
                )
                pool.add_trial(FinishedTrial(trial, len(models), 0.0, models, predictions))
        proba = EnsembleBuilder(pool, lambda: False).build()[0].predict(self.evaluator.test_table)
        return compute_error(self.evaluator.test_rows.labels, proba) + ERROR_OFFSET

    def compare_portfolios(self) -> dict[tuple[str, int], float]:
        stored, rng = (
            self.record.candidates,
            np.random.default_rng(len(self.evaluator.test_rows.labels)),
        )
        orders = {
            "metaml": list(islice(self.run_search(PortfolioOnly, self.base), max(TRIAL_COUNTS))),
            "random": [stored[index] for index in rng.permutation(len(stored))],
            "nearest tables": select_nearest_best_candidates(self.base.tables, self.record),
            "fixed portfolio": build_fixed_portfolio(self.base.tables),
        }
        return {
            (name, trial_count): self.compute_test_error(order[:trial_count])
            for name, order in orders.items()
            for trial_count in TRIAL_COUNTS
        }

    def compare_with_cold_start(self) -> dict[str, float]:
        cold = list(
            islice(self.run_search(STRATEGIES["bayesian"], KnowledgeBase()), COLD_TRIAL_COUNT)
        )
        seconds = sum(self.evaluate_candidate(candidate).seconds for candidate in cold) / 5
        warm = list(
            islice(self.run_search(STRATEGIES["bayesian"], self.base), COLD_TRIAL_COUNT // 5)
        )
        within_budget = []
        for candidate in self.run_search(STRATEGIES["bayesian"], self.base, seconds):
            if (seconds := seconds - self.evaluate_candidate(candidate).seconds) < 0:
                break
            within_budget.append(candidate)
        cold_error = self.compute_test_error(cold)
        return {
            "a fifth of the trials": self.compute_test_error(warm) / cold_error,
            "a fifth of the seconds": self.compute_test_error(within_budget) / cold_error,
        }

    def compute_cost_errors(self) -> list[float]:
        expected, record = self.create_prior(self.base).predict_cost_factors(), self.record
        ratios = record.cost_factors / np.array(
            [expected[candidate.key] for candidate in record.candidates]
        )
        return np.maximum(ratios, 1 / ratios)[~record.truncated].tolist()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the tables of the shipped base")
    parser.add_argument("cache", type=Path, help="the cache of its build")
    arguments = parser.parse_args()
    catalogue = Path(__file__).parents[1] / "datasets/catalogue.csv"
    files = find_tables(arguments.directory, role="knowledge", manifest=catalogue)
    default_timeout_files = [file for file in files if not file.cell_seconds]
    cold_start_files = default_timeout_files[:: len(default_timeout_files) // COLD_TABLE_COUNT][
        :COLD_TABLE_COUNT
    ]
    portfolio_errors, cold_start_ratios, factors = [], [], []
    for file, record in zip(files, BASE.tables, strict=True):
        study = DatasetStudy(TableEvaluator(file, arguments.cache, 2.5), record)
        portfolio_errors.append(study.compare_portfolios())
        factors += study.compute_cost_errors()
        if file in cold_start_files:
            cold_start_ratios.append(study.compare_with_cold_start())
    errors = pd.DataFrame(portfolio_errors)
    for name, trial_count in (column for column in errors if column[0] != "metaml"):
        ratios = errors["metaml", trial_count] / errors[name, trial_count]
        print(f"error over {name} at {trial_count} trials: {format_ratio_summary(ratios)}")
    for name, ratios in pd.DataFrame(cold_start_ratios).items():
        label = f"error over cold search, with {name}, on {len(ratios)} tables"
        print(f"{label}: {format_ratio_summary(ratios)}")
    print(f"the cost model's median factor: {np.median(factors):.2f}")


if __name__ == "__main__":
    with limit_blas_to_one_thread():
        main()
