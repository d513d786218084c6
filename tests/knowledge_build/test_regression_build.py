import pandas as pd
import pytest
from support import make_regression

from metaml.cli import main
from metaml.knowledge import KnowledgeBase
from metaml.knowledge_build._candidates import list_build_candidates

X, Y, _ = make_regression()


def run_build(tmp_path, targets, *options, manifest=""):
    (directory := tmp_path / "tables").mkdir(exist_ok=True)
    for name, y in targets.items():
        frame = pd.DataFrame(X, columns=list("abcd")).assign(target=y)
        frame.to_csv(directory / f"{name}.csv", index=False)
    if manifest:
        (directory / "manifest.csv").write_text(manifest)
    paths = [directory, "--output", tmp_path / "base", "--cache", tmp_path / "cache"]
    options = ("--traceback", "--n-jobs", "1", "--learners", "decision_tree", *options)
    main(["knowledge", "build", *map(str, paths), *options])
    return KnowledgeBase.load(tmp_path / "base").tables


def test_regression_results_ignore_the_unit_of_the_target(tmp_path, caplog):
    targets = {"plain": Y, "scaled": 1e6 * Y - 3e7, "text": ["a", "b"] * 200}
    plain, scaled = run_build(tmp_path, targets, "--task", "regression")
    assert plain.task == "regression"
    assert plain.losses == pytest.approx(scaled.losses, rel=1e-3)
    assert plain.losses == pytest.approx(plain.brier_scores[:-1], rel=1e-4)
    assert plain.losses[0] < 0.25 * plain.brier_scores[-1]
    assert "Skipped text: y must hold numbers" in caplog.text


def test_manifest_sets_the_task_of_each_table(tmp_path):
    targets = {"classes": Y > 0, "numbers": Y}
    tables = run_build(tmp_path, targets, manifest="name,task\nnumbers,regression\n")
    assert [table.task for table in tables] == ["classification", "regression"]


def test_one_file_has_separate_results_for_each_task(tmp_path):
    targets = {"grades": Y.round().clip(-2, 2).astype(int)}
    run_build(tmp_path, targets)
    (table,) = run_build(tmp_path, targets, "--task", "regression")
    assert len(list(tmp_path.glob("cache/shards/*"))) == 2
    assert table.losses == pytest.approx(table.brier_scores[:-1], rel=1e-4)


def test_unknown_task_in_the_manifest_is_refused(tmp_path):
    with pytest.raises(ValueError, match="gives numbers task='ranking'"):
        run_build(tmp_path, {"numbers": Y}, manifest="name,task\nnumbers,ranking\n")


def test_shipped_base_has_the_build_candidates():
    keys = [candidate.key for candidate in list_build_candidates("regression")]
    tables = KnowledgeBase.default("regression").tables
    assert sorted(keys) == sorted({c.key for table in tables for c in table.candidates})
