"""Reading a table file, whole or in blocks.

A column is requested as "auto" (numbers if the reader can convert them losslessly), "text" (no
conversion), "code" (integers or stripped text), "label" (the same, or fractional numbers with a
decimal point), "category" (stripped text, as a Categorical) or "ignored". Columns are returned
under the requested names. The index, named "line" or "row", gives each row's location in the file.
"""

import gzip
import re
import shutil
import sys
import tempfile
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from metaml.data._columns import parse_numbers
from metaml.data._options import ParseOptions
from metaml.data.io._cells import JsonLinesReader, WorkbookReader
from metaml.data.io._delimited import DelimitedReader
from metaml.data.io._formats import WIDE_COLUMN_COUNT, ReadOptions
from metaml.data.io._header import UNNAMED_PREFIX, locate_columns
from metaml.data.io._parquet import ParquetReader

CellReader = JsonLinesReader | WorkbookReader
Reader = CellReader | DelimitedReader | ParquetReader

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'\ufeff?\s*(\{\s*"|\[\s*[\[{\]])')
INTEGER_LABEL = re.compile(r"(0|-?[1-9][0-9]{0,14})([.,]0{1,2})?")
REAL_LABEL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
NO_ROWS = "it has a header but no rows."


def read_table(
    path: Path, kinds: Mapping[str, str], options: ReadOptions | None = None, others: str = "auto"
) -> pd.DataFrame:
    """Every row that has a value. The columns in `kinds` must exist; the rest are `others`."""
    options = options or ReadOptions()
    with _open_reader(path, options, kinds, all_columns=True) as reader:
        requested = {index: name for name, index in locate_columns(kinds, reader.header).items()}
        if len(requested) < len(kinds):
            raise ValueError(f"two of {list(kinds)} name the same column.")
        names = [requested.get(index, name) for index, name in enumerate(reader.header)]
        kinds = {name: kinds.get(name, others) for name in names}
        indices = locate_columns([name for name in names if kinds[name] != "ignored"], names)
        text_columns = {index for name, index in indices.items() if kinds[name] != "auto"}
        columns = list(indices.values())
        read = reader.iter_frames if isinstance(reader, CellReader) else reader.read_frames
        frames = list(read(columns, text_columns))
        if not any(map(len, frames)):
            raise ValueError(NO_ROWS)
    table = _select_columns(pd.concat(frames), indices, reader)
    del frames
    if table.shape[1] > WIDE_COLUMN_COUNT:
        table = table.copy()  # one array for each dtype, not for each column
    unnamed = [name for name in indices if name.startswith(UNNAMED_PREFIX)]
    table = table.drop(columns=[name for name in unnamed if table[name].isna().all()])
    if not isinstance(reader, ParquetReader):
        if table.iloc[:, :1].isna().all(axis=1).any():  # a fast necessary condition
            table = table.dropna(how="all")
        if table.empty:
            raise ValueError("The table has no row with a value.")
        for name in [name for name in table if kinds[name] in ("code", "label", "category")]:
            table[name] = _convert_labels(table, name, options, kinds[name])
    for name in [name for name in table if kinds[name] == "category"]:
        table[name] = table[name].astype("category")
    return table


def read_blocks(
    path: Path,
    kinds: Mapping[str, str],
    options: ReadOptions | None = None,
    copied: Sequence[str] = (),
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, np.ndarray]]:
    """Yield the columns in `kinds`, `copied` unconverted, and a mask of the rows with no value.

    In Parquet, and in a file of one column, such a row is a record of missing values instead.
    """
    options, row_count = options or ReadOptions(), 0
    with _open_reader(path, options, [*kinds, *copied], all_columns=False) as reader:
        indices, copies = (locate_columns(names, reader.header) for names in (kinds, copied))
        if isinstance(reader, ParquetReader):
            blocks = reader.iter_frame_pairs([*indices.values()], [*copies.values()])
        else:
            text = {index for name, index in indices.items() if kinds[name] != "auto"}
            text.update(copies.values())
            frames = reader.iter_frames(sorted({*indices.values(), *text}), text)
            blocks = ((frame, frame[list({*copies.values()})].astype("string")) for frame in frames)
        for frame, ids in blocks:
            row_count += len(frame)
            features = _select_columns(frame, indices, reader)
            is_empty = np.zeros(len(frame), dtype=bool)
            if not isinstance(reader, ParquetReader) and len(reader.header) > 1:
                is_empty = frame.index.isin(reader.empty_rows)
            yield features, _select_columns(ids, copies, reader), is_empty
        if not row_count:
            raise ValueError(NO_ROWS)


@contextmanager
def _open_reader(
    path: Path, options: ReadOptions, expected: Collection[str], all_columns: bool
) -> Iterator[Reader]:
    """The format is taken from the first bytes, so standard input (`-`) can be any of them."""
    is_stdin = str(path) == "-"
    prefix = f"Cannot read {'standard input' if is_stdin else path}:"
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
            if is_stdin or not file.seekable():
                stream, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, file)
            if _peek_signature(file).startswith(b"\x1f\x8b"):
                file = stack.enter_context(gzip.open(file))
            signature = _peek_signature(file)
            if signature.startswith(b"PAR1\x15"):
                yield ParquetReader(file)
            elif signature.startswith(WORKBOOK_SIGNATURES):
                yield WorkbookReader(file, options, expected)
            elif path.suffix.lower() in JSON_SUFFIXES or JSON_START.match(
                signature.decode(options.encoding, "ignore")
            ):
                yield JsonLinesReader(file, options, expected, all_columns)
            else:
                yield DelimitedReader(file, options, expected)
    except UnicodeError as error:
        raise ValueError(
            f"{prefix} it is not {options.encoding} text. "
            "Pass --encoding, such as cp1252 or utf-16."
        ) from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{prefix} it is a damaged gzip file ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{prefix} {error}") from error


def _peek_signature(file: IO[bytes]) -> bytes:
    file.seek(0)
    signature = file.read(256)
    file.seek(0)
    return signature


def _select_columns(
    frame: pd.DataFrame, indices: Mapping[str, int], reader: Reader
) -> pd.DataFrame:
    frame = frame[list(indices.values())].set_axis(list(indices), axis=1)
    # Column inference reads "1.234" with a decimal point if the separator is a comma.
    frame.attrs["separator"] = getattr(reader, "separator", ",")
    return frame


def _convert_labels(table: pd.DataFrame, name: str, options: ReadOptions, kind: str) -> Any:
    """Numbers if `kind` allows them, and otherwise text without surrounding spaces."""
    column = table[name]
    codes, values = pd.factorize(column)
    if values.dtype.kind == "b":
        return column
    texts = [unicodedata.normalize("NFC", str(value).strip()) for value in values]
    labels: dict[str, Any] = {text: text for text in texts if text and text not in options.missing}
    if kind != "category" and all(map(INTEGER_LABEL.fullmatch, labels)):
        labels = {text: int(INTEGER_LABEL.sub(r"\1", text)) for text in labels}
    elif (
        kind == "label"
        and all(map(REAL_LABEL.fullmatch, labels))
        and any(float(text) % 1 for text in labels)
    ):  # column inference decides whether 1.200 is 1.2 or 1200
        return parse_numbers(column, ParseOptions(tuple(options.missing), options.decimal), table)
    return pd.Series(list(map(labels.get, texts))).array.take(codes, allow_fill=True)
