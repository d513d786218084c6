import gzip
import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from metaml.data.io import ReadOptions, read_blocks, read_table

CLEAN = "code,price,day,label\n007,1234.5,2024-01-31,yes\n012,-0.25,2024-02-01,no\n"
HEADER, FIRST, SECOND = CLEAN.splitlines()
EXPECTED = {
    "code": ["007", "012"],
    "price": [1234.5, -0.25],
    "day": ["2024-01-31", "2024-02-01"],
    "label": ["yes", "no"],
}
LABEL = {"label": "label"}
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": f"{HEADER}\r\n{FIRST}\r{SECOND}",
    "carriage returns": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Label,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": f"{HEADER}\n\n{FIRST}\n  \n,,,\n{SECOND}\n,,,\n",
    "spaces": CLEAN.replace(",", ", ").replace("\n", " \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the rows": f"{HEADER}\n{FIRST},\n{SECOND},\n",
    "header case": CLEAN.replace("label", "LABEL"),
    "nul": CLEAN.replace("yes", "y\0es"),
}


@pytest.fixture
def write_file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return write


@pytest.fixture
def read_column(write_file):
    def read(*cells, **options):
        text = "x;label\n" + "".join(f"{cell};a\n" for cell in cells)
        return read_table(write_file(text), LABEL, ReadOptions(**options))["x"]

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("metaml.data.io._records.HEAD_BYTES", 100)
    monkeypatch.setattr("metaml.data.io._records.BLOCK_BYTES", 150)
    monkeypatch.setattr("metaml.data.io._records.BLOCK_BYTES_PER_COLUMN", 1)


def read_all_blocks(path, kinds):
    return pd.concat(frame for frame, *_ in read_blocks(path, kinds))


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_as_the_clean_file(write_file, text):
    assert read_table(write_file(text), LABEL).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (HEADER, "no rows"),
        (CLEAN + "013,5", "line 4 has 2 fields"),
        (CLEAN + '"0,13",5,no', "line 4 has 3 fields"),
        (CLEAN + "013,5,5,2024-01-01,no", "line 4 has 5 fields"),
        (CLEAN + '"013,5,2024-01-01,no\n', "line 4 has a stray or unclosed quote"),
        (CLEAN + '"013,5,x,no\n"014,5,x,no\n', "line 4 has a stray or unclosed quote"),
        (CLEAN + "Total,1234.25,,", "line 4 is a row of totals"),
        (CLEAN + '"Total","1234.25","",""\n,,,\n,,,\n\n', "line 4 is a row of totals"),
        (CLEAN + CLEAN, "line 4 repeats the header"),
        (CLEAN.replace("price", "code"), "more than one column 'code'"),
        (CLEAN.replace("label", "class"), "no column 'label'. Its columns are 'code'"),
        ('[{"label": 1}, {"label": 2}]', "line 1 is not one row .* JSON Lines"),
        ('{"label": {"0": 1, "1": 2}}', "line 1 is not one row .* JSON Lines"),
        ('{"label": 1}\n{"label": ', "line 2 is not one row"),
        ("PK\x03\x04 truncated", "not a readable workbook"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(write_file, text, cause):
    with pytest.raises(ValueError, match=f"t.csv: .*{cause}"):
        read_table(write_file(text), LABEL)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "5"], {}, ["1.234", "5"]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.234", "5"], {"decimal": "."}, [1.234, 5]),
        (["1.234", "0.5"], {"decimal": ","}, ["1.234", "0.5"]),
        (["1,5", "2"], {}, ["1,5", "2"]),
        (["TRUE", "FALSE"], {}, [True, False]),
        (["DE", "NA"], {}, ["DE", "NA"]),
        (["12345678901234567891234", "1"], {}, ["12345678901234567891234", "1"]),
        (["1234567890123456789", ""], {}, [1234567890123456789, pd.NA]),
    ],
)
def test_only_lossless_conversions_are_made(read_column, cells, options, expected):
    assert read_column(*cells, **options).tolist() == expected


def test_missing_markers_leave_a_column_numeric(read_column):
    assert read_column("1.5", "NA", "", "unknown", "2", missing=("unknown",)).sum() == 3.5


@pytest.mark.parametrize("last", ["007", "x"])
def test_a_late_code_makes_the_whole_column_text(read_column, small_blocks, last):
    cells = [*map(str, range(200)), last]
    assert read_column(*cells).tolist() == cells


def test_labels_become_integers_only_if_nothing_is_lost(write_file):
    for cells, expected in (
        ("1 2.0", [1, 2]),
        ("01 1", ["01", "1"]),
        ("1 x", ["1", "x"]),
        ("1 2.5", [1, 2.5]),
    ):
        path = write_file("y\n" + cells.replace(" ", "\n"))
        assert read_table(path, {"y": "label"})["y"].tolist() == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_option(write_file, encoding):
    path = write_file("city,n\nKöln,1\n", encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path, {})
    assert read_table(path, {}, ReadOptions(encoding))["city"].item() == "Köln"


@pytest.mark.parametrize("separator", [" ", "§"])
def test_another_separator(write_file, separator):
    path = write_file(CLEAN.replace(",", separator))
    assert read_table(path, LABEL, ReadOptions(separator=separator)).to_dict("list") == EXPECTED


def test_a_quote_in_a_plain_tsv_is_literal(write_file):
    cells = ['"great', "plain", 'size 5"', '"Hi" she said']
    for count in (3, 4):
        path = write_file("text\tlabel\n" + "".join(f"{cell}\ta\n" for cell in cells[:count]))
        assert read_table(path, LABEL)["text"].tolist() == cells[:count]
    assert read_table(write_file("\n".join(["text", *cells])), {})["text"].tolist() == cells


def test_prediction_keeps_empty_rows(write_file):
    values = read_all_blocks(write_file("x\n\n1\n\n2\n\n"), {"x": "auto"})["x"]
    assert values.fillna(0).to_dict() == {2: 0, 3: 1, 4: 0, 5: 2, 6: 0}
    values = read_all_blocks(write_file("x,y\n1,2\n,\n\n3,4\n,\n"), {"x": "auto"})["x"]
    assert values.fillna(0).to_dict() == {2: 1, 3: 0, 5: 3, 6: 0}


@pytest.mark.parametrize("seed", range(12))
def test_pandas_output_round_trips_across_block_boundaries(tmp_path, small_blocks, seed):
    rng, row_count, path = np.random.default_rng(seed), 40, tmp_path / "t.csv"
    words = ["w" + "".join(rng.choice(list(",;\t|\"' \né"), 3)) + "w" for _ in range(row_count)]
    table = pd.DataFrame(
        {
            "real": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.integers(-3, 4, row_count) / 4
            ),
            "word": words,
            "code": [f"{code:03}" for code in rng.integers(0, 400, row_count)],
            "label": rng.integers(0, 3, row_count),
        }
    )
    table.to_csv(
        path, index=False, sep=",;\t|"[seed % 4], lineterminator=["\n", "\r\n"][seed % 3 % 2]
    )
    line_counts = [1 + word.count("\n") for word in words]
    table.index = pd.Index(2 + np.cumsum(line_counts) - line_counts, name="line")
    pd.testing.assert_frame_equal(read_table(path, LABEL), table)
    kinds = {"real": "auto", "word": "text", "code": "text", "label": "auto"}
    pd.testing.assert_frame_equal(read_all_blocks(path, kinds), table)


def test_a_wide_table_is_one_array(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (5, 2000)) / 2
    pd.DataFrame(values).add_prefix("x").to_csv(tmp_path / "t.csv", index=False)
    table = read_table(tmp_path / "t.csv", {})
    assert np.shares_memory(table.to_numpy(), table["x1999"].to_numpy())
    np.testing.assert_array_equal(table, values)


@pytest.mark.parametrize(
    "write",
    [
        lambda table, file: table.to_csv(file, index=False),
        lambda table, file: file.write(gzip.compress(CLEAN.encode())),
        lambda table, file: table.to_json(file, orient="records", lines=True),
        lambda table, file: table.to_excel(file, index=False, startrow=2, startcol=1),
        lambda table, file: table.to_parquet(file),
    ],
    ids=["csv", "gzip", "jsonl", "xlsx", "parquet"],
)
def test_standard_input_takes_every_format(monkeypatch, write):
    write(pd.DataFrame(EXPECTED), file := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(file.getvalue())))
    assert read_table(Path("-"), LABEL).to_dict("list") == EXPECTED


def test_json_lines_keep_long_integers_and_allow_absent_keys(write_file):
    path = write_file('{"a": 1}\n\n{"a": 2, "b": 1234567890123456789}\n')
    for table in (read_table(path, {}), read_all_blocks(path, {"a": "auto", "b": "text"})):
        assert table.to_dict("index") == {
            1: {"a": 1, "b": None},
            3: {"a": 2, "b": 1234567890123456789},
        }


def test_the_sheet_with_the_columns_is_read(tmp_path):
    path, table = tmp_path / "t.xlsx", pd.DataFrame(EXPECTED)
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"notes": ["x"]}).to_excel(workbook, sheet_name="notes", index=False)
        table.to_excel(workbook, sheet_name="all", index=False)
        table[:1][["code", "label"]].to_excel(workbook, sheet_name="part", index=False)
    assert read_table(path, {"price": "auto"}).to_dict("list") == EXPECTED
    with pytest.raises(ValueError, match=r"\['all', 'part'\] .* --sheet"):
        read_table(path, LABEL)
    assert len(read_table(path, LABEL, ReadOptions(sheet="part"))) == 1


def test_parquet_keeps_its_types(tmp_path):
    table = pd.DataFrame(
        {
            "grade": pd.Categorical(["b", "a"], ["c", "b", "a"], ordered=True),
            "n": np.int32([1, 2]),
            "code": pd.array([2**60 + 1, None], "Int64"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "time": pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"),
            "label": ["01", "2"],
        }
    )
    table.to_parquet(tmp_path / "t.parquet")
    actual = read_table(tmp_path / "t.parquet", LABEL)
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), table)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2), pd.Index([9, 2, 4])])
def test_only_a_named_parquet_index_is_a_column(tmp_path, index):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"x": [1, 2, 3]}, index).to_parquet(path)
    assert list(read_table(path, {})) == ["x"]
    pd.DataFrame({"x": [1, 2, 3]}, index.rename("key")).to_parquet(path)
    assert read_table(path, {})["key"].tolist() == index.tolist()
    assert read_all_blocks(path, {"key": "auto"})["key"].tolist() == index.tolist()


def test_parquet_without_pyarrow_names_the_extra(write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match=r"\[parquet\]"):
        read_table(write_file("PAR1\x15"), {})
