import numpy as np
import pandas as pd
import pytest

from metaml.data.io import check_output, write_blocks


def test_formulas_stay_text_unless_asked_otherwise(tmp_path):
    block = pd.DataFrame({"=name": ["=1+1", "@a", "-1", "-", "007", "-1+A1"], "n": -1})
    write_blocks(tmp_path / "a.tsv", [block[:3], block[3:]])
    cells = ["'=1+1", "'@a", "-1", "-", "007", "'-1+A1"]
    assert (tmp_path / "a.tsv").read_text().splitlines() == [
        "'=name\tn",
        *(f"{cell}\t-1" for cell in cells),
    ]
    write_blocks(tmp_path / "a.csv", [block[:1]], verbatim=True)
    assert (tmp_path / "a.csv").read_text() == "=name,n\n=1+1,-1\n"


def test_a_failure_halfway_leaves_the_old_file(tmp_path):
    def generate_blocks():
        yield pd.DataFrame({"a": [1]})
        raise ValueError("halfway")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(ValueError, match="halfway"):
        write_blocks(tmp_path / "a.csv", generate_blocks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


def test_a_hard_link_to_an_input_is_refused(tmp_path):
    (tmp_path / "in.csv").write_text("a")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "in.csv")
    with pytest.raises(ValueError, match="also an input"):
        check_output(tmp_path / "link.csv", [tmp_path / "in.csv"])


def test_a_carriage_return_is_quoted(tmp_path):
    write_blocks(tmp_path / "a.csv", [pd.DataFrame({"id": ["a\r=1+1", None], "p": [0.5, 0.25]})])
    assert (tmp_path / "a.csv").read_bytes() == b'id,p\n"a\r=1+1",0.5\n,0.25\n'


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t")])
def test_any_text_round_trips(tmp_path, suffix, separator):
    rng, path = np.random.default_rng(0), tmp_path / f"a.{suffix}"
    texts = ["".join(rng.choice(list(',\t"\r\n =é'), 3)) for _ in range(200)]
    block = pd.DataFrame({'a,\t"b': texts, "p": rng.random(200)})
    write_blocks(path, [block[:50], block[50:]], verbatim=True)
    actual = pd.read_csv(path, sep=separator)
    pd.testing.assert_frame_equal(actual, block, rtol=1e-12)
