"""Random search, the baseline for the other strategies."""

from collections.abc import Iterable

from metaml._core.trials import Candidate
from metaml.search._strategy import Search


class RandomSearch(Search):
    def proposals(self, seconds: float) -> Iterable[Candidate]:
        return self.random_candidates()
