import pandas as pd
import pytest
from scipy.sparse import random as sparse_random
from support import make_mixed_frame

from metaml.data import hash_groups, hash_rows, infer_schema, to_source


@pytest.mark.parametrize(
    "X", [make_mixed_frame()[0], sparse_random(240, 200, 0.05, "csr", random_state=0)]
)
def test_row_hash_is_independent_of_the_other_rows(X):
    whole, part = to_source(X), to_source(X[60:])
    schema = infer_schema(whole)
    hashes = hash_rows(schema, whole, schema.read(whole))
    aligned_schema = infer_schema(part).align_with(schema)
    assert (
        hash_rows(aligned_schema, part, aligned_schema.read(part)).tolist() == hashes[60:].tolist()
    )
    assert len(set(hashes)) == 240


def test_date_and_its_string_have_the_same_group_hash():
    days = pd.Series(pd.date_range("2020-01-01", periods=3))
    assert hash_groups(days).tolist() == hash_groups(days.astype(str)).tolist()
