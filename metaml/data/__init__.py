"""From the user's table to an encoded dataset with validation splits."""

from metaml.data._columns import parse_numbers
from metaml.data._constraints import resolve_monotonic_cst
from metaml.data._leakage import detect_target_leakage
from metaml.data._names import Columns
from metaml.data._options import ColumnOptions, ParseOptions
from metaml.data._row_hashes import choose_cell_widths, hash_cells, hash_groups, hash_rows
from metaml.data._sampling import sample_stratified_indices, shuffle_stratified, subsample_rows
from metaml.data._schema import DROPPED_KINDS, Schema, infer_schema
from metaml.data._source import Source, take_rows, to_source
from metaml.data._table import (
    MAX_ABSOLUTE_VALUE,
    Dataset,
    Table,
    TextBlock,
    compute_sample_fractions,
    get_canonical_bits,
    sample_row_indices,
    split_row_chunks,
)
from metaml.data._training_data import (
    DataLayout,
    DataOptions,
    FitInputs,
    Resources,
    TrainingData,
    build_training_data,
)
from metaml.data._validation_set import ValidationSet

__all__ = [
    "DROPPED_KINDS",
    "MAX_ABSOLUTE_VALUE",
    "ColumnOptions",
    "Columns",
    "DataLayout",
    "DataOptions",
    "Dataset",
    "FitInputs",
    "ParseOptions",
    "Resources",
    "Schema",
    "Source",
    "Table",
    "TextBlock",
    "TrainingData",
    "ValidationSet",
    "build_training_data",
    "choose_cell_widths",
    "compute_sample_fractions",
    "detect_target_leakage",
    "get_canonical_bits",
    "hash_cells",
    "hash_groups",
    "hash_rows",
    "infer_schema",
    "parse_numbers",
    "resolve_monotonic_cst",
    "sample_row_indices",
    "sample_stratified_indices",
    "shuffle_stratified",
    "split_row_chunks",
    "subsample_rows",
    "take_rows",
    "to_source",
]
