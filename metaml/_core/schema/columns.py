"""Stored records of column encoders."""

from metaml._core.schema.base import Migration, RecordType, StoredRecord, add_fields

RECORD_TYPES = {
    "Columns": RecordType("data._names:Columns", "given_names schema"),
    "Schema": RecordType(
        "data._schema:Schema",
        "kinds block readers=encoders extra_block number_encoders fraction_indices "
        "dropped_string_indices",
    ),
    "NumberBlock": RecordType(
        "data._numbers:NumberBlock",
        "positions=column_indices offsets scales is_sparse parse_options mostly_nonzero_indices",
    ),
    "ParseOptions": RecordType(
        "data._options:ParseOptions", "missing decimal date_order strip_units"
    ),
    "Category": RecordType("data._columns:CategoryEncoder", "levels unseen_fraction"),
    "Date": RecordType(
        "data._columns:DateEncoder", "origin markers order has_time_zone zone_replacements"
    ),
    "Duration": RecordType("data._columns:DurationEncoder", "markers"),
    "WrittenNumber": RecordType("data._columns:NumberEncoder", "markers decimal unit"),
    "ListEncoder": RecordType("data._columns:ListEncoder", "keys"),
}

_DEFAULT_PARSE_OPTIONS = StoredRecord(
    "ParseOptions", {"missing": (), "decimal": None, "date_order": None, "strip_units": False}
)


def _add_dropped_string_indices(record: StoredRecord) -> StoredRecord:
    """Version 2 did not store the types of dropped columns. Inferred identifiers are strings."""
    indices = [index for index, kind in enumerate(record.fields["kinds"]) if kind == "identifier"]
    return add_fields(dropped_string_indices=indices)(record)


MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "Schema": add_fields(extra_block=None, number_encoders=[], fraction_indices=None),
        "NumberBlock": add_fields(parse_options=_DEFAULT_PARSE_OPTIONS, mostly_nonzero_indices=()),
        # Version 1 did not store this estimate, and warned only if every level was unseen.
        "Category": add_fields(unseen_fraction=1.0),
        "Date": add_fields(order=None, has_time_zone=None, zone_replacements={}),
        "Duration": add_fields(markers=[]),
        "WrittenNumber": add_fields(decimal=".", unit=""),
    },
    2: {"Schema": _add_dropped_string_indices},
}
