"""A Boolean mask packed into 64-bit words, so that scanning a file costs less than parsing it."""

from typing import Self

import numpy as np


class Bitset:
    def __init__(self, mask: np.ndarray) -> None:
        packed = np.packbits(mask, bitorder="little")
        self.words = np.append(packed, np.zeros(-len(packed) % 8, "u1")).view("<u8")

    def contains(self, indices: np.ndarray) -> np.ndarray:
        return self._get_bits_from(indices) & 1 == 1

    def rank(self, indices: np.ndarray) -> np.ndarray:
        """The number of set bits before each index."""
        totals = np.bitwise_count(self.words).cumsum(dtype=np.int64)
        return totals[indices >> 6] - np.bitwise_count(self._get_bits_from(indices))

    def get_indices(self) -> np.ndarray:
        """The indices of the set bits, in no particular order."""
        offsets = np.flatnonzero(self.words != 0)
        words, indices = self.words[offsets], [offsets[:0]]
        while len(words):
            indices.append(64 * offsets + np.bitwise_count(~words & (words - 1)))
            words &= words - 1
            offsets, words = offsets[words != 0], words[words != 0]
        return np.concatenate(indices)

    def shift(self, first_bit: int) -> Self:
        """Move each bit to the next index."""
        self.words = self.words << 1 | np.append(np.uint64(first_bit), self.words[:-1] >> 63)
        return self

    def fill_between_pairs(self) -> Self:
        """Replace each bit with the parity of the bits up to it (a prefix XOR)."""
        for shift in (1, 2, 4, 8, 16, 32):
            self.words ^= self.words << shift
        self.words[1:] ^= -np.bitwise_xor.accumulate(self.words[:-1] >> 63)
        return self

    def _get_bits_from(self, indices: np.ndarray) -> np.ndarray:
        return self.words[indices >> 6] >> (indices & 63).astype(np.uint64)
