import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import make_blobs, make_classifier
from threadpoolctl import threadpool_info, threadpool_limits

from metaml._core.threads import limit_blas_to_one_thread, suppress_warnings
from metaml.learners import BUILT_IN


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_limit_is_restored_by_a_thread_that_did_not_set_it():
    first, second = limit_blas_to_one_thread(), limit_blas_to_one_thread()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other_thread:
        first.__enter__()
        other_thread.submit(second.__enter__).result()
        assert get_blas_thread_counts() == {1}
        first.__exit__(None, None, None)
        other_thread.submit(second.__exit__, None, None, None).result()
        assert get_blas_thread_counts() == {2}


def test_blas_limit_that_the_application_sets_during_a_call_is_kept():
    with threadpool_limits(2, "blas"):
        with limit_blas_to_one_thread():
            threadpool_limits(3, "blas")
        assert get_blas_thread_counts() == {3}


@pytest.mark.parametrize("action", ["always", "error"])
def test_fit_ignores_its_own_warnings_but_not_those_of_other_threads(action, monkeypatch, caplog):
    learner_type, futures = type(BUILT_IN["lightgbm"]), []
    train = learner_type.train

    def train_with_warning(*arguments):
        warnings.warn("from training", stacklevel=1)
        return train(*arguments)

    def warn_in_other_thread(record):
        if record.getMessage().startswith("Trial 0,"):
            futures.append(other_thread.submit(warnings.warn, "from the application"))
            futures[-1].exception()
        return True

    monkeypatch.setattr(learner_type, "train", train_with_warning)
    monkeypatch.setattr(logging.getLogger("metaml"), "filters", [warn_in_other_thread])
    with (
        ThreadPoolExecutor(1) as other_thread,
        caplog.at_level(logging.INFO, "metaml"),
        warnings.catch_warnings(record=True, action=action) as caught,
    ):
        other_thread.submit(int).result()
        make_classifier(learners=["lightgbm"], max_trials=1).fit(*make_blobs())
    raised = [future.exception() for future in futures if future.exception()]
    assert set(map(str, [*raised, *(w.message for w in caught)])) == {"from the application"}


def test_overlapping_suppress_warnings_contexts_restore_the_filters():
    before, first, second = list(warnings.filters), suppress_warnings(), suppress_warnings()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert warnings.filters != before
    second.__exit__(None, None, None)
    assert warnings.filters == before
