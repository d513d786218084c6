import re
import sys
from types import SimpleNamespace

import pytest

from metaml.report import open_progress_bar


@pytest.mark.parametrize(("verbose", "is_visible"), [(True, True), (False, False), ("auto", False)])
def test_bar_needs_verbose_outside_a_terminal(verbose, is_visible, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with open_progress_bar(verbose, time_budget=10.0, max_trials=100) as update_bar:
        for number, score in enumerate([float("nan"), -0.25, -0.5]):
            update_bar(SimpleNamespace(number=number, score=score, finished_at=number + 4.0))
    printed = capsys.readouterr().err
    assert bool(printed) == is_visible
    assert ("60%" in printed and "3 trials, best -0.25" in printed) == is_visible


def test_bar_does_not_decrease_when_an_earlier_trial_is_reported_again(capsys):
    with open_progress_bar(True, time_budget=10.0, max_trials=None) as update_bar:
        for number, finished_at in [(0, 2.0), (1, 7.0), (0, 2.0), (2, 6.0), (3, 12.0)]:
            update_bar(SimpleNamespace(number=number, score=0.5, finished_at=finished_at))
    percentages = re.findall(r"(\d+)%", capsys.readouterr().err)
    assert list(map(int, percentages)) == [0, 20, 70, 70, 70, 100]
