from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from support import make_blobs, make_classifier
from support.knowledge import (
    FEATURES,
    B,
    make_minimal_record,
    make_predictions,
    make_record,
)

from metaml.knowledge import (
    KnowledgeBase,
)
from metaml.learners import resolve_learners
from metaml.search import SearchSpace


def test_remembered_fit_provides_candidates_to_the_next_fit(tmp_path):
    X, y = make_blobs()
    first = make_classifier(max_trials=6, strategy="random").fit(X, y)
    base = KnowledgeBase()
    base.remember(first)
    base.remember(first)
    base.save(tmp_path / "base")
    assert len(KnowledgeBase.load(tmp_path / "base")) == 1
    second = make_classifier(knowledge_base=tmp_path / "base", max_trials=3).fit(X, y)
    first_params = second.leaderboard_.query("origin == 'knowledge base'")["params"].iloc[0]
    assert first_params in first.leaderboard_["params"].tolist()
    assert second.nearest_tables_.tolist() == [1.0]


def test_shipped_base_matches_the_current_spaces():
    base, space = KnowledgeBase.default(), SearchSpace(resolve_learners(None))
    assert len(base) >= 20
    assert all(candidate in space for table in base.tables for candidate in table.candidates)
    assert {candidate.learner for candidate in base.tables[0].candidates} == set(space.families)
    assert base.tables[0].meta_features.keys() == FEATURES.keys()


def get_names(base):
    return [table.name for table in base.tables]


def test_concurrent_writers_lose_no_record(tmp_path):
    path = tmp_path / "base"
    KnowledgeBase([make_minimal_record("old"), make_minimal_record("dropped")]).save(path)

    def add_record(name):
        base = KnowledgeBase.load(path).without("dropped")
        read_barrier.wait()
        base.merge(KnowledgeBase([make_minimal_record(name)])).save(path)

    read_barrier = Barrier(2)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(add_record, "ab"))
    assert sorted(get_names(KnowledgeBase.load(path))) == ["a", "b", "old"]


def test_saving_keeps_the_later_of_two_tables_with_one_name(tmp_path):
    path, newer = tmp_path / "base", make_record("t", [make_predictions(0.3, 0)], [B])
    KnowledgeBase([make_minimal_record("t")]).save(path)
    stale_base = KnowledgeBase.load(path)
    KnowledgeBase([newer]).save(path)
    stale_base.save(path)
    assert KnowledgeBase.load(path).tables[0].candidates == [B]


def test_saving_over_another_kind_of_file_is_rejected(tmp_path):
    (tmp_path / "notes").write_text("user content")
    with pytest.raises(ValueError, match="Cannot read"):
        KnowledgeBase().save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "user content"


def test_full_base_evicts_the_record_most_like_a_newer_one(tmp_path):
    tables = [
        make_minimal_record("huge", log_rows=14),
        make_minimal_record("june", log_rows=7),
        make_minimal_record("july", log_rows=7.1),
    ]
    KnowledgeBase(tables[:2], max_tables=2, relevance={"log_rows": 1}).save(tmp_path / "base")
    merged = KnowledgeBase.load(tmp_path / "base").merge(KnowledgeBase(tables[2:]))
    assert get_names(merged) == ["huge", "july"]


def test_a_file_keeps_its_settings_when_another_base_is_saved_to_it(tmp_path):
    KnowledgeBase(map(make_minimal_record, "abc"), 20, {"log_rows": 1}).save(tmp_path / "base")
    KnowledgeBase([make_minimal_record("d")], max_tables=1).save(tmp_path / "base")
    base = KnowledgeBase.load(tmp_path / "base")
    assert (get_names(base), base.max_tables, base.relevance) == ([*"abcd"], 20, {"log_rows": 1})
