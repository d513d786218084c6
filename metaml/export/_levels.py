"""Strings to category codes, with the tolerance of `CategoryEncoder` for other spellings."""

import string
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np
from onnx import TensorProto, helper

from metaml.data import ParseOptions
from metaml.data._columns import CategoryEncoder, normalize_level
from metaml.data._parsing import format_level
from metaml.data._syntax import BOOLEANS, ISO_DATE
from metaml.export._graph import Value, look_up, take_rows
from metaml.export._registry import register_converter

UNMATCHED = -2
OTHER_WHITESPACE = "\t\n\r\xa0"
# A double distinguishes all integers of this many digits.
MAX_DIGITS = 15
NUMBER_PATTERN = rf"[-+]?\d{{1,{MAX_DIGITS}}}(\.\d{{0,{MAX_DIGITS}}})?"
TO_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@register_converter("Category")
def convert_categories(
    encoders: Sequence[CategoryEncoder], columns: Sequence[Value], options: ParseOptions
) -> Value:
    """Look up each string, and normalize only those that are not exactly a level."""
    blocks = []
    for encoder, column in zip(encoders, columns, strict=True):
        codes = {name: encoder.find_code(format_level(name)) for name in ("", *encoder.levels)}
        codes |= dict.fromkeys(map(format_level, options.missing), -1)
        blocks.append(look_up(codes, column, UNMATCHED))
    flat_codes: Value = np.hstack(blocks).reshape(-1)
    positions = (flat_codes == UNMATCHED).apply("NonZero", dtype=np.int64, shape=(1, 1)).reshape(-1)
    # One more string, since splitting only blank strings, or none, gives no tokens to join.
    strings = take_rows(np.hstack(columns).reshape(-1), positions).apply("Concat", ["x"], axis=0)
    column_indices = positions.apply("Concat", [0], axis=0).apply("Mod", len(encoders))
    found = _match_spellings(encoders, column_indices, strings).apply("Slice", [0], [-1])
    return flat_codes.apply("ScatterElements", positions, found).reshape(-1, len(encoders))


def _match_spellings(
    encoders: Sequence[CategoryEncoder], column_indices: Value, strings: Value
) -> Value:
    """One table serves all columns: a key is a column index, then ":text" or "=number"."""
    cased_codes, normalized_codes, number_keys = {}, {}, {}
    for index, encoder in enumerate(encoders):
        for code, name in enumerate(encoder.levels):
            if encoder.find_normalized_code(name) != code:  # it differs from another only in form
                for spelling in filter(lambda s: format_level(s) == name, _list_spellings(name)):
                    cased_codes[f"{index}:{spelling}"] = code
                continue
            for key in dict.fromkeys(
                s.translate(TO_ASCII_LOWERCASE) for s in _list_spellings(name)
            ):
                if encoder.find_normalized_code(format_level(key)) == code:
                    normalized_codes[f"{index}:{key}"] = code
            number = normalize_level(name)
            if isinstance(number, Decimal) and abs(number) < 10**MAX_DIGITS:
                number_keys[float(number)] = key = f"={float(number) + 0.0}"
                normalized_codes[f"{index}{key}"] = code

    graph, prefixes = strings.graph, column_indices.astype(object)
    strings = _collapse_whitespace(strings)
    text_keys = graph.to_tensor(":").apply("StringConcat", strings)
    # Every system has the locale "C", which converts only ASCII letters.
    lowercase_keys = text_keys.apply("StringNormalizer", case_change_action="LOWER", locale="C")
    is_number = strings.apply("RegexFullMatch", dtype=bool, pattern=NUMBER_PATTERN)
    numbers = np.where(is_number, strings, graph.to_tensor("0")).astype(np.float64)
    keys = np.where(is_number, look_up(number_keys, numbers, "="), lowercase_keys)
    cased = look_up(cased_codes, prefixes.apply("StringConcat", text_keys), -1)
    normalized = look_up(normalized_codes, prefixes.apply("StringConcat", keys), -1)
    return np.where(cased < 0, normalized, cased)


def _list_spellings(name: str) -> Iterator[str]:
    """Yield the forms of a level that the graph cannot derive from each other, among others."""
    yield (name := " ".join(name.split()))
    if not name.isascii():
        for cased in (name, name.lower(), name.upper(), name.title(), name.capitalize()):
            yield from (cased, unicodedata.normalize("NFD", cased))
    if name.lstrip("-").isdigit():
        yield f"{name}.0"
    if ISO_DATE.fullmatch(name):
        yield from (name.removesuffix(" 00:00:00"), f"{name} 00:00:00")
    if normalize_level(name) in (0, 1):
        yield from BOOLEANS


def _collapse_whitespace(strings: Value) -> Value:
    for delimiter in (*OTHER_WHITESPACE, ""):  # "" splits at each run of spaces
        tokens = strings.apply("StringSplit", shape=(1, 1), output_count=2, delimiter=delimiter)
        strings = _join_tokens(tokens)
    return strings.apply("StringSplit", output_count=2, maxsplit=0).reshape(-1)


def _join_tokens(tokens: Value) -> Value:
    """Join the strings of each row with spaces.

    Not with Scan: ONNX Runtime reuses its state buffers, and StringConcat appends to their content.
    """
    graph = tokens.graph
    index, condition, joined, token, space, spaced, next_condition, next_joined = (
        graph.create_name() for _ in range(8)
    )
    nodes = [
        helper.make_node("Gather", [tokens.name, index], [token], axis=1),
        helper.make_node("Constant", [], [space], value_string=" "),
        helper.make_node("StringConcat", [joined, space], [spaced]),
        helper.make_node("StringConcat", [spaced, token], [next_joined]),
        helper.make_node("Identity", [condition], [next_condition]),
    ]
    declare = helper.make_tensor_value_info
    inputs, outputs = (
        [declare(flag, TensorProto.BOOL, []), declare(strings, TensorProto.STRING, [None])]
        for flag, strings in ((condition, joined), (next_condition, next_joined))
    )
    body = helper.make_graph(
        nodes, "join", [declare(index, TensorProto.INT64, []), *inputs], outputs
    )
    shape = tokens.apply("Shape", dtype=np.int64, shape=(2,))
    blanks = graph.to_tensor([""]).apply("Expand", shape[..., :1])
    return graph.add_node("Loop", [shape[..., 1], True, blanks], object, (1,), body=body)
