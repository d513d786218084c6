import _thread
from dataclasses import replace

import numpy as np
import pytest
from support import WORDS, make_blobs, make_classifier, make_mixed_frame
from support.learners import NearestCentroid

from metaml.ensemble import EnsembleConfig
from metaml.storage._checkpoint import FORMAT, CheckpointStore

X, y = make_blobs()
MAX_POOL_SIZE = EnsembleConfig().max_pool_size


def test_finished_fit_is_restored_without_training(tmp_path, monkeypatch):
    options = {"checkpoint": tmp_path, "cv": [(range(50, 150), range(50))], "random_state": None}
    first = make_classifier(**options).fit(X, y)
    assert len(first.ensemble_.members[0].pipelines) == 2  # one fold, and the refit
    monkeypatch.setattr(
        "metaml.engine.LocalExecutor.submit", lambda *_: pytest.fail("trained again")
    )
    np.testing.assert_array_equal(
        make_classifier(**options).fit(X, y).predict_proba(X), first.predict_proba(X)
    )


def test_fit_resumes_from_its_finished_trials(tmp_path):
    first = make_classifier(max_trials=4, checkpoint=tmp_path).fit(X, y).leaderboard_
    (tmp_path / "metaml-checkpoint/trial-2.zip").unlink()  # as if it had still been running
    second = make_classifier(max_trials=7, checkpoint=tmp_path).fit(X, y).leaderboard_
    assert sorted(second.index) == list(range(7))
    assert second.loc[[0, 1, 3], "seconds"].equals(first.loc[[0, 1, 3], "seconds"])


def test_spent_time_counts_against_the_budget(tmp_path):
    make_classifier(time_budget=100, checkpoint=tmp_path).fit(X, y)
    path = tmp_path / "metaml-checkpoint/trial-1.zip"
    FORMAT.write(path, replace(FORMAT.read(path), elapsed_seconds=100.0))
    for time_budget, expected_trial_count in [(100, 2), (200, 4)]:
        model = make_classifier(time_budget=time_budget, max_trials=4, checkpoint=tmp_path)
        assert len(model.fit(X, y).leaderboard_) == expected_trial_count


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("X", {}, (X[::-1], y)),
        ("y", {}, (X, 1 - y)),
        ("sample_weight", {}, (X, y, 1 + y)),
        ("cv or groups", {"cv": 4}, (X, y)),
        ("scoring", {"scoring": "f1"}, (X, y)),
        ("learners", {"learners": ["svm"]}, (X, y)),
        ("random_state", {"random_state": np.int64(1)}, (X, y)),
    ],
)
def test_resume_with_a_different_argument_raises_with_its_name(tmp_path, name, options, arguments):
    make_classifier(checkpoint=tmp_path).fit(X, y)
    with pytest.raises(ValueError, match=f"a different {name}\\."):
        make_classifier(checkpoint=tmp_path, **options).fit(*arguments)


def test_custom_learner_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="your own learner nearest_centroid"):
        make_classifier(checkpoint=tmp_path, learners=[NearestCentroid()]).fit(X, y)


def test_disk_use_is_bounded_and_the_users_files_are_untouched(tmp_path):
    user_files = {tmp_path / name: name for name in ("setup.zip", "trial-0.zip", ".metaml-1.tmp")}
    for path, text in user_files.items():
        path.write_text(text)
    make_classifier(
        checkpoint=tmp_path, learners=["naive_bayes"], max_trials=MAX_POOL_SIZE + 8, stopping=None
    ).fit(X, y)
    entries = [FORMAT.read(path) for path in tmp_path.glob("metaml-checkpoint/trial-*")]
    assert len(entries) == MAX_POOL_SIZE + 8
    assert sum(bool(entry.pipelines) for entry in entries) == MAX_POOL_SIZE
    assert {path: path.read_text() for path in user_files} == user_files


def test_a_full_disk_does_not_lose_the_fit(tmp_path, monkeypatch, caplog):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    assert make_classifier(checkpoint=tmp_path).fit(X, y).score(X, y) > 0.9
    assert caplog.text.count("No space left") == 1


def test_trials_of_an_unknown_fit_are_not_replayed(tmp_path):
    make_classifier(checkpoint=tmp_path).fit(X, 1 - y)
    (tmp_path / "metaml-checkpoint/setup.zip").unlink()
    assert make_classifier(checkpoint=tmp_path).fit(X, y).score(X, y) > 0.9


def test_threshold_is_tuned_after_resuming_with_a_spent_budget(tmp_path):
    options = {"time_budget": 100, "checkpoint": tmp_path, "scoring": "recall"}
    first = make_classifier(**options).fit(X, y)
    path = tmp_path / "metaml-checkpoint/trial-0.zip"
    FORMAT.write(path, replace(FORMAT.read(path), elapsed_seconds=200.0))
    decision_weights = make_classifier(**options).fit(X, y).ensemble_.decision_weights
    assert np.ptp(decision_weights) > 0
    np.testing.assert_allclose(decision_weights, first.ensemble_.decision_weights)


def test_one_fold_fallback_after_an_interrupt_is_not_checkpointed(tmp_path, monkeypatch):
    def raise_interrupt(*_):
        _thread.interrupt_main()

    model = make_classifier(time_budget=600, max_trials=30, cv="auto", checkpoint=tmp_path)
    monkeypatch.setattr("metaml.engine.Scheduler._set_fold_count", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    assert not list(tmp_path.glob("*/trial-*"))


@pytest.mark.parametrize("stop_after", [3, MAX_POOL_SIZE + 3])
def test_resumed_untimed_fit_equals_an_uninterrupted_one(stop_after, tmp_path, monkeypatch):
    options = {
        "learners": ["naive_bayes", "logistic_regression"],
        "max_trials": MAX_POOL_SIZE + 8,
        "cv": 2,
    }
    expected = make_classifier(**options).fit(X, y)
    write_trial = CheckpointStore.write_trial

    def write_trial_or_exit(self, entry, pool):
        if entry.trial.number == stop_after:
            raise SystemExit
        write_trial(self, entry, pool)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(CheckpointStore, "write_trial", write_trial_or_exit)
        make_classifier(checkpoint=tmp_path, **options).fit(X, y)
    resumed = make_classifier(checkpoint=tmp_path, **options).fit(X, y)
    np.testing.assert_array_equal(resumed.predict_proba(X), expected.predict_proba(X))
    assert resumed.leaderboard_["params"].equals(expected.leaderboard_["params"])


@pytest.mark.parametrize(
    ("name", "first_value", "second_value"),
    [
        ("column_kinds", None, {"count": "category"}),
        ("column_kinds", {"count": "category"}, None),
        ("time_column", None, "a"),
        ("time_column", "a", "count"),
        ("time_column", "a", None),
        ("pos_label", None, 0),
        ("pos_label", 0, 1),
    ],
)
def test_resume_with_a_different_data_option_raises(tmp_path, name, first_value, second_value):
    frame, labels = make_mixed_frame()
    model = make_classifier(checkpoint=tmp_path, max_trials=1, **{name: first_value})
    expected = model.fit(frame, labels).leaderboard_["seconds"]
    with pytest.raises(ValueError, match=f"from a fit with a different [^.]*{name}"):
        model.set_params(**{name: second_value}).fit(frame, labels)
    resumed = model.set_params(**{name: first_value}).fit(frame, labels)
    assert resumed.leaderboard_["seconds"].equals(expected)


def save_text_encoder(directory, seed):
    """Write a model2vec model with random vectors, and return its path."""
    model2vec = pytest.importorskip("model2vec")
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = {word: index for index, word in enumerate(["[UNK]", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = np.random.default_rng(seed).normal(size=(len(vocabulary), 3)).astype(np.float32)
    model2vec.StaticModel(vectors, tokenizer).save_pretrained(directory)
    return str(directory)


def test_resume_with_a_different_text_encoder_raises(tmp_path):
    frame, labels = make_mixed_frame()
    first, second = (save_text_encoder(tmp_path / f"encoder{seed}", seed) for seed in range(2))
    model = make_classifier(checkpoint=tmp_path, max_trials=1, text_encoder=first)
    expected = model.fit(frame, labels).leaderboard_["seconds"]
    for text_encoder in (second, None):
        with pytest.raises(ValueError, match=r"from a fit with a different [^.]*text_encoder"):
            model.set_params(text_encoder=text_encoder).fit(frame, labels)
    resumed = model.set_params(text_encoder=first).fit(frame, labels)
    assert resumed.leaderboard_["seconds"].equals(expected)
