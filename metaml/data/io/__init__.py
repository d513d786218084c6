"""Reading table files into data frames, and writing them. `metaml.data` interprets the values."""

from metaml.data.io._formats import ReadOptions, is_table_file
from metaml.data.io._outputs import check_output
from metaml.data.io._reading import read_blocks, read_table
from metaml.data.io._writing import write_blocks

__all__ = [
    "ReadOptions",
    "check_output",
    "is_table_file",
    "read_blocks",
    "read_table",
    "write_blocks",
]
