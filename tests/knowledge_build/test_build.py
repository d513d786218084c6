import shutil

import pandas as pd
import pytest
from support import make_blobs, make_classifier

from metaml.cli import main
from metaml.knowledge import KnowledgeBase, summarize_predictions
from metaml.knowledge_build import TableEvaluator, find_tables
from metaml.learners import BUILT_IN


@pytest.fixture
def directory(tmp_path):
    tables = tmp_path / "tables"
    tables.mkdir()
    X, y = make_blobs()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(target=y)
    frame.to_csv(tables / "first.csv", index=False)
    frame[:100].to_parquet(tables / "second.parquet")
    frame.drop(columns="target").to_csv(tables / "unlabeled.csv", index=False)
    return tables


def run_build(directory, *learners):
    output = directory.parent / "base"
    options = ["--output", output, "--cache", directory.parent / "cache", "--n-jobs", 1]
    options += ["--shards", directory.parent / "shards", "--learners"]
    main(["knowledge", "build", "--traceback", *map(str, [directory, *options, *learners])])
    return KnowledgeBase.load(output)


def test_build_skips_an_invalid_table_and_reuses_cached_cells(directory, caplog):
    base = run_build(directory, "naive_bayes")
    assert [table.name for table in base.tables] == ["first", "second"]
    assert base.tables[0].losses.max() < 0.3
    assert "Skipped unlabeled" in caplog.text

    modification_times = {
        path: path.stat().st_mtime_ns for path in directory.parent.glob("cache/*-*/*")
    }
    extended = run_build(directory, "naive_bayes", "decision_tree")
    assert len(extended.tables[0].candidates) == len(base.tables[0].candidates) + 1
    assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times


def test_manifest_excludes_benchmark_tables(directory):
    (directory / "manifest.csv").write_text(
        "name,role,family\nfirst,benchmark,f\nsecond,knowledge,g\n"
    )
    assert [(table.name, table.family) for table in run_build(directory, "naive_bayes").tables] == [
        ("second", "g")
    ]


def test_without_the_cache_only_a_revised_family_is_recomputed(directory, monkeypatch):
    before = run_build(directory, "naive_bayes", "decision_tree").tables[0]
    shutil.rmtree(directory.parent / "cache")
    monkeypatch.setattr(BUILT_IN["decision_tree"], "revision", 99)
    after = run_build(directory, "naive_bayes", "decision_tree").tables[0]
    assert {path.name[:16] for path in directory.parent.glob("cache/*/*")} == {"decision_tree-99"}
    assert after.distances.tolist() == before.distances.tolist()


def test_sketches_keep_the_distances_between_predictions(directory):
    X, y = make_blobs(3000, n_classes=3)
    pd.DataFrame(X).add_prefix("x").assign(target=y).to_csv(directory / "first.csv", index=False)
    table = run_build(directory, "naive_bayes", "decision_tree", "nearest_neighbours").tables[0]
    evaluator = TableEvaluator(find_tables(directory)[0], directory.parent / "cache", 2.5)
    predictions = [
        evaluator.calibrate_predictions(evaluator.evaluate_cell(candidate))[1]
        for candidate in table.candidates
    ]
    exact = summarize_predictions(predictions, evaluator.test_rows, evaluator.objective)
    assert table.brier_scores == pytest.approx(exact["brier_scores"], rel=1e-4)
    assert table.distances == pytest.approx(exact["distances"], rel=0.3)


def test_damaged_table_is_skipped_and_damaged_shard_is_recomputed(directory, caplog):
    run_build(directory, "naive_bayes")
    for path in [*directory.parent.glob("shards/*"), *directory.parent.glob("cache/*/*")]:
        path.write_bytes(path.read_bytes()[:50])
    content = (directory / "second.parquet").read_bytes()
    (directory / "second.parquet").write_bytes(content[:4] + bytes(60) + content[64:])
    assert [table.name for table in run_build(directory, "naive_bayes").tables] == ["first"]
    assert "Skipped second" in caplog.text


def save_remembered_fit(directory, name, max_tables=None):
    base = KnowledgeBase(KnowledgeBase.default().tables[:1], max_tables)
    base.remember(make_classifier().fit(*make_blobs()), name)
    base.save(directory.parent / "base")
    return base


def test_build_is_added_to_a_base_with_remembered_fits(directory):
    shipped, remembered = save_remembered_fit(directory, "churn").tables
    for _ in range(2):
        tables = run_build(directory, "naive_bayes").tables
        assert [table.name for table in tables] == [shipped.name, "churn", "first", "second"]
        assert tables[1].identity == remembered.identity


def test_build_replaces_an_earlier_build(directory):
    run_build(directory, "naive_bayes")
    (directory / "first.csv").unlink()
    assert [table.name for table in run_build(directory, "naive_bayes").tables] == ["second"]


@pytest.mark.parametrize(
    ("name", "max_tables", "message"), [("first", None, "same names"), ("churn", 3, "max_tables=3")]
)
def test_build_that_would_evict_a_remembered_fit_is_refused(directory, name, max_tables, message):
    base = save_remembered_fit(directory, name, max_tables)
    with pytest.raises(ValueError, match=message):
        run_build(directory, "naive_bayes")
    assert (
        KnowledgeBase.load(directory.parent / "base").tables[1].identity == base.tables[1].identity
    )
    assert not (directory.parent / "cache").exists()


def test_build_does_not_overwrite_a_file_of_another_kind(directory):
    (output := directory.parent / "base").write_text("notes")
    with pytest.raises(ValueError, match="different --output"):
        run_build(directory, "naive_bayes")
    assert output.read_text() == "notes"
