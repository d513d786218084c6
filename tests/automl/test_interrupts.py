import _thread
import logging
import signal
import time

import pytest
from support import make_blobs, make_classifier

from metaml.ensemble import EnsembleBuilder

X, y = make_blobs()


class InterruptingHandler(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("Trial 2,"):
            _thread.interrupt_main()


@pytest.fixture
def interrupt_at_third_trial(caplog):
    logger, handler = logging.getLogger("metaml"), InterruptingHandler()
    logger.addHandler(handler)
    with caplog.at_level(logging.INFO, "metaml"):
        yield
    logger.removeHandler(handler)


@pytest.mark.usefixtures("interrupt_at_third_trial")
def test_interrupt_keeps_the_best_model_so_far():
    model = make_classifier(max_trials=1000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    assert len(model.leaderboard_) < 10


@pytest.mark.usefixtures("interrupt_at_third_trial")
def test_second_interrupt_aborts_immediately(monkeypatch):
    monkeypatch.setattr(
        EnsembleBuilder, "_cross_fit", lambda *_, **__: (_thread.interrupt_main(), time.sleep(1))
    )
    model = make_classifier(max_trials=1000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "ensemble_")


def test_interrupt_during_the_ensemble_stage_keeps_the_model(monkeypatch):
    build = EnsembleBuilder.build
    monkeypatch.setattr(
        EnsembleBuilder,
        "build",
        lambda *arguments: (_thread.interrupt_main(), build(*arguments))[1],
    )
    model = make_classifier()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
