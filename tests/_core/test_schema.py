import json
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest

from metaml._core.schema import MIGRATIONS, RECORD_TYPES, SCHEMA_VERSION

FIXTURES = Path(__file__).parents[1] / "storage/fixtures"


def read_snapshot(version):
    return json.loads((FIXTURES / f"schema-version-{version}.json").read_text())


@pytest.mark.parametrize("tag", RECORD_TYPES)
def test_every_dataclass_field_is_stored(tag):
    record_type = RECORD_TYPES[tag]
    expected = sorted(field.name for field in fields(record_type.import_class()))
    assert sorted(record_type.attribute_names.values()) == expected


def test_stored_names_equal_the_snapshot():
    """A difference is a new format: raise SCHEMA_VERSION, and add migrations and a snapshot."""
    actual = {tag: sorted(record.attribute_names) for tag, record in RECORD_TYPES.items()}
    assert actual == {tag: sorted(names) for tag, names in read_snapshot(SCHEMA_VERSION).items()}


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION))
def test_removed_tags_and_fields_have_a_migration(version):
    later = read_snapshot(version + 1)
    for tag, names in read_snapshot(version).items():
        assert tag in MIGRATIONS[version] or set(names) <= set(later[tag])


def test_fixtures_contain_every_record_of_models_and_checkpoints():
    archives = filter(zipfile.is_zipfile, FIXTURES.rglob("*"))
    trees = b"".join(zipfile.ZipFile(path).read("tree.json") for path in archives)
    absent = {tag for tag in RECORD_TYPES if f'"record":["{tag}"'.encode() not in trees}
    # The shards in datasets/ contain the first two, and only a migration creates the last.
    assert absent <= {"Summary", "Cell", "HashedWordVectorizer"}
