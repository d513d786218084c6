"""Model files and checkpoints."""

from metaml.storage._checkpoint import CheckpointStore
from metaml.storage._layout import decode_layout, encode_layout
from metaml.storage._model_file import read_model, write_model
from metaml.storage._options import check_options_are_set, is_default_index
from metaml.storage._recovery import read_if_intact

__all__ = [
    "CheckpointStore",
    "check_options_are_set",
    "decode_layout",
    "encode_layout",
    "is_default_index",
    "read_if_intact",
    "read_model",
    "write_model",
]
