"""Splitting delimited text into validated blocks of complete records.

pandas pads short rows, reports no line numbers and drops leading zeros, so each block is checked
before pandas parses it. An irregular block is first rewritten by the standard `csv` module.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np

from metaml.data.io._bitset import Bitset
from metaml.data.io._formats import ReadOptions
from metaml.data.io._header import MAX_HEADER_ROW, check_not_totals, find_header, name_columns

SEPARATORS = ",;\t|"
HEAD_BYTES, BLOCK_BYTES = 2**22, 2**23
BLOCK_BYTES_PER_COLUMN = 2**12  # pandas has a fixed cost for each column of each block
MAX_FIELD_LENGTH = 2**24
INCOMPLETE_RECORD = "unexpected end of data"
BLANK_LAST_LINE = re.compile(rb"\n(\r?\n)\Z")
NEWLINE, RETURN, QUOTE, ZERO = b'\n\r"0'


@dataclass(frozen=True)
class Block:
    data: bytes  # UTF-8 records, each with as many fields as the header
    line_numbers: np.ndarray
    leading_zero_columns: set[int]


class RecordReader:
    """The separator and the header row are those that yield the most `expected` names."""

    def __init__(self, file: IO[bytes], options: ReadOptions, expected: Collection[str]) -> None:
        is_utf8 = options.encoding == "utf-8"
        self._file = file if is_utf8 else codecs.EncodedFile(file, "utf-8", options.encoding)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_LENGTH))
        head = self._file.read(HEAD_BYTES).replace(b"\0", b"").removeprefix(codecs.BOM_UTF8)
        if not head.strip():
            raise ValueError("it is empty.")
        lines, candidates = head.splitlines(keepends=True), []
        for separator in options.separator or SEPARATORS:
            texts = map(codecs.getincrementaldecoder("utf-8")().decode, lines)
            reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
            rows, ends = zip(
                *((row, reader.line_num) for row in islice(reader, MAX_HEADER_ROW)), strict=True
            )
            index, match_count = find_header(rows, expected)
            width = len(rows[index])
            score = match_count, width, sum(len(row) == width for row in rows)
            candidates.append((score, separator, rows[index], ends[index]))
            if width > 1 and match_count == len(expected) > 0:
                break
        _, self.separator, cells, line_count = max(candidates, key=lambda entry: entry[0])
        self.header = name_columns(cells)
        # The C parser takes only one-byte separators, so any other is rewritten as a comma.
        self.block_separator = self.separator if self.separator.isascii() else ","
        self._min_width = max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=1)
        self._header_line, self._line_number = lines[line_count - 1], line_count + 1
        self.has_padded_header = f"{self.separator} ".encode() in self._header_line
        self.buffer = head[sum(map(len, lines[:line_count])) :]

    def iter_blocks(self) -> Iterator[Block]:
        size = max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * len(self.header))
        previous, is_last = None, False
        while not is_last:
            chunk = self._file.read(size - len(self.buffer) % size)
            self.buffer, is_last = self.buffer + chunk.replace(b"\0", b""), not chunk
            if not (data := self._get_complete_lines(is_last)):
                continue
            block, length, line_count = self._scan_records(data, is_last) or self._rewrite_records(
                data, is_last
            )
            self._check_no_header(data)
            self._line_number += line_count
            self.buffer = self.buffer[length:]
            if len(block.line_numbers):
                if previous:
                    yield previous
                previous = block
        if previous:
            data = previous.data.rstrip(f' "\r\n{self.block_separator}'.encode())
            cells = data[data.rfind(b"\n") + 1 :].decode().split(self.block_separator)
            empty_row_count = max(0, previous.data.count(b"\n", len(data)) - 1)
            line_number = previous.line_numbers[
                max(-len(previous.line_numbers), -1 - empty_row_count)
            ]
            check_not_totals([c.strip('"') for c in cells], self.header, f"line {line_number}")
            yield previous

    def _get_complete_lines(self, is_last: bool) -> bytes:
        data = self.buffer
        if is_last:
            return data + b"\n" if data and not data.endswith((b"\n", b"\r")) else data
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        # Blank lines make a block irregular, so those at its end go into the next one.
        while end > 2 and (ending := BLANK_LAST_LINE.search(data, end - 3, end)):
            end = ending.start(1)
        return data[:end]

    def _scan_records(self, data: bytes, is_last: bool) -> tuple[Block, int, int] | None:
        """Return the complete records, their byte count and line count; None if irregular."""
        if self.separator != self.block_separator:
            return None
        codes, width, separator = np.frombuffer(data, "u1"), len(self.header), ord(self.separator)
        separators, newlines = Bitset(codes == separator), np.flatnonzero(codes == NEWLINE)
        line_indices = np.arange(len(newlines))  # of the lines that end a record
        if QUOTE in data:
            quotes = np.flatnonzero(is_quote := codes == QUOTE)
            neighbors = codes[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
            if neighbors.tobytes().translate(None, bytes([separator, *b'\r\n"'])):
                return None
            is_quoted = Bitset(is_quote).fill_between_pairs()
            separators.words &= ~is_quoted.words
            line_indices = line_indices[~is_quoted.contains(newlines)]
        ends = newlines[line_indices]
        if not len(ends) or (np.diff(separators.rank(ends), prepend=0) != width - 1).any():
            return None
        length = int(ends[-1]) + 1
        has_bare_return = b"\r" in data and ((codes[:-1] == RETURN) & (codes[1:] != NEWLINE)).any()
        may_be_plain_tsv = self.separator == "\t" and line_indices[-1] >= len(ends)
        if has_bare_return or may_be_plain_tsv or (is_last and length < len(data)):
            return None
        # A candidate follows a 0 that follows a separator, whitespace or a quote.
        candidates = Bitset(codes <= QUOTE)
        candidates.words |= separators.words
        candidates.shift(first_bit=1).words &= Bitset(codes == ZERO).words
        candidates.shift(first_bit=0).words &= Bitset(codes >= ZERO).words & ~separators.words
        offsets = candidates.get_indices()
        columns = separators.rank(offsets) - (width - 1) * np.searchsorted(ends, offsets)
        line_numbers = self._line_number + np.append(0, line_indices[:-1] + 1)
        block = Block(
            data[:length], line_numbers, set(np.flatnonzero(np.bincount(columns)).tolist())
        )
        return block, length, int(line_indices[-1]) + 1

    def _rewrite_records(self, data: bytes, is_last: bool) -> tuple[Block, int, int]:
        lines, width = data.splitlines(keepends=True), len(self.header)
        output, line_numbers, line_count = io.StringIO(), [], 0
        writer = csv.writer(output, delimiter=self.block_separator)
        try:
            for row, end in self._parse_lines([line.decode() for line in lines], is_last):
                line_number, line_count = self._line_number + line_count, end
                if width > 1 and len(row) <= 1 and not "".join(row).strip():
                    continue
                is_short = len(row) < self._min_width and "".join(row).strip()
                if is_short or "".join(row[width:]).strip():
                    raise ValueError(
                        f"line {line_number} has {len(row)} fields where the header has {width}; "
                        f"it starts with {row[0][:40]!r}. Correct the line, or pass --separator "
                        f"if it is not {self.separator!r}."
                    )
                writer.writerow(row[:width] + [""] * (width - len(row)))
                line_numbers.append(line_number)
        except csv.Error as error:
            if is_last or INCOMPLETE_RECORD not in str(error):
                raise ValueError(
                    f"line {self._line_number + line_count} has a stray or unclosed quote "
                    f"({error}). Put the field in quotes, and double the quotes inside it."
                ) from error
        block = Block(output.getvalue().encode(), np.array(line_numbers), set(range(width)))
        return block, sum(map(len, lines[:line_count])), line_count

    def _parse_lines(self, lines: list[str], is_last: bool) -> Iterator[tuple[list[str], int]]:
        """Each record, with the number of lines consumed so far."""
        if self._has_literal_quotes(lines, is_last):
            for number, line in enumerate(lines, 1):
                yield list(map(_unquote_field, line.rstrip("\r\n").split(self.separator))), number
        else:
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            yield from ((row, reader.line_num) for row in reader)

    def _has_literal_quotes(self, lines: list[str], is_last: bool) -> bool:
        """True for a TSV with a full record on each line, and for one column that is not CSV."""
        if len(self.header) > 1:
            tab_counts = {line.count("\t") for line in lines if line.strip()}
            return self.separator == "\t" and tab_counts == {len(self.header) - 1}
        try:
            list(csv.reader(lines, delimiter=self.separator, strict=True))
        except csv.Error as error:
            return is_last or INCOMPLETE_RECORD not in str(error)
        return False

    def _check_no_header(self, data: bytes) -> None:
        index = data.find(self._header_line) if len(self.header) > 1 else -1
        if index >= 0 and data[:index].removesuffix(codecs.BOM_UTF8)[-1:] in b"\r\n":
            line_number = self._line_number + len(data[: index + 1].splitlines()) - 1
            raise ValueError(f"line {line_number} repeats the header. Delete it.")


def _unquote_field(field: str) -> str:
    is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
    is_quoted = is_quoted and '"' not in field[1:-1].replace('""', "")
    return field[1:-1].replace('""', '"') if is_quoted else field
