"""Plain data in one versioned zip file: a JSON tree, and the raw bytes of its arrays.

Reading builds only the dataclasses of the storage schema, so a file cannot execute code.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from metaml._core.atomic_write import write_atomically
from metaml._core.schema import MIGRATIONS, RECORD_TYPES, SCHEMA_VERSION, StoredRecord

MAX_UNPACKED_BYTES = 4 * 2**30
_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
PathLike = str | os.PathLike[str]


class SerializationError(TypeError):
    """A value is neither plain data nor a record of the storage schema."""


class NewerFormatError(ValueError):
    """A file was written by a later release."""


@dataclass(frozen=True)
class FileFormat:
    name: str
    version: int = SCHEMA_VERSION

    def write(self, path: PathLike, content: Any) -> None:
        """Replace the file atomically: a crash leaves the previous file, or none."""
        buffer = _Buffer()
        tree = {"format": self.name, "version": self.version, "content": _encode(content, buffer)}
        text = json.dumps(tree, separators=(",", ":"))
        if (size := len(text) + buffer.size) > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"Cannot write {os.fspath(path)!r}: the {self.name} takes {size / 2**30:.1f} GiB, "
                f"and the limit is {MAX_UNPACKED_BYTES / 2**30:g} GiB. Use pickle or joblib."
            )
        with (
            write_atomically(Path(path)) as temporary_path,
            zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr("tree.json", text)
            archive.writestr("arrays.bin", b"".join(buffer.ranges))

    def read(self, path: PathLike) -> Any:
        """Read a file of this version or an earlier one. Raises ValueError for any other file."""
        error_type = ValueError
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB")
                tree = json.loads(archive.read("tree.json"))
                if tree["format"] != self.name:
                    raise ValueError(f"it is a {tree['format']}")
                if tree["version"] > self.version:
                    error_type = NewerFormatError
                    raise ValueError(
                        f"its format is version {tree['version']}, and this metaml reads up to "
                        f"{self.version}; upgrade metaml"
                    )
                content = _decode(tree["content"], memoryview(archive.read("arrays.bin")))
            for version in range(tree["version"], self.version):
                content = _migrate(content, version)
            return _map_records(content, _build_object)
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError) as error:
            cause = f"it is truncated, damaged or of another kind ({error})"
        except (ValueError, RuntimeError, AttributeError) as error:
            cause = str(error)
        raise error_type(f"Cannot read {os.fspath(path)!r} as a {self.name}: {cause}.")


class _Buffer:
    """The binary part of a file. Equal byte strings are stored once."""

    def __init__(self) -> None:
        self.ranges: dict[bytes, tuple[int, int]] = {}
        self.size = 0

    def add(self, data: bytes) -> tuple[int, int]:
        if data not in self.ranges:
            self.ranges[data] = (self.size, self.size + len(data))
            self.size += len(data)
        return self.ranges[data]


def _encode(value: Any, buffer: _Buffer) -> Any:
    """Convert `value` to a JSON tree, appending its binary data to `buffer`."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case datetime():  # a column name may be a timestamp
            return {"datetime": value.isoformat()}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, buffer) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), buffer)}
        case dict():
            return {"dict": _encode([list(pair) for pair in value.items()], buffer)}
        case bytes():
            return {"bytes": buffer.add(value)}
        case np.ndarray() if value.dtype == object:
            return {"objects": _encode(value.tolist(), buffer)}
        case np.ndarray():
            return {"array": [value.dtype.str, value.shape, _encode(value.tobytes(), buffer)]}
        case csr_matrix():
            return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], buffer)}
    value_type: type = type(value)
    tag = _find_tag(value_type)
    names = RECORD_TYPES[tag].attribute_names
    fields = {stored: _encode(getattr(value, name), buffer) for stored, name in names.items()}
    return {"record": [tag, fields]}


@cache
def _find_tag(value_type: type) -> str:
    for tag, record_type in RECORD_TYPES.items():
        # Comparing names first avoids importing the modules of all other records.
        if record_type.class_name == value_type.__name__:  # noqa: SIM102
            if record_type.import_class() is value_type:
                return tag
    raise SerializationError(f"{value_type.__name__} is not plain data")


def _decode(node: Any, buffer: memoryview) -> Any:
    """Convert a JSON tree to plain data, with a `StoredRecord` for each record."""
    if type(node) is list:
        return [item if type(item) in _SCALAR_TYPES else _decode(item, buffer) for item in node]
    match node:
        case {"datetime": text}:
            return datetime.fromisoformat(text)
        case {"tuple": items}:
            return tuple(_decode(items, buffer))
        case {"dict": pairs}:
            keys, values = [key for key, _ in pairs], [value for _, value in pairs]
            return dict(zip(_decode(keys, buffer), _decode(values, buffer), strict=True))
        case {"bytes": [start, end]}:
            return bytes(buffer[start:end])
        case {"objects": items}:
            return np.array(_decode(items, buffer), dtype=object)
        case {"array": [dtype, shape, data]}:
            return np.frombuffer(_decode(data, buffer), dtype).reshape(shape)
        case {"csr": parts}:
            *arrays, shape = _decode(parts, buffer)
            matrix = csr_matrix(tuple(arrays), shape, copy=True)
            matrix.check_format()
            return matrix
        case {"record": [tag, fields]}:
            return StoredRecord(tag, {name: _decode(item, buffer) for name, item in fields.items()})
    return node


def _map_records(value: Any, convert: Callable[[StoredRecord], Any]) -> Any:
    """Apply `convert` to every record in `value`, innermost first."""
    if isinstance(value, list | tuple):
        return type(value)(_map_records(item, convert) for item in value)
    if isinstance(value, dict):
        return {
            key: item if type(item) in _SCALAR_TYPES else _map_records(item, convert)
            for key, item in value.items()
        }
    if isinstance(value, StoredRecord):
        return convert(StoredRecord(value.tag, _map_records(value.fields, convert)))
    return value


def _migrate(content: Any, version: int) -> Any:
    """Migrate `content` from `version` to the next version."""
    migrations = MIGRATIONS[version]
    return _map_records(
        content, lambda record: migrations.get(record.tag, lambda same: same)(record)
    )


def _build_object(record: StoredRecord) -> Any:
    record_type = RECORD_TYPES[record.tag]
    names = record_type.attribute_names
    return record_type.import_class()(**{names[key]: item for key, item in record.fields.items()})
