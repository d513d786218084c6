import numpy as np
import pytest

from metaml.data.io._bitset import Bitset


@pytest.mark.parametrize("size", [1, 63, 65, 300])
@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_operations_match_those_on_the_mask(size, density):
    mask, indices = np.random.default_rng(size).random(size) < density, np.arange(size)
    assert sorted(Bitset(mask).get_indices()) == indices[mask].tolist()
    assert Bitset(mask).rank(indices).tolist() == (mask.cumsum() - mask).tolist()
    assert Bitset(mask).shift(1).contains(indices).tolist() == [True, *mask[:-1]]
    parity = Bitset(mask).fill_between_pairs().contains(indices)
    assert parity.tolist() == (mask.cumsum() % 2 == 1).tolist()
